"""What workers do: read a trip file, or make one report. Either may safely be repeated."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from pipeline.batch.footprint import footprint
from pipeline.batch.inventory import Contents, TripFile, each_once, remembered_hours
from pipeline.batch.plan import Order
from pipeline.batch.state import (
    COUNT_COLUMNS,
    COUNTS,
    STATE,
    THUMBNAIL,
    StoredReport,
    content_digest,
    read_report,
)
from pipeline.batch.thumbnail import draw_thumbnail, legend_of, thumbnail_scale
from pipeline.config.settings import Config
from pipeline.config.when import WindowSettings
from pipeline.counts.coverage import Coverage
from pipeline.days import days_read
from pipeline.errors import NotCovered
from pipeline.fitted import fit_window, trips_of
from pipeline.ingest.download import fetch_month
from pipeline.ingest.sources import digest
from pipeline.ingest.trips import NoTrips
from pipeline.outputs import RUN_OUTPUTS, Writer, write_outputs
from pipeline.progress import Timings, log, stage
from pipeline.publish import exclusive
from pipeline.render.colours import ColourScale
from pipeline.render.files import write_csv
from pipeline.result import Result
from pipeline.run import analyse_fitted

_NEARBY = pd.Timedelta(days=62)  # of the hours beside a period, by which its own are judged


def survey(config: Config, cores: int, file: TripFile) -> tuple[Contents, pd.DataFrame]:
    """What a file holds, and its rides by the hour. Its name is not believed."""
    if not (path := _local(file, config)):
        return Contents(file.stamp), pd.DataFrame()
    source = file.source
    identity = digest([path.name, content_digest(path)] if isinstance(source, Path) else source)
    pa.set_cpu_count(max(cores, usual := pa.cpu_count()))
    try:
        trips = trips_of(config, None, [path])
    except NoTrips:
        return Contents(identity), pd.DataFrame()
    finally:
        pa.set_cpu_count(usual)
    days = sorted(day.toordinal() for day in set(trips.hours["hour"].dt.date))
    last_day = max(Coverage(trips.hours).days_with_rides, default=date.min)
    cells = footprint(trips.visits(), trips.station_table)
    return Contents(identity, days, last_day.toordinal(), cells), trips.hours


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
def make(config: Config, order: Order) -> StoredReport | None:
    """Publish the report, and return it as later runs will find it."""
    window, timings = order.job.window, Timings()
    with stage(timings, "ingest", "Reading trips"):
        paths = [path for file in order.files if (path := _local(file, config))]
        days = days_read(config, window)
        trips = trips_of(config, days, paths or None)
        if paths:
            trips = trips.with_hours(_hours_around(days, config.output))
    # Sums fall in one order on one thread, so any number of workers gives the same bytes.
    with threadpool_limits(1), _destination(config.output, order.job.folder) as folder:
        fitted = fit_window(_config_of(order, config), trips, window, timings)
        _write(analyse_fitted(fitted), order, folder)
    return read_report(config.output / order.job.folder)


def _hours_around(days: Sequence[date], output: Path) -> pd.DataFrame:
    """Coverage must be judged as it was in planning, though only some files are opened."""
    hours = remembered_hours(output)
    since, until = pd.Timestamp(min(days)) - _NEARBY, pd.Timestamp(max(days)) + _NEARBY
    return each_once(hours[hours["hour"].between(since, until)])


def _local(file: TripFile, config: Config) -> Path | None:
    if isinstance(source := file.source, Path):
        return source
    with suppress(NotCovered):  # a yearly zip that lacks the month
        return fetch_month(*source, config.cache, config.download.connection)
    return None


def _config_of(order: Order, config: Config) -> Config:
    """The config of a plain run that gives the same report."""
    name, dates = order.job.name, order.job.window.dates
    hours = config.windows[name] if name else next(iter(config.windows.values()), config.window)
    when: dict[str, Any] = {"first": dates[0], "last": dates[-1], "date": None, "dates": ()}
    when |= {"allow_missing_days": order.job.window.allow_missing_days}
    window = WindowSettings.model_construct(**dict(hours) | when)
    changes = {"window": window, "windows": {}, "schedule": None}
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
    colours = thumbnail_scale(order.job.window, result.config.measure, result.config.map.range)
    rows, columns = result.surface.grid.shape
    write_report: Callable[..., None] = RUN_OUTPUTS["report"]
    own: dict[str, Writer] = {
        "report": partial(write_report, batch_folder=order.job.folder),
        "thumbnail": partial(_write_thumbnail, colours),
        "counts table": partial(_write_counts, order),
    }
    batch = {
        "recipe": asdict(order.recipe),
        "missing_days": result.counts.missing_days,
        "legend": {"aspect": round(columns / rows, 3), **legend_of(colours)},
    }
    write_outputs(result, folder, RUN_OUTPUTS | own, {"batch": batch})


def _write_thumbnail(colours: ColourScale, result: Result, folder: Path) -> None:
    surface = result.surface
    is_water = surface.geography.is_water(surface.grid.centres_m).reshape(surface.grid.shape)
    image = draw_thumbnail(surface.masked("mean"), is_water, colours, result.trips.simulated)
    image.save(folder / THUMBNAIL, compress_level=3)


def _write_counts(order: Order, result: Result, folder: Path) -> None:
    """This report's rows of the table across periods."""
    job, stations = order.job, result.focus_counts.stations
    rows = stations.assign(period=str(job.period), window=job.name, source=result.trips.credit)
    write_csv(rows[list(COUNT_COLUMNS)].round(6), folder / COUNTS)
