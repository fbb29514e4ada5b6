"""How far to trust the model: four checks on stations that it was not shown."""

import numpy as np
from matplotlib.figure import Figure

from pipeline.arrays import Floats
from pipeline.demand.validation import Validation
from pipeline.render.chart import Axis, Chart
from pipeline.render.clusters import draw_frames, split_into_frames
from pipeline.render.colours import ColourScale, number, rides_scale
from pipeline.render.legend import draw_level_bar
from pipeline.render.lettering import BODY, INK, LABEL, MUTED
from pipeline.render.page import MARGIN, draw_header, finish_with_footer
from pipeline.render.panel import Panel
from pipeline.render.scene import Scene
from pipeline.render.sheet import Box, Sheet

HEADING = "How far to trust the model"
ACCENT = (0.55, 0.16, 0.5)
CELL, PLOT = (3.1, 2.68), Box(0.5, 0.58, 2.35, 1.58)  # each chart's room, and its axes within that
_ERRORS = (-3, -2, -1, 0, 1, 2, 3)
RESIDUALS = ColourScale(
    "signed",
    -3,
    3,
    _ERRORS,
    tuple(number(e, signed=True) for e in _ERRORS),
    "Observed less predicted, in standard deviations",
)


def draw_diagnostics(scene: Scene, validation: Validation) -> Figure:
    """Three charts down the left, and the map of errors beside them."""
    sheet, left = Sheet(), CELL[0] + 0.2
    top = draw_header(sheet, scene, HEADING, left + CELL[0])
    for row, draw in enumerate((_draw_predictions, _draw_calibration, _draw_variogram)):
        draw(sheet.at(MARGIN, top + row * CELL[1]), scene, validation)
    width = left + _draw_errors(sheet.at(MARGIN + left, top), scene, validation)
    remark = "Each station is predicted from all the others"
    return finish_with_footer(sheet, scene, HEADING, top + 3 * CELL[1], width, remark)


def _draw_errors(sheet: Sheet, scene: Scene, validation: Validation) -> float:
    """Returns the width taken."""
    frames = split_into_frames(
        scene, Panel(validation.residual, RESIDUALS), (5, 3 * CELL[1] - 1.15)
    )
    width, height = draw_frames(sheet.at(0, PLOT.top), frames)
    advice = (
        "Orange beat its prediction, and purple fell short. "
        "Patches of one colour are missed patterns."
    )
    _draw_caption(sheet, "Where it errs", advice)
    draw_level_bar(sheet, 0, PLOT.top + height + 0.08, RESIDUALS, CELL[0])
    return max(width, CELL[0])


def _draw_predictions(sheet: Sheet, scene: Scene, validation: Validation) -> None:
    _draw_caption(
        sheet,
        "Predicted against observed",
        "A dot for each station. The nearer the line, the better the prediction.",
    )
    scale = scene.surface.scale
    predicted, observed = map(scale.from_rides, (validation.predicted, validation.observed))
    span = rides_scale(scale, np.concatenate([predicted, observed]), "")
    ticks = dict(zip(span.ticks, span.labels, strict=True))
    unit = scene.noun + scene.per_day
    chart = Chart(PLOT, Axis(f"Predicted {unit}", ticks), Axis("Observed", ticks))
    chart.draw_axes(sheet)
    crowd = np.log10(len(observed))
    opacity, points = (
        np.interp(crowd, (1.5, 3.5), (0.8, 0.22)),
        np.interp(crowd, (1.5, 3.5), (4, 2)),
    )
    sheet.marks(chart.inches(predicted, observed), "o", points, (*ACCENT, opacity))
    _draw_diagonal(sheet)


def _draw_calibration(sheet: Sheet, scene: Scene, validation: Validation) -> None:
    stated = np.linspace(0, 1, 51)
    held = coverage(validation.pit, stated)
    advice = (
        f"The 90% intervals hold {coverage(validation.pit, np.array(0.9)):.0%} of stations. "
        "Below the dashed line, the model is too sure."
    )
    _draw_caption(sheet, "Calibration", advice)
    ticks = {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)}
    chart = Chart(PLOT, Axis("Interval's stated chance", ticks), Axis("Stations inside it", ticks))
    chart.draw_axes(sheet)
    _draw_diagonal(sheet)
    sheet.lines([chart.inches(stated, held)], ACCENT, 1.5)


def _draw_variogram(sheet: Sheet, scene: Scene, validation: Validation) -> None:
    _draw_caption(
        sheet,
        "Variogram",
        "How stations differ with distance: as measured (dots), and as the model has it (line).",
    )
    variogram = validation.variogram
    km, empirical, fitted = variogram.distance_m / 1000, variogram.empirical, variogram.fitted
    chart = Chart(
        PLOT,
        Axis.from_zero("Distance between stations, km", km),
        Axis.from_zero("Semivariance", [empirical, fitted]),
    )
    chart.draw_axes(sheet)
    sheet.lines([chart.inches(km, fitted)], ACCENT, 1.5)
    sheet.marks(chart.inches(km, empirical), "o", 3.6, INK, "white", rim=0.4)


def coverage(pit: Floats, stated: Floats) -> Floats:
    """The share of stations inside each central interval."""
    return np.searchsorted(np.sort(np.abs(2 * pit - 1)), stated, side="right") / len(pit)


def _draw_caption(sheet: Sheet, title: str, advice: str) -> None:
    width = CELL[0] - 0.15
    sheet.paragraph(0, sheet.paragraph(0, 0, title, LABEL, width), advice, BODY, width)


def _draw_diagonal(sheet: Sheet) -> None:
    sheet.lines([[(PLOT.left, PLOT.bottom), (PLOT.right, PLOT.top)]], MUTED, 0.7, dashes=(4, 3))
