"""One table of trips read to its end: its rows as rides, with an account of those left out."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.arrays import Flags, Floats, Ints
from pipeline.errors import ConfigError, DataError
from pipeline.ingest import times
from pipeline.ingest.archives import Member, damaged
from pipeline.ingest.delimited import SAMPLE_ROWS, Batch, CsvFile, Job
from pipeline.ingest.labels import cleaned
from pipeline.ingest.layouts import DATES, SIDES, ColumnMap, Layout, find_layout, known_columns
from pipeline.ingest.positions import CELLS, cells_of, on_earth, refuse_exchanged
from pipeline.ingest.sources import is_simulated
from pipeline.ingest.station_table import is_station_header
from pipeline.ingest.tables import MISSING, heading_key, to_numbers
from pipeline.ingest.times import DAY_MS, DateOrder, Times

LABELS = 100_000  # a limit on the different station ids, names or types in one file
MALFORMED, UNREADABLE = "wrong number of cells", "unreadable time"
_BAD_SHARE = 0.01
_BAD_ROWS = 10  # allowed even above that share, up to a third of a small file
_HOPELESS_ROWS = 100_000  # with this many bad and few good, the rest is not worth reading
_PARQUET_ROWS = 1 << 16
_NO_ID = pa.array([*MISSING, *map(str.upper, MISSING), "NaN", "None"])
_NO_END = r"^(0?$|1970-01-01|1969-12-31|1900-01-01|0001-|9999-)"  # blank, or a database's stand-in
T = TypeVar("T")


@dataclass(frozen=True)
class Reading:
    """What a user can say about trip files that the files do not say themselves."""

    timezone: str | None = None
    date_order: DateOrder | None = None
    columns: ColumnMap = field(default_factory=dict)
    encoding: str | None = None


@dataclass(frozen=True)
class Part:
    """One table of trips: a file, a member of an archive or a sheet."""

    name: str
    layout: str
    headings: list[str]  # of the columns that were read
    tagged_by: str  # "ride_id", "bike_id" or ""
    is_numbered: bool  # its ride ids may be row numbers
    resolution_ms: int
    simulated: bool
    rows: int
    set_aside: dict[str, int]
    is_cut: bool
    days: dict[str, int]  # rides by the date of their start

    @property
    def has_ride_ids(self) -> bool:
        return self.tagged_by == "ride_id"


@dataclass(frozen=True)
class Block:
    """Some thousands of rides, in order of their days. Codes are rows of this block's `labels`."""

    rides: dict[str, pa.Array]
    days: dict[int, int]  # rides by day since 1970
    labels: dict[str, pa.Table]  # "dock", "rider" and "bike"; a row's `key` is empty for none
    bad: dict[str, list[str]]  # rows left out, by reason
    resolution_ms: int
    is_simulated: bool
    is_numbered: bool
    is_cut: bool
    size_bytes: int


class ParquetTable:
    """The rows of a Parquet file as the batches that a CSV would give."""

    is_empty = False

    def __init__(self, file: pq.ParquetFile) -> None:
        self._file, self.cells = file, tuple(file.schema_arrow.names)
        head = next(file.iter_batches(SAMPLE_ROWS), None)
        cells = [column.to_pylist() for column in head] if head else [[]] * len(self.cells)
        self.sample = [[_as_text(value) for value in column] for column in cells]

    def jobs(self, columns: dict[str, int]) -> Iterator[Job]:
        headings = {field: self.cells[n] for field, n in columns.items()}
        for batch in self._file.iter_batches(_PARQUET_ROWS, None, [*headings.values()], False):
            yield partial(self._batch, batch, headings)

    @staticmethod
    def _batch(batch: pa.RecordBatch, headings: dict[str, str]) -> Batch:
        def plain(field: str, column: pa.Array) -> pa.Array:
            kind = column.type
            if pa.types.is_duration(kind):
                return column.cast(pa.duration("s"), safe=False).cast(pa.int64())
            is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
            if field.endswith("_at") and pa.types.is_timestamp(kind):
                return column
            if field.endswith(("_at", "itude", "duration_s")) and is_number:
                return column
            return column.cast(pa.string()).fill_null("")

        return Batch({field: plain(field, batch[heading]) for field, heading in headings.items()})


def _as_text(value: object) -> str:
    seconds = getattr(value, "total_seconds", None)
    return str(seconds()) if seconds else "" if value is None else str(value)


@contextmanager
def opened(member: Member, reading: Reading) -> Iterator[CsvFile | ParquetTable]:
    def score(cells: Sequence[str]) -> int:
        return len(known_columns(cells, reading.columns)) + 2 * is_station_header(cells)

    try:
        with member.open() as stream:
            if member.format == "parquet":
                yield ParquetTable(pq.ParquetFile(stream, pre_buffer=False))
            else:
                yield CsvFile(stream, member.name, reading.encoding, score)
    except (pa.ArrowException, UnicodeError, OverflowError) as error:
        raise damaged(member.name, error) from error


def threads() -> int:
    """As many as Arrow is allowed, but each holds about 100 MB."""
    return min(int(pa.cpu_count()), 3)


def in_order(pool: Executor, jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Like `pool.map`, but never far ahead of the consumer."""
    futures = map(pool.submit, jobs)
    running = deque(islice(futures, threads() + 1))
    while running:
        yield running.popleft().result()
        running.extend(islice(futures, 1))


def read_part(
    member: Member, reading: Reading, pool: Executor, keep: Callable[[Block], T]
) -> tuple[Part, list[T]]:
    """Each block goes to `keep` in the file's order. Returns what `keep` made of them."""
    with suppress(times.OrderUnknown):
        return _read_part(member, reading, reading.date_order, pool, keep)
    return _read_part(member, reading, _date_order(member, reading), pool, keep)


def _date_order(member: Member, reading: Reading) -> DateOrder:
    with opened(member, reading) as table:
        columns = find_layout(table.cells, reading.columns, table.sample, member.name).columns
        dated = {f: n for f, n in columns.items() if f in (*DATES, *DATES.values())}
        batches = (job().columns.values() for job in table.jobs(dated))
        texts = (pa.concat_arrays([c.cast(pa.string()) for c in both]) for both in batches)
        return times.settle_order(texts, member.name)


def _read_part(
    member: Member,
    reading: Reading,
    order: DateOrder | None,
    pool: Executor,
    keep: Callable[[Block], T],
) -> tuple[Part, list[T]]:
    def convert(job: Job) -> Block:
        return _convert(job(), layout, order, reading.timezone, member.name)

    kept, days, set_aside, examples = [], Counter[int](), Counter[str](), dict[str, str]()
    resolution_ms, simulated, is_numbered, is_cut = DAY_MS, is_simulated(member.name), False, False
    with opened(member, reading) as table:
        if not table.cells:
            raise DataError(
                f"{member.name} has no header row. "
                "Trips are read from CSV, zip, gzip, Parquet or .xlsx."
            )
        layout = find_layout(table.cells, reading.columns, table.sample, member.name)
        for dated in layout.columns.keys() & {*DATES, *DATES.values()}:  # before any work is done
            times.require_order(pa.array(table.sample[layout.columns[dated]], pa.string()), order)
        for block in in_order(pool, (partial(convert, job) for job in table.jobs(layout.columns))):
            kept.append(keep(block))
            days.update(block.days)
            set_aside += Counter({reason: len(rows) for reason, rows in block.bad.items()})
            examples = {reason: rows[0] for reason, rows in block.bad.items() if rows} | examples
            resolution_ms = min(resolution_ms, block.resolution_ms)
            simulated |= block.is_simulated
            is_numbered, is_cut = is_numbered or block.is_numbered, block.is_cut
            if set_aside.total() > max(_HOPELESS_ROWS, days.total()):
                break
    rows = days.total() + set_aside.total()
    _judge(member.name, rows, set_aside, examples)
    if resolution_ms == DAY_MS and days:
        raise DataError(
            f"{member.name} has dates but no times of day. Export it again with both, or name "
            "both columns, as in `columns.started_at: [Date, Time]`."
        )
    by_date = {str(np.datetime64(day, "D")): rides for day, rides in sorted(days.items())}
    kind = layout.name, list(layout.headings), layout.tagged_by, is_numbered, resolution_ms
    return Part(member.name, *kind, simulated, rows, dict(set_aside), is_cut, by_date), kept


def _judge(name: str, rows: int, set_aside: Counter[str], examples: dict[str, str]) -> None:
    if set_aside.total() > max(_BAD_SHARE * rows, min(_BAD_ROWS, rows / 3)):
        reason = set_aside.most_common(1)[0][0]
        fix = "Times should read like 2024-03-19 08:15:00; check `date_order` and `columns`."
        raise DataError(
            f"{name}: {set_aside.total():,} of the {rows:,} rows read are bad, most for "
            f"{reason}, such as {examples[reason][:200]!r}. "
            + (fix if reason == UNREADABLE else "Export or download it again.")
        )


def _convert(
    batch: Batch, layout: Layout, order: DateOrder | None, timezone: str | None, name: str
) -> Block:
    columns = dict(batch.columns)
    for time, date in DATES.items():
        if date in columns:
            columns[time] = times.joined(columns.pop(date), columns[time].cast(pa.string()))
    start, end, readable = _times(columns, layout, order, timezone, name)
    day = times.day_numbers(start).astype(np.uint16)  # which numpy sorts in linear time
    rows = np.flatnonzero(readable)
    rows = rows[np.argsort(day[rows], kind="stable")]
    x, y = _positions(columns, name)
    docks, dock = _docks(columns, x, y, name)
    tags, is_numbered = _tags(columns.get(layout.tagged_by, pa.nulls(len(day), pa.string())))
    rides, labels = {"started_at": start, "ended_at": end, "tag": tags}, {"dock": docks}
    for n, side in enumerate(SIDES):
        rides |= {f"{side}_dock": dock[n], f"{side}_longitude": x[n], f"{side}_latitude": y[n]}
    for kind in ("rider", "bike"):
        rides[kind], words = _encoded(columns, [kind], name)
        labels[kind] = pa.table({"key": words})
    return Block(
        rides={field: pa.array(column.take(rows)) for field, column in rides.items()},
        days=pd.Series(day[rows]).value_counts(sort=False).to_dict(),
        labels=labels,
        bad={MALFORMED: list(batch.malformed), UNREADABLE: _unreadable(columns, readable, layout)},
        resolution_ms=min(_resolution_ms(column[readable]) for column in (start, end)),
        is_simulated=layout.tagged_by == "ride_id"
        and any(pc.starts_with(tags[:1], "SIM").to_pylist()),
        is_numbered=is_numbered,
        is_cut=batch.is_cut,
        size_bytes=batch.size_bytes,
    )


def _times(
    columns: dict[str, pa.Array],
    layout: Layout,
    order: DateOrder | None,
    timezone: str | None,
    name: str,
) -> tuple[Times, Times, Flags]:
    """Starts and ends on the wall clock, and the rows that can be kept. An end may be blank."""

    def read(field: str) -> tuple[Times, Flags]:
        values, is_utc = times.read_times(columns[field], order)
        return values, (is_utc | (field in layout.in_utc)) & ~np.isnat(values)

    start, start_utc = read("started_at")
    own_zone = getattr(columns["started_at"].type, "tz", None) or ""
    timezone = timezone or (own_zone if re.match(r"(?!Etc)\w+/", own_zone) else None)
    if "ended_at" in columns:
        end, end_utc = read("ended_at")
    else:  # in UTC if it can be, since the clocks may change during the ride
        seconds = times.read_durations(columns["duration_s"]) * layout.duration_unit_s
        end = times.after(times.to_utc(start, start_utc, timezone) if timezone else start, seconds)
        end_utc = np.full(len(end), bool(timezone))
    if start_utc.any() or end_utc.any():
        if not timezone:
            raise ConfigError(
                f"The times in {name} are in UTC or carry an offset. "
                "Set `timezone` to the system's own, such as Europe/London."
            )
        start = times.to_wall_clock(start, start_utc, timezone)
        end = times.to_wall_clock(end, end_utc, timezone)
    readable, unended = ~np.isnat(start), np.flatnonzero(np.isnat(end))
    ending = columns["ended_at" if "ended_at" in columns else "duration_s"].take(unended)
    readable[unended] &= np.asarray(
        pc.match_substring_regex(cleaned(ending.cast(pa.string())), _NO_END)
    )
    return start, end, readable


def _positions(columns: dict[str, pa.Array], name: str) -> tuple[Floats, Floats]:
    """Longitudes and latitudes, each with a row for the starts and one for the ends."""
    absent = pa.nulls(len(columns["started_at"]), pa.float64())
    x, y = (
        np.stack([to_numbers(columns.get(f"{side}_{axis}", absent)) for side in SIDES])
        for axis in ("longitude", "latitude")
    )
    some = slice(None, None, x.shape[1] // 500 + 1)
    for n, side in enumerate(SIDES):
        fix = f"Exchange the headings, or set `columns.{side}_latitude` and the like."
        refuse_exchanged(x[n, some], y[n, some], name, fix)
    return on_earth(x, y)


def _docks(columns: dict[str, pa.Array], x: Floats, y: Floats, name: str) -> tuple[pa.Table, Ints]:
    """Each way that the rides name an end, and its row for each start and each end."""
    id_of, ids = _encoded(columns, [f"{side}_station_id" for side in SIDES], name)
    name_of, names = _encoded(columns, [f"{side}_station_name" for side in SIDES], name)
    if _copies_names(id_of.reshape(2, -1), name_of.reshape(2, -1), np.asarray(pc.equal(ids, ""))):
        name_of = np.where(np.arange(len(name_of)) < x.shape[1], name_of, len(names))
        names = pa.concat_arrays([names, pa.array([""])])
    x, y = x.ravel(), y.ravel()
    cell = cells_of(x, y)
    dock, keys = pd.factorize((id_of.astype(np.int64) * len(names) + name_of) * (CELLS + 1) + cell)
    first = np.empty(len(keys), np.intp)
    first[dock[::-1]] = np.arange(len(dock))[::-1]
    is_bike = pc.match_substring_regex(names, r"(?i)^bike ?#?\d+$")  # left where there is no dock
    ids, is_bike, names = (
        ids.take(id_of[first]),
        is_bike.take(name_of[first]),
        names.take(name_of[first]),
    )
    is_nowhere = pc.and_(pc.equal(ids, ""), pc.or_(is_bike, pc.equal(names, "")))
    key = pc.binary_join_element_wise(ids, names, pa.array(cell[first]).cast(pa.string()), "\0")
    docks = {"key": pc.if_else(is_nowhere, "", key), "station_id": ids, "name": names}
    docks |= {"cell": cell[first], "longitude": x[first], "latitude": y[first]}
    return pa.table(docks), dock.astype(np.int32).reshape(2, -1)


def _copies_names(ids: Ints, names: Ints, is_blank: Flags) -> bool:
    """Some exports write the start's name in the column for the end's."""
    travelled = (ids[0] != ids[1]) & ~is_blank[ids[0]] & ~is_blank[ids[1]]
    return bool(travelled.sum() >= 5 and (names[0] == names[1])[travelled].mean() > 0.9)


def _encoded(columns: dict[str, pa.Array], fields: list[str], name: str) -> tuple[Ints, pa.Array]:
    """The fields' columns end to end as codes, and the text of each code."""
    rows = len(columns["started_at"])
    present = [columns[f] if f in columns else pa.repeat("", rows) for f in fields]
    encoded = pa.chunked_array(present, pa.string()).dictionary_encode().combine_chunks()
    refuse_too_many(len(encoded.dictionary), fields[-1], name)
    return np.asarray(encoded.indices), cleaned(encoded.dictionary)


def refuse_too_many(labels: int, what: str, name: str) -> None:
    if labels > LABELS:
        raise DataError(
            f"{name} has over the limit of {LABELS:,} different values of {what}. Check `columns`."
        )


def _tags(ids: pa.Array) -> tuple[pa.Array, bool]:
    """Ids less a number's padding, and whether they may be row numbers.

    An id is null if it is missing, or rounded by a spreadsheet to 1.2E+18.
    """
    characters = b"".join(filter(None, ids.buffers()[2:]))
    if any(mark in characters for mark in b'., "'):
        ids = pc.replace_substring_regex(cleaned(ids), r"^.*[eE]\+\d+$|[.,]0+$", "")
    is_numbered = False
    if (pc.min(pc.binary_length(ids)).as_py() or 0) <= max(map(len, MISSING)):
        ids, is_numbered = pc.if_else(pc.is_in(ids, _NO_ID), None, ids), ids.index("1").as_py() >= 0
    return pc.ascii_ltrim(ids, "0"), is_numbered


def _unreadable(columns: dict[str, pa.Array], readable: Flags, layout: Layout) -> list[str]:
    """The times of each row that is not kept. Empty rows and repeated headers are not rows."""
    if readable.all():
        return []
    cells = pa.table(
        {f: cleaned(c.filter(~readable).cast(pa.string())) for f, c in columns.items()}
    )
    rows = (row for row in cells.to_pylist() if any(row.values()))
    rows = (row for row in rows if heading_key(row["started_at"]) not in layout.headings)
    return [f"{row['started_at']} to {row.get('ended_at', row.get('duration_s'))}" for row in rows]


def _resolution_ms(moments: Times) -> int:
    """The first rows alone rule out most units."""
    ms = moments[~np.isnat(moments)].view(np.int64)
    units = (DAY_MS, 60_000, 1000)
    return next((u for u in units if not any((ms[:n] % u).any() for n in (64, None))), 1)
