"""Work out which periods are due, make what is missing or stale, and stop."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import date

from pipeline.batch.ledger import Ledger, read_ledger, write_ledger
from pipeline.batch.periods import Job, due_jobs, month_of
from pipeline.batch.plan import Entry, Failure, Planner, days_read
from pipeline.batch.recipe import settings_digest, windows_of
from pipeline.batch.reports import STATE, jobs_on_disk, read_report
from pipeline.batch.site import claimed, write_site
from pipeline.batch.summary import BatchSummary
from pipeline.batch.supply import Holding, Listed, Part, Supply, find_parts, is_simulated
from pipeline.batch.workers import Workers, start_workers
from pipeline.config.settings import Config
from pipeline.errors import ConfigError
from pipeline.ingest.sources import digest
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
    windows, simulated = windows_of(config), is_simulated(config)
    due = list(due_jobs(schedule, windows, as_of))
    parts, outage = find_parts(config)
    ledger_file = config.output / STATE / "ledger.json"
    with (
        nullcontext() if dry_run else claimed(config.output),
        start_workers(config, workers, None if dry_run else scheduler) as pool,
    ):
        ledger = read_ledger(ledger_file)
        needed = _needed(parts, due, config, dry_run)
        ledger, unreadable = _survey(ledger, parts, needed, pool)
        supply = None if simulated else Supply(parts, ledger.holdings)
        planner = Planner(
            config, schedule, as_of, settings_digest(config), supply, unreadable, ledger.gaps
        )
        entries = [planner.decide(_found(job, config)) for job in due]
        if dry_run:
            return BatchSummary(
                as_of, config.output, schedule.every, entries, simulated, dry_run, outage
            )
        write_ledger(ledger, ledger_file)
        entries, ledger = _make(entries, ledger, pool, config)
        others = (
            _found(job, config)
            for job in set(jobs_on_disk(config.output, schedule.every, windows)) - set(due)
        )
        entries += [e for e in others if e.report and e.report.every == schedule.every]
        entries.sort(key=lambda entry: (entry.job.period, list(windows).index(entry.job.name)))
        summary = BatchSummary(
            as_of, config.output, schedule.every, entries, simulated, dry_run, outage
        )
        write_ledger(replace(ledger, pages=write_site(summary, config, ledger.pages)), ledger_file)
    return summary


def _found(job: Job, config: Config) -> Entry:
    return Entry(job, read_report(config.output / job.folder))


def _needed(
    parts: Sequence[Part], due: Sequence[Job], config: Config, dry_run: bool
) -> Iterator[Part]:
    """Only the operator's file names are trusted. A dry run fetches nothing."""
    months = {month_of(day) for job in due for day in days_read(job, config)}
    for part in parts:
        may_matter = not part.series or part.may_hold(months)
        if months and may_matter and not (dry_run and isinstance(part.source, Listed)):
            yield part


def _survey(
    ledger: Ledger, parts: Sequence[Part], needed: Iterator[Part], pool: Workers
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
    entries: Sequence[Entry], ledger: Ledger, pool: Workers, config: Config
) -> tuple[list[Entry], Ledger]:
    """A task answers with nothing, a Failure, or the cause of a gap that only counting shows."""
    planned = [(e, e.order) for e in entries if e.state == "planned" and e.order]
    outcomes, gaps = {}, dict(ledger.gaps)
    results = pool("make", [order for _, order in planned])
    for done, (position, result) in enumerate(results, 1):
        entry, order = planned[position]
        if isinstance(result, Failure):
            entry = entry.failed(result)
        elif result:
            entry, gaps[digest([order.recipe])] = entry.lacking("gap", result), result
        else:
            entry = replace(_found(entry.job, config), state="made", detail=entry.detail)
        advance(f"{entry.job.folder}: {entry.state}", done, len(planned))
        outcomes[entry.job] = entry
    return [outcomes.get(entry.job, entry) for entry in entries], replace(ledger, gaps=gaps)
