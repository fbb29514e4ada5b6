"""One source file's rides in the cache, as Parquet: built when missing, stale or damaged.

Rides are kept by stretch: a day of starts, or as many quiet days as are worth reading at once.
Each stretch has one row group of visits and two of rides, so that the few rides that end on
another day can be read without the rest.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import TryLater
from pipeline.ingest.cache import entry_path, locked, put_in_place
from pipeline.ingest.parts import Part, Reading
from pipeline.ingest.sources import stamp
from pipeline.ingest.times import DAY_MS, day_numbers

STRETCH_ROWS = 20_000
_TIME, _CODE, _DEGREES = pa.timestamp("ms"), pa.int32(), pa.float64()
SCHEMAS = {
    "rides": pa.schema(
        {"started_at": _TIME, "ended_at": _TIME, "tag": pa.string()}  # the ride's id, or the bike's
        | dict.fromkeys(("start_dock", "end_dock", "rider", "bike", "part"), _CODE)  # -1 for none
    ),
    "visits": pa.schema(
        {"day": _TIME, "dock": _CODE, "departures": pa.int64(), "returns": pa.int64()}
        | {"longitude": _DEGREES, "latitude": _DEGREES, "fixes": pa.int64()}
    ),
    "hours": pa.schema(
        {"hour": _TIME}
        | dict.fromkeys(("starts", "ends", "same_day"), pa.int64())
        | {"first": _TIME, "last": _TIME}
    ),
    "docks": pa.schema(
        {"station_id": pa.string(), "name": pa.string(), "cell": pa.int64()}
        | {"longitude": _DEGREES, "latitude": _DEGREES}
    ),
    "note": pa.schema({"json": pa.string()}),
}


class Damaged(Exception):
    """A cache file is missing, or is not as it was written."""


@dataclass(frozen=True)
class Stretch:
    days: list[int]  # on which its rides start, counted from 1970
    other_days: list[int]  # on which some of them end
    rides: list[int]  # that end on the day that they start, and the rest
    visits: int
    repeats: int  # rows left out, because the same file gives their rides elsewhere
    dockless: int


@dataclass(frozen=True)
class Contents:
    parts: list[Part]
    stretches: list[Stretch]
    words: dict[str, list[str]]  # the codes of "rider" and "bike" as text
    rows: dict[str, int]  # of "docks" and "hours"
    stations: list[dict[str, Any]]  # tables that lay among the trips
    notes: list[str]


@dataclass(frozen=True)
class StoredFile:
    source: Path
    reading: Reading
    path: Path
    contents: Contents

    @staticmethod
    def open(source: Path, reading: Reading, cache: Path) -> "StoredFile":
        path = _path(source, reading, cache)
        with suppress(Damaged):
            return StoredFile(source, reading, path, _contents(path))
        with locked(path) as scratch:
            with suppress(Damaged):  # another run may have built it while this one waited
                return StoredFile(source, reading, path, _contents(path))
            _build(source, reading, path, scratch)
            return StoredFile(source, reading, path, _contents(path))

    def rides(self, groups: Sequence[int], columns: Sequence[str] | None = None) -> pa.Table:
        """Stretch n has groups 2n and 2n + 1."""
        rows = sum(self.contents.stretches[group // 2].rides[group % 2] for group in groups)
        return self._read("rides", rows, groups, columns)

    def visits(self, stretches: Sequence[int]) -> pa.Table:
        rows = sum(self.contents.stretches[stretch].visits for stretch in stretches)
        return self._read("visits", rows, stretches)

    def table(self, name: str) -> pa.Table:
        return self._read(name, self.contents.rows[name])

    def _read(self, name: str, *what: Any) -> pa.Table:
        """A rebuild gives the same rows, so the contents in hand still hold."""
        with suppress(Damaged):
            return _read(self.path / f"{name}.parquet", name, *what)
        with locked(self.path) as scratch:
            with suppress(Damaged):
                return _read(self.path / f"{name}.parquet", name, *what)
            _build(self.source, self.reading, self.path, scratch)
            return _read(self.path / f"{name}.parquet", name, *what)


def writer(path: Path, name: str) -> pq.ParquetWriter:
    """Each `write_table` makes one row group."""
    return pq.ParquetWriter(
        path,
        SCHEMAS[name],
        compression="none",
        use_dictionary=False,
        column_encoding={f.name: "DELTA_BINARY_PACKED" for f in SCHEMAS[name] if f.type == _CODE},
        write_statistics=False,
        write_batch_size=1 << 16,
        write_page_checksum=True,
        store_schema=False,
    )


def write_note(path: Path, value: object) -> None:
    """JSON in a page, which has a checksum, as Parquet's own metadata has not."""
    with writer(path, "note") as file:
        file.write_table(pa.table({"json": [json.dumps(value)]}))


def read_note(path: Path) -> Any:
    try:
        return json.loads(_read(path, "note", 1)["json"][0].as_py())
    except (TypeError, ValueError) as error:
        raise Damaged(path) from error


def stretches_of(rides_by_day: Mapping[int, int]) -> Iterator[list[int]]:
    days: list[int] = []
    rides = 0
    for day, more in sorted(rides_by_day.items()):
        if days and rides + more > STRETCH_ROWS:
            yield days
            days, rides = [], 0
        days.append(day)
        rides += more
    if days:
        yield days


def visits_of(rides: pa.Table) -> pd.DataFrame:
    """A row for each day and dock. Positions are medians, and NaN if the rides come without."""

    def both(start: str, end: str) -> Any:
        if start not in rides.column_names:
            return np.full(2 * len(rides), np.nan)
        return np.asarray(pa.concat_arrays(rides[start].chunks + rides[end].chunks))

    day, dock = day_numbers(both("started_at", "ended_at")), both("start_dock", "end_dock")
    row, keys = pd.factorize(np.where(day < 0, -1, day << 32 | dock))  # no dock gives -1 too
    departures, returns = (np.bincount(half, minlength=len(keys)) for half in np.split(row, 2))
    axes = {axis: both(f"start_{axis}", f"end_{axis}") for axis in ("longitude", "latitude")}
    groups = pd.Categorical.from_codes(row, range(len(keys)), validate=False)
    positions = pd.DataFrame(axes, copy=False).groupby(groups, observed=False)
    visits = pd.DataFrame(
        {"day": ((keys >> 32) * DAY_MS).view("M8[ms]"), "dock": keys.astype(np.int32)}
        | {"departures": departures, "returns": returns}
    )
    visits[list(axes)] = positions.quantile(0.5, interpolation="lower").round(7).to_numpy()
    visits["fixes"] = positions["latitude"].count().to_numpy()
    return visits[keys >= 0]


def count_dockless(rides: pa.Table) -> int:
    return int((np.minimum(rides["start_dock"], rides["end_dock"]) < 0).sum())


def _read(
    path: Path,
    name: str,
    rows: int,
    groups: Sequence[int] | None = None,
    columns: Sequence[str] | None = None,
) -> pa.Table:
    """Pages have checksums. What the footer says of them is held against what is expected."""
    schema = pa.schema(map(SCHEMAS[name].field, columns)) if columns else SCHEMAS[name]
    if not rows:
        return schema.empty_table()
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            groups = range(file.num_row_groups) if groups is None else groups
            table = file.read_row_groups(groups, schema.names, use_threads=False)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise Damaged(path) from error
    if table.num_rows != rows or not table.schema.equals(schema):
        raise Damaged(path)
    return table


def _contents(path: Path) -> Contents:
    note = read_note(path / "contents.parquet")
    parts, stretches = [Part(**p) for p in note["parts"]], [Stretch(**s) for s in note["stretches"]]
    return Contents(**note | {"parts": parts, "stretches": stretches})


def _path(source: Path, reading: Reading, cache: Path) -> Path:
    options = asdict(reading) | {"columns": sorted(reading.columns.items())}
    return entry_path(cache, (str(source.resolve()), source.name, options), stamp(source), ".trips")


def _build(source: Path, reading: Reading, path: Path, scratch: Path) -> None:
    from pipeline.ingest.build import build

    try:
        draft = build(source, reading, scratch)
    finally:
        if _path(source, reading, path.parent.parent) != path:
            raise TryLater(f"{source} changed while it was being read. Run again.")
    put_in_place(draft, path)
    pa.default_memory_pool().release_unused()  # the later stages could not use it
