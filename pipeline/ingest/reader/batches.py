"""The rows of a CSV as batches of Arrow columns, named by our fields."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pipeline.errors import DataError
from pipeline.ingest.reader.blocks import utf8_chunks, whole_lines
from pipeline.ingest.reader.layouts import Layout, find_layout, known_columns
from pipeline.ingest.text import Header, best_header, decode, split_rows

TIME_FIELDS = ("started_at", "ended_at")
POSITION_FIELDS = ("start_latitude", "start_longitude", "end_latitude", "end_longitude")
_PLAIN_ISO = re.compile(rb'\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?[",;|\t]')


@dataclass(frozen=True)
class Batch:
    columns: dict[str, pa.Array]
    malformed: tuple[str, ...] = ()  # lines with the wrong number of cells


Job = Callable[[], Batch]


def trip_header(head: bytes, mapping: Mapping[str, str]) -> Header | None:
    text = head.decode(errors="surrogateescape")
    return best_header(text, lambda cells: len(known_columns(cells, mapping)))


def csv_jobs(
    stream: IO[bytes], name: str, mapping: Mapping[str, str]
) -> tuple[Layout, Iterator[Job]]:
    chunks = utf8_chunks(stream, name)
    head = next(chunks, b"")
    header = trip_header(head, mapping)
    if header is None:
        raise DataError(f"{name} has no header row. Trips are read from CSV, zip, gzip or Parquet.")
    layout = find_layout(header.cells, mapping, name)
    body = head.decode(errors="surrogateescape")[header.end :].encode(errors="surrogateescape")
    newline = b"\r" if head.count(b"\r") > 2 * head.count(b"\n") else b"\n"
    is_plain_iso = bool(_PLAIN_ISO.search(body))
    has_decimal_commas = header.separator != "," and bool(re.search(rb"\d,\d{4}", body))
    parser = _Parser(name, header, layout, newline, is_plain_iso, has_decimal_commas)
    blocks = whole_lines(chain([body], chunks), newline, name)
    return layout, (partial(parser.parse, block) for block in blocks)


@dataclass(frozen=True)
class _Parser:
    name: str
    header: Header
    layout: Layout
    newline: bytes
    is_plain_iso: bool
    has_decimal_commas: bool

    def parse(self, block: memoryview) -> Batch:
        """Typed columns if every row allows it; otherwise text, for this block only."""
        types = dict.fromkeys(POSITION_FIELDS, pa.float64())
        types |= dict.fromkeys(TIME_FIELDS if self.is_plain_iso else (), pa.timestamp("us"))
        data = np.frombuffer(block, np.uint8)
        lines = np.count_nonzero(data[:-1] == ord(self.newline)) + 1
        with suppress(pa.ArrowInvalid):
            table = self._read(block, types, check_utf8=bool(data.max() > 127))
            if table.num_rows == lines:  # an open quote can swallow lines without any error
                return Batch(_columns(table))
        return self._parse_loosely(bytes(block))

    def _parse_loosely(self, block: bytes) -> Batch:
        text = decode(block, self.name)
        lines = io.StringIO(text, newline="").readlines()
        whole, odd = _by_quotes(lines, self.header)

        def note(row: pyarrow.csv.InvalidRow) -> str:
            odd.extend(io.StringIO(row.text, newline=""))
            return "skip"

        table = self._read("".join(whole).encode(), {}, note)
        mended, malformed = self._mend(odd)
        return Batch(_columns(pa.concat_tables([table, self._read(mended, {})])), malformed)

    def _mend(self, lines: list[str]) -> tuple[bytes, tuple[str, ...]]:
        """Rows that differ from the header only in empty cells at the end, and the rest."""
        width = len(self.header.cells)
        named = max(n for n, cell in enumerate(self.header.cells, start=1) if cell)
        mended, malformed = io.StringIO(), []
        writer = csv.writer(mended, delimiter=self.header.separator)
        for line in (line.rstrip("\r\n") for line in lines):
            cells = next(split_rows([line], self.header.separator), [])
            if len(cells) >= named and not "".join(cells[width:]).strip():
                writer.writerow((cells + [""] * width)[:width])
            elif "".join(cells).strip(" \t\x1a"):
                malformed.append(line)
        return mended.getvalue().encode(), tuple(malformed)

    def _read(
        self,
        block: memoryview | bytes,
        types: Mapping[str, pa.DataType],
        on_odd_row: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
        check_utf8: bool = False,
    ) -> pa.Table:
        names = {column: field for field, column in self.layout.columns.items()}
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(block or b"\n")),
            pyarrow.csv.ReadOptions(
                column_names=[names.get(n, str(n)) for n in range(len(self.header.cells))],
                block_size=len(block) + 1024,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.header.separator, invalid_row_handler=on_odd_row
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=check_utf8,
                include_columns=list(names.values()),
                column_types={field: types.get(field, pa.string()) for field in names.values()},
                null_values=["", "NULL", "\\N", "NA"],
                decimal_point="," if self.has_decimal_commas else ".",
            ),
        )


def _by_quotes(lines: list[str], header: Header) -> tuple[list[str], list[str]]:
    """Lines fit to parse together, and those whose open quote would take in the next row."""
    separators = len(header.cells) - 1
    whole: list[str] = []
    odd: list[str] = []
    row: list[str] = []
    for line in lines:
        is_open = line.count('"') % 2
        if row and line.count(header.separator) >= separators:  # a row of its own
            odd += row
            row = []
        if row or is_open:
            row.append(line)
        else:
            whole.append(line)
        if len(row) > 1 and is_open:
            whole += row
            row = []
    return whole, odd + row


def _columns(table: pa.Table) -> dict[str, pa.Array]:
    return {
        name: column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
