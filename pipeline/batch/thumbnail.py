"""A small map of the mean, on a scale that depends on the config and never on the data."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from pipeline.arrays import Flags, Floats
from pipeline.counts.window import Window
from pipeline.demand.distributions import ASINH, LOG
from pipeline.render.colours import ColourScale, rides_scale

LAND, WATER = (244, 243, 239), (211, 225, 234)
_SIDE_PIXELS = 360
_RIDES_AN_HOUR = 30  # at the top of the scale: among the busiest stations in New York


def thumbnail_scale(
    window: Window, measure: str, colour_range: tuple[float, float] | None
) -> ColourScale:
    scale = ASINH if measure == "net" else LOG
    most = _RIDES_AN_HOUR * (window.end - window.start) / timedelta(hours=1)
    ends = colour_range or (-most * scale.signed, most)
    return rides_scale(scale, scale.from_rides(np.array([0.0])), "", ends)


def draw_thumbnail(
    mean: Floats, is_water: Flags, colours: ColourScale, simulated: bool
) -> Image.Image:
    """`mean` is NaN where the map shows nothing."""
    shown = np.isfinite(mean)
    pixels = np.where(is_water[..., None], WATER, LAND).astype(np.uint8)
    pixels[shown] = colours.colours[colours.levels(mean[shown])]
    height, width = (max(round(n * _SIDE_PIXELS / max(mean.shape)), 1) for n in mean.shape)
    image = Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC)
    if simulated:
        ImageDraw.Draw(image).text((8, 6), "Simulated trips", "#b3261e", font_size=22)
    return image


def water_in(thumbnail: Path, shape: tuple[int, ...]) -> Flags:
    """The cells that it shows as water: a stored report has no other record of its shore."""
    with Image.open(thumbnail) as image:
        pixels = np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.NEAREST))
    return np.asarray(np.abs(pixels - np.array(WATER)).max(axis=-1) < 16)


def legend_of(colours: ColourScale) -> dict[str, Any]:
    """Enough for a page to draw the colour bar, as JSON holds it."""
    shares = colours.share(np.array(colours.ticks)).round(4).tolist()
    return {
        "colours": [f"#{bytes(colour).hex()}" for colour in colours.colours[::17]],
        "ticks": list(map(list, zip(shares, colours.labels, strict=True))),
    }
