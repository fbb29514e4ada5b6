"""Parse a source file into a cache entry: first block by block, then day by day.

Rows come in no order, so they wait on disk between the two, and memory stays flat.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.arrays import Flags, Ints
from pipeline.errors import DataError
from pipeline.ingest.archives import Member, Unpacker
from pipeline.ingest.cache import SOURCE
from pipeline.ingest.layouts import SIDES, holds_times, known_columns
from pipeline.ingest.parts import (
    Block,
    Part,
    Reading,
    in_order,
    opened,
    read_part,
    refuse_too_many,
    threads,
)
from pipeline.ingest.repeats import RepeatFinder
from pipeline.ingest.station_table import is_station_header, parse_stations
from pipeline.ingest.store import (
    SCHEMAS,
    Contents,
    Stretch,
    count_dockless,
    stretches_of,
    visits_of,
    write_note,
    writer,
)
from pipeline.ingest.times import HOUR_MS, Times, day_numbers
from pipeline.progress import advance
from pipeline.text import TEXT_BYTES

_POSITIONS = [f"{side}_{axis}" for side in SIDES for axis in ("longitude", "latitude")]
_SPILLED = pa.schema([*SCHEMAS["rides"], *((name, pa.float64()) for name in _POSITIONS)])
_LABELS = {"dock": ("start_dock", "end_dock"), "rider": ("rider",), "bike": ("bike",)}


def build(source: Path, reading: Reading, scratch: Path) -> Path:
    """Returns the entry, within `scratch`."""
    entry, task = scratch / "entry", f"Reading {source.name}"
    entry.mkdir()
    advance(task)
    with ExitStack() as stack:
        members = Unpacker(source, scratch, stack).tables()
        kinds = {member: _kind(member, reading) for member in members}
        stations = [_stations(m, reading) for m in members if kinds[m] == "stations"]
        pool = stack.enter_context(ThreadPoolExecutor(threads()))
        spill = _Spill(scratch / "spill.arrow", source.name)
        spill.fill([member for member in members if kinds[member] == "trips"], reading, pool, task)
        stretches, hours = _write_rides(spill, entry, pool)
    tables = {"docks": spill.docks, "hours": pa.table(hours, SCHEMAS["hours"])}
    for name, table in tables.items():
        with writer(entry / f"{name}.parquet", name) as file:
            file.write_table(table)
    notes = [note for table in stations for note in table.attrs["notes"]]
    if any("\ufffd" in name for name in spill.docks["name"].to_pylist()):
        notes.append(f"Some station names in {source.name} are garbled. Set `encoding`.")
    rows = {name: len(table) for name, table in tables.items()}
    listed = [table.to_dict("list") for table in stations]
    contents = Contents(spill.parts, stretches, spill.words, rows, listed, notes)
    write_note(entry / "contents.parquet", asdict(contents))
    (entry / SOURCE).write_text(str(source), encoding="utf-8", errors="replace")
    return entry


def _kind(member: Member, reading: Reading) -> str:
    """Empty files, notes and odd sheets hold nothing. Any other table must hold trips."""
    with opened(member, reading) as table:
        known = known_columns(table.cells, reading.columns, table.sample)
    if is_station_header(table.cells) and not ("started_at" in known and len(known) > 2):
        return "stations"
    is_note = member.name.lower().endswith(".txt") and len(table.cells) <= 5
    is_other_sheet = member.format == "sheet" and not any(map(holds_times, table.sample))
    is_aside = (is_note or is_other_sheet) and len(known) < 3
    return "nothing" if is_aside or table.is_empty else "trips"


def _stations(member: Member, reading: Reading) -> pd.DataFrame:
    if member.size_bytes > TEXT_BYTES:
        raise DataError(f"{member.name} is past the limit of {TEXT_BYTES:,} bytes.")
    with member.open() as stream:
        return parse_stations(stream.read(), member.name, reading.encoding)


class _Spill:
    """Rides on disk, in a batch for each block and day, with codes that hold for the whole file."""

    def __init__(self, path: Path, name: str) -> None:
        self.parts: list[Part] = []
        self.rides_by_day = Counter[int]()
        self._path, self._name = path, name
        self._batches: dict[int, list[int]] = defaultdict(list)  # by day
        self._labels = dict.fromkeys(_LABELS, pa.table({"key": pa.array([], pa.string())}))
        self._labels["dock"] = (
            SCHEMAS["docks"].insert(0, pa.field("key", pa.string())).empty_table()
        )

    @property
    def docks(self) -> pa.Table:
        return self._labels["dock"].drop_columns("key")

    @property
    def words(self) -> dict[str, list[str]]:
        return {kind: self._labels[kind]["key"].to_pylist() for kind in ("rider", "bike")}

    def fill(self, members: list[Member], reading: Reading, pool: Executor, task: str) -> None:
        done, total = 0, sum(member.size_bytes for member in members)

        def keep(block: Block) -> list[tuple[int, int, int]]:
            nonlocal done
            advance(task, done := min(done + block.size_bytes, total), total)
            return self._add(file, block)

        sink = pa.output_stream(self._path, buffer_size=1 << 20)
        with sink, pa.ipc.new_file(sink, _SPILLED) as file:
            for member in members:
                part, blocks = read_part(member, reading, pool, keep)
                for day, rides, batch in (piece for block in blocks for piece in block):
                    self._batches[day].append(batch)
                    self.rides_by_day[day] += rides
                self.parts.append(part)
        advance(task, total, total)

    def stretches(self) -> Iterator[pa.Table]:
        with pa.OSFile(str(self._path)) as source:
            file = pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(use_threads=False))
            for days in stretches_of(self.rides_by_day):
                batches = sorted(batch for day in days for batch in self._batches[day])
                yield pa.Table.from_batches(map(file.get_batch, batches))

    def _add(self, file: pa.RecordBatchFileWriter, block: Block) -> list[tuple[int, int, int]]:
        """Returns the day, the size and the number of each batch written."""
        columns = dict(block.rides)
        for kind, fields in _LABELS.items():
            codes = self._codes(kind, block.labels[kind])
            columns |= {field: codes[columns[field]] for field in fields}
        columns["part"] = np.full(len(columns["tag"]), len(self.parts), np.int32)
        rides, pieces = pa.record_batch(columns, _SPILLED), []
        for day, rows in block.days.items():
            pieces.append((day, rows, file.stats.num_record_batches))
            file.write_batch(rides[:rows])
            rides = rides[rows:]
        return pieces

    def _codes(self, kind: str, labels: pa.Table) -> Ints:
        """Each label's place among all met so far; -1 for none."""
        known, keys = self._labels[kind], labels["key"]
        codes = pc.index_in(keys, known["key"])
        new = labels.filter(pc.and_(codes.is_null(), pc.not_equal(keys, "")))
        if len(new):
            new = new.take(pc.index_in(new["key"].unique(), new["key"]))
            self._labels[kind] = known = pa.concat_tables([known, new]).combine_chunks()
            refuse_too_many(len(known), kind, self._name)
            codes = pc.index_in(keys, known["key"])
        return np.asarray(codes.fill_null(-1))


def _write_rides(spill: _Spill, entry: Path, pool: Executor) -> tuple[list[Stretch], pd.DataFrame]:
    finder = RepeatFinder(spill.parts, spill.docks.to_pandas(), spill.words)
    none = np.empty(0, "M8[ms]")
    stretches, hours = [], [_hours(none, none, np.isnat(none))]
    with (
        writer(entry / "rides.parquet", "rides") as rides_file,
        writer(entry / "visits.parquet", "visits") as visits_file,
    ):
        jobs = (partial(_finish, rides, finder) for rides in spill.stretches())
        for stretch, groups, visits, own_hours in in_order(pool, jobs):
            for group in groups:
                rides_file.write_table(group, max(len(group), 1))
            visits_file.write_table(visits, max(len(visits), 1))
            stretches.append(stretch)
            hours.append(own_hours)
    totals = dict.fromkeys(("starts", "ends", "same_day"), "sum") | {"first": "min", "last": "max"}
    by_hour = pa.concat_tables(hours).to_pandas().groupby("hour", as_index=False).agg(totals)
    return stretches, by_hour.assign(hour=pd.to_datetime(by_hour["hour"], unit="h"))


def _finish(
    rides: pa.Table, finder: RepeatFinder
) -> tuple[Stretch, list[pa.Table], pa.Table, pa.Table]:
    rides = rides.combine_chunks()
    repeated = finder.find(rides)
    rides = rides.filter(~repeated) if repeated.any() else rides
    visits = pa.table(visits_of(rides), SCHEMAS["visits"])
    start, end = np.asarray(rides["started_at"]), np.asarray(rides["ended_at"])
    day, end_day = day_numbers(start), day_numbers(end)
    same_day = (day == end_day) | (end_day < 0)
    groups = [rides.drop_columns(_POSITIONS).filter(mask) for mask in (same_day, ~same_day)]
    stretch = Stretch(
        days=sorted(pd.unique(day).tolist()),
        other_days=np.unique(end_day[~same_day]).tolist(),
        rides=[*map(len, groups)],
        visits=len(visits),
        repeats=int(repeated.sum()),
        dockless=count_dockless(rides),
    )
    return stretch, groups, visits, _hours(start, end, same_day)


def _hours(start: Times, end: Times, same_day: Flags) -> pa.Table:
    """Rows to be added up by hour since 1970."""
    starts = (
        pa.table({"hour": start.view(np.int64) // HOUR_MS, "at": start, "same_day": same_day})
        .group_by("hour", use_threads=False)
        .aggregate([("at", "count"), ("same_day", "sum"), ("at", "min"), ("at", "max")])
        .rename_columns(["hour", "starts", "same_day", "first", "last"])
    )
    ends = pc.value_counts(end[~np.isnat(end)].view(np.int64) // HOUR_MS).flatten()
    return pa.concat_tables([starts, pa.table(ends, ["hour", "ends"])], promote_options="default")
