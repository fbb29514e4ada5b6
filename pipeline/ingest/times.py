"""Times in any spelling to milliseconds on the wall clock."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import product
from pathlib import PurePosixPath
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.arrays import Flags, Floats, Ints
from pipeline.errors import DataError
from pipeline.ingest.sources import months_in
from pipeline.ingest.tables import to_numbers

DateOrder = Literal["day-first", "month-first"]
Times = NDArray[np.datetime64]  # in milliseconds, with NaT for none
HOUR_MS, DAY_MS = 3_600_000, 86_400_000

_FIRST_DAY, _LAST_DAY = 7305, 47482  # 1990 and 2100
_SPREADSHEET_EPOCH_DAYS = 25569
_IN_ORDER: dict[DateOrder, tuple[str, ...]] = {
    "month-first": ("%m-%d-%Y", "%m-%d-%y"),
    "day-first": ("%d-%m-%Y", "%d-%m-%y"),
}
_DATES = ("%Y-%m-%d", "%d-%b-%Y", "%d-%b-%y", "%b-%d-%Y", "%b-%d-%y")
_CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_NEEDS_ORDER = r"^[\s\"']*(?:[A-Za-z]+,? )?(?P<date>\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{4}|\d\d))"
_PIECES = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>.+?)"
    r"(?:(?:t|,? +|, *)(?P<clock>\d\d?[:.]\d\d(?:[:.]\d\d)?)(?:[.,](?P<fraction>\d{1,3})\d*)?"
    r" *(?:(?P<half>[ap])\.?m\.?)? *(?P<zone>z|utc|gmt|[+-]\d\d:?(?:\d\d)?)?)?$"
)
_GROUPED = r"^\d{1,3}([,.\s\x{a0}\x{202f}']\d{3})+$"
_ENOUGH_ROWS = 100  # with dates that exist in one order only, to look no further


class OrderUnknown(Exception):
    """A column has dates like 3/4/2024, and nobody has said which number is the day."""


def read_times(column: pa.Array, order: DateOrder | None) -> tuple[Times, Flags]:
    """The times, and which of them are in UTC."""
    if column.type == pa.string():
        column = pc.if_else(pc.equal(column, ""), None, column)
        first = column.drop_null()[:1]
        for iso in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
            with suppress(pa.ArrowInvalid):
                first.cast(iso)  # to fail on a whole column is slow
                return read_times(column.cast(iso), order)
        if not pc.any(
            pc.match_substring_regex(column.drop_null()[:20], r"\d[-/:]|\.\d+\.|[a-z] \d")
        ).as_py():
            return _from_numbers(column)
        return _from_text(column, order)
    if pa.types.is_timestamp(column.type):
        return _in_range(np.asarray(column)), np.full(len(column), column.type.tz is not None)
    return _from_numbers(column)


def joined(dates: pa.Array, clocks: pa.Array) -> pa.Array:
    """A spreadsheet pads a date with midnight, and a time of day with a date."""
    dates = pc.replace_substring_regex(dates, r"[ T]+\d\d?:\d\d.*$", "")
    clocks = pc.replace_substring_regex(clocks, r"^\S+[ T](\d\d?:\d\d)", r"\1")
    unclocked = pc.and_(pc.equal(clocks, ""), pc.not_equal(dates, ""))  # is not at midnight
    clocks = pc.if_else(unclocked, "?", clocks)
    return pc.utf8_trim_whitespace(pc.binary_join_element_wise(dates, clocks, " "))


def read_durations(column: pa.Array) -> Floats:
    """Numbers, or h:mm:ss as seconds. 1,935 among 438 and 2,210 has a thousands mark."""
    numbers = np.array(to_numbers(column))
    if column.type != pa.string():
        return numbers
    column = pc.utf8_trim(column, " \t\xa0\"'")
    clocks = np.asarray(pc.match_substring(column, ":"))
    spans = pd.to_timedelta(column.filter(clocks).to_pylist(), errors="coerce")
    numbers[clocks] = spans.total_seconds()
    grouped = np.asarray(pc.match_substring_regex(column, _GROUPED))
    has_decimals = (numbers[~grouped] % 1 > 0).any()
    if grouped.any() and not has_decimals and np.median(np.nan_to_num(numbers[grouped])) < 30:
        numbers[grouped] = to_numbers(pc.replace_substring_regex(column.filter(grouped), r"\D", ""))
    return numbers


def day_numbers(times: Times) -> Ints:
    """Days since 1970, and far below zero for no time. Quicker than a cast to days."""
    return times.view(np.int64) // DAY_MS


def after(times: Times, seconds: Floats) -> Times:
    return _in_range(times + np.rint(seconds.clip(-1e10, 1e10) * 1000).astype("m8[ms]"))


def to_wall_clock(times: Times, is_utc: Flags, zone: str) -> Times:
    local = pd.DatetimeIndex(times, tz="UTC").tz_convert(zone).tz_localize(None)
    return np.where(is_utc, local.to_numpy(), times)


def to_utc(times: Times, is_utc: Flags, zone: str) -> Times:
    summer = np.ones(len(times), bool)  # of the two 01:30s on the autumn night, the first
    local = pd.DatetimeIndex(times).tz_localize(zone, summer, nonexistent=pd.Timedelta(hours=1))
    return np.where(is_utc, times, local.tz_convert(None).to_numpy())


def require_order(texts: pa.Array, order: DateOrder | None) -> None:
    if order is None and pc.any(pc.match_substring_regex(texts, _NEEDS_ORDER)).as_py():
        raise OrderUnknown


def settle_order(columns: Iterable[pa.Array], name: str) -> DateOrder:
    """By dates that exist in one order only; failing that, by the month in the file's name."""
    dates = pd.DataFrame()
    for column in columns:
        dates = pd.concat([dates, _both_ways(column)])
        exists = dates[list(_IN_ORDER)].notna()
        only = (
            exists[exists.sum(axis=1) == 1]
            .mul(dates["rows"][exists.sum(axis=1) == 1], axis=0)
            .sum()
        )
        is_clear = only.sum() >= max(1, dates["rows"].sum() / 1000)  # more than a slip
        if is_clear and only.sum() >= _ENOUGH_ROWS:
            break
    if only.min() > max(only.sum() / 100, 1):
        raise DataError(
            f"{name} mixes day-first dates ({only['day-first']:,}) with month-first ones "
            f"({only['month-first']:,}). Export it again with dates like 2024-03-19."
        )
    dates = dates.dropna()
    differing = dates[dates["month-first"] != dates["day-first"]]
    if is_clear or differing.empty:
        return "day-first" if only["day-first"] > only["month-first"] else "month-first"
    months = np.array(sorted(months_in(PurePosixPath(name).name)), "M8[M]")
    shares: dict[DateOrder, float] = {
        order: dates["rows"][np.isin(dates[order].to_numpy("M8[M]"), months)].sum()
        for order in _IN_ORDER
    }
    if max(shares.values()) > max(0.9 * dates["rows"].sum(), min(shares.values())):
        return max(shares, key=shares.__getitem__)
    example = differing.iloc[0]
    raise DataError(
        f"The dates in {name} are ambiguous: {example['text']} could be month-first, as in "
        f"{example['month-first']:%Y-%m-%d}, or day-first, as in {example['day-first']:%Y-%m-%d}. "
        "Set `date_order` to month-first or day-first."
    )


def _both_ways(column: pa.Array) -> pd.DataFrame:
    """Each date like 3/4/2024, read in both orders, with its number of rows."""
    found = pc.extract_regex(column.cast(pa.string()), _NEEDS_ORDER).drop_null()
    text, rows = pc.value_counts(found.field("date")).flatten()
    readings = {str(order): _read_dates(text, order) for order in _IN_ORDER}
    return pd.DataFrame({"text": text.to_pylist(), "rows": np.asarray(rows), **readings})


def _from_text(column: pa.Array, order: DateOrder | None) -> tuple[Times, Flags]:
    """One format reads most columns whole. What it leaves is taken apart."""
    require_order(column, order)
    order = order or "month-first"
    pieces = product(("%Y-%m-%d", *_IN_ORDER[order]), "/-.", _CLOCKS)
    formats = (f"{date.replace('-', mark)} {clock}" for date, mark, clock in pieces)
    sample = column.drop_null()[:20]
    usual = next((f for f in formats if not np.isnat(_in_range(_strptime(sample, [f]))).all()), "")
    times = _in_range(_strptime(column, [usual] if usual else []))
    is_utc = np.zeros(len(column), bool)
    rest = np.flatnonzero(np.isnat(times) & np.asarray(column.is_valid()))
    if len(rest):
        times[rest], is_utc[rest] = _from_pieces(column.take(rest), order)
    return times, is_utc


def _from_pieces(column: pa.Array, order: DateOrder) -> tuple[Times, Flags]:
    for space in "\xa0\u202f":
        column = pc.replace_substring(column, space, " ")
    pieces = pc.extract_regex(pc.utf8_trim(pc.ascii_lower(column), " \t\"'"), _PIECES)
    date, clock, fraction, half, zone = (piece.fill_null("") for piece in pieces.flatten())
    clock = pc.if_else(pc.equal(clock, ""), "0:00", pc.replace_substring(clock, ".", ":"))
    clock = pc.if_else(
        pc.equal(half, ""), clock, pc.binary_join_element_wise(clock, " ", half, "m", "")
    )
    clocks = _strptime(clock, _CLOCKS)
    dates, zones = date.dictionary_encode(), zone.dictionary_encode()
    offsets = np.array([*map(_offset_minutes, zones.dictionary.to_pylist())], "m8[m]")
    times = _read_dates(dates.dictionary, order)[dates.indices] + (clocks - clocks.astype("M8[D]"))
    times += np.asarray(pc.ascii_rpad(fraction, 3, "0").cast(pa.int64())).astype("m8[ms]")
    return times - offsets[zones.indices], np.asarray(pc.not_equal(zone, ""))


def _read_dates(texts: pa.Array, order: DateOrder) -> Times:
    for pattern, replacement in (
        (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"),
        (r"([a-z]{3})[a-z]+", r"\1"),
        (r"[-/., ]+", "-"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    readings = [_in_range(_strptime(texts, [f])) for f in (*_DATES, *_IN_ORDER[order])]
    times: Times = np.fmin.reduce(readings)  # at most one of them is a date of our time
    return times


def _strptime(texts: pa.Array, formats: Sequence[str]) -> Times:
    """By the first of the formats that fits."""
    readings = [pc.strptime(texts, f, "ms", error_is_null=True) for f in formats]
    return np.asarray(pc.coalesce(*readings, pa.nulls(len(texts), pa.timestamp("ms"))))


def _offset_minutes(zone: str) -> int:
    found = re.fullmatch(r"([+-])(\d\d):?(\d*)", zone)
    return int(f"{found[1]}1") * (int(found[2]) * 60 + int(found[3] or 0)) if found else 0


def _from_numbers(column: pa.Array) -> tuple[Times, Flags]:
    """Spreadsheet days, or seconds or milliseconds since 1970 in UTC: their ranges do not meet."""
    number = to_numbers(column).clip(0, 1e14)
    is_utc = number > 1e6
    since_1970 = np.where(number > 1e11, number, number * 1000)
    ms = np.where(is_utc, since_1970, (number - _SPREADSHEET_EPOCH_DAYS) * DAY_MS)
    return _in_range(np.rint(ms).astype("M8[ms]")), is_utc


def _in_range(times: Times) -> Times:
    times = times.astype("M8[ms]", copy=False)
    ms = times.view(np.int64)
    is_ours = (ms >= _FIRST_DAY * DAY_MS) & (ms < _LAST_DAY * DAY_MS)
    return np.where(is_ours, times, np.datetime64("NaT", "ms"))
