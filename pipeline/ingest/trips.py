"""Trip files, or a DataFrame, as one set of rides, each given once."""

import os
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.connection import Download
from pipeline.errors import ConfigError, DataError, NotCovered
from pipeline.ingest import sources
from pipeline.ingest.combined import CombinedFiles
from pipeline.ingest.flaws import find_flaws
from pipeline.ingest.layouts import ColumnMap
from pipeline.ingest.parts import Reading
from pipeline.ingest.station_table import read_stations, stack_stations
from pipeline.ingest.store import StoredFile
from pipeline.ingest.tables import heading_key
from pipeline.ingest.times import DateOrder, day_numbers
from pipeline.progress import log

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
RIDE_COLUMNS = ("started_at", "ended_at", "start_dock", "end_dock", "rider", "bike")
REPEATED = "repeated ride"


class NoTrips(DataError):
    """The files hold no ride."""


@dataclass(frozen=True)
class Tally:
    """rows_read = rows_kept + the sum of set_aside."""

    rows_read: int
    rows_kept: int
    set_aside: dict[str, int]  # by reason
    dockless: int  # kept rides that lack a station at either end


@dataclass(frozen=True, repr=False, eq=False)
class Trips:
    """A handle on the cache: rides are read a few days at a time, when asked for."""

    simulated: bool
    credit: str
    paths: tuple[Path, ...]
    station_table: pd.DataFrame
    _files: CombinedFiles
    _read_for: Callable[[Sequence[date]], "Trips"] | None = None  # if the days are yet to be chosen
    _hours: pd.DataFrame | None = None

    def __repr__(self) -> str:
        if self._read_for:
            return f"<Trips: {self.credit}, read for whichever days are counted>"
        first, last = self.hours["first"].min(), self.hours["last"].max()
        dates = f"{first:%Y-%m-%d} to {last:%Y-%m-%d}"
        return f"<Trips: {self.tally.rows_kept:,} rides, {dates}, {self.credit}>"

    def for_days(self, days: Iterable[date]) -> "Trips":
        """Simulates or downloads these days, if the source needs days and was given none."""
        return self._read_for(sorted(days)) if self._read_for else self

    def with_hours(self, hours: pd.DataFrame) -> "Trips":
        """The same rides, with coverage to be judged by the hours of more files than these."""
        return replace(self, _hours=hours)

    @property
    def docks(self) -> pd.DataFrame:
        """Each way that the rides name an end: an id, a name and a cell of about 1 km.

        The index is the code that rides and visits use. The position is that of one ride.
        """
        return self._files.docks

    def rides(
        self, days: Iterable[date] | None = None, columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """The rides that start or end on these days, in no order. Docks are -1 for none."""
        numbers, columns = _day_numbers(days), list(columns or RIDE_COLUMNS)
        rides = self._files.rides(numbers, list(dict.fromkeys([*columns, *RIDE_COLUMNS[:2]])))
        rides = _on_days(rides, numbers, RIDE_COLUMNS[:2]).select(columns).to_pandas()
        for kind in rides.columns.intersection(["rider", "bike"]):
            words = pd.Index(self._files.words[kind], dtype=str)
            rides[kind] = pd.Categorical.from_codes(rides[kind], words)
        return rides

    def visits(self, days: Iterable[date] | None = None) -> pd.DataFrame:
        """How busy each dock was on each day, and where it stood. Rows are to be added up."""
        numbers = _day_numbers(days)
        return _on_days(self._files.visits(numbers), numbers, ["day"]).to_pandas()

    @cached_property
    def hours(self) -> pd.DataFrame:
        """Each file's starts and ends by the hour, whatever the other files repeat."""
        if self._hours is not None:
            return self._hours
        hours, names = self._files.hours, [file.source.name for file in self._files.files]
        files = pd.DataFrame({"file": names, "series": [*map(sources.series_of, names)]}, dtype=str)
        return files.take(hours["file"]).reset_index(drop=True).join(hours.drop(columns="file"))

    @cached_property
    def inputs(self) -> pd.DataFrame:
        def describe(file: StoredFile) -> tuple[str, int, int, tuple[str, ...]]:
            parts, tables = file.contents.parts, file.contents.stations
            layouts = {part.layout for part in parts} | {"station table" for _ in tables}
            rows = sum(part.rows for part in parts)
            return file.source.name, file.source.stat().st_size, rows, tuple(sorted(layouts))

        columns = ["name", "size_bytes", "rows", "layouts"]
        return pd.DataFrame(map(describe, self._files.files), columns=columns)

    @cached_property
    def tally(self) -> Tally:
        files = self._files
        stretches = [stretch for file in files.files for stretch in file.contents.stretches]
        set_aside = sum((Counter(part.set_aside) for part in files.parts), Counter[str]())
        set_aside += Counter({REPEATED: files.repeats + sum(s.repeats for s in stretches)})
        return Tally(
            rows_read=sum(part.rows for part in files.parts),
            rows_kept=sum(sum(stretch.rides) for stretch in stretches) - files.repeats,
            set_aside=dict(sorted(set_aside.items())),
            dockless=sum(stretch.dockless for stretch in stretches) - files.repeated_dockless,
        )

    @property
    def flaws(self) -> tuple[str, ...]:
        """Files that are cut off, and sets of parts that lack one."""
        return tuple(map(str, find_flaws(self._files.parts)))

    def require_whole(self, days: Iterable[date]) -> None:
        dates = [*map(str, days)]
        for flaw in find_flaws(self._files.parts):
            if any(flaw.first <= day <= flaw.last for day in dates):
                raise NotCovered(str(flaw))


def read_trips(
    source: Source | Sequence[Source],
    *,
    days: Sequence[date] | None = None,
    timezone: str | None = None,
    date_order: DateOrder | None = None,
    columns: ColumnMap | None = None,
    stations: Source | None = None,
    encoding: str | None = None,
    skip: Sequence[Path] = (),
    cache: Path | None = None,
    download: Download | None = None,
) -> Trips:
    """`days` says what to simulate or download; without them, that waits for `Trips.for_days`.

    A folder or glob never yields the files in `skip`. With no `cache`, nothing outlasts the trips.
    """
    given = [source] if isinstance(source, str | os.PathLike | pd.DataFrame) else list(source)
    if not given:
        raise ConfigError("`trips` names no source.")
    headings = {f: h if isinstance(h, str) else list(h) for f, h in (columns or {}).items()}
    request = _Request(
        [os.fspath(one) for one in given if not isinstance(one, pd.DataFrame)],
        [one for one in given if isinstance(one, pd.DataFrame)],
        Reading(timezone, date_order, headings, encoding),
        stations if stations is None or isinstance(stations, pd.DataFrame) else Path(stations),
        skip,
        cache and Path(cache),
        download,
    )
    if days is None and set(request.names) & set(sources.BY_DATE):
        simulated = "simulated" in request.names
        credit = sources.SIMULATED_CREDIT if simulated else sources.credit_of([], sources.BY_DATE)
        return Trips(
            simulated, credit, (), stack_stations([]), CombinedFiles([], Path()), request.read
        )
    return request.read(days)


@dataclass(frozen=True)
class _Request:
    names: list[str]
    frames: list[pd.DataFrame]
    reading: Reading
    stations: Path | pd.DataFrame | None
    skip: Sequence[Path]
    cache: Path | None
    download: Download | None

    def read(self, days: Sequence[date] | None) -> Trips:
        if self.cache and not self.frames:
            return self._read(days, self.cache, self.cache)
        temporary = tempfile.mkdtemp(prefix="trips-")
        try:
            trips = self._read(days, self.cache or Path(temporary), Path(temporary))
        except BaseException:
            shutil.rmtree(temporary)
            raise
        weakref.finalize(trips._files, shutil.rmtree, temporary, ignore_errors=True)
        return trips

    def _read(self, days: Sequence[date] | None, cache: Path, temporary: Path) -> Trips:
        paths = sources.find_files(self.names, days, cache, self.download, self.skip)
        stations = self.stations
        if stations is None and "simulated" in self.names:
            from pipeline.ingest.simulator import simulated_stations_file

            stations = simulated_stations_file(cache)
        tables = [] if stations is None else [read_stations(stations, self.reading.encoding)]
        if isinstance(stations, Path):
            paths = tuple(path for path in paths if path.resolve() != stations.resolve())
        files = [StoredFile.open(path, self.reading, cache) for path in paths]
        saved = map(partial(_saved, temporary), range(len(self.frames)), self.frames)
        files += [StoredFile.open(path, self.reading, temporary) for path in saved]
        names = [file.source.name for file in files]
        if not any(file.contents.stretches for file in files):
            raise NoTrips(
                f"Found no trips in {', '.join(names[:3] or self.names)}. "
                "Name a file with a row for each ride."
            )
        combined = CombinedFiles(files, temporary)
        simulated = {part.simulated for part in combined.parts if part.rows}
        if len(simulated) > 1:
            raise ConfigError(sources.MIXED)
        notes = [note for table in tables for note in table.attrs["notes"]]
        for note in (*notes, *_notes(combined, self.reading.columns)):
            log.warning("%s", note)
        tables += [pd.DataFrame(table) for file in files for table in file.contents.stations]
        credit = sources.credit_of(names, [] if self.frames else self.names)
        credit = sources.SIMULATED_CREDIT if True in simulated else credit
        return Trips(True in simulated, credit, paths, stack_stations(tables), combined)


def _saved(folder: Path, number: int, frame: pd.DataFrame) -> Path:
    """A DataFrame is read as the Parquet file that it would make."""

    def plain(column: pd.Series) -> pa.Array:
        try:
            return pa.array(column, from_pandas=True)
        except (pa.ArrowException, TypeError, OverflowError):  # a mixture of types, or shapes
            return pa.array(column.astype(str).where(column.notna(), ""), pa.string())

    frame = pd.DataFrame(frame)
    if any(frame.index.names) and frame.columns.intersection(frame.index.names).empty:
        frame = frame.reset_index()
    table = pa.table([plain(column) for _, column in frame.items()], [*map(str, frame.columns)])
    path = folder / (f"DataFrame {number + 1}" if number else "DataFrame")
    pq.write_table(table, path, compression="none", write_statistics=False)
    return path


def _notes(files: CombinedFiles, mapping: ColumnMap) -> Iterator[str]:
    for file in files.files:
        yield from file.contents.notes
    for part in files.parts:
        for reason, rows in part.set_aside.items():
            yield f"{part.name}: set aside {rows} of {part.rows} rows: {reason}"
    read = {heading for part in files.parts for heading in part.headings}
    for field, given in mapping.items():
        headings = [given] if isinstance(given, str) else given
        if field not in ("duration_s", "bike_id") and not read >= {*map(heading_key, headings)}:
            yield f"No file has the column {given!r}, so `columns.{field}` was not used."


def _day_numbers(days: Iterable[date] | None) -> set[int] | None:
    return None if days is None else set(np.array([*days], "M8[D]").view(np.int64).tolist())


def _on_days(table: pa.Table, days: set[int] | None, fields: Sequence[str]) -> pa.Table:
    if days is None:
        return table
    numbers = (day_numbers(np.asarray(table[field])) for field in fields)
    wanted = np.any([np.isin(own, [*days]) for own in numbers], axis=0)
    return table if wanted.all() else table.filter(wanted)
