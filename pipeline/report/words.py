"""Values as the report prints them. A minus is a hyphen, which spreadsheets read as one."""

from calendar import day_abbr, month_abbr
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from pipeline.counts.window import Window
from pipeline.render.colours import ColourScale

_LONGEST_TEXT = 100
_MOST_LISTED_DAYS = 12


def texts(column: pd.Series, text: Callable[[Any], str]) -> list[str]:
    """A missing value is empty. Each distinct value is printed once."""
    codes, items = column.factorize()
    printed = [*map(text, items.tolist()), ""]
    return [printed[code] for code in codes.tolist()]


def short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def whole(number: float) -> str:
    return f"{round(number):,}"


def signed(number: float) -> str:
    return "+" * (round(number) > 0) + whole(number)


def rides(number: float) -> str:
    """One decimal, until it is false precision."""
    return whole(number) if abs(number) >= 99.95 else f"{number:z.1f}"


def percent(share: float) -> str:
    return f"{whole(100 * share)}%"


def change(ratio: float | None) -> str:
    return "–" if ratio is None else f"{signed(100 * ratio - 100)}%"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def ticks(colours: ColourScale) -> list[tuple[float, str]]:
    """How far along a legend each tick lies, and its label in few characters."""
    shares = colours.share(np.array(colours.ticks)).round(4).tolist()
    labels = ["≥" * ("more" in t) + "≤" * ("less" in t) + t.split()[0] for t in colours.labels]
    return list(zip(shares, labels, strict=True))


def value(item: Any) -> str:
    if isinstance(item, str):
        return item
    return whole(item) if abs(item) >= 100 else f"{item:.3g}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clock(stamp: str) -> str:
    return stamp[-5:]


def moment(stamp: str) -> str:
    return f"{int(stamp[8:10])} {month_abbr[int(stamp[5:7])]} {clock(stamp)}"


def days(window: Window) -> str:
    """Each date by name, or their span if they are many."""
    dates: Sequence[date] = window.dates
    if len(dates) == 1 or len(dates) > _MOST_LISTED_DAYS:
        return window.date_label
    names = [
        f"{day_abbr[day.weekday()]} {day.day} {month_abbr[day.month]}"
        + f" {day.year}" * (later is None or later.year != day.year)
        for day, later in zip(dates, [*dates[1:], None], strict=True)
    ]
    return f"{', '.join(names[:-1])} and {names[-1]}"


FILTERS = (short, whole, signed, rides, value, percent, change, sentence, ticks, plural, days)
