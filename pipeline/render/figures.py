"""The figures of a run: a page for each layer, and pages of several small maps."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from pipeline.arrays import Floats
from pipeline.demand.validation import Validation
from pipeline.render.colours import rides_scale
from pipeline.render.diagnostics import draw_diagnostics
from pipeline.render.layers import MapLayer
from pipeline.render.lettering import LABEL
from pipeline.render.page import BESIDE, MARGIN, Page, map_keys
from pipeline.render.scene import Scene

WIDTH, GAP, CAPTION = 9.4, 0.14, 0.22  # inches: of all the small maps, between them, above each
NARROWEST = 2.0  # inches that a small map's caption and legend need
OVERVIEW = {"counts": "", "mean": " (mean)", "sample": " (sample)", "variance": " (variance)"}


def figure_makers(
    scene: Scene,
    layers: Mapping[str, MapLayer],
    validation: Validation,
    *,
    quantiles: Sequence[str] = (),
    hourly: Mapping[str, Floats] | None = None,
) -> dict[str, Callable[[], Figure]]:
    """A function for each figure, under its file's name. None depends on another."""
    names = ("mean", "variance", "sample", *quantiles, "chance", "change")
    makers = {name: partial(draw_map, scene, layers[name]) for name in names if name in layers}
    makers["overview"] = partial(draw_overview, scene, layers)
    makers["diagnostics"] = partial(draw_diagnostics, scene, validation)
    if hourly:
        makers["hourly"] = partial(draw_hourly, scene, hourly)
    return dict(makers)


def draw_map(scene: Scene, layer: MapLayer) -> Figure:
    page, size_m = Page(scene, layer.heading), scene.basemap.size_m
    inch_m = single_scale(size_m)
    width, height = size_m / inch_m
    page.map(BESIDE, MARGIN, inch_m, layer)
    apart = " Far-apart areas are framed separately, at one scale." * (
        len(scene.basemap.frames) > 1
    )
    y = page.start_column(layer.explanation + apart)
    y = page.upright_bar(y, layer, float(np.clip(height - y - 1.8, 1.9, 2.9)))
    return page.finish_column(page.keys(y + 0.2, map_keys(scene, layer)), width, height)


def single_scale(size_m: Floats) -> float:
    """Metres to the inch of a page's one map. A wide one may be wider, for it has fewer pixels."""
    return float((size_m / (7.8 if size_m[0] > 1.4 * size_m[1] else 6.6, 8.6)).max())


def draw_overview(scene: Scene, layers: Mapping[str, MapLayer]) -> Figure:
    """The three maps beside the counts they come from."""
    page = Page(scene, f"{scene.noun.capitalize()} at a glance")
    columns = _best_columns(scene, len(OVERVIEW), (2, 4))
    inch_m, cell = _cell(scene, columns, most_height=5.6 if columns == 4 else 3.2)
    cell = max(cell, NARROWEST)
    width = columns * (cell + GAP) - GAP
    top = bottom = page.header(width)
    for index, (name, term) in enumerate(OVERVIEW.items()):
        if index == columns:
            top = bottom + GAP
        x, layer = MARGIN + index % columns * (cell + GAP), layers[name]
        page.write(x, top + CAPTION - 0.08, layer.heading + term, LABEL)
        y = page.map(x, top + CAPTION, inch_m, layer)
        bottom = max(bottom, page.level_bar(x, y + 0.08, layer, cell - 0.1))
    remark = (
        "Stars and dots are stations. Under each variance is the factor, up or down, of one "
        f"standard deviation. {_blank(scene)}"
    )
    return page.finish_with_footer(bottom, width, remark)


def draw_hourly(scene: Scene, bands: Mapping[str, Floats]) -> Figure:
    """A mean band for each label, all on one colour scale."""
    page = Page(scene, f"{scene.noun.capitalize()} hour by hour")
    columns = _best_columns(scene, len(bands), range(1, min(len(bands), 8) + 1))
    inch_m, cell = _cell(scene, columns, most_height=5.6)
    width = max(columns * (cell + GAP) - GAP, 2 * NARROWEST)
    title = f"Typical {scene.noun} per station in the hour"
    colours = rides_scale(scene.surface.scale, scene.visible(*bands.values()), title)
    top = bottom = page.header(width)
    for index, (label, band) in enumerate(bands.items()):
        if index and index % columns == 0:
            top = bottom + GAP / 2
        x, layer = (
            MARGIN + index % columns * (cell + GAP),
            MapLayer(label, label, "", band, colours),
        )
        page.write(x, top + CAPTION - 0.08, label, LABEL)
        bottom = page.map(x, top + CAPTION, inch_m, layer, stars=False)
    bottom = page.level_bar(MARGIN, bottom + 0.12, layer, 2 * NARROWEST)
    remark = f"Every hour has the same colour scale. {_blank(scene)}"
    return page.finish_with_footer(bottom, width, remark)


def _best_columns(scene: Scene, panels: int, choices: Sequence[int]) -> int:
    """The number of columns that brings the panels nearest to a landscape page."""
    width, height = scene.basemap.size_m

    def misfit(columns: int) -> float:
        rows = np.ceil(panels / columns)
        empty = (rows * columns - panels) / panels
        return float(abs(np.log(columns * width / (rows * height) / 1.6)) + empty)

    return min(choices, key=misfit)


def _cell(scene: Scene, columns: int, most_height: float) -> tuple[float, float]:
    """A small map's metres to the inch, and its width."""
    size_m = scene.basemap.size_m
    inch_m = float((size_m / ((WIDTH + GAP) / columns - GAP, most_height)).max())
    return inch_m, float(size_m[0] / inch_m)


def _blank(scene: Scene) -> str:
    if not scene.surface.mask:
        return "The whole rectangle is painted, water included."
    return f"Ground over {scene.surface.reach_m:,.0f} m from a station is left unpainted."
