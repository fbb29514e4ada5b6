"""Parse a source file into a cache file: first block by block, then day by day."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from pipeline.arrays import Ints
from pipeline.errors import DataError
from pipeline.ingest import labels, limits
from pipeline.ingest.options import Reading
from pipeline.ingest.reader.archives import Member, Unpacker
from pipeline.ingest.reader.batches import trip_header
from pipeline.ingest.reader.blocks import utf8_chunks
from pipeline.ingest.reader.layouts import known_columns
from pipeline.ingest.reader.parts import in_order, read_part
from pipeline.ingest.reader.rows import ENDS, Converter
from pipeline.ingest.reader.spill import Segment, Spill
from pipeline.ingest.station_table import ListedStation, is_station_header, parse_stations
from pipeline.ingest.store.file import write_columns, write_index, writing
from pipeline.ingest.store.index import Day, Index
from pipeline.ingest.store.repeats import find_repeats
from pipeline.ingest.store.rides import RIDE, UNKNOWN, Columns, Part, select
from pipeline.ingest.store.visits import summarise
from pipeline.ingest.text import decode, possible_headers
from pipeline.progress import advance

_MAX_THREADS = 8  # each holds about 30 MB


def build(source: Path, reading: Reading, path: Path, scratch: Path) -> None:
    advance(f"Reading {source.name}")
    converter = Converter(source.name, reading.timezone, Spill(scratch / "spill"))
    with ExitStack() as stack:
        members = Unpacker(source, scratch, stack).tables()
        kinds = [_kind(member, reading) for member in members]
        trips, tables = ([m for m, k in zip(members, kinds, strict=True) if k == kind]
                         for kind in ("trips", "stations"))  # fmt: skip
        listed = [station for member in tables for station in _listed(member)]
        pool = stack.enter_context(ThreadPoolExecutor(min(pa.cpu_count(), _MAX_THREADS)))
        parts, by_day = _parse(trips, reading, converter, pool, f"Reading {source.name}")
        codes = _Codes.of(converter)
        jobs = (partial(_finish, *day, converter.spill, codes, parts) for day in by_day)
        with writing(path, scratch) as file:
            days = [
                replace(day, rides=write_columns(file, rides), visits=write_columns(file, visits))
                for day, rides, visits in in_order(pool, jobs)
            ]
            index = Index(str(source), parts, days, [], [], [])
            texts = {"stations": codes.stations, "names": codes.names, "listed": listed}
            write_index(file, asdict(index) | texts)


def _kind(member: Member, reading: Reading) -> str:
    """Empty files and notes hold nothing. Any other table is taken for trips, and must be."""
    if member.is_parquet:
        return "trips"
    with member.open() as stream:
        head = next(utf8_chunks(stream, member.name), b"")
    header = trip_header(head, reading.columns)
    if header and "started_at" in known_columns(header.cells, reading.columns):
        return "trips"
    if any(is_station_header(h.cells) for h in possible_headers(head.decode(errors="replace"))):
        return "stations"
    is_note = member.name.lower().endswith(".txt") and not (header and len(header.cells) > 5)
    return "nothing" if is_note or not head.strip() else "trips"


def _listed(member: Member) -> tuple[ListedStation, ...]:
    if member.size_bytes > limits.TEXT_BYTES:
        raise DataError(f"{member.name} is past the limit of {limits.TEXT_BYTES:,} bytes.")
    with member.open() as stream:
        return parse_stations(decode(stream.read(), member.name), member.name)


Held = list[tuple[int, Segment]]  # with the number of its part


def _parse(
    members: list[Member], reading: Reading, converter: Converter, pool: Executor, task: str
) -> tuple[list[Part], list[tuple[int, Held]]]:
    """Two members at a time, because inflating one is slower than parsing it."""
    done, total = [0] * len(members), sum(member.size_bytes for member in members)
    stopped = False

    def note(number: int, position: int) -> None:
        if stopped:
            raise InterruptedError
        done[number] = position
        advance(task, sum(done), total)

    def read(number: int) -> tuple[Part, list[Segment]]:
        return read_part(members[number], reading, converter, pool, partial(note, number))

    with ThreadPoolExecutor(min(pa.cpu_count(), 2)) as readers:
        try:
            results = list(readers.map(read, range(len(members))))
        finally:
            stopped = True  # after an error or Ctrl-C, the other reader need not finish
    advance(task, total, total)
    by_day: dict[int, Held] = defaultdict(list)
    for number, (_, segments) in enumerate(results):
        for segment in segments:
            by_day[segment.day].append((number, segment))
    return [part for part, _ in results], sorted(by_day.items())


@dataclass(frozen=True)
class _Codes:
    """From spellings, numbered as threads met them, to labels numbered in sorted order."""

    stations: list[str]
    names: list[str]
    by_id: Ints
    by_name: Ints
    name: Ints
    rider: Ints
    bike: Ints

    @staticmethod
    def of(converter: Converter) -> "_Codes":
        def spelled(kind: str, normalise: Callable[[str], str]) -> list[str]:
            return converter.vocabularies[kind].labels(normalise)

        ids, names = spelled("id", labels.station_id), spelled("name", labels.clean)
        named = [name and labels.BY_NAME + name for name in names]
        stations, distinct_names = sorted({*ids, *named}), sorted(set(names))
        name = _numbered(names, distinct_names)
        return _Codes(
            stations,
            distinct_names,
            _numbered(ids, stations),
            _numbered(named, stations),
            np.where(name > 0, name, UNKNOWN),
            _numbered(spelled("rider", labels.rider), labels.RIDERS),
            _numbered(spelled("bike", labels.bike), labels.BIKES),
        )

    def apply(self, rides: Columns) -> Columns:
        coded = {"rider": self.rider.take(rides["rider"]), "bike": self.bike.take(rides["bike"])}
        for end in ENDS:
            coded[f"{end}_station"] = station = self.by_id.take(rides[f"{end}_id"])
            no_id = np.flatnonzero(station == 0)
            station[no_id] = self.by_name[rides[f"{end}_name"][no_id]]
            coded[f"{end}_name"] = self.name.take(rides[f"{end}_name"])
        return rides | coded


def _numbered(values: Sequence[str], distinct: Sequence[str]) -> Ints:
    codes = {value: code for code, value in enumerate(distinct)}
    return np.array([codes[value] for value in values], np.int32)


def _finish(
    number: int, held: Held, spill: Spill, codes: _Codes, parts: list[Part]
) -> tuple[Day, Columns, Columns]:
    rides = codes.apply(spill.read([segment for _, segment in held]))
    rides["part"] = np.repeat([part for part, _ in held], [segment.rows for _, segment in held])
    repeated = find_repeats(rides, parts)
    rides = select(rides, ~repeated) if repeated.any() else rides
    visits = summarise(rides, number, len(codes.stations))
    end_days = sorted(set(visits["day"][visits["returns"] > 0].tolist()))
    day = Day(
        number=number,
        rows=len(rides["start"]),
        repeats=int(repeated.sum()),
        dockless=int(((rides["start_station"] == 0) | (rides["end_station"] == 0)).sum()),
        covered=number in end_days,
        first_ms=int(rides["start"].min()),
        last_ms=int(rides["start"].max()),
        end_days=end_days,
        rides={},
        visits={},
    )
    return day, {name: rides[name].astype(kind, copy=False) for name, kind in RIDE.items()}, visits
