"""Parse a source file into a cache file: first block by block, then day by day."""

from collections import defaultdict
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.errors import DataError
from pipeline.ingest import limits
from pipeline.ingest.options import Reading
from pipeline.ingest.reader.archives import Member, Unpacker
from pipeline.ingest.reader.batches import trip_header
from pipeline.ingest.reader.blocks import utf8_chunks
from pipeline.ingest.reader.labelling import Labelling
from pipeline.ingest.reader.layouts import known_columns
from pipeline.ingest.reader.parts import THREADS, in_order, read_part
from pipeline.ingest.reader.rows import Converter
from pipeline.ingest.reader.spill import Segment, Spill
from pipeline.ingest.station_table import ListedStation, is_station_header, parse_stations
from pipeline.ingest.store.file import write_columns, write_index, writing
from pipeline.ingest.store.index import Day, Index
from pipeline.ingest.store.repeats import find_repeats
from pipeline.ingest.store.rides import RIDE, Columns, Part, select
from pipeline.ingest.store.visits import summarise
from pipeline.ingest.text import decode, possible_headers
from pipeline.progress import advance


def build(source: Path, reading: Reading, path: Path, scratch: Path) -> None:
    advance(f"Reading {source.name}")
    converter = Converter(source.name, reading.timezone, Spill(scratch / "spill"))
    with ExitStack() as stack:
        members = Unpacker(source, scratch, stack).tables()
        kinds = {member: _kind(member, reading) for member in members}
        trips = [member for member in members if kinds[member] == "trips"]
        listed = [row for m in members if kinds[m] == "stations" for row in _listed(m)]
        pool = stack.enter_context(ThreadPoolExecutor(THREADS))
        parts, by_day = _parse(trips, reading, converter, pool, f"Reading {source.name}")
        labelling = Labelling.of(converter)
        jobs = (partial(_finish, *day, converter.spill, labelling, parts) for day in by_day)
        with writing(path, scratch) as file:
            days = [
                replace(day, rides=write_columns(file, rides), visits=write_columns(file, visits))
                for day, rides, visits in in_order(pool, jobs)
            ]
            index = Index(str(source), parts, days, [], [], [])
            texts = {"stations": labelling.stations, "names": labelling.names, "listed": listed}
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

    with ThreadPoolExecutor(min(THREADS, 2)) as readers:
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


def _finish(
    number: int, held: Held, spill: Spill, labelling: Labelling, parts: list[Part]
) -> tuple[Day, Columns, Columns]:
    rides = labelling.apply(spill.take(number, [segment for _, segment in held]))
    rides["part"] = np.repeat([part for part, _ in held], [segment.rows for _, segment in held])
    repeated = find_repeats(rides, parts)
    rides = select(rides, ~repeated) if repeated.any() else rides
    visits = summarise(rides, number, len(labelling.stations))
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
