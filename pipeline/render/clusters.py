"""A system in far-apart towns is drawn a town to a frame, since one frame would be mostly empty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipeline.arrays import Flags
from pipeline.render.panel import Panel, draw_panel
from pipeline.render.scene import Scene
from pipeline.render.sheet import Sheet

Cells = tuple[slice, slice]  # rows and columns of the grid

APART_M = 4000  # unpainted ground that separates two towns
MOST_FRAMES, MOST_FILLED = 4, 0.15  # the second is the share of the map that the towns may take
GAP = 0.1  # inches between frames


@dataclass(frozen=True)
class Frame:
    """Part of a map, and its box on the page in inches."""

    scene: Scene
    panel: Panel
    left: float
    top: float
    size: tuple[float, float]


def split_into_frames(scene: Scene, panel: Panel, most: tuple[float, float]) -> list[Frame]:
    """The tallest town, and the others stacked beside it, all at one scale.

    Most systems are in one piece, and get one frame.
    """
    shown, cell_m = scene.surface.shown, scene.surface.grid.cell_m
    whole = (slice(0, shown.shape[0]), slice(0, shown.shape[1]))
    towns = _towns(shown, whole, gap=max(int(APART_M / cell_m), 6))
    towns.sort(key=lambda cells: -shown[cells].shape[0])
    heights, widths = np.reshape([shown[cells].shape for cells in towns], (-1, 2)).T
    is_sparse = 1 < len(towns) <= MOST_FRAMES and heights @ widths < MOST_FILLED * shown.size
    if not is_sparse or scene.tiles:
        return [Frame(scene, panel, 0, 0, most)]

    across = (most[0] - GAP) / (widths[0] + widths[1:].max())
    inch = min(across, most[1] / heights[0], (most[1] - GAP * len(towns)) / heights[1:].sum())
    stack_is_west = towns[1][1].start < towns[0][1].start
    lefts = (
        [widths[1:].max() * inch + GAP, *(widths[1:].max() - widths[1:]) * inch]
        if stack_is_west
        else [0, *[widths[0] * inch + GAP] * (len(towns) - 1)]
    )
    tops = [0, 0, *np.cumsum(heights[1:-1] * inch + GAP)]
    return [
        Frame(
            _crop(scene, cells), _crop_panel(panel, cells), left, top, (width * inch, height * inch)
        )
        for cells, left, top, width, height in zip(towns, lefts, tops, widths, heights, strict=True)
    ]


def draw_frames(sheet: Sheet, frames: Sequence[Frame]) -> tuple[float, float]:
    """Returns the width and height that they take together."""
    width = height = 0.0
    for frame in frames:
        view = frame.scene.view(*frame.size)
        draw_panel(sheet.at(frame.left, frame.top), frame.scene, view, frame.panel)
        width = max(width, frame.left + view.box.width)
        height = max(height, frame.top + view.box.height)
    return width, height


def _towns(shown: Flags, cells: Cells, gap: int) -> list[Cells]:
    """Cut along wide empty strips until none is left, and trim each piece to a narrow margin."""
    trimmed = []
    for axis, span in enumerate(cells):
        used = np.flatnonzero(shown[cells].any(axis=1 - axis)) + span.start
        if not len(used):
            return []
        runs = np.split(used, np.flatnonzero(np.diff(used) > gap) + 1)
        spans = [slice(max(run[0] - gap // 6, 0), run[-1] + 1 + gap // 6) for run in runs]
        if len(runs) > 1:
            pieces = [(cells[0], part) if axis else (part, cells[1]) for part in spans]
            return [town for piece in pieces for town in _towns(shown, piece, gap)]
        trimmed += spans
    return [(trimmed[0], trimmed[1])]


def _crop(scene: Scene, cells: Cells) -> Scene:
    surface, grid = scene.surface, scene.surface.grid
    shown = surface.shown[cells]
    west_m, north_m = (
        grid.west_m + cells[1].start * grid.cell_m,
        grid.north_m - cells[0].start * grid.cell_m,
    )
    part = replace(
        surface,
        grid=replace(grid, west_m=west_m, north_m=north_m, shape=(shown.shape[0], shown.shape[1])),
        bands={name: band[cells] for name, band in surface.bands.items()},
        shown=shown,
        station_distance_m=surface.station_distance_m[cells],
    )
    return replace(scene, surface=part)


def _crop_panel(panel: Panel, cells: Cells) -> Panel:
    return replace(panel, values=panel.values[cells]) if panel.is_surface else panel
