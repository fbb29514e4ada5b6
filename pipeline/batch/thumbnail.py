"""A small map of the mean, on a scale that depends on the config and never on the data."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from pipeline.arrays import Flags
from pipeline.batch.reports import THUMBNAIL
from pipeline.render.colours import ColourScale, rides_scale
from pipeline.result import Result

_SIDE_PIXELS = 360
_RIDES_AN_HOUR = 30  # at the top of the scale: among the busiest stations in New York
_LAND, _WATER = (244, 243, 239), (211, 225, 234)


def write_thumbnail(result: Result, folder: Path) -> None:
    surface, colours = result.surface, _colours(result)
    pixels = np.where(_is_water(result)[..., None], _WATER, _LAND).astype(np.uint8)
    pixels[surface.shown] = colours.colours[colours.levels(surface.bands["mean"][surface.shown])]
    scale = _SIDE_PIXELS / max(surface.grid.shape)
    height, width = (max(round(cells * scale), 1) for cells in surface.grid.shape)
    image = Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC)
    if result.trips.simulated:
        ImageDraw.Draw(image).text((8, 6), "Simulated trips", "#b3261e", font_size=22)
    image.save(folder / THUMBNAIL, compress_level=3)


def legend(result: Result) -> dict[str, Any]:
    """Enough for a page to draw the colour bar and leave the right room for the picture."""
    colours, (rows, columns) = _colours(result), result.surface.grid.shape
    shares = colours.share(np.array(colours.ticks)).round(4).tolist()
    return {
        "aspect": round(columns / rows, 3),
        "colours": [f"#{bytes(colour).hex()}" for colour in colours.colours[::17]],
        "ticks": list(zip(shares, colours.labels, strict=True)),
    }


def _colours(result: Result) -> ColourScale:
    window, scale = result.counts.window, result.surface.scale
    most = _RIDES_AN_HOUR * (window.end - window.start) / timedelta(hours=1)
    ends = result.config.map.range or (-most * scale.signed, most)
    return rides_scale(scale, scale.from_rides(np.array([0.0])), "", ends)


def _is_water(result: Result) -> Flags:
    grid = result.surface.grid
    return result.geography.is_water(grid.centres_m).reshape(grid.shape)
