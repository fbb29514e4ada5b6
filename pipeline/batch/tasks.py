"""What workers do: read a part of the trips, or make one report. Either may safely be repeated."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from pipeline.batch.periods import month_of
from pipeline.batch.plan import Order
from pipeline.batch.recipe import content_digest, windows_of
from pipeline.batch.reports import COUNT_COLUMNS, COUNTS, STATE
from pipeline.batch.supply import Holding, Listed, Part
from pipeline.batch.thumbnail import legend, write_thumbnail
from pipeline.config.settings import Config
from pipeline.config.when import WindowSettings
from pipeline.counts.coverage import require_coverage
from pipeline.errors import NotCovered
from pipeline.ingest.bucket.months import fetch_month
from pipeline.ingest.sources import digest, find_files
from pipeline.ingest.store.rides import day_of
from pipeline.ingest.store.stored import open_stored
from pipeline.ingest.trips import load_trips
from pipeline.outputs import RUN_OUTPUTS, Writer, write_outputs
from pipeline.progress import Timings, log, stage
from pipeline.publish import exclusive
from pipeline.render.tables import write_csv
from pipeline.result import Result
from pipeline.run import analyse_window


def survey(config: Config, part: Part) -> Holding:
    if not (path := _local(part, config)):
        return Holding(part.stamp, frozenset())
    index = open_stored(path, config.reading, config.cache / "rides").index
    days = frozenset(day_of(day.number) for day in index.days if day.covered)
    if part.series:  # a stray ride from another month does not make that day covered
        days = frozenset(day for day in days if month_of(day) in part.months) or days
    is_listed = isinstance(part.source, Listed)
    return Holding(part.stamp if is_listed else digest([path.name, content_digest(path)]), days)


@contextmanager
def _warnings_only() -> Iterator[None]:
    """The run counts reports; each one's own stages would bury that."""
    level = log.level
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        log.setLevel(level)


@_warnings_only()
def make(config: Config, order: Order) -> str | None:
    """Publish the report, or return the cause of the gap that prevents it."""
    window, timings = order.job.window, Timings()
    with stage(timings, "ingest", "Reading trips"):
        paths = [str(path) for part in order.parts if (path := _local(part, config))]
        days = config.days_needed(window)
        files = find_files(paths or config.trips, days, config.cache, config.bucket)
        trips = load_trips(files, config.reading, config.cache)
    try:
        require_coverage(trips, window, config.measure)
    except NotCovered as gap:
        return str(gap)
    # Sums fall in one order on one thread, so any number of workers gives the same bytes.
    with threadpool_limits(1), _destination(config.output, order.job.folder) as folder:
        _write(analyse_window(_config_of(order, config), trips, window, timings), order, folder)
    gc.collect()  # figures hold their pixels in reference cycles
    return None


def _local(part: Part, config: Config) -> Path | None:
    if isinstance(source := part.source, Path):
        return source
    with suppress(NotCovered):  # a yearly zip that lacks the month
        return fetch_month(source.series, source.month, source.remote, config.cache, config.bucket)
    return None


def _config_of(order: Order, config: Config) -> Config:
    """The config of a plain run that gives the same report."""
    window = order.job.window
    hours: dict[str, Any] = dict(windows_of(config)[order.job.name]) | {
        "first": window.dates[0],
        "last": window.dates[-1],
        "date": None,
    }
    changes = {"window": WindowSettings.model_construct(**hours), "windows": {}, "schedule": None}
    return config.model_copy(update=changes | {"output": config.output / order.job.folder})


@contextmanager
def _destination(output: Path, name: str) -> Iterator[Path]:
    """A new report is made out of sight, so that its folder never appears empty."""
    folder, draft = output / name, output / STATE / name.replace("/", "_")
    with exclusive(draft.with_suffix(".lock")):
        if folder.exists():
            yield folder
        else:
            yield draft
            folder.parent.mkdir(exist_ok=True)
            draft.rename(folder)


def _write(result: Result, order: Order, folder: Path) -> None:
    own: dict[str, Writer] = {"thumbnail": write_thumbnail, "counts table": partial(_counts, order)}
    batch = {
        "recipe": asdict(order.recipe),
        "subject": order.subject,
        "missing_days": order.missing_days,
        "legend": legend(result),
    }
    write_outputs(result, folder, RUN_OUTPUTS | own, {"batch": batch})


def _counts(order: Order, result: Result, folder: Path) -> None:
    """This report's rows of the table across periods."""
    counts, stations = result.counts, result.counts.stations
    period, window, source = (
        [text] * len(stations)
        for text in (str(order.job.period), order.job.name, result.trips.credit)
    )
    columns = (
        period,
        window,
        stations.ids,
        stations.names,
        stations.longitude.round(6),
        stations.latitude.round(6),
        counts.count,
        counts.open_days,
        source,
    )
    write_csv(dict(zip(COUNT_COLUMNS, columns, strict=True)), folder / COUNTS)
