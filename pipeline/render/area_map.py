"""Who is served: the areas, coloured by their figures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from geopandas import GeoDataFrame
from matplotlib.figure import Figure

from pipeline.render.basemap import Frame
from pipeline.render.layers import MapLayer
from pipeline.render.lettering import LABEL
from pipeline.render.maps import plot_layer
from pipeline.render.overlays import BORDERS, Overlay
from pipeline.render.page import CAPTION, GAP, MARGIN, Page
from pipeline.render.scene import Scene

PANEL = (4.63, 6.2)  # the most inches that each of the two maps takes
MOST_NAMED = 25
FURTHEST_M = 25_000  # past the surface, so that a whole country's areas do not shrink the city


def draw_areas(scene: Scene, layers: Sequence[MapLayer]) -> Figure:
    """Layers of the same areas, side by side."""
    areas = GeoDataFrame(geometry=layers[0].shapes)
    frame = _frame(scene, areas)
    inch_m = float((frame.size_m / PANEL).max())
    cell, height = max(frame.size_m[0] / inch_m, 3), frame.size_m[1] / inch_m
    page, width = Page(scene, "Who is served"), 2 * cell + GAP
    top = bottom = page.header(width)
    labels = areas.index.astype(str) if len(areas) <= MOST_NAMED else ""
    borders = Overlay("Areas", areas.assign(label=labels), BORDERS, 0.4)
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


def _frame(scene: Scene, areas: GeoDataFrame) -> Frame:
    """All the areas, since those with no station matter most; but a close-up stays one."""
    mapped = shapely.box(*scene.surface.grid.bounds_m)
    near = areas.clip(mapped.buffer(FURTHEST_M).bounds)
    if scene.is_cropped or near.empty:
        return Frame("", mapped.bounds)
    around = shapely.box(*near.total_bounds)
    return Frame("", around.buffer(0.006 * around.length).bounds)
