"""Which days the trips cover. A missing day is never taken for a day of zeros."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta

from pipeline.counts.window import DAY, Measure, Window, days_touched
from pipeline.errors import NotCovered
from pipeline.ingest.names import series_of
from pipeline.ingest.store.rides import day_number, day_of
from pipeline.ingest.trips import Trips
from pipeline.progress import log

_SPILL = timedelta(minutes=30)  # most rides that cross midnight are over by then
_SHORT_WINDOW = timedelta(hours=2)


def covered_days(trips: Trips) -> frozenset[date]:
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


def require_coverage(trips: Trips, window: Window, measure: Measure) -> None:
    covered = covered_days(trips)
    if missing := days_touched(window) - covered:
        raise NotCovered(
            f"The trips do not cover {describe_days(missing)}. "
            f"They cover {describe_days(covered)}. Change the window, or add the missing files."
        )
    for day in sorted(_missing_neighbours(trips, window, measure, covered)):
        problem = f"Rides that cross midnight into the window may be in the file for {day:%Y-%m}"
        if window.end - window.start <= _SHORT_WINDOW:
            raise NotCovered(
                f"{problem}: add it to `trips`. The trips cover {describe_days(covered)}."
            )
        log.warning("%s, which is not among the trips.", problem)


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
