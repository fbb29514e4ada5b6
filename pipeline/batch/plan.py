"""What to do about each job, decided from values alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Literal

from pipeline.batch.inventory import Inventory, TripFile
from pipeline.batch.schedule import Job, month_end, month_of
from pipeline.batch.state import RESULTS_VERSION, Question, Recipe, StoredReport
from pipeline.counts.window import DAY, Measure, Window, days_needed, days_touched, describe_days
from pipeline.errors import TryLater
from pipeline.ingest.simulator import VERSION as SIMULATOR_VERSION
from pipeline.ingest.sources import digest, months_in

State = Literal["planned", "made", "current", "waiting", "overdue", "gap", "failed"]


@dataclass(frozen=True)
class Failure:
    message: str
    exit_status: int


@dataclass(frozen=True)
class Order:
    """All that a worker needs, besides the config, to make one report."""

    job: Job
    files: Sequence[TripFile]
    recipe: Recipe


@dataclass(frozen=True)
class Entry:
    """How a job stands."""

    job: Job
    report: StoredReport | None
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
    as_of: date
    measure: Measure
    focus: object
    overdue_days: int
    allow_missing_days: int
    settings: str  # a digest of all else that shapes a report
    days_read: Callable[[Window], Sequence[date]]  # the baseline's included
    inventory: Inventory | None  # None for simulated trips, which never run out
    unreadable: Mapping[TripFile, Failure]

    def question(self, job: Job) -> Question:
        return Question.of(job.window, self.measure, self.focus, self.inventory is None)

    def decide(self, entry: Entry) -> Entry:
        window, inventory = entry.job.window, self.inventory
        if inventory is None:
            return self._order(entry, [], f"simulator {SIMULATOR_VERSION}")
        days = self.days_read(window)
        for file, failure in self.unreadable.items():
            if _may_spoil(file, days):
                return entry.failed(failure)
        if awaited := [
            *filter(inventory.is_awaited, days_touched(window)),
            *filter(inventory.is_unpublished, days_needed(window)),
        ]:
            return self._wait(entry, min(awaited))
        files = inventory.files_for(days)
        entry = self._order(entry, files, inventory.identity(files))
        is_read = all(file.stamp in inventory.contents for file in files)  # a dry run fetches none
        return self._covered(entry, entry.order, inventory) if entry.order and is_read else entry

    def _order(self, entry: Entry, files: Sequence[TripFile], inputs: str) -> Entry:
        question = self.question(entry.job)
        recipe = Recipe(RESULTS_VERSION, digest([self.settings, question]), inputs)
        if not (why := entry.detail or _why_make(entry.report, recipe)):
            return entry
        return replace(entry, state="planned", detail=why, order=Order(entry.job, files, recipe))

    def _covered(self, entry: Entry, order: Order, inventory: Inventory) -> Entry:
        """The order stands if the trips cover enough of its days, by the rule of `run`."""
        window, coverage = entry.job.window, inventory.coverage
        if not (gaps := coverage.gaps(window, self.measure)):
            return entry
        last = max(days_touched(replace(window, dates=tuple(gaps))))
        if last in coverage.days_with_rides and inventory.is_awaited(last + DAY):
            return self._wait(entry, last)  # the rest of the trips' last day may yet come
        if coverage.days_with_rides.isdisjoint(window.dates):
            return entry.lacking("gap", "The published trips do not cover this period.")
        allowed = max(self.allow_missing_days, window.allow_missing_days)
        if len(gaps) > min(allowed, len(window.dates) - 1):
            return entry.lacking("gap", _gap_cause(gaps, window, coverage.days_with_rides))
        job = replace(entry.job, window=replace(window, allow_missing_days=allowed))
        return replace(entry, order=replace(order, job=job))

    def _wait(self, entry: Entry, day: date) -> Entry:
        """The operator publishes by the month, so lateness counts from the month's end."""
        if (self.as_of - month_end(day)).days > self.overdue_days:
            limit = f"{self.overdue_days} days (schedule.overdue_days)"
            return entry.lacking("overdue", f"Trips for {day:%B %Y} are late by over {limit}.")
        return entry.lacking("waiting", f"Trips for {day:%B %Y} are not all there yet.")


def _may_spoil(unreadable: TripFile, days: Sequence[date]) -> bool:
    """It might hold any day, unless the operator named it for other months."""
    source = unreadable.source
    months = months_in(source.name) if isinstance(source, Path) else {source.month}
    return not (unreadable.series and months and months.isdisjoint(map(month_of, days)))


def _gap_cause(gaps: Mapping[date, str], window: Window, with_rides: frozenset[date]) -> str:
    whole = gaps.keys() - with_rides
    causes = [f"The trips do not cover {describe_days(whole)}."] * bool(whole)
    causes += [cause for day, cause in gaps.items() if day not in whole][:3]
    fix = f"To map the other days, set schedule.allow_missing_days to {len(gaps)}."
    return " ".join(causes + [fix] * (len(gaps) < len(window.dates)))


def _why_make(report: StoredReport | None, recipe: Recipe) -> str:
    if report is None:
        return "new"
    if report.recipe != recipe:
        return recipe.changes_since(report.recipe)
    return f"{', '.join(report.lost_files)} missing" if report.lost_files else ""
