"""Small tables, such as stations or candidate sites, as people save them."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.arrays import Floats
from pipeline.errors import DataError
from pipeline.ingest.text import MISSING, Header, best_header, heading_key, read_text

Headings = Mapping[str, Sequence[str]]  # our field -> the headings it may have, best first
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")


@dataclass(frozen=True)
class Table:
    name: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]  # every column as text; empty rows are left out
    lines: tuple[int, ...]  # where each row starts in the file, counted from 1
    fields: Mapping[str, int]  # our field -> its column

    def texts(self, field: str) -> tuple[str, ...]:
        """A column, stripped; empty strings for an optional one that the file lacks."""
        if field not in self.fields:
            return ("",) * len(self.rows)
        return tuple(row[self.fields[field]].strip() for row in self.rows)

    def numbers(self, field: str) -> Floats:
        """A column with NaN for empty cells. Any other text is an error that names its line."""
        cells = zip(self.texts(field), self.lines, strict=True)
        return np.array([self._number(cell, line, field) for cell, line in cells], dtype=float)

    def _number(self, cell: str, line: int, field: str) -> float:
        plain = cell.replace(",", ".").replace("−", "-").strip("'° ")
        if _NUMBER.fullmatch(plain):
            return float(plain)
        if cell.lower() in MISSING:
            return math.nan
        raise DataError(
            f"{self.name}, line {line}: {self.header[self.fields[field]]} is {cell[:60]!r}, "
            "which is not a number. Write it like -73.98 or 25."
        )


def find_columns(cells: Sequence[str], headings: Headings) -> dict[str, int]:
    """Each field takes its best heading that no earlier field has taken."""
    keys = [heading_key(cell) for cell in cells]
    found: dict[str, int] = {}
    for field, names in headings.items():
        columns = (keys.index(key) for key in map(heading_key, names) if key in keys)
        if free := [column for column in columns if column not in found.values()]:
            found[field] = free[0]
    return found


def read_table(path: Path, required: Headings, optional: Headings | None = None) -> Table:
    return parse_table(read_text(path), str(path), required, optional or {})


def parse_table(text: str, name: str, required: Headings, optional: Headings) -> Table:
    header = best_header(text, lambda cells: len(find_columns(cells, required)))
    fields = find_columns(header.cells if header else (), {**required, **optional})
    missing = [field for field in required if field not in fields]
    if header is None or missing:
        wanted = " or for ".join(f"{field} ({', '.join(required[field])})" for field in missing)
        seen = f" Its header reads: {', '.join(header.cells)[:300]}." if header else ""
        raise DataError(f"{name} has no column for {wanted}.{seen}")
    refuse_repeated_headings(header.cells, fields, name)
    width = max(column for column, cell in enumerate(header.cells, start=1) if cell)
    numbered = list(_rows(text, header, name))
    width = max([width, *(len(row) for _, row in numbered)])
    rows = tuple((*row, *[""] * (width - len(row))) for _, row in numbered)
    return Table(name, header.cells[:width], rows, tuple(line for line, _ in numbered), fields)


def refuse_repeated_headings(cells: Sequence[str], fields: Mapping[str, int], name: str) -> None:
    keys = [heading_key(cell) for cell in cells]
    for column in fields.values():
        if keys.count(keys[column]) > 1:
            raise DataError(f"{name} has two columns called {cells[column]!r}. Rename one.")


def _rows(text: str, header: Header, name: str) -> Iterator[tuple[int, list[str]]]:
    """Rows with their line numbers, less their trailing empty cells."""
    body = io.StringIO(text[header.end :], newline="")
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True)
    line = header.line + 1
    try:
        for row in reader:
            if row and _swallows_rows(row[-1], header):
                raise csv.Error("a quotation mark is never closed")
            while row and not row[-1].strip():
                row.pop()
            if len(row) > len(header.cells):
                raise csv.Error(
                    f"{len(row)} cells under {len(header.cells)} headings; "
                    f"put quotation marks around values that hold {header.separator!r}"
                )
            if row and tuple(row) != header.cells:
                yield line, row
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{name}, line {line}: {error}.") from error


def _swallows_rows(cell: str, header: Header) -> bool:
    later_lines = cell.splitlines()[1:]
    separators = len(header.cells) - 1
    return bool(later_lines) and all(n.count(header.separator) >= separators for n in later_lines)
