"""Everything the page's maps draw, as values for static/map.js.

Positions are metres east and south of the grid's north-west corner.
"""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import shapely
from PIL import Image

from pipeline.arrays import Floats
from pipeline.demand.surface import Surface
from pipeline.geo.grid import Grid
from pipeline.render.clusters import split_into_frames
from pipeline.render.panel import GROUND, OVER_TILES, SHORE, WATER, Panel
from pipeline.render.scene import Scene
from pipeline.render.subjects import Map
from pipeline.report import words
from pipeline.report.embedding import picture_url
from pipeline.report.findings import Findings
from pipeline.report.subjects import report_maps

_GRID_BYTES = 1_800_000  # a default grid fits, even unmasked
_MOST_STATIONS = 25_000
_MOST_SHORE_POINTS = 40_000


@dataclass(frozen=True)
class Atlas:
    maps: Mapping[str, Map]
    data: dict[str, Any]
    stride: int  # cells of surface.tif from one embedded cell to the next


def make_atlas(findings: Findings, detail: float) -> Atlas:
    """`detail` is the share of the usual budgets to spend."""
    scene, maps = findings.scene, report_maps(findings)
    surface, grid = scene.surface, scene.surface.grid
    bands = {name: m.panel.values for name, m in maps.items() if m.panel.is_surface}
    bands |= {name: surface.scale.from_rides(surface.bands[name]) for name in ("p05", "p95")}
    stride, cells = _cells(surface, scene.masked, bands, _GRID_BYTES * detail)
    data = {
        "corner": [grid.west_m, grid.north_m],
        "size": [side * grid.cell_m for side in grid.shape[::-1]],
        "frames": _frames(scene, maps["mean"].panel),
        "cells": cells,
        "layers": {name: _layer(shown) for name, shown in maps.items()},
        "stations": _stations(findings, maps, round(_MOST_STATIONS * detail)),
        "water": _water(scene, _MOST_SHORE_POINTS * detail),
        "places": [
            [p.name, p.kind, *_local(np.array(p.xy_m), grid).round().tolist(), p.angle]
            for p in scene.geography.places
        ],
        "tiles": scene.tiles
        and picture_url(Image.fromarray(scene.tiles.image), 1400 * detail**0.5),
        "ink": {"ground": GROUND, "water": WATER, "shore": SHORE, "overTiles": OVER_TILES},
        "masked": scene.masked,
        "signed": surface.scale.signed,
        "simulated": scene.simulated,
        "reach": surface.reach_m,
        "noun": scene.noun,
        "perDay": scene.per_day,
    }
    return Atlas(maps, data, stride)


def _layer(shown: Map) -> dict[str, Any]:
    colours = shown.panel.colours
    return {
        "low": colours.low,
        "high": colours.high,
        "colours": _packed(colours.colours),
        "diverges": colours.palette == "signed",
    }


def _cells(
    surface: Surface, masked: bool, bands: Mapping[str, Floats], most_bytes: float
) -> tuple[int, dict[str, Any]]:
    """A byte for each cell, and 16 bits a band for the cells in or near the painted part.

    The byte's lowest bit says whether the cell is shown, and the rest how far within reach it is.
    """
    for stride in count(1):
        first = min(stride // 2, min(surface.shown.shape) - 1)
        every = (slice(first, None, stride),) * 2
        cell_m = stride * surface.grid.cell_m
        inside_m = surface.reach_m - surface.station_distance_m[every]
        depth = np.clip(64 + 16 * inside_m / cell_m, 0, 127).round().astype(np.uint8)
        depth = depth if masked else np.full_like(depth, 127)
        if depth.size + 2 * len(bands) * np.count_nonzero(depth) <= most_bytes:
            break
    return stride, {
        "shape": depth.shape,
        "side": cell_m,
        "offset": (first + 0.5) * surface.grid.cell_m - cell_m / 2,
        "state": _packed(2 * depth + surface.shown[every]),
        "bands": {name: _quantised(band[every][depth > 0]) for name, band in bands.items()},
    }


def _quantised(values: Floats) -> dict[str, Any]:
    low = float(values.min(initial=0))
    step = max(float(values.max(initial=0)) - low, 1e-9) / 65535
    return {
        "low": low,
        "step": step,
        "codes": _packed(np.rint((values - low) / step).astype("<u2")),
    }


def _packed(values: np.ndarray) -> str:
    return b64encode(values.tobytes()).decode()


def _local(xy_m: Floats, grid: Grid) -> Floats:
    return (xy_m - (grid.west_m, grid.north_m)) * (1, -1)


def _frames(scene: Scene, panel: Panel) -> list[list[float]]:
    """A still map's parts: left, top, width and height on the page, and the ground's corner."""
    frames = split_into_frames(scene, panel, (1, 1.7))
    grids = [frame.scene.surface.grid for frame in frames]
    metres = grids[0].shape[1] * grids[0].cell_m / frames[0].size[0]
    return [
        [
            *(float(at * metres) for at in (frame.left, frame.top)),
            *(side * grid.cell_m for side in grid.shape[::-1]),
            *_local(np.array([grid.west_m, grid.north_m]), scene.surface.grid).tolist(),
        ]
        for frame, grid in zip(frames, grids, strict=True)
    ]


def _stations(findings: Findings, maps: Mapping[str, Map], most: int) -> dict[str, Any]:
    scene, table = findings.scene, findings.tables.get("comparison")
    stations, grid = scene.counts.stations, scene.surface.grid
    x, y = _local(scene.stations_m[:most], grid).round(1).T.tolist()
    flags = []
    if table:
        rows = [row for row, kind in enumerate(table["kind"]) if kind]
        degrees = (np.array(table[axis])[rows] for axis in ("longitude", "latitude"))
        places = _local(grid.projection.to_metres(*degrees), grid).round(1).tolist()
        flags = [[*xy, table["kind"][row]] for xy, row in zip(places, rows, strict=True)]
    return {
        "names": list(map(words.short, stations.names[:most])),
        "ids": list(map(words.short, stations.ids[:most])),
        "x": x,
        "y": y,
        "count": scene.counts.count[:most].tolist(),
        "spacing": findings.spacing_m,
        "levels": {
            name: _packed(m.panel.colours.levels(m.panel.values[:most]))
            for name, m in maps.items()
            if not m.panel.is_surface
        },
        "flags": flags[:most],
    }


def _water(scene: Scene, most_points: float) -> list[list[int]]:
    """Rings as x, y and then steps, in whole metres."""
    grid = scene.surface.grid
    margin_m = max(grid.shape) * grid.cell_m
    box = np.array(grid.bounds_m) + margin_m * np.array([-1, -1, 1, 1])
    rings = shapely.get_rings(shapely.get_parts(shapely.clip_by_rect(scene.geography.water, *box)))
    tolerance_m = 2.0
    while shapely.get_num_coordinates(rings).sum() > most_points:
        tolerance_m *= 2
        rings = rings[shapely.length(rings) > 8 * tolerance_m]
        rings = shapely.simplify(rings, tolerance_m, preserve_topology=False)
    points = (_local(shapely.get_coordinates(ring), grid).round().astype(int) for ring in rings)
    return [np.diff(xy, axis=0, prepend=0).ravel().tolist() for xy in points]
