"""One batch of rows to integer columns in the spill, with an account of what was left out."""

from collections import Counter
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from pipeline.arrays import Flags, Ints
from pipeline.errors import ConfigError
from pipeline.ingest.options import DateOrder
from pipeline.ingest.reader import buffers
from pipeline.ingest.reader.batches import Batch
from pipeline.ingest.reader.codes import Vocabulary, tags
from pipeline.ingest.reader.layouts import Layout
from pipeline.ingest.reader.spill import Segment, Spill
from pipeline.ingest.reader.times import Times, in_range, read_times, to_utc, to_wall_clock
from pipeline.ingest.store.rides import DAY_MS, PER_DEGREE, UNKNOWN, Columns, select

MALFORMED, UNREADABLE = "wrong number of cells", "unreadable time"
ENDS = ("start", "end")
_LABELS = {
    "id": {f"{end}_id": f"{end}_station_id" for end in ENDS},
    "name": {f"{end}_name": f"{end}_station_name" for end in ENDS},
    "rider": {"rider": "rider"},
    "bike": {"bike": "bike"},
}


@dataclass(frozen=True)
class Parsed:
    segments: list[Segment]
    set_aside: Counter[str]
    examples: dict[str, str]  # for each reason
    readable_only: Counter[DateOrder]  # rows whose dates exist in that order alone
    start_days: dict[DateOrder, tuple[int, int]]  # first and last, if the two orders differ
    resolution_ms: int
    simulated: bool


class Converter:
    """Shared by the threads that read one file."""

    def __init__(self, name: str, timezone: str | None, spill: Spill) -> None:
        self.spill = spill
        self.vocabularies = {kind: Vocabulary(f"The {kind} column of {name}") for kind in _LABELS}
        self._name, self._zone = name, ZoneInfo(timezone) if timezone else None

    def convert(self, batch: Batch, layout: Layout, order: DateOrder) -> Parsed:
        columns = batch.columns
        start = read_times(columns["started_at"])
        end = read_times(columns["ended_at"]) if "ended_at" in columns else None
        readings = _readings(start, end, columns)
        valid = {key: in_range(times[0]) & in_range(times[1]) for key, times in readings.items()}
        rides = self._labels(columns) | _positions(columns)
        rides["start"], rides["end"] = readings[order]
        tagged_by = layout.tagged_by
        rides["tag"] = tags(columns[tagged_by]) if tagged_by else np.zeros_like(rides["start"])
        kept = valid[order]
        rides = rides if kept.all() else select(rides, kept)
        rides |= self._on_wall_clock(rides, start.is_utc[kept], end.is_utc[kept] if end else None)
        unreadable = _unreadable(columns, kept)
        bad = {MALFORMED: batch.malformed, UNREADABLE: unreadable}
        return Parsed(
            self.spill.add(rides),
            Counter({reason: len(rows) for reason, rows in bad.items() if rows}),
            {reason: rows[0] for reason, rows in bad.items() if rows},
            Counter({a: int((valid[a] & ~valid[b]).sum()) for a, b in (valid, reversed(valid))}),
            _start_days(readings, valid["day-first"] & valid["month-first"]),
            _resolution_ms(rides["start"], rides["end"]),
            tagged_by == "ride_id" and buffers.characters(columns["ride_id"][:1])[0][:3] == b"SIM",
        )

    def _labels(self, columns: dict[str, pa.Array]) -> Columns:
        rows = len(columns["started_at"])
        rides: Columns = {}
        for kind, fields in _LABELS.items():
            rides |= dict.fromkeys(fields, np.zeros(rows, np.int32))
            present = {name: columns[field] for name, field in fields.items() if field in columns}
            if present and rows:
                codes = self.vocabularies[kind].encode(pa.chunked_array(list(present.values())))
                rides |= zip(present, codes.reshape(-1, rows), strict=True)
        return rides

    def _on_wall_clock(self, rides: Columns, start_utc: Flags, end_utc: Flags | None) -> Columns:
        """`end_utc` is None where the end is the start plus a duration."""
        start, end = rides["start"], rides["end"]
        if self._zone is None:
            if start_utc.any() or (end_utc is not None and end_utc.any()):
                raise ConfigError(
                    f"The times in {self._name} are in UTC or carry an offset. "
                    "Set `timezone` to the system's own, such as Europe/London."
                )
            return {}
        if end_utc is None:  # the clocks may change during the ride
            end = np.where(start_utc, start, to_utc(start, self._zone)) + (end - start)
            end_utc = np.ones_like(start_utc)
        start, end = start.copy(), end.copy()
        start[start_utc] = to_wall_clock(start[start_utc], self._zone)
        end[end_utc] = to_wall_clock(end[end_utc], self._zone)
        return {"start": start, "end": end}


Readings = dict[DateOrder, tuple[Ints, Ints]]


def _readings(start: Times, end: Times | None, columns: dict[str, pa.Array]) -> Readings:
    if end:
        month_first, day_first = end.month_first, end.day_first
    else:
        seconds = np.nan_to_num(buffers.durations_s(columns["duration_s"]), nan=1e12).clip(
            -1e12, 1e12
        )
        duration = np.rint(seconds * 1000).astype(np.int64)
        month_first, day_first = start.month_first + duration, start.day_first + duration
    return {
        "month-first": (start.month_first, month_first),
        "day-first": (start.day_first, day_first),
    }


def _start_days(readings: Readings, valid: Flags) -> dict[DateOrder, tuple[int, int]]:
    pairs = zip(*readings.values(), strict=True)
    if all(a is b or not ((a != b) & valid).any() for a, b in pairs):
        return {}
    starts = {order: times[0][valid] // DAY_MS for order, times in readings.items()}
    return {order: (int(days.min()), int(days.max())) for order, days in starts.items()}


def _positions(columns: dict[str, pa.Array]) -> Columns:
    rides: Columns = {}
    for end in ENDS:
        fields = (f"{end}_longitude", f"{end}_latitude")
        absent = np.full(len(columns["started_at"]), np.nan)
        x, y = (buffers.numbers(columns[f]) if f in columns else absent for f in fields)
        known = (np.abs(x) <= 180) & (np.abs(y) <= 90) & (x != 0) & (y != 0)
        for field, value in zip(fields, (x, y), strict=True):
            scaled = np.rint(np.where(known, value, UNKNOWN / PER_DEGREE) * PER_DEGREE)
            rides[field] = scaled.astype(np.int32)
    return rides


def _unreadable(columns: dict[str, pa.Array], kept: Flags) -> list[str]:
    """The times of each row that was not kept. Rows of empty cells are not rows."""
    if kept.all():
        return []
    dropped = buffers.from_integers(np.flatnonzero(~kept))
    cells = {f: c.take(dropped).cast(pa.string()).to_pylist() for f, c in columns.items()}
    times = zip(cells["started_at"], cells.get("ended_at") or cells["duration_s"], strict=True)
    rows = zip(times, zip(*cells.values(), strict=True), strict=True)
    return [
        f"{a or ''} to {b or ''}" for (a, b), row in rows if any((c or "").strip() for c in row)
    ]


def _resolution_ms(*times: Ints) -> int:
    """The first rows alone rule out most units."""
    for unit in (DAY_MS, 60_000, 1000):
        if not any((column[:rows] % unit).any() for rows in (64, None) for column in times):
            return unit
    return 1
