"""Several small maps on one sheet."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from pipeline.arrays import Floats
from pipeline.render.colours import rides_scale
from pipeline.render.legend import draw_level_bar
from pipeline.render.lettering import LABEL
from pipeline.render.page import MARGIN, best_columns, draw_header, finish_with_footer
from pipeline.render.panel import Panel, draw_panel, opacity
from pipeline.render.scene import Scene
from pipeline.render.sheet import Sheet
from pipeline.render.subjects import describe_map
from pipeline.render.view import View

WIDTH, GAP, CAPTION = 9.4, 0.14, 0.22
NARROWEST = 2.0  # inches that an overview panel's caption and legend need
OVERVIEW = {"counts": "", "mean": " (mean)", "sample": " (sample)", "variance": " (variance)"}


def draw_overview(scene: Scene) -> Figure:
    """The three maps beside the counts they come from."""
    columns = best_columns(scene, len(OVERVIEW), (2, 4))
    view = _cell_view(scene, columns, most_height=5.6 if columns == 4 else 3.2)
    cell = max(view.box.width, NARROWEST)
    width = columns * (cell + GAP) - GAP
    heading = f"{scene.noun.capitalize()} at a glance"
    sheet = Sheet()
    top = bottom = draw_header(sheet, scene, heading, width)
    for index, (name, term) in enumerate(OVERVIEW.items()):
        if index == columns:
            top = bottom + GAP
        shown = describe_map(scene, name)
        x = MARGIN + index % columns * (cell + GAP)
        y = _draw_cell(sheet.at(x, top), scene, view, shown.heading + term, shown.panel)
        strength = opacity(scene, shown.panel)
        end = draw_level_bar(sheet, x, top + y + 0.08, shown.panel.colours, cell - 0.1, strength)
        bottom = max(bottom, end)
    remark = (
        "Stars and dots are stations. Under each variance is the factor, up or down, of one "
        f"standard deviation. {_blank(scene)}"
    )
    return finish_with_footer(sheet, scene, heading, bottom, width, remark)


def draw_hourly(scene: Scene, surfaces: Mapping[str, Floats]) -> Figure:
    """A mean band for each label, all on one colour scale."""
    columns = best_columns(scene, len(surfaces), range(1, min(len(surfaces), 8) + 1))
    view = _cell_view(scene, columns, most_height=5.6)
    width = max(columns * (view.box.width + GAP) - GAP, 2 * NARROWEST)
    title = f"Typical {scene.noun} per station in the hour"
    colours = rides_scale(scene.surface.scale, scene.visible(*surfaces.values()), title)
    heading = f"{scene.noun.capitalize()} hour by hour"
    sheet = Sheet()
    top = bottom = draw_header(sheet, scene, heading, width)
    panels = [Panel(band, colours, has_stars=False) for band in surfaces.values()]
    for index, (label, panel) in enumerate(zip(surfaces, panels, strict=True)):
        if index and index % columns == 0:
            top = bottom + GAP / 2
        cell = sheet.at(MARGIN + index % columns * (view.box.width + GAP), top)
        bottom = top + _draw_cell(cell, scene, view, label, panel)
    strength = opacity(scene, panels[0])
    bottom = draw_level_bar(sheet, MARGIN, bottom + 0.12, colours, 2 * NARROWEST, strength)
    remark = f"Every hour has the same colour scale. {_blank(scene)}"
    return finish_with_footer(sheet, scene, heading, bottom, width, remark)


def _cell_view(scene: Scene, columns: int, most_height: float) -> View:
    return scene.view((WIDTH + GAP) / columns - GAP, most_height)


def _draw_cell(sheet: Sheet, scene: Scene, view: View, caption: str, panel: Panel) -> float:
    sheet.text(0, CAPTION - 0.08, caption, LABEL)
    draw_panel(sheet.at(0, CAPTION), scene, view, panel)
    return CAPTION + view.box.height


def _blank(scene: Scene) -> str:
    if not scene.masked:
        return "The whole rectangle is painted, water included."
    return f"Ground over {scene.surface.reach_m:,.0f} m from a station is left unpainted."
