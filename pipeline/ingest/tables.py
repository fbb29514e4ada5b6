"""Tables as people save them: finding the header, and reading a small one whole."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.arrays import Floats
from pipeline.errors import DataError
from pipeline.ingest.archives import ZIP, damaged, sheets_of
from pipeline.text import decode, read_bytes

Headings = Mapping[str, Sequence[str]]  # our field -> the headings it may have, best first
POSITION: Headings = {
    "longitude": ("longitude", "lon", "lng", "long", "station_longitude", "longitud", "x"),
    "latitude": ("latitude", "lat", "station_latitude", "latitud", "y"),
}
CAPACITY: Headings = {"capacity": ("capacity", "docks", "dpcapacity", "total_docks", "dock_count")}
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?$"
MISSING = ("", "\\n", "null", "na", "n/a", "#n/a", "nan", "none", "-")  # in lower case
_TITLE_LINES = 50  # above a header
_HEADER_CHARACTERS = 8000  # the sniffer takes quadratic time


@dataclass(frozen=True)
class Header:
    cells: tuple[str, ...]
    separator: str
    line: int  # counted from 1
    end: int  # characters up to the first row


def read_table(
    source: Path | str | pd.DataFrame,
    required: Headings,
    optional: Headings | None = None,
    *,
    encoding: str | None = None,
    name: str = "the table",
) -> pd.DataFrame:
    """The user's columns, indexed by line. `attrs` has its `name`, and the headings of `fields`.

    A CSV or workbook gives text. `name` is what messages call a DataFrame.
    """
    if isinstance(source, pd.DataFrame):
        table = pd.DataFrame(source).rename(columns=str).set_axis(range(1, len(source) + 1))
        return _with_fields(table, name, required, optional or {})
    return parse_table(read_bytes(Path(source)), str(source), required, optional or {}, encoding)


def parse_table(
    data: bytes,
    name: str,
    required: Headings,
    optional: Headings,
    encoding: str | None = None,
    odd_share: float = 0,
) -> pd.DataFrame:
    """Up to `odd_share` of the rows may have too many cells. Those come back empty."""

    def score(cells: Sequence[str]) -> int:
        return len(find_columns(cells, required))

    if data[:4] == b"PAR1":
        try:
            return read_table(pd.read_parquet(io.BytesIO(data)), required, optional, name=name)
        except (pa.ArrowException, OSError) as error:
            raise damaged(name, error) from error
    if data[:4] in ZIP:
        sheets = [text for _, text in sheets_of(io.BytesIO(data), name)]
    else:
        sheets = [decode(data, name, encoding)]
    headed = [
        (text, header) for text in sheets if (header := best_header(text, score, len(required)))
    ]
    no_header = "", Header((), ",", 0, 0)
    text, header = max(headed, key=lambda sheet: score(sheet[1].cells), default=no_header)
    _with_fields(pd.DataFrame(columns=header.cells), name, required, optional)  # before any row
    rows = dict(_rows(text, header, name))
    odd = [line for line, row in rows.items() if len(row) > len(header.cells)]
    if len(odd) > odd_share * len(rows):
        raise DataError(
            f"{name}, line {odd[0]}: {len(rows[odd[0]])} cells under {len(header.cells)} headings; "
            f"put quotation marks around values that hold {header.separator!r}."
        )
    rows |= {line: [] for line in odd}
    named = max(column for column, cell in enumerate(header.cells, start=1) if cell)
    width = max([named, *map(len, rows.values())])
    cells = [row + [""] * (width - len(row)) for row in rows.values()]
    table = pd.DataFrame(cells, index=list(rows), columns=header.cells[:width], dtype=str)
    return _with_fields(table, name, required, optional)


def texts(table: pd.DataFrame, field: str) -> pd.Series:
    """A column, stripped; empty strings for an optional one that the table lacks."""
    if field not in table.attrs["fields"]:
        return pd.Series("", index=table.index, dtype=str)
    return as_text(table[table.attrs["fields"][field]])


def as_text(column: pd.Series) -> pd.Series:
    return column.astype(str).where(column.notna(), "").str.strip()


def numbers(table: pd.DataFrame, field: str) -> pd.Series:
    """A column with NaN for empty cells. Any other text is an error that names its line."""
    cells = texts(table, field)
    values = pd.Series(to_numbers(pa.array(cells, pa.string())), index=table.index)
    wrong = cells[values.isna() & ~cells.str.lower().isin(MISSING)]
    if len(wrong):
        raise DataError(
            f"{table.attrs['name']}, line {wrong.index[0]}: {table.attrs['fields'][field]} is "
            f"{wrong.iloc[0][:60]!r}, which is not a number. Write it like -73.98 or 25."
        )
    return values


def to_numbers(column: pa.Array) -> Floats:
    """NaN for whatever is not a number. A comma is a decimal comma."""
    if column.type == pa.string():
        with suppress(pa.ArrowInvalid):  # most text is plain
            column[:20].cast(pa.float64())
            return to_numbers(pc.if_else(pc.equal(column, ""), None, column).cast(pa.float64()))
        column = pc.replace_substring(pc.utf8_normalize(column, "NFKC"), "−", "-")
        column = pc.utf8_trim(pc.replace_substring(column, ",", "."), " \t\"'°")
        column = pc.replace_substring_regex(column, r"^\((.*)\)$|^(.+)-$", r"-\1\2")  # accountants'
        column = pc.if_else(pc.match_substring_regex(column, _NUMBER), column, None)
    values = np.asarray(column.cast(pa.float64(), safe=False))
    return np.where(np.abs(values) < 1e100, values, np.nan)


@lru_cache(4096)
def heading_key(heading: str) -> str:
    """`Start Time`, `start_time` and `STARTTIME` are one heading."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def best_header(text: str, score: Callable[[Sequence[str]], int], enough: int) -> Header | None:
    """The first line that scores enough; failing that, the best, to show in a message."""
    headers = []
    for header in _possible_headers(text):
        if score(header.cells) >= enough:
            return header
        headers.append(header)
    return max(headers, key=lambda h: (score(h.cells), sum(map(bool, h.cells)) > 2), default=None)


def split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _possible_headers(text: str) -> Iterator[Header]:
    """Each of the first lines, split as if it were the header."""
    end = 0
    lines = io.StringIO(text[: _TITLE_LINES * _HEADER_CHARACTERS], newline="")
    for number, line in enumerate(islice(lines, _TITLE_LINES), start=1):
        end += len(line)
        try:
            sample = line[:_HEADER_CHARACTERS].strip("\r\n")
            separator = csv.Sniffer().sniff(sample, delimiters=",;\t|").delimiter
            cells = split_line(line, separator)
        except csv.Error:
            continue
        yield Header(tuple(cell.strip() for cell in cells), separator, number, end)


def find_columns(cells: Sequence[str], headings: Headings) -> dict[str, int]:
    """Each field takes its best heading that no earlier field has taken."""
    keys = [heading_key(cell) for cell in cells]
    found: dict[str, int] = {}
    for field, names in headings.items():
        columns = (keys.index(key) for key in map(heading_key, names) if key in keys)
        if free := [column for column in columns if column not in found.values()]:
            found[field] = free[0]
    return found


def refuse_repeated_headings(cells: Sequence[str], fields: Mapping[str, int], name: str) -> None:
    keys = [heading_key(cell) for cell in cells]
    for column in fields.values():
        if keys.count(keys[column]) > 1:
            raise DataError(f"{name} has two columns called {cells[column]!r}. Rename one.")


def _with_fields(
    table: pd.DataFrame, name: str, required: Headings, optional: Headings
) -> pd.DataFrame:
    cells = list(table.columns)
    fields = find_columns(cells, {**required, **optional})
    if missing := [field for field in required if field not in fields]:
        wanted = " or for ".join(f"{field} ({', '.join(required[field])})" for field in missing)
        seen = f" Its header reads: {', '.join(cells)[:300]}." if cells else ""
        raise DataError(f"{name} has no column for {wanted}.{seen}")
    refuse_repeated_headings(cells, fields, name)
    table.attrs = {"name": name, "fields": {field: cells[n] for field, n in fields.items()}}
    return table.rename_axis("line")


def _rows(text: str, header: Header, name: str) -> Iterator[tuple[int, list[str]]]:
    """Rows with their line numbers, less their trailing empty cells."""
    body = io.StringIO(text[header.end :], newline="")
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True)
    line = header.line + 1
    try:
        for row in reader:
            if row and _swallows_rows(row[-1], header):
                raise csv.Error("a quotation mark is never closed")
            while row and not row[-1].strip(" \t\xa0\x1a"):
                row.pop()
            if row and tuple(row) != header.cells:
                yield line, row
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{name}, line {line}: {error}.") from error


def _swallows_rows(cell: str, header: Header) -> bool:
    later_lines = cell.splitlines()[1:]
    separators = len(header.cells) - 1
    return bool(later_lines) and all(n.count(header.separator) >= separators for n in later_lines)
