"""The figures of each period, and the index's chart of them."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from io import StringIO
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pipeline.batch.plan import Entry
from pipeline.batch.schedule import FIRST_DAY, Schedule, days_of
from pipeline.counts.window import DAY

COLOURS = ("#d9730d", "#5b2a86", "#15807a", "#c2366b", "#2c6fbb", "#555555")  # a window each
LIKE_PERIOD = {
    "day": "the same day a week before",
    "week": "the week before",
    "month": "the month before",
}
_MOST_MARKERS, _MARGIN_PT = 70, 58
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.size": 12,
    "text.color": "#1d2129",
    "axes.titlesize": 14,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titlepad": 10,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e2e0da",
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{f"{axis}tick.color": "#5d6470" for axis in "xy"},
    "ytick.left": False,
}


class Chart(NamedTuple):
    svg: str
    left: float  # the shares of its width on either side of the Axes
    right: float


def like_period(period: date, every: str) -> date:
    return FIRST_DAY[every](period - 7 * DAY)


def trend_table(entries: Sequence[Entry], schedule: Schedule, signed: bool) -> pd.DataFrame:
    """A row for each window and period from the first report to the last; NaN for no report.

    `change` is on the like period: a share, or a difference in rides if they are `signed`.
    """
    reports = {entry.job.folder: entry.report for entry in entries if entry.report}
    periods = [entry.job.period for entry in entries if entry.report]
    days = pd.date_range(min(periods), max(periods)).date
    jobs = [job for day in days for job in schedule.jobs_of(day)]
    table = pd.DataFrame(
        [(job.name, job.period, job.folder) for job in jobs], columns=["window", "period", "folder"]
    )
    figures = pd.DataFrame(
        [(r.rides / r.days, r.scores["mae"], r.scores["coverage_90"]) for r in reports.values()],
        index=list(reports),
        columns=["per_day", "mae", "coverage"],
    )
    table = table.join(figures, on="folder")
    likes = [(job.name, like_period(job.period, schedule.every)) for job in jobs]
    before = table.set_index(["window", "period"])["per_day"].reindex(likes).to_numpy()
    change = table["per_day"] - before
    table["change"] = change if signed else change / np.where(before > 0, before, np.nan)
    return table


def time_span(table: pd.DataFrame, every: str) -> tuple[pd.Timestamp, pd.Timestamp]:
    half = pd.Timedelta(days=len(days_of(table["period"].min(), every))) / 2
    return pd.Timestamp(table["period"].min()) - half, pd.Timestamp(table["period"].max()) + half


def draw_trends(
    table: pd.DataFrame, schedule: Schedule, noun: str, signed: bool, width_pt: int
) -> Chart:
    """One Axes a figure, over one run of dates. A line breaks wherever a period has no report."""
    panels = {
        "per_day": (f"{noun.capitalize()} per day", "{:,.10g}", [0]),
        "change": (
            f"Change on {LIKE_PERIOD[schedule.every]}",
            "{:+,.10g}" if signed else "{:+.0%}",
            [-1, 1] if signed else [-0.1, 0.1],
        ),
        "mae": ("Model error, in rides", "{:.3g}", [0]),
        "coverage": ("Stations within their 90% interval", "{:.0%}", [0.8, 1]),
    }
    panels = {column: panel for column, panel in panels.items() if table[column].notna().any()}
    heights = [{"per_day": 150, "change": 100}.get(column, 55) for column in panels]
    height_pt, left, right = sum(heights) + 70 * len(heights), _MARGIN_PT / width_pt, 22 / width_pt
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": str(width_pt)}):
        figure = Figure(figsize=(width_pt / 72, height_pt / 72))
        axes = figure.subplots(len(panels), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
        figure.subplots_adjust(
            left, 28 / height_pt, 1 - right, 1 - 32 / height_pt, hspace=72 / np.mean(heights)
        )
        for ax, (column, (title, spelling, in_view)) in zip(axes, panels.items(), strict=True):
            _plot_lines(ax, table, column, list(schedule.windows))
            ax.update_datalim([(0, level) for level in in_view], updatex=False)
            ax.set_title(title, x=-left / (1 - left - right), y=1)
            ax.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
            ax.yaxis.set_major_formatter(FuncFormatter(partial(_tick_label, spelling)))
            ax.tick_params(labelbottom=True)
        _mark_dates(axes[0], table, schedule.every, most=width_pt // 80)
        text = StringIO()
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    return Chart("<svg" + text.getvalue().partition("<svg")[2], left, right)


def _tick_label(spelling: str, level: float, _: int) -> str:
    return spelling.format(level).replace("-", "−") if level else "0"


def _plot_lines(ax: Axes, table: pd.DataFrame, column: str, windows: Sequence[str]) -> None:
    """Markers are hollow and differ in shape, so that none hides another."""
    is_crowded = table["period"].nunique() > _MOST_MARKERS
    for window, colour, marker in zip(windows, cycle(COLOURS), cycle("oD^sv"), strict=False):
        own = table[table["window"] == window]
        values = own[column]
        is_lone = values.shift(1).isna() & values.shift(-1).isna()
        ax.plot(
            pd.to_datetime(own["period"]),
            values,
            color=colour,
            linewidth=0.8 if is_crowded else 1.6,
            marker=marker,
            markersize=2 if is_crowded else 5,
            markerfacecolor="none",
            markevery=(is_lone | (not is_crowded)).tolist(),
            gid=f"{column}-{windows.index(window)}",
        )


def _mark_dates(ax: Axes, table: pd.DataFrame, every: str, most: int) -> None:
    periods = table["period"].unique()
    is_long = every == "month" or (periods[-1] - periods[0]).days > 300
    if is_long:
        starts = pd.date_range(periods[0], periods[-1], freq="MS")
        months = next(n for n in (1, 2, 3, 6, 12, 24, 60, len(starts)) if len(starts) <= n * most)
        ticks = starts[(12 * starts.year + starts.month - 1) % months == 0]
    else:
        ticks = pd.to_datetime(periods[:: -len(periods) // most])  # ending on the latest
    ax.set_xticks(ticks, [f"{day:%b %Y}" if is_long else f"{day.day} {day:%b}" for day in ticks])
    ax.set_xlim(*time_span(table, every))
