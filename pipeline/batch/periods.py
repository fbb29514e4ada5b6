"""The calendar: days, weeks from Monday, and months, each with a job for every window."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

from pipeline.config.when import Hours, ScheduleSettings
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


def due_jobs(
    schedule: ScheduleSettings, windows: Mapping[str, Hours], as_of: date
) -> Iterator[Job]:
    """The jobs of every period that touches the schedule and whose windows ended before `as_of`."""
    period = FIRST_DAY[schedule.every](schedule.first)
    while period < as_of and period <= (schedule.last or as_of):
        for job in jobs_of(period, schedule.every, windows):
            if max(days_touched(job.window)) < as_of:
                yield job
        period = days_of(period, schedule.every)[-1] + DAY


def jobs_of(period: date, every: str, windows: Mapping[str, Hours]) -> list[Job]:
    days = days_of(period, every)
    jobs = (Job(period, name, hours.on(days)) for name, hours in windows.items())
    return [job for job in jobs if job.window.dates]


def days_of(period: date, every: str) -> list[date]:
    """Empty if no period starts on that day."""
    onward = (period + number * DAY for number in range(31))
    return list(takewhile(lambda day: FIRST_DAY[every](day) == period, onward))


def month_of(day: date) -> date:
    return day.replace(day=1)


def month_end(day: date) -> date:
    return month_of(month_of(day) + 31 * DAY) - DAY
