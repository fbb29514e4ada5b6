"""Which days the trips cover. A missing day is never taken for a day of zeros."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta

import numpy as np

from pipeline.arrays import Ints
from pipeline.counts.window import DAY, Measure, Window, days_touched
from pipeline.errors import NotCovered
from pipeline.ingest.names import series_of
from pipeline.ingest.store.rides import DAY_MS, day_number, day_of
from pipeline.ingest.trips import Trips
from pipeline.progress import log

_SPILL = timedelta(minutes=30)  # most rides that cross midnight are over by then
_SHORT_WINDOW = timedelta(hours=2)
_BUSY_RIDES = 20
_BUSY_SHARE = 0.05


def covered_days(trips: Trips) -> frozenset[date]:
    """The days that the trips hold from morning to night."""
    days = _days_with_rides(trips)
    return days - _cut_days(trips, days, days).keys()


def _days_with_rides(trips: Trips) -> frozenset[date]:
    """Days on which some ride both starts and ends: spill-over from other days does not count.

    With New York and Jersey City both loaded, one's rides do not fill a gap in the other's month.
    """
    series = [series_of(file.source.name) for file in trips.shelf.files]
    days: dict[str, set[date]] = defaultdict(set)
    for file, day in trips.shelf.days:
        if day.covered:
            days[series[file]].add(day_of(day.number))
    covered = {day for own in days.values() for day in own}
    for name in days.keys() - {""}:
        months = {day.replace(day=1) for day in days[name]}
        held = days[name] | days.get("", set())
        covered = {day for day in covered if day in held or day.replace(day=1) not in months}
    return frozenset(covered)


def _cut_days(
    trips: Trips, days: frozenset[date], among: Iterable[date]
) -> dict[date, tuple[timedelta, timedelta]]:
    """The hours held of days on which the data starts late or stops early, as if cut in UTC.

    Such a day borders a gap, and has no rides in hours that are busy on its other neighbour.
    """
    cut = {}
    for day in among:
        if day in days and (day - DAY in days) != (day + DAY in days):
            stops = day - DAY in days
            own, usual = _starts(trips, day), _starts(trips, day - DAY if stops else day + DAY)
            lacking = usual > own.max() if stops else usual < own.min()
            if lacking.sum() >= max(_BUSY_RIDES, _BUSY_SHARE * len(usual)):
                first, last = (timedelta(milliseconds=int(ms)) for ms in (own.min(), own.max()))
                cut[day] = (timedelta(), last) if stops else (first, DAY)
    return cut


def _starts(trips: Trips, day: date) -> Ints:
    number, shelf = day_number(day), trips.shelf
    held = [shelf.rides(file, own, ["start"]) for file, own in shelf.days if own.number == number]
    return np.concatenate([rides["start"] for rides in held]) - number * DAY_MS


def covered_months(trips: Trips) -> set[date]:
    return {day.replace(day=1) for day in _days_with_rides(trips)}


def require_coverage(trips: Trips, window: Window, measure: Measure) -> None:
    covered = _days_with_rides(trips)
    if missing := days_touched(window) - covered:
        raise _not_covered(trips, f"The trips do not cover {describe_days(missing)}")
    for day, (first, last) in _cut_days(trips, covered, days_touched(window)).items():
        spans = [(window.start, min(window.end, DAY))] * (day in window.dates)
        spans += [(timedelta(), window.end - DAY)] * (day - DAY in window.dates)
        if any(a < b and (a < first - _SPILL or b > last + _SPILL) for a, b in spans):
            hours = Window((day,), first, last).hours_label
            raise _not_covered(trips, f"The trips hold only {hours} of {day}")
    for day in sorted(_missing_neighbours(trips, window, measure, covered)):
        problem = f"Rides that cross midnight into the window may be in the file for {day:%Y-%m}"
        if window.end - window.start <= _SHORT_WINDOW:
            raise _not_covered(trips, problem)
        log.warning("%s, which is not among the trips.", problem)


def _not_covered(trips: Trips, problem: str) -> NotCovered:
    return NotCovered(
        f"{problem}. The trips cover {describe_days(covered_days(trips))}. "
        "Change the window, or add the missing files to `trips`."
    )


def describe_days(days: Iterable[date], most: int = 12) -> str:
    spans: list[list[date]] = []
    for day in sorted(days):
        if spans and day - spans[-1][1] == DAY:
            spans[-1][1] = day
        else:
            spans.append([day, day])
    texts = [f"{first}" if first == last else f"{first} to {last}" for first, last in spans]
    if len(texts) > most:
        texts[most - 1 : -1] = ["..."]
    return ", ".join(texts) or "no whole day"


def _missing_neighbours(
    trips: Trips, window: Window, measure: Measure, covered: frozenset[date]
) -> set[date]:
    """Days across a month's edge that hold rides of the window, going by how the files are cut."""
    crossings = {(day.number, end) for _, day in trips.shelf.days for end in day.end_days}
    midnights = set()  # each as the day that it begins
    if measure != "departures" and window.start < _SPILL:
        midnights |= {day for day in window.dates if day - DAY not in covered}
    if measure != "returns" and DAY - _SPILL < window.end <= DAY:
        midnights |= {day + DAY for day in window.dates if day + DAY not in covered}
    return {
        day - DAY if day in covered else day
        for day in midnights
        if day.day == 1 and (day_number(day) - 1, day_number(day)) not in crossings
    }
