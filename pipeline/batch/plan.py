"""What to do about each job, decided from values alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from pipeline.batch.periods import Job, month_end
from pipeline.batch.recipe import RESULTS_VERSION, Recipe, subject_of
from pipeline.batch.reports import Report
from pipeline.batch.supply import Part, Supply
from pipeline.config.settings import Config
from pipeline.config.when import ScheduleSettings
from pipeline.counts.window import DAY, days_needed, days_touched
from pipeline.errors import TryLater
from pipeline.ingest.simulator.files import VERSION as SIMULATOR_VERSION
from pipeline.ingest.sources import digest

State = Literal["planned", "made", "current", "waiting", "overdue", "gap", "failed"]


@dataclass(frozen=True)
class Failure:
    message: str
    exit_status: int


WORKER_DIED = Failure("The worker process died, perhaps for lack of memory.", 1)


@dataclass(frozen=True)
class Order:
    """All that a worker needs to make one report."""

    job: Job  # less its missing days
    subject: str
    missing_days: tuple[date, ...]
    parts: tuple[Part, ...]
    recipe: Recipe


@dataclass(frozen=True)
class Entry:
    job: Job
    report: Report | None
    state: State = "current"
    detail: str = ""
    exit_status: int = 0
    order: Order | None = None

    def failed(self, failure: Failure) -> "Entry":
        return Entry(self.job, self.report, "failed", failure.message, failure.exit_status)

    def lacking(self, state: State, detail: str) -> "Entry":
        """A report outlives its trips, so old files may be deleted."""
        if self.report:
            return Entry(self.job, self.report, "current", f"Kept as it was. {detail}")
        return Entry(self.job, None, state, detail, TryLater.exit_status * (state == "overdue"))


@dataclass(frozen=True)
class Planner:
    config: Config
    schedule: ScheduleSettings
    as_of: date
    settings: str  # digest
    supply: Supply | None  # None for simulated trips, which never run out
    unreadable: Mapping[Part, Failure]
    gaps: Mapping[str, str]

    def decide(self, entry: Entry) -> Entry:
        job, supply = entry.job, self.supply
        if supply is None:
            return self._order(entry, job, (), f"simulator {SIMULATOR_VERSION}")
        parts = supply.parts_for(self.config.days_needed(job.window))
        if broken := [part for part in parts if part in self.unreadable]:
            return entry.failed(self.unreadable[broken[0]])
        missing = {day for day in days_touched(job.window) if not supply.covers(day)}
        awaited = {
            *filter(supply.is_awaited, missing),
            *filter(supply.is_unpublished, days_needed(job.window)),
        }
        if awaited:
            return self._wait(entry, min(awaited))
        whole = [
            d
            for d in job.window.dates
            if not missing & days_touched(replace(job.window, dates=(d,)))
        ]
        if not whole or len(missing) > self.schedule.allow_missing_days:
            return entry.lacking("gap", _gap_cause(missing, whole))
        job = replace(job, window=replace(job.window, dates=tuple(whole)))
        return self._order(entry, job, parts, supply.identity(parts))

    def uncovered(self, entry: Entry, cause: str) -> Entry:
        """For hours that the rides turn out to lack: on the data's last day, they may yet come."""
        last = max(days_touched(entry.job.window))
        if self.supply and self.supply.is_awaited(last + DAY):
            return self._wait(entry, last)
        return entry.lacking("gap", cause)

    def _wait(self, entry: Entry, day: date) -> Entry:
        """The operator publishes by the month, so lateness counts from the month's end."""
        if (self.as_of - month_end(day)).days > self.schedule.overdue_days:
            limit = f"{self.schedule.overdue_days} days (schedule.overdue_days)"
            return entry.lacking("overdue", f"Trips for {day:%B %Y} are late by over {limit}.")
        return entry.lacking("waiting", f"Trips for {day:%B %Y} are not all there yet.")

    def _order(self, entry: Entry, job: Job, parts: tuple[Part, ...], inputs: str) -> Entry:
        subject = subject_of(entry.job.window, self.config)
        recipe = Recipe(RESULTS_VERSION, digest([self.settings, subject]), inputs)
        if recipe.key in self.gaps:
            return self.uncovered(entry, self.gaps[recipe.key])
        if not (reason := entry.detail or _why_make(entry.report, recipe)):
            return entry
        missing = tuple(day for day in entry.job.window.dates if day not in job.window.dates)
        order = Order(job, subject, missing, parts, recipe)
        return replace(entry, state="planned", detail=reason, order=order)


def _gap_cause(missing: set[date], whole: list[date]) -> str:
    if not whole:
        return "The published trips do not cover this period."
    days = f"{len(missing)} days between {min(missing)} and " * (len(missing) > 1)
    return (
        f"The published trips lack {days}{max(missing)}. "
        "Raise schedule.allow_missing_days to map the other days."
    )


def _why_make(report: Report | None, recipe: Recipe) -> str:
    if report is None:
        return "new"
    if report.recipe != recipe:
        return recipe.changes_since(report.recipe)
    return f"{', '.join(report.lost_files)} missing" if report.lost_files else ""
