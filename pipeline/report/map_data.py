"""Everything that the page's maps draw, as values for the scripts in static/."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import shapely
from PIL import Image

from pipeline.arrays import Floats
from pipeline.geo.grid import Grid
from pipeline.render.basemap import GROUND, SHORE, WATER, Frame
from pipeline.render.colours import UNKNOWN
from pipeline.render.labels import SUBWAY
from pipeline.render.layers import GROUPS, MapLayer
from pipeline.render.maps import opacity
from pipeline.render.overlays import LINES, POINTS, POLYGONS, STREETS, Overlay
from pipeline.render.scene import Scene
from pipeline.report import words
from pipeline.report.content import ReportContent
from pipeline.report.outlines import local, outlines
from pipeline.report.readouts import area_readouts, station_readouts
from pipeline.report.shell import base64, image_url, picture_url

GROUP_LAYERS = ("share", *GROUPS)
AREA_LAYERS = ("use", "reach")
_LAYERS = (
    "mean",
    "counts",
    "variance",
    "sample",
    "chance",
    "rebalancing",
    "change",
    *GROUP_LAYERS,
    *AREA_LAYERS,
)
_GRID_BYTES = 1_500_000  # a default grid fits, even unmasked
_MOST_STATIONS, _MOST_AREAS, _MOST_NAMES = 25_000, 10_000, 4000
_SHORE_POINTS, _AREA_POINTS, _OVERLAY_POINTS = 40_000, 50_000, 100_000
_MARKED_POINTS = 10_000
_PAINTED_SIDE, _TILES_SIDE = 500, 1800
_NO_VALUE = 65535
_NEW_YORK_NAMES = "Places: GeoNames. Subway stops: MTA"  # in print, only close-ups show these


def shown_layers(content: ReportContent) -> dict[str, MapLayer]:
    return {name: content.layers[name] for name in _LAYERS if name in content.layers}


def map_data(content: ReportContent, detail: float) -> dict[str, Any]:
    """`detail` is the share of the usual budgets to spend."""
    scene, layers = content.scene, shown_layers(content)
    surface, grid = scene.surface, scene.surface.grid
    bands = {name: layer.values for name, layer in layers.items() if layer.is_surface}
    bands |= {name: content.layers[name].values for name in ("p05", "p95")}
    stations = station_readouts(content).head(round(_MOST_STATIONS * detail))
    names = _names(scene).head(round(_MOST_NAMES * detail))
    has_stops = "subway" in set(names["kind"])
    focus = scene.focus.name if scene.focus else ""
    overlay_points = _OVERLAY_POINTS * detail / max(len(scene.overlays), 1)
    return {
        "size": [side * grid.cell_m for side in grid.shape[::-1]],
        "frames": [_frame(frame, grid) for frame in scene.basemap.frames],
        "cells": _cells(scene, bands, _GRID_BYTES * detail),
        "layers": {name: _layer(layer, scene) for name, layer in layers.items()},
        "stations": _columns(stations, grid),
        "spacing": surface.spacing_m,
        "names": _columns(names, grid),
        "areas": _areas(content, detail),
        "overlays": [_overlay(overlay, grid, overlay_points) for overlay in scene.overlays],
        "focus": scene.focus and outlines([scene.focus.shape], grid, _AREA_POINTS * detail)[0],
        "tiles": _tiles(scene, detail),
        "ink": {
            "ground": GROUND,
            "water": WATER,
            "shore": SHORE,
            "unknown": UNKNOWN,
            "subway": SUBWAY,
        },
        "masked": surface.mask,
        "signed": surface.scale.signed,
        "systemShare": content.groups and content.groups.system_share,
        "simulated": scene.simulated,
        "caption": {
            "system": " · ".join(filter(None, [scene.system or scene.source, focus])),
            "when": ", ".join(scene.when),
            "credits": list(dict.fromkeys([*scene.credits, *[_NEW_YORK_NAMES] * has_stops])),
        },
    }


def water_outline(scene: Scene, detail: float) -> str:
    surface = scene.surface
    return outlines([surface.geography.water], surface.grid, _SHORE_POINTS * detail)[0]


def painted_url(scene: Scene, layer: MapLayer) -> str:
    """A surface as a small PNG, for readers that run no scripts."""
    every = (slice(None, None, max(layer.values.shape) // _PAINTED_SIDE + 1),) * 2
    values, clear = layer.values[every], 0
    is_painted = scene.surface.shown[every] & np.isfinite(values)
    image = Image.fromarray(np.maximum(layer.colours.levels(values), clear + 1) * is_painted)
    image.putpalette(layer.colours.colours.tobytes())
    return image_url(image, "png", transparency=clear, compress_level=1)


def _layer(layer: MapLayer, scene: Scene) -> dict[str, Any]:
    """`levels` are the colours of its stations or areas, or -1, and `marked` is an outline."""
    colours, surface, levels, marked = layer.colours, scene.surface, [], ""
    if not layer.is_surface:
        levels = np.where(
            np.isfinite(layer.values), colours.levels(layer.values).astype(int), -1
        ).tolist()
    if layer.marked is not None:
        region = scene.basemap.region((np.abs(layer.marked) > 0) * surface.shown - 0.5)
        [marked] = outlines([region], surface.grid, _MARKED_POINTS)
    return {
        "of": "cells" if layer.is_surface else "stations" if layer.shapes is None else "areas",
        "heading": layer.heading,
        "title": colours.title,
        "ticks": words.ticks(colours),
        "low": colours.low,
        "high": colours.high,
        "colours": _packed(colours.colours),
        "diverges": colours.palette == "signed",
        "opacity": opacity(scene, layer),
        "levels": levels,
        "marked": marked,
    }


def _cells(scene: Scene, bands: Mapping[str, Floats], most_bytes: float) -> dict[str, Any]:
    """A byte for each cell, and 16 bits a band for the cells in or near the painted part.

    The byte's lowest bit says whether the cell is shown, and the rest how far within reach it is.
    """
    surface = scene.surface
    for stride in count(1):
        first = min(stride // 2, min(surface.shown.shape) - 1)
        every = (slice(first, None, stride),) * 2
        cell_m = stride * surface.grid.cell_m
        depth = np.clip(64 + 16 * scene.inside_m[every] / cell_m, 0, 127).round().astype(np.uint8)
        depth = depth if surface.mask else np.full_like(depth, 127)
        if depth.size + 2 * len(bands) * np.count_nonzero(depth) <= most_bytes:
            break
    return {
        "stride": stride,
        "shape": depth.shape,
        "side": cell_m,
        "offset": (first + 0.5) * surface.grid.cell_m - cell_m / 2,
        "state": _packed(2 * depth + surface.shown[every]),
        "bands": {name: _quantised(band[every][depth > 0]) for name, band in bands.items()},
    }


def _quantised(values: Floats) -> dict[str, Any]:
    low, high = float(np.nanmin(values, initial=0)), float(np.nanmax(values, initial=0))
    step = max(high - low, 1e-9) / (_NO_VALUE - 1)
    codes = np.nan_to_num(np.rint((values - low) / step), nan=_NO_VALUE).astype("<u2")
    return {"low": low, "step": step, "codes": _packed(codes)}


def _packed(values: np.ndarray) -> str:
    return base64(values.tobytes())


def _frame(frame: Frame, grid: Grid) -> dict[str, Any]:
    west, _, _, north = frame.bounds_m
    (x, y), (width, height) = local(np.array([west, north]), grid), frame.size_m
    place = {"left": frame.left_m, "top": frame.top_m, "width": width, "height": height}
    return {"name": frame.name, "x": x, "y": y, **place}


def _tiles(scene: Scene, detail: float) -> list[dict[str, Any]]:
    """The base map, and over it a sharper one for each far-apart town."""
    if not scene.tiles:
        return []
    grid = scene.surface.grid
    images = {grid.bounds_m: scene.tiles.image, **scene.tiles.towns}
    side = _TILES_SIDE * (detail / len(images)) ** 0.5
    return [
        _frame(Frame("", bounds_m), grid) | {"url": picture_url(Image.fromarray(image), side)}
        for bounds_m, image in images.items()
    ]


def _names(scene: Scene) -> pd.DataFrame:
    """Of places and overlays. Those that tiles already print are kept too, for the search."""
    basemap = replace(scene.basemap, has_tiles=False) if scene.tiles else scene.basemap
    names = basemap.names.query("kind != 'station'")
    return names.drop(columns="text").assign(name=words.texts(names["text"], words.short))


def _columns(table: pd.DataFrame, grid: Grid) -> dict[str, list[Any]]:
    """With `east_m` and `north_m` as the page's `x` and `y`."""
    position = ["east_m", "north_m"]
    x, y = local(table[position].to_numpy(float), grid).round(1).T
    return {
        key: column.tolist()
        for key, column in table.drop(columns=position).assign(x=x, y=y).items()
    }


def _areas(content: ReportContent, detail: float) -> dict[str, list[Any]]:
    """`span` is an area's longer side, `room` what its name may take, `number` its layers' row."""
    table, grid = content.tables.get("areas"), content.scene.surface.grid
    if table is None:
        return {"name": []}
    areas = table.dropna(subset="geometry").head(round(_MOST_AREAS * detail))
    areas = areas.to_crs(grid.projection.epsg)
    west, south, east, north = areas.bounds.to_numpy().T
    middles = areas.representative_point()
    readouts = area_readouts(content, areas).assign(
        east_m=middles.x,
        north_m=middles.y,
        span=np.maximum(east - west, north - south).round(),
        room=np.sqrt(areas.area).round(),
        number=np.arange(len(areas)),
        outline=outlines(areas.geometry, grid, _AREA_POINTS * detail),
    )
    return _columns(readouts, grid)


def _overlay(overlay: Overlay, grid: Grid, most_points: float) -> dict[str, Any]:
    points, lines, polygons = (overlay.shapes(n).geometry.array for n in (POINTS, LINES, POLYGONS))
    # Joined, a street's many short pieces are not taken for specks when it is simplified.
    shapes = shapely.line_merge(shapely.multilinestrings(lines)), shapely.multipolygons(polygons)
    xy_m = shapely.get_coordinates(points[: round(most_points / 4)])
    return {
        "colour": overlay.colour,
        "width": overlay.width * 4 / 3,  # points to pixels
        "opacity": 0.6 if overlay.colour == STREETS else 1,
        "filled": overlay.is_filled,
        "points": local(xy_m, grid).round().astype(int).tolist(),
        **dict(zip(("lines", "polygons"), outlines(shapes, grid, most_points), strict=True)),
    }
