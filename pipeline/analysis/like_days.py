"""Which earlier days are like a window's own: working days, or days off."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import cache
from itertools import count, islice

from pipeline.counts.window import DAY

_SPARE_DAYS = {False: 5, True: 2}  # a week's worth of each kind, to stand in for missing days
_MONDAY, _THURSDAY = 0, 3


def is_day_off(day: date, us_holidays: bool) -> bool:
    return day.weekday() >= 5 or (us_holidays and day in _us_holidays(day.year))


def like_days(
    dates: Sequence[date],
    wanted: int,
    us_holidays: bool,
    is_covered: Callable[[date], bool],
) -> tuple[date, ...]:
    """The latest `wanted` covered days before `dates`, for each kind of day among them."""
    chosen = (
        islice(filter(is_covered, pool), wanted) for pool in _pools(dates, wanted, us_holidays)
    )
    return tuple(sorted(day for days in chosen for day in days))


def candidate_days(dates: Sequence[date], wanted: int) -> set[date]:
    """Every day that `like_days` might choose, known before any trips are read."""
    return {day for us in (False, True) for pool in _pools(dates, wanted, us) for day in pool}


def _pools(dates: Sequence[date], wanted: int, us_holidays: bool) -> list[list[date]]:
    def earlier(off: bool) -> list[date]:
        days = (min(dates) - back * DAY for back in count(1))
        alike = (day for day in days if is_day_off(day, us_holidays) == off)
        return list(islice(alike, wanted + _SPARE_DAYS[off]))

    return [earlier(off) for off in {is_day_off(day, us_holidays) for day in dates}]


@cache
def _us_holidays(year: int) -> frozenset[date]:
    """Those that empty the commute. One that falls on a weekend moves to the nearest weekday."""

    def first(weekday: int, month: int, earliest: int) -> date:
        day = date(year, month, earliest)
        return day + timedelta((weekday - day.weekday()) % 7)

    fixed = [date(year, 1, 1), date(year, 7, 4), date(year, 12, 25), date(year + 1, 1, 1)]
    fixed += [date(year, 6, 19)] * (year >= 2021)
    observed = (day + timedelta({5: -1, 6: 1}.get(day.weekday(), 0)) for day in fixed)
    mondays = (first(_MONDAY, *start) for start in ((1, 15), (2, 15), (5, 25), (9, 1)))
    thanksgiving = first(_THURSDAY, 11, 22)
    return frozenset([*observed, *mondays, thanksgiving, thanksgiving + DAY])
