"""Work out which periods are due, make what is missing or stale, and stop. Read this file first."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import date
from functools import cache, partial
from pathlib import Path

from pipeline.batch.folder import claimed, write_overview
from pipeline.batch.footprint import lies_outside
from pipeline.batch.inventory import BucketMonth, Inventory, TripFile, find_trip_files
from pipeline.batch.last_run import record_end, record_start, recording_failure
from pipeline.batch.plan import Entry, Failure, Planner
from pipeline.batch.schedule import Job, Schedule, month_of
from pipeline.batch.state import COUNTS, STATE, periods_on_disk, read_report, settings_digest
from pipeline.batch.summary import BatchSummary
from pipeline.batch.workers import Workers, attempt, start_workers
from pipeline.config.settings import Config
from pipeline.config.when import Hours, WindowSettings
from pipeline.counts.window import Window
from pipeline.days import days_read, window_of
from pipeline.errors import ConfigError, PipelineError
from pipeline.ingest.sources import MIXED
from pipeline.progress import advance

# Where things are kept and which periods are due have no bearing on any one report.
_NO_BEARING = {"trips", "window", "windows", "download", "schedule", "output", "cache"}
_READING = {"timezone", "date_order", "columns", "stations", "encoding"}


def run_batch(
    config: Config,
    as_of: date,
    workers: int = 1,
    scheduler: str | None = None,
    dry_run: bool = False,
) -> BatchSummary:
    """What `python -m pipeline batch` does."""
    with nullcontext() if dry_run else recording_failure(config.output):
        return _run(config, as_of, workers, None if dry_run else scheduler, dry_run)


def _run(
    config: Config, as_of: date, workers: int, scheduler: str | None, dry_run: bool
) -> BatchSummary:
    if not (settings := config.schedule):
        raise ConfigError("batch needs a schedule. Add one, with every and from, or use run.")
    windows = {name: partial(_window_on, hours) for name, hours in _windows(config).items()}
    schedule = Schedule(settings.every, settings.first, settings.last, windows)
    output, simulated, due = config.output, _is_simulated(config), list(schedule.due(as_of))
    days_of_window = cache(partial(days_read, config))
    with (
        nullcontext() if dry_run else claimed(output),
        start_workers(workers, scheduler, output / STATE) as pool,
    ):
        inventory, unreadable, outage = None, dict[TripFile, Failure](), None
        if not simulated:
            months = set(map(month_of, {day for job in due for day in days_of_window(job.window)}))
            inventory, unreadable, outage = _survey(config, months, pool, workers, dry_run)
        planner = Planner(
            as_of=as_of,
            measure=config.measure,
            focus=config.focus,
            overdue_days=settings.overdue_days,
            allow_missing_days=settings.allow_missing_days,
            settings=_settings(config),
            days_read=days_of_window,
            inventory=inventory,
            unreadable=unreadable,
        )
        find = _finder(output, planner)
        entries = [planner.decide(find(job)) for job in due]
        if dry_run:
            return BatchSummary(as_of, output, entries, simulated, dry_run, outage)
        entries = _make(entries, config, pool)
        entries = _with_earlier(entries, schedule, output, find)
        summary = BatchSummary(as_of, output, entries, simulated, dry_run, outage)
        write_overview(summary, schedule, config.measure, _title(config), config.map.range)
        record_end(output, summary.record(), summary.remarks)
    return summary


def _windows(config: Config) -> Mapping[str, Hours]:
    """By the name of their subfolder. A lone window needs none."""
    if len({name.casefold() for name in config.windows}) < len(config.windows):
        raise ConfigError("windows: two names differ only in case, so they would share a folder.")
    if len(config.windows) > 1:
        return config.windows
    return {"": next(iter(config.windows.values()), config.window)}


def _window_on(hours: Hours, days: Sequence[date]) -> Window:
    if not isinstance(hours, WindowSettings):
        return window_of(hours, days)
    window = window_of(hours, (day for day in days if day not in hours.left_out))
    return replace(window, allow_missing_days=hours.allow_missing_days)


def _title(config: Config) -> str:
    noun = "net returns" if config.measure == "net" else config.measure
    place = config.focus.stem if isinstance(config.focus, Path) else config.focus
    every = config.schedule and config.schedule.every
    return config.map.title or f"Bike {noun}{f' in {place}' if place else ''}, {every} by {every}"


def _is_simulated(config: Config) -> bool:
    if "simulated" in config.trips and set(config.trips) != {"simulated"}:
        raise ConfigError(MIXED)
    return "simulated" in config.trips


def _settings(config: Config) -> str:
    """Defaults do not count, so that a release with a new key remakes nothing."""
    settings = config.model_dump(exclude=_NO_BEARING, exclude_defaults=True)
    if config.map.tiles and Path(config.map.tiles).is_file():
        settings["map"]["tiles"] = Path(config.map.tiles)
    return settings_digest(settings)


def _finder(output: Path, planner: Planner) -> Callable[[Job], Entry]:
    """Gives a job's report on disk, unless that is of another question or another city."""
    inventory, is_elsewhere = planner.inventory, dict[str, bool]()  # by a report's inputs

    def find(job: Job) -> Entry:
        if not (report := read_report(output / job.folder)):
            return Entry(job, None)
        if report.question != planner.question(job):
            return Entry(job, None, detail="config changed")
        inputs = report.recipe.inputs
        if inventory and inputs not in is_elsewhere:
            at_hand = inventory.identity(inventory.files_for(planner.days_read(job.window)))
            is_elsewhere[inputs] = inputs != at_hand and lies_outside(
                output / job.folder / COUNTS, inventory.footprint
            )
        if is_elsewhere.get(inputs):
            return Entry(job, None, detail="the trips are of another place")
        return Entry(job, report)

    return find


def _survey(
    config: Config, months: set[date], pool: Workers, workers: int, dry_run: bool
) -> tuple[Inventory, dict[TripFile, Failure], PipelineError | None]:
    """Fetch and parse each new file once, before any period asks for it.

    `months` says which to fetch from the bucket. A local file may hold any.
    """
    reading = settings_digest(config.model_dump(include=_READING, exclude_defaults=True))
    files, outage = find_trip_files(
        config.trips, reading, config.cache, config.download.connection, config.input_files
    )
    inventory = Inventory.remembered(files, config.output)
    unread = [
        file
        for file in files
        if months and file.stamp not in inventory.contents
        if not isinstance(file.source, BucketMonth) or (file.source.month in months and not dry_run)
    ]
    if unread and not dry_run:
        record_start(config.output)
    found, unreadable = {}, {}
    cores = workers // max(len(unread), 1)  # a lone new month has those of the waiting workers too
    surveys = pool(partial(attempt, "survey", config, cores), unread)
    for done, (position, result) in enumerate(surveys, 1):
        advance("Reading trips", done, len(unread))
        if isinstance(result, Failure):
            unreadable[unread[position]] = result
        else:
            found[unread[position].stamp] = result
    if found:
        inventory = inventory.adding(found)
    if (found or inventory.has_lost_files) and not dry_run:
        inventory.remember(config.output)
    return inventory, unreadable, outage


def _make(entries: Sequence[Entry], config: Config, pool: Workers) -> list[Entry]:
    planned, outcomes = [entry for entry in entries if entry.order], {}
    if planned:
        record_start(config.output)
        advance("Making reports", 0, len(planned))
    for position, result in pool(partial(attempt, "make", config), [e.order for e in planned]):
        entry = planned[position]
        if isinstance(result, Failure):
            entry = entry.failed(result)
        else:
            entry = Entry(entry.job, result, "made", entry.detail)
        outcomes[entry.job] = entry
        advance(f"{entry.job.folder}: {entry.state}", len(outcomes), len(planned))
    return [outcomes.get(entry.job, entry) for entry in entries]


def _with_earlier(
    entries: Sequence[Entry], schedule: Schedule, output: Path, find: Callable[[Job], Entry]
) -> list[Entry]:
    """Adds the reports on disk that are not due in this run, so that the index loses none."""
    on_disk = {job for period in periods_on_disk(output) for job in schedule.jobs_of(period)}
    kept = [e for e in map(find, on_disk - {entry.job for entry in entries}) if e.report]
    names = list(schedule.windows)
    return sorted([*entries, *kept], key=lambda e: (e.job.period, names.index(e.job.name)))
