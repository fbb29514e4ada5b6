"""One member read to its end: its date order settled, and its bad rows judged."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from functools import partial
from pathlib import PurePosixPath
from typing import TypeVar

import pyarrow as pa

from pipeline.errors import DataError
from pipeline.ingest.names import is_simulated, months_in
from pipeline.ingest.options import DateOrder, Reading
from pipeline.ingest.reader.archives import Member
from pipeline.ingest.reader.batches import Job, csv_jobs
from pipeline.ingest.reader.layouts import Layout
from pipeline.ingest.reader.parquet import parquet_jobs
from pipeline.ingest.reader.rows import UNREADABLE, Converter, Parsed
from pipeline.ingest.reader.spill import Segment
from pipeline.ingest.store.rides import DAY_MS, Part, day_of

THREADS = min(pa.cpu_count(), 4)  # each holds about 80 MB
BAD_SHARE = 0.01
BAD_ROWS = 10  # allowed even above that share, up to a third of a small file
_HOPELESS_ROWS = 100_000  # with this many bad and few good, the rest is not worth reading
T = TypeVar("T")


def in_order(pool: Executor, jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Like `pool.map`, but never far ahead of the consumer."""
    running: deque[Future[T]] = deque()
    for job in jobs:
        running.append(pool.submit(job))
        if len(running) > THREADS:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def read_part(
    member: Member,
    reading: Reading,
    converter: Converter,
    pool: Executor,
    on_progress: Callable[[int], None],
) -> tuple[Part, list[Segment]]:
    def parse(order: DateOrder) -> tuple[Layout, list[Parsed]]:
        def convert(job: Job) -> Parsed:
            return converter.convert(job(), layout, order)

        blocks: list[Parsed] = []
        with member.open() as stream:
            open_jobs = parquet_jobs if member.is_parquet else csv_jobs
            layout, jobs = open_jobs(stream, member.name, reading.columns)
            for block in in_order(pool, (partial(convert, job) for job in jobs)):
                blocks.append(block)
                on_progress(stream.tell())
                if block.set_aside and _is_hopeless(blocks):
                    break
        return layout, blocks

    try:
        order = reading.date_order or "month-first"
        layout, blocks = parse(order)
        if not reading.date_order and _date_order(blocks, member.name) != order:
            layout, blocks = parse("day-first")
    except (pa.ArrowException, UnicodeError) as error:
        raise DataError(f"{member.name} is cut off or damaged ({str(error)[:200]}).") from error
    segments = [segment for block in blocks for segment in block.segments]
    return _judged(member.name, layout, blocks), segments


def _kept(blocks: list[Parsed]) -> int:
    return sum(segment.rows for block in blocks for segment in block.segments)


def _is_hopeless(blocks: list[Parsed]) -> bool:
    bad = sum(block.set_aside.total() for block in blocks)
    return bad > _HOPELESS_ROWS and bad > _kept(blocks)


def _allowed(rows: int) -> float:
    return max(BAD_SHARE * rows, min(BAD_ROWS, rows / 3))


def _date_order(blocks: list[Parsed], name: str) -> DateOrder:
    """By dates that exist in one order only; failing that, by the month in the file's name."""
    only = sum((block.readable_only for block in blocks), Counter[DateOrder]())
    if len(only) == 2 and min(only.values()) > BAD_SHARE * only.total():
        raise DataError(
            f"{name} mixes day-first dates ({only['day-first']:,} rows) with month-first ones "
            f"({only['month-first']:,} rows). Export it again with dates like 2024-03-19."
        )
    spans = [block.start_days for block in blocks if block.start_days]
    if only and (not spans or only.total() >= _kept(blocks) / 1000):  # more than a slip
        return only.most_common(1)[0][0]
    if not spans:
        return "month-first"
    months = months_in(PurePosixPath(name).name)
    fitting = [
        order
        for order in spans[0]
        if all(day_of(day).replace(day=1) in months for span in spans for day in span[order])
    ]
    if len(fitting) == 1:
        return fitting[0]
    a, b = (day_of(days[1]) for days in spans[0].values())
    raise DataError(
        f"The dates in {name} are ambiguous: they could be month-first, as in {a}, or day-first, "
        f"as in {b}. Set `date_order` to month-first or day-first."
    )


def _judged(name: str, layout: Layout, blocks: list[Parsed]) -> Part:
    set_aside = sum((block.set_aside for block in blocks), Counter[str]())
    rows = _kept(blocks) + set_aside.total()
    if set_aside.total() > _allowed(rows):
        reason = set_aside.most_common(1)[0][0]
        example = next(block.examples[reason] for block in blocks if reason in block.examples)
        fix = "Times should read like 2024-03-19 08:15:00; check `date_order` and `columns`."
        raise DataError(
            f"{name}: {set_aside.total():,} of the {rows:,} rows read are bad, most for "
            f"{reason}, such as {example[:200]!r}. "
            + (fix if reason == UNREADABLE else "Export or download it again.")
        )
    resolution_ms = min((block.resolution_ms for block in blocks), default=DAY_MS)
    if resolution_ms == DAY_MS and _kept(blocks):
        raise DataError(f"{name} has dates but no times of day. Export it again with both.")
    simulated = any(block.simulated for block in blocks) or is_simulated(name)
    return Part(
        name, layout.name, layout.tagged_by, resolution_ms, simulated, rows, dict(set_aside)
    )
