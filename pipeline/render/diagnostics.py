"""How far to trust the model: four checks on stations that it was not shown."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.arrays import Floats
from pipeline.demand.validation import Validation
from pipeline.render.colours import ColourScale, even_ticks, number, rides_scale
from pipeline.render.layers import MapLayer
from pipeline.render.lettering import BODY, FIGURES, INK, LABEL, MUTED, RULE, SMALL
from pipeline.render.page import MARGIN, Page
from pipeline.render.scene import Scene

ACCENT = (0.55, 0.16, 0.5)
WIDTH, HEIGHT, CAPTION = 3.1, 2.68, 0.58  # inches of each chart's room, and of the words above it
_ERRORS = (-3, -2, -1, 0, 1, 2, 3)
RESIDUALS = ColourScale(
    "signed",
    -3,
    3,
    _ERRORS,
    tuple(number(error, signed=True) for error in _ERRORS),
    "Observed less predicted, in standard deviations",
)


def draw_diagnostics(scene: Scene, validation: Validation) -> Figure:
    """Three charts down the left, and the map of errors beside them."""
    page, left = Page(scene, "How far to trust the model"), MARGIN + WIDTH + 0.2
    top = page.header(2 * WIDTH)
    advice = (
        "Orange beat its prediction, and purple fell short. "
        "Patches of one colour are missed patterns."
    )
    residuals = validation.stations["residual"].to_numpy()
    errors = MapLayer("errors", "Where it errs", advice, residuals, RESIDUALS)
    inch_m = float((scene.basemap.size_m / (5, 3 * HEIGHT - 1.15)).max())
    _caption(page, left, top, errors.heading, advice)
    page.level_bar(left, page.map(left, top + CAPTION, inch_m, errors) + 0.08, errors, WIDTH)
    for row, plot in enumerate((_plot_predictions, _plot_calibration, _plot_variogram)):
        y = top + row * HEIGHT
        ax = page.axes_at(MARGIN + 0.5, y + CAPTION, 2.35, 1.58)
        _caption(page, MARGIN, y, *plot(ax, scene, validation))
    width = left - MARGIN + max(scene.basemap.size_m[0] / inch_m, WIDTH)
    remark = "Each station is predicted from all the others"
    return page.finish_with_footer(top + 3 * HEIGHT, width, remark)


def coverage(pit: Floats, stated: Floats) -> Floats:
    """The share of stations inside each central interval."""
    return np.searchsorted(np.sort(np.abs(2 * pit - 1)), stated, side="right") / len(pit)


def _plot_predictions(ax: Axes, scene: Scene, validation: Validation) -> tuple[str, str]:
    """Like the other two charts, this returns its title and how to read it."""
    scale = scene.surface.scale
    rides = scale.from_rides(validation.stations[["predicted", "observed"]].to_numpy(float))
    span = rides_scale(scale, rides.ravel(), "", gap=0.12)
    ticks = dict(zip(span.ticks, span.labels, strict=True))
    _set_axes(ax, {f"Predicted {scene.noun}{scene.per_day}": ticks, "Observed": ticks})
    crowd = np.log10(len(rides))
    strength, points = (np.interp(crowd, (1.5, 3.5), ends) for ends in ((0.8, 0.22), (4, 2)))
    ax.plot(*rides.T, "o", ms=points, mew=0, color=ACCENT, alpha=strength, clip_on=False)
    _plot_diagonal(ax)
    advice = "A dot for each station. The nearer the line, the better the prediction."
    return "Predicted against observed", advice


def _plot_calibration(ax: Axes, scene: Scene, validation: Validation) -> tuple[str, str]:
    pit, stated = validation.stations["pit"].to_numpy(), np.linspace(0, 1, 51)
    ticks = {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)}
    _set_axes(ax, {"Interval's stated chance": ticks, "Stations inside it": ticks})
    _plot_diagonal(ax)
    ax.plot(stated, coverage(pit, stated), color=ACCENT, lw=1.5, clip_on=False)
    advice = (
        f"The 90% intervals hold {coverage(pit, np.array(0.9)):.0%} of stations. "
        "Below the dashed line, the model is too sure."
    )
    return "Calibration", advice


def _plot_variogram(ax: Axes, scene: Scene, validation: Validation) -> tuple[str, str]:
    variogram = validation.variogram
    km, both = variogram["distance_m"] / 1000, variogram[["empirical", "fitted"]].to_numpy()
    _set_axes(
        ax, {"Distance between stations, km": _from_zero(km), "Semivariance": _from_zero(both)}
    )
    ax.plot(km, variogram["fitted"], color=ACCENT, lw=1.5)
    ax.plot(km, variogram["empirical"], "o", ms=4, mfc=INK, mec="white", mew=0.4, clip_on=False)
    advice = (
        "How stations differ with distance: as measured (dots), and as the model has it (line)."
    )
    return "Variogram", advice


def _from_zero(values: Floats) -> dict[float, str]:
    return {
        tick: f"{tick:g}" for tick in even_ticks(0, float(np.max(np.asarray(values), initial=1e-3)))
    }


def _set_axes(ax: Axes, titled_ticks: Mapping[str, Mapping[float, str]]) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set(color=RULE, linewidth=0.6)
    ax.tick_params(length=0, pad=4, grid_color="#e9ebee", grid_linewidth=0.5, gridOn=True)
    places = (0.5, -0.17), (-0.15, 0.5)
    for axis, (title, ticks), place in zip(
        (ax.xaxis, ax.yaxis), titled_ticks.items(), places, strict=True
    ):
        axis.set_ticks(list(ticks), list(ticks.values()), **SMALL.of(""))
        axis.set_label_text(title, **FIGURES.of(title))
        axis.set_label_coords(*place)
    across, up = ((min(ticks), max(ticks)) for ticks in titled_ticks.values())
    ax.set(xlim=across, ylim=up, axisbelow=True)


def _plot_diagonal(ax: Axes) -> None:
    ax.plot((0, 1), (0, 1), transform=ax.transAxes, color=MUTED, lw=0.7, dashes=(4, 3))


def _caption(page: Page, x: float, top: float, title: str, advice: str) -> None:
    width = WIDTH - 0.15
    page.paragraph(x, page.paragraph(x, top, title, LABEL, width), advice, BODY, width)
