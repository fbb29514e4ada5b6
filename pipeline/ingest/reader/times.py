"""Times in any spelling to milliseconds on the wall clock.

A column has few distinct shapes, such as `0/00/0000 0:00`. Each shape is matched once, and its
rows' digits are then read off by position.
"""

import re
from calendar import month_abbr
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from pipeline.arrays import Flags, Ints
from pipeline.ingest.reader import buffers
from pipeline.ingest.store.rides import DAY_MS

NO_TIME = -(1 << 62)
_FIRST_MS, _LAST_MS = 7305 * DAY_MS, 47482 * DAY_MS  # 1990 to 2100
_SPREADSHEET_EPOCH_DAYS = 25569
_QUARTER_HOUR_MS = 900_000
_MONTH_STARTS = np.arange("1990-01", "2100-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)
_MONTHS = {name.lower(): number for number, name in enumerate(month_abbr) if name}
_ZEROS = bytes.maketrans(b"123456789", b"000000000")

_CLOCK = (
    r"(?:(?:t|,? +|, *)(?P<hour>00?)[:.](?P<minute>00)"
    r"(?:[:.](?P<second>00)(?:[.,](?P<fraction>0{1,3})0*)?)?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?P<zone>z|utc|gmt|(?P<sign>[+-])(?P<zone_hour>00):?(?P<zone_minute>00)?)?)?"
)
_YEAR = r"(?P<year>0000|00)"
_DATES = (
    r"(?P<year>0000)[-/.](?P<month>00?)[-/.](?P<day>00?)",
    r"(?P<first>00?)[-/.] ?(?P<then>00?)[-/.] ?" + _YEAR,
    r"(?:[a-z]+,? )?(?P<day>00?)\.?[- ](?P<word>[a-z]{3})[a-z]*\.?[- ]" + _YEAR,
    r"(?:[a-z]+,? )?(?P<word>[a-z]{3})[a-z]*\.? (?P<day>00?),? " + _YEAR,
    r"(?P<year>0000)(?P<month>00)(?P<day>00)(?=[t ])",
)
_SPELLINGS = [re.compile(rf"[ \t\"']*{date}{_CLOCK}[ \t\"']*") for date in _DATES]


@dataclass(frozen=True)
class Times:
    """Both readings of each value; they differ only for dates like 3/4/2024."""

    month_first: Ints
    day_first: Ints
    is_utc: Flags


def read_times(column: pa.Array) -> Times:
    if pa.types.is_timestamp(column.type):
        ticks = buffers.values(column, np.int64, NO_TIME)
        per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[column.type.unit]
        ms = ticks * 1000 if per_second == 1 else ticks // (per_second // 1000)
        ms = _within_range(ms)
        return Times(ms, ms, np.full(len(ms), column.type.tz is not None))
    if column.type != pa.string():
        return _from_numbers(column)
    data, bounds = buffers.characters(column)
    shapes = buffers.text_column(data.translate(_ZEROS), bounds).dictionary_encode()
    shape_of = buffers.values(shapes.indices, np.int32, 0)
    matches = [_match(shape) for shape in shapes.dictionary.cast(pa.binary()).to_pylist()]
    if not any(matches):
        return _from_numbers(column)
    unread = np.full(len(column), NO_TIME)
    times = Times(unread, unread.copy(), np.zeros(len(column), bool))
    digits = np.frombuffer(data, np.uint8) - np.uint8(ord("0"))
    for shape, match in enumerate(matches):
        if match:
            rows = np.flatnonzero(shape_of == shape)
            times.month_first[rows], times.day_first[rows] = _read(match, digits, bounds[rows])
            times.is_utc[rows] = bool(match["zone"])
    return times


def to_wall_clock(utc_ms: Ints, zone: ZoneInfo) -> Ints:
    return utc_ms + _offsets(utc_ms, lambda time: time.astimezone(zone).utcoffset())


def to_utc(wall_ms: Ints, zone: ZoneInfo) -> Ints:
    return wall_ms - _offsets(wall_ms, lambda time: time.replace(tzinfo=zone).utcoffset())


def in_range(ms: Ints) -> Flags:
    return (ms >= _FIRST_MS) & (ms < _LAST_MS)


def _within_range(ms: Ints) -> Ints:
    return np.where(in_range(ms), ms, NO_TIME)


def _offsets(ms: Ints, offset_at: Callable[[datetime], timedelta | None]) -> Ints:
    """Clocks change on the quarter hour, so each quarter is looked up once."""
    quarters, index = np.unique(ms // _QUARTER_HOUR_MS, return_inverse=True)
    times = (datetime.fromtimestamp(quarter * 900, UTC) for quarter in quarters.tolist())
    offsets = [(offset_at(time) or timedelta()) // timedelta(milliseconds=1) for time in times]
    return np.array(offsets, np.int64)[index]


def _from_numbers(column: pa.Array) -> Times:
    """Spreadsheet days, or seconds or milliseconds since 1970 in UTC: their ranges do not meet."""
    number = np.nan_to_num(buffers.numbers(column)).clip(0, 1e14)
    is_utc = number > 1e6
    since_1970 = np.where(number > 1e11, number, number * 1000)
    ms = np.where(is_utc, since_1970, (number - _SPREADSHEET_EPOCH_DAYS) * DAY_MS)
    whole = _within_range(np.rint(ms).astype(np.int64))
    return Times(whole, whole, is_utc)


def _match(shape: bytes) -> re.Match[str] | None:
    # Each byte becomes one character, so that positions hold; the odd spaces are Unicode's.
    shape = shape.replace(b"\xc2\xa0", b"  ").replace(b"\xe2\x80\xaf", b"   ")
    text = shape.lower().decode("latin-1") if len(shape) < 80 else ""
    return next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)


def _read(match: re.Match[str], digits: Ints, starts: Ints) -> tuple[Ints, Ints]:
    groups, starts = match.groupdict(), starts.astype(np.intp)

    def field(name: str) -> Ints:
        number = np.zeros(len(starts), np.int32)
        for place in range(*match.span(name)):
            number = number * 10 + digits[place:].take(starts)
        return number

    year = field("year") + (2000 if len(match["year"]) == 2 else 0)
    clock = _clock_ms(match, field)
    if "first" in groups:
        first, then = field("first"), field("then")
        return _instant(year, first, then, clock), _instant(year, then, first, clock)
    month = (
        np.full_like(year, _MONTHS.get(match["word"], 0)) if "word" in groups else field("month")
    )
    ms = _instant(year, month, field("day"), clock)
    return ms, ms


def _clock_ms(match: re.Match[str], field: Callable[[str], Ints]) -> Ints:
    hour, minute, second = field("hour"), field("minute"), field("second")
    valid = (hour < (13 if match["half"] else 24)) & (minute < 60) & (second < 60)
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    if match["sign"]:
        minute = minute - int(f"{match['sign']}1") * (
            field("zone_hour") * 60 + field("zone_minute")
        )
    fraction = field("fraction") * 10 ** (3 - len(match["fraction"] or ""))
    ms = ((hour * 60 + minute) * 60 + second) * 1000 + fraction
    return np.where(valid, ms, np.int64(NO_TIME))


def _instant(year: Ints, month: Ints, day: Ints, clock_ms: Ints) -> Ints:
    index = (year - 1990) * 12 + month - 1
    number = _MONTH_STARTS.take(index, mode="clip") + day - 1
    valid = (year >= 1990) & (month >= 1) & (month <= 12) & (day >= 1) & (clock_ms != NO_TIME)
    valid &= number < _MONTH_STARTS.take(index + 1, mode="clip")
    return np.where(valid, number * DAY_MS + clock_ms, NO_TIME)
