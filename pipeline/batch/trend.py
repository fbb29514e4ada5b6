"""Line charts of the index, as shares of their frame, so that a page can stretch them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from pipeline.batch.plan import Entry
from pipeline.batch.reports import Report

_MOST_DOTS, _MOST_DATES = 70, 6


@dataclass(frozen=True)
class Trend:
    """Positions are percentages from the top left corner."""

    title: str
    note: str
    lines: list[str]  # an SVG path for each window
    dots: list[list[tuple[float, float, str]]]  # for each window, with a label
    levels: list[tuple[float, str]]
    gaps: list[tuple[float, float]]  # left edge and width
    dates: list[tuple[float, str]]


def trend(
    title: str,
    note: str,
    windows: Sequence[Sequence[Entry]],
    value: Callable[[Report], float],
    spell: str,
    span: tuple[float, float] = (0, 0),
) -> Trend:
    """`span` is always in view. A line breaks wherever a period has no report."""
    published = [entry for entries in windows for entry in entries if entry.report]
    first, last = (pick(entry.job.period for entry in published) for pick in (min, max))
    periods = sorted({e.job.period for es in windows for e in es if first <= e.job.period <= last})
    step = 100 / len(periods)
    across = {period: round((n + 0.5) * step, 3) for n, period in enumerate(periods)}
    levels = _levels([*span, *(value(entry.report) for entry in published if entry.report)])

    def down(amount: float) -> float:
        return round(100 * (levels[-1] - amount) / (levels[-1] - levels[0]), 2)

    def point(entry: Entry) -> tuple[float, float, str] | None:
        if not entry.report:
            return None
        amount = value(entry.report)
        return across[entry.job.period], down(amount), f"{entry.job.folder}: {amount:{spell}}"

    points = [[point(entry) for entry in entries] for entries in windows]
    gaps = {e.job.period for es in windows for e in es if e.state == "gap"} & across.keys()
    return Trend(
        title,
        note,
        lines=list(map(_path, points)),
        dots=[list(filter(None, own)) for own in points if len(periods) <= _MOST_DOTS],
        levels=[(down(level), _level_label(level, spell)) for level in levels],
        gaps=[(round(across[period] - step / 2, 3), round(step, 3)) for period in sorted(gaps)],
        dates=_dates(across),
    )


def _path(points: Sequence[tuple[float, float, str] | None]) -> str:
    """Each stretch starts with a line of no length, which shows a lone point as a dot."""
    return "".join(
        f"L{point[0]} {point[1]}" if before else f"M{point[0]} {point[1]}h0"
        for before, point in zip([None, *points], points, strict=False)
        if point
    )


def _levels(values: Sequence[float]) -> list[float]:
    """A few round numbers that enclose the values."""
    low, high = min(values), max(values)
    rough = (high - low or 1) / 4
    power = 10 ** math.floor(math.log10(rough))
    step = next(lead * power for lead in (1, 2, 5, 10) if lead * power >= rough)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [round(n * step, 9) for n in range(first, max(last, first + 1) + 1)]


def _level_label(level: float, spell: str) -> str:
    return format(level, spell if spell.endswith("%") else ",.10g")


def _dates(across: dict[date, float]) -> list[tuple[float, str]]:
    """Evenly spaced periods, ending on the latest. The year shows once days are too fine."""
    periods = list(across)
    chosen = periods[:: -math.ceil(len(periods) / _MOST_DATES)]
    is_long = (periods[-1] - periods[0]).days > 300
    return [(across[day], f"{day:%b %Y}" if is_long else f"{day.day} {day:%b}") for day in chosen]
