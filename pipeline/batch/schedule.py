"""The calendar: days, weeks from Monday, and months, each with a job for every window."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

from pipeline.counts.window import DAY, Window, days_touched

FIRST_DAY: Mapping[str, Callable[[date], date]] = {
    "day": lambda day: day,
    "week": lambda day: day - day.weekday() * DAY,
    "month": lambda day: day.replace(day=1),
}


@dataclass(frozen=True)
class Job:
    """One window in one period."""

    period: date  # its first day
    name: str  # empty if the config has only one window
    window: Window

    @property
    def folder(self) -> str:
        """Relative to the output folder."""
        return f"{self.period}/{self.name}".rstrip("/")


@dataclass(frozen=True)
class Schedule:
    every: str
    first: date
    last: date | None
    windows: Mapping[str, Callable[[Sequence[date]], Window]]  # each from a period's days

    def due(self, as_of: date) -> Iterator[Job]:
        """The jobs whose windows ended before `as_of`."""
        period = FIRST_DAY[self.every](self.first)
        while period < as_of and period <= (self.last or as_of):
            yield from (j for j in self.jobs_of(period) if max(days_touched(j.window)) < as_of)
            period = days_of(period, self.every)[-1] + DAY

    def jobs_of(self, period: date) -> list[Job]:
        days = days_of(period, self.every)
        jobs = (Job(period, name, window_on(days)) for name, window_on in self.windows.items())
        return [job for job in jobs if job.window.dates]


def days_of(period: date, every: str) -> list[date]:
    """Empty if no period starts on that day."""
    onward = (period + number * DAY for number in range(31))
    return list(takewhile(lambda day: FIRST_DAY[every](day) == period, onward))


def month_of(day: date) -> date:
    return day.replace(day=1)


def month_end(day: date) -> date:
    return month_of(month_of(day) + 31 * DAY) - DAY
