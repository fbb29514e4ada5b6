"""Which rides to count: days, hours and kinds of ride, on the system's wall clock."""

from calendar import day_name, month_name
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal

Measure = Literal["returns", "departures", "net"]
Rider = Literal["member", "casual"]
Bike = Literal["classic", "electric", "docked"]

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
NEAR_MIDNIGHT = timedelta(hours=2)
OPEN_DAYS = 3  # a station with rides within this many days on both sides of a day is open on it


@dataclass(frozen=True)
class Window:
    """From `start` up to but not including `end`, both measured from each date's midnight.

    A window that runs past midnight has an `end` above 24 hours. Empty filters keep every ride.
    """

    dates: tuple[date, ...]
    start: timedelta
    end: timedelta
    riders: tuple[Rider, ...] = ()
    bikes: tuple[Bike, ...] = ()
    allow_missing_days: int = 0  # so many dates that the trips lack are left out, and named

    @property
    def date_label(self) -> str:
        """For titles: "Sunday 30 June 2019" or "Weekdays, 1–29 March 2024"."""
        first, last = min(self.dates), max(self.dates)
        if first == last:
            return f"{day_name[first.weekday()]} {span_label(first, last)}"
        weekdays = sorted({day.weekday() for day in self.dates})
        span = [first + timedelta(n) for n in range((last - first).days + 1)]
        if len(span) == len(self.dates):
            return span_label(first, last)
        if sum(day.weekday() in weekdays for day in span) > len(self.dates):
            return f"{len(self.dates)} days, {span_label(first, last)}"
        return f"{weekdays_label(weekdays)}, {span_label(first, last)}"

    @property
    def hours_label(self) -> str:
        end = self.end - DAY if self.end > DAY else self.end
        return f"{_clock(self.start)}–{_clock(end)}"


@dataclass(frozen=True)
class Choices:
    """The user's word on what the rules would otherwise decide."""

    keep_stations: tuple[str, ...] = ()  # ids or names
    exclude_stations: tuple[str, ...] = ()
    ride_types: Mapping[str, str] = field(default_factory=dict)  # "Day Pass": "casual"


NO_CHOICES = Choices()


def days_touched(window: Window) -> set[date]:
    """The window's dates and, where it runs past midnight, the days after them."""
    return {*window.dates, *(day + DAY for day in window.dates if window.end > DAY)}


def days_needed(window: Window) -> tuple[date, ...]:
    """The days whose rides settle the counts and which stations are open."""
    touched = days_touched(window)
    # Files are cut by start or by end time, so rides near midnight may be in the next month's.
    edges = {day - DAY for day in window.dates if window.start < NEAR_MIDNIGHT}
    edges |= {day + DAY for day in window.dates if window.end > DAY - NEAR_MIDNIGHT}
    months = {day.replace(day=1) for day in touched | edges}
    near = {day + n * DAY for day in window.dates for n in range(-OPEN_DAYS, OPEN_DAYS + 1)}
    return tuple(sorted(day for day in near if day.replace(day=1) in months))


def span_label(first: date, last: date) -> str:
    end = f"{last.day} {month_name[last.month]} {last.year}"
    if first == last:
        return end
    if first.replace(day=1) == last.replace(day=1):
        return f"{first.day}–{end}"
    year = "" if first.year == last.year else f" {first.year}"
    return f"{first.day} {month_name[first.month]}{year} – {end}"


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


def weekdays_label(weekdays: list[int]) -> str:
    if len(weekdays) == 1:
        return f"{day_name[weekdays[0]]}s"
    groups = {(0, 1, 2, 3, 4): "Weekdays", (5, 6): "Weekends"}
    return groups.get(tuple(weekdays), ", ".join(day_name[day][:3] for day in weekdays))


def _clock(time: timedelta) -> str:
    hours, minutes = divmod(time // timedelta(minutes=1), 60)
    return f"{hours:02}:{minutes:02}"
