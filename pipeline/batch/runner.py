"""Work out which periods are due, make what is missing or stale, and stop."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import date

from pipeline.batch.ledger import Ledger, read_ledger, write_ledger
from pipeline.batch.periods import Job, due_jobs, month_of
from pipeline.batch.plan import Entry, Failure, Planner
from pipeline.batch.recipe import settings_digest, subject_of, windows_of
from pipeline.batch.reports import jobs_on_disk, read_report
from pipeline.batch.site import claimed, write_site
from pipeline.batch.summary import BatchSummary
from pipeline.batch.supply import Holding, Listed, Part, Supply, find_parts, is_simulated
from pipeline.batch.workers import Workers, start_workers
from pipeline.config.settings import Config
from pipeline.errors import ConfigError
from pipeline.progress import advance


def run_batch(
    config: Config,
    as_of: date,
    workers: int = 1,
    scheduler: str | None = None,
    dry_run: bool = False,
) -> BatchSummary:
    if not (schedule := config.schedule):
        raise ConfigError("batch needs a schedule. Add one, with every and from, or use run.")
    output, simulated, settings = config.output, is_simulated(config), settings_digest(config)
    due = list(due_jobs(schedule, windows_of(config), as_of))
    parts, outage = find_parts(config)
    with (
        nullcontext() if dry_run else claimed(output),
        start_workers(config, workers, None if dry_run else scheduler) as pool,
    ):
        needed = _needed(parts, due, config, downloads=not dry_run)
        ledger, unreadable = _survey(read_ledger(output), parts, needed, pool)
        supply = None if simulated else Supply(parts, ledger.holdings)
        planner = Planner(config, schedule, as_of, settings, supply, unreadable, ledger.gaps)
        entries = [planner.decide(_found(job, config)) for job in due]
        summary = BatchSummary(as_of, output, schedule.every, entries, simulated, dry_run, outage)
        if not dry_run:
            write_ledger(ledger, output)
            entries, gaps = _make(entries, planner, pool)
            summary = replace(summary, entries=_with_earlier(entries, config, schedule.every))
            pages = write_site(summary, config, ledger.pages)
            write_ledger(Ledger(ledger.holdings, gaps, pages), output)
    return summary


def _found(job: Job, config: Config) -> Entry:
    report = read_report(config.output / job.folder)
    if report and report.subject != subject_of(job.window, config):
        return Entry(job, None, detail="config changed")
    return Entry(job, report)


def _needed(
    parts: Sequence[Part], due: Sequence[Job], config: Config, downloads: bool
) -> list[Part]:
    """Only the operator's own file names are trusted to say what is inside."""
    months = {month_of(day) for job in due for day in config.days_needed(job.window)}
    return [
        part
        for part in parts
        if months and (not part.series or part.may_hold(months))
        if downloads or not isinstance(part.source, Listed)
    ]


def _survey(
    ledger: Ledger, parts: Sequence[Part], needed: Sequence[Part], pool: Workers
) -> tuple[Ledger, dict[Part, Failure]]:
    """Fetch and parse each new part once, before any period asks for it."""
    holdings = {p.stamp: ledger.holdings[p.stamp] for p in parts if p.stamp in ledger.holdings}
    unread = [part for part in needed if part.stamp not in holdings]
    unreadable = {}
    for done, (position, result) in enumerate(pool("survey", unread), 1):
        advance("Reading trips", done, len(unread))
        if isinstance(result, Holding):
            holdings[unread[position].stamp] = result
        else:
            unreadable[unread[position]] = result
    return replace(ledger, holdings=holdings), unreadable


def _make(
    entries: Sequence[Entry], planner: Planner, pool: Workers
) -> tuple[list[Entry], dict[str, str]]:
    """A task answers with nothing, a Failure, or the cause of a gap that only the rides show."""
    planned = [(entry, entry.order) for entry in entries if entry.order]
    outcomes, gaps = {}, dict(planner.gaps)
    if planned:
        advance("Making reports", 0, len(planned))
    for position, result in pool("make", [order for _, order in planned]):
        entry, order = planned[position]
        if isinstance(result, Failure):
            entry = entry.failed(result)
        elif result:
            entry, gaps[order.recipe.key] = planner.uncovered(entry, result), result
        else:
            entry = replace(_found(entry.job, planner.config), state="made", detail=entry.detail)
        outcomes[entry.job] = entry
        advance(f"{entry.job.folder}: {entry.state}", len(outcomes), len(planned))
    return [outcomes.get(entry.job, entry) for entry in entries], gaps


def _with_earlier(entries: Sequence[Entry], config: Config, every: str) -> list[Entry]:
    """Adds the reports on disk that are not due in this run, so that the index loses none."""
    windows = windows_of(config)
    others = {*jobs_on_disk(config.output, every, windows)} - {entry.job for entry in entries}
    found = (_found(job, config) for job in others)
    kept = [entry for entry in found if entry.report]
    return sorted([*entries, *kept], key=lambda e: (e.job.period, [*windows].index(e.job.name)))
