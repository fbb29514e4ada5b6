"""Which earlier days are like a window's own: working days, or days off."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import cache
from itertools import count, islice

import pandas as pd
from pandas.tseries.holiday import USFederalHolidayCalendar

from pipeline.counts.window import DAY

_SPARE_DAYS = {False: 5, True: 2}  # a week's worth of each kind, to stand in for missing days
_WORKED = ("Columbus Day", "Veterans Day")  # the commute goes on


def keeps_us_holidays(stations: pd.DataFrame) -> bool:
    """The contiguous states, roughly: Toronto, Montreal and Vancouver fall outside."""
    longitude, latitude = stations["longitude"].median(), stations["latitude"].median()
    return bool(-125 < longitude < -66 and 25.72 < latitude < (43.3 if longitude > -81 else 49))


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
    federal = USFederalHolidayCalendar().holidays(f"{year}-01-01", f"{year}-12-31", True)
    days = federal.index[~federal.isin(_WORKED)]
    fridays = federal.index[federal == "Thanksgiving Day"] + DAY
    return frozenset([*days.date, *fridays.date])
