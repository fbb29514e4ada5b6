"""Everything that the page's maps draw, as values for the scripts in static/.

Positions are metres east and south of the grid's north-west corner.
"""

from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import shapely
from PIL import Image

from pipeline.analysis.unusual import KINDS
from pipeline.arrays import Floats
from pipeline.geo.grid import Grid
from pipeline.render.basemap import GROUND, OVER_TILES, SHORE, WATER
from pipeline.render.layers import MapLayer
from pipeline.render.scene import Scene
from pipeline.report import words
from pipeline.report.content import ReportContent
from pipeline.report.shell import base64, image_url, picture_url

_LAYERS = ("mean", "variance", "sample", "counts", "rebalancing", "change")
_GRID_BYTES = 1_800_000  # a default grid fits, even unmasked
_MOST_STATIONS = 25_000
_MOST_SHORE_POINTS = 40_000
_PAINTED_SIDE = 500


def shown_layers(content: ReportContent) -> dict[str, MapLayer]:
    return {name: content.layers[name] for name in _LAYERS if name in content.layers}


def map_data(content: ReportContent, detail: float) -> dict[str, Any]:
    """`detail` is the share of the usual budgets to spend."""
    scene, layers = content.scene, shown_layers(content)
    surface, grid = scene.surface, scene.surface.grid
    most = round(_MOST_STATIONS * detail)
    bands = {name: layer.values for name, layer in layers.items() if layer.is_surface}
    bands |= {name: content.layers[name].values for name in ("p05", "p95")}
    tiles = scene.tiles and picture_url(Image.fromarray(scene.tiles.image), 1400 * detail**0.5)
    return {
        "size": [side * grid.cell_m for side in grid.shape[::-1]],
        "frames": _frames(scene),
        "cells": _cells(scene, bands, _GRID_BYTES * detail),
        "layers": {name: _layer(layer, most) for name, layer in layers.items()},
        "stations": _stations(content, most),
        "water": _water(scene, _MOST_SHORE_POINTS * detail),
        "places": [
            [p.name, p.kind, *_local(np.array(p.xy_m), grid).round().tolist(), p.angle]
            for p in surface.geography.places
        ],
        "tiles": tiles,
        "ink": {"ground": GROUND, "water": WATER, "shore": SHORE, "overTiles": OVER_TILES},
        "masked": surface.mask,
        "signed": surface.scale.signed,
        "simulated": scene.simulated,
        "reach": surface.reach_m,
        "noun": scene.noun,
        "perDay": scene.per_day,
    }


def painted_url(scene: Scene, layer: MapLayer) -> str:
    """A surface as a small PNG, for readers that run no scripts."""
    every = (slice(None, None, max(layer.values.shape) // _PAINTED_SIDE + 1),) * 2
    values, clear = layer.values[every], 0
    is_painted = scene.surface.shown[every] & np.isfinite(values)
    image = Image.fromarray(np.maximum(layer.colours.levels(values), clear + 1) * is_painted)
    image.putpalette(layer.colours.colours.tobytes())
    return image_url(image, "png", transparency=clear, compress_level=1)


def _layer(layer: MapLayer, most_stations: int) -> dict[str, Any]:
    colours = layer.colours
    return {
        "low": colours.low,
        "high": colours.high,
        "colours": _packed(colours.colours),
        "diverges": colours.palette == "signed",
        "levels": "" if layer.is_surface else _packed(colours.levels(layer.values[:most_stations])),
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
    low = float(values.min(initial=0))
    step = max(float(values.max(initial=0)) - low, 1e-9) / 65535
    codes = np.rint((values - low) / step).astype("<u2")
    return {"low": low, "step": step, "codes": _packed(codes)}


def _packed(values: np.ndarray) -> str:
    return base64(values.tobytes())


def _local(xy_m: Floats, grid: Grid) -> Floats:
    return (xy_m - (grid.west_m, grid.north_m)) * (1, -1)


def _frames(scene: Scene) -> list[list[float]]:
    """A still map's parts: left, top, width and height on the page, and the ground's corner."""
    grid = scene.surface.grid
    return [
        [f.left_m, f.top_m, east - west, north - south, west - grid.west_m, grid.north_m - north]
        for f in scene.basemap.frames
        for west, south, east, north in [f.bounds_m]
    ]


def _stations(content: ReportContent, most: int) -> dict[str, Any]:
    scene, stations = content.scene, content.counts.stations.head(most)
    x, y = _local(scene.stations_m[:most], scene.surface.grid).round(1).T.tolist()
    comparison = content.tables.get("comparison")
    return {
        "names": words.texts(stations["name"], words.short),
        "ids": words.texts(stations["station_id"], words.short),
        "x": x,
        "y": y,
        "count": stations["count"].tolist(),
        "spacing": scene.surface.spacing_m,
        "flags": [] if comparison is None else _flags(comparison, scene.surface.grid)[:most],
    }


def _flags(comparison: pd.DataFrame, grid: Grid) -> list[list[Any]]:
    flagged = comparison[comparison["kind"].isin(KINDS)]
    xy_m = grid.projection.to_metres(*flagged[["longitude", "latitude"]].to_numpy().T)
    places = _local(xy_m, grid).round(1).tolist()
    return [[*xy, kind] for xy, kind in zip(places, flagged["kind"], strict=True)]


def _water(scene: Scene, most_points: float) -> str:
    """An SVG path in whole metres, which reaches past the grid since the map can be panned."""
    grid, water = scene.surface.grid, scene.surface.geography.water
    margin_m = max(grid.shape) * grid.cell_m
    box = np.array(grid.bounds_m) + margin_m * np.array([-1, -1, 1, 1])
    rings = shapely.get_rings(shapely.get_parts(shapely.clip_by_rect(water, *box)))
    tolerance_m = 2.0
    while shapely.get_num_coordinates(rings).sum() > most_points:
        tolerance_m *= 2
        rings = rings[shapely.length(rings) > 8 * tolerance_m]
        rings = shapely.simplify(rings, tolerance_m, preserve_topology=False)
    points = (_local(shapely.get_coordinates(ring), grid).round().astype(int) for ring in rings)
    steps = (np.diff(xy, axis=0, prepend=0).ravel().tolist() for xy in points)
    return "".join(f"M{x} {y}l{' '.join(map(str, rest))}z" for x, y, *rest in steps)
