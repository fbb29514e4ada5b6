"""The figures of a run: a page for each layer, and pages of several small maps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import shapely
from geopandas import GeoDataFrame
from matplotlib.figure import Figure

from pipeline.arrays import Floats
from pipeline.demand.validation import Validation
from pipeline.render.basemap import Frame, page_scale
from pipeline.render.colours import rides_scale
from pipeline.render.diagnostics import draw_diagnostics
from pipeline.render.layers import GROUPS, MapLayer
from pipeline.render.lettering import LABEL
from pipeline.render.maps import plot_layer
from pipeline.render.overlays import Overlay
from pipeline.render.page import BESIDE, CAPTION, GAP, MARGIN, Page, map_keys
from pipeline.render.scene import Scene

WIDTH = 9.4  # inches that a page's small maps take together
NARROWEST = 2.0  # inches that a small map's caption and legend need
MOST_NAMED = 25  # areas
FURTHEST_M = 25_000  # of areas past the surface, so that a whole country's do not shrink the city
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
    if "share" in layers:
        makers["share"] = partial(draw_share, scene, layers)
    if "use" in layers:
        makers["areas"] = partial(draw_areas, scene, [layers["use"], layers["reach"]])
    return dict(makers)


def draw_map(scene: Scene, layer: MapLayer) -> Figure:
    page, size_m = Page(scene, layer.heading), scene.basemap.size_m
    inch_m = page_scale(size_m)
    width, height = size_m / inch_m
    page.map(BESIDE, MARGIN, inch_m, layer)
    apart = " Far-apart areas are framed separately, at one scale." * (
        len(scene.basemap.frames) > 1
    )
    y = page.start_column(layer.explanation + apart)
    keys = map_keys(scene, layer)
    y = page.upright_bar(y, layer, float(np.clip(height - y - 0.21 * len(keys) - 1.1, 1.95, 2.9)))
    return page.finish_column(page.keys(y + 0.2, keys), width, height)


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
        bottom = page.map(x, top + CAPTION, inch_m, layer, stars=False, names=index == 0)
    bottom = page.level_bar(MARGIN, bottom + 0.12, layer, 2 * NARROWEST)
    remark = f"Every hour has the same colour scale. {_blank(scene)}"
    return page.finish_with_footer(bottom, width, remark)


def draw_share(scene: Scene, layers: Mapping[str, MapLayer]) -> Figure:
    """The first group's share, beside a small map of each group."""
    page, share, size_m = Page(scene, "Who rides where"), layers["share"], scene.basemap.size_m
    inch_m = float((size_m / (6.2, 7.6)).max())
    wide, height = size_m / inch_m
    small_m = size_m[1] / max((height - CAPTION - GAP / 2) / 2, height / 3)
    wide, narrow = max(wide, 3), max(size_m[0] / small_m, NARROWEST)
    top = y = page.header(wide + GAP + narrow)
    page.write(MARGIN, top + CAPTION - 0.08, share.heading, LABEL)
    end = page.level_bar(
        MARGIN, page.map(MARGIN, top + CAPTION, inch_m, share) + 0.08, share, wide - 0.1
    )
    x = MARGIN + wide + GAP
    for layer in map(layers.__getitem__, GROUPS):
        page.write(x, y + CAPTION - 0.08, LABEL.shorten(layer.heading, narrow), LABEL)
        y = page.map(x, y + CAPTION, small_m, layer, stars=False) + GAP / 2
    end = max(end, page.level_bar(x, y + 0.01, layer, narrow))
    remark = f"{share.explanation} {layer.explanation} {_blank(scene)}"
    return page.finish_with_footer(end, wide + GAP + narrow, remark)


def draw_areas(scene: Scene, layers: Sequence[MapLayer]) -> Figure:
    """Layers of the same areas, side by side."""
    areas = GeoDataFrame(geometry=layers[0].shapes)
    frame = _areas_frame(scene, areas)
    inch_m = float((frame.size_m / ((WIDTH - GAP) / 2, 6.2)).max())
    cell, height = max(frame.size_m[0] / inch_m, 3), frame.size_m[1] / inch_m
    page, width = Page(scene, "Who is served"), 2 * cell + GAP
    top = bottom = page.header(width)
    labels = areas.index.astype(str) if len(areas) <= MOST_NAMED else ""
    borders = Overlay("Areas", areas.assign(label=labels), "#858c94", 0.9)
    bordered = replace(scene, overlays=(borders,), tiles=None)
    for index, layer in enumerate(layers):
        x = MARGIN + index * (cell + GAP)
        page.write(x, top + CAPTION - 0.08, layer.heading, LABEL)
        ax = page.axes_at(x, top + CAPTION, *frame.size_m / inch_m)
        plot_layer(ax, bordered, layer, frame, inch_m)
        bottom = page.level_bar(x, top + CAPTION + height + 0.08, layer, cell - 0.1)
    blank = [layer.explanation for layer in layers if np.isnan(layer.values).any()]
    return page.finish_with_footer(
        bottom, width, " ".join(["Rides are counted at stations.", *blank[:1]])
    )


def _areas_frame(scene: Scene, areas: GeoDataFrame) -> Frame:
    """All the areas, since those with no station matter most; but a close-up stays one."""
    mapped = shapely.box(*scene.surface.grid.bounds_m)
    near = areas.clip(mapped.buffer(FURTHEST_M).bounds)
    if scene.is_cropped or near.empty:
        return Frame("", mapped.bounds)
    around = shapely.box(*near.total_bounds)
    return Frame("", around.buffer(0.006 * around.length).bounds)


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
    if scene.surface.geography.water.is_empty:
        return "Only ground among the stations is painted."
    return f"Ground over {scene.surface.reach_m:,.0f} m from a station is left unpainted."
