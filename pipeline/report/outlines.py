"""Shapes as SVG paths. The page's positions are metres east and south of the grid's corner."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import shapely
from shapely import Geometry

from pipeline.arrays import Floats
from pipeline.geo.grid import Grid


def local(xy_m: Floats, grid: Grid) -> Floats:
    return (xy_m - (grid.west_m, grid.north_m)) * (1, -1)


def outlines(shapes: Iterable[Geometry], grid: Grid, most_points: float) -> list[str]:
    """A path in whole metres for each shape of lines or polygons, simplified to fit a budget.

    They reach past the grid, since the map can be panned.
    """
    margin_m = max(grid.shape) * grid.cell_m
    near = shapely.clip_by_rect(
        list(shapes), *np.add(grid.bounds_m, margin_m * np.array([-1, -1, 1, 1]))
    )
    edges = np.where(shapely.get_dimensions(near) == 2, shapely.boundary(near), near)
    lines, owners = shapely.get_parts(edges, return_index=True)
    tolerance_m = 1.0
    while shapely.get_num_coordinates(lines).sum() > most_points:
        tolerance_m *= 2
        is_seen = shapely.length(lines) > 8 * tolerance_m
        lines = shapely.simplify(lines[is_seen], tolerance_m, preserve_topology=False)
        owners = owners[is_seen]
    xy_m, line = shapely.get_coordinates(lines, return_index=True)
    points, is_first = local(xy_m, grid).round().astype(int), np.diff(line, prepend=-1) > 0
    steps = np.where(is_first[:, None], points, np.diff(points, axis=0, prepend=0))
    commands = [
        f"{'M' if first else 'l'}{x} {y}"
        for first, x, y in zip(is_first.tolist(), *steps.T.tolist(), strict=True)
    ]
    ends = np.searchsorted(owners[line], np.arange(len(near) + 1))
    return ["".join(commands[start:end]) for start, end in pairwise(ends)]
