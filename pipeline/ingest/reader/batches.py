"""A member's rows as Arrow tables of our fields, from CSV or Parquet."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipeline.errors import DataError
from pipeline.ingest.reader.blocks import utf8_chunks, whole_lines
from pipeline.ingest.reader.buffers import from_texts
from pipeline.ingest.reader.layouts import Layout, find_layout, known_columns
from pipeline.ingest.text import Header, best_header, decode, split_rows

_TIMES = ("started_at", "ended_at")
_NUMBERS = ("duration_s", "start_latitude", "start_longitude", "end_latitude", "end_longitude")
_PARQUET_ROWS = 1 << 16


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
    is_iso = re.search(rb"\d{4}-\d\d-\d\d[ T]\d\d:\d\d", body) is not None
    parser = _Parser(name, header, layout, is_iso)
    blocks = whole_lines(chain([body], chunks), newline, name)
    return layout, (partial(parser.parse, block) for block in blocks)


@dataclass(frozen=True)
class _Parser:
    name: str
    header: Header
    layout: Layout
    is_iso: bool

    def parse(self, block: memoryview) -> Batch:
        """Typed columns if every row allows it; otherwise text, for this block only."""
        types = dict.fromkeys(_NUMBERS, pa.float64())
        types |= dict.fromkeys(_TIMES if self.is_iso else (), pa.timestamp("us"))
        with suppress(pa.ArrowInvalid):
            table = self._read(block, types)
            if not self._has_swallowed_lines(table):
                return Batch(_columns(table))
        return self._parse_loosely(bytes(block))

    def _has_swallowed_lines(self, table: pa.Table) -> bool:
        """A quote left open in the last column takes in the next line without any error."""
        last = str(len(self.header.cells) - 1)
        return any(
            b"\n" in (chunk.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
            for field, column in self.layout.columns.items()
            if str(column) == last and table[field].type == pa.string()
            for chunk in table[field].chunks
        )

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
                include_columns=list(names.values()),
                column_types={field: types.get(field, pa.string()) for field in names.values()},
                null_values=["", "NULL", "\\N", "NA"],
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


def parquet_jobs(
    stream: IO[bytes], name: str, mapping: Mapping[str, str]
) -> tuple[Layout, Iterator[Job]]:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(stream, pre_buffer=False)
    cells = file.schema_arrow.names
    layout = find_layout(cells, mapping, name)
    headings = {field: cells[column] for field, column in layout.columns.items()}
    batches = file.iter_batches(_PARQUET_ROWS, columns=list(headings.values()), use_threads=False)
    return layout, (partial(_from_parquet, batch, headings) for batch in batches)


def _from_parquet(batch: pa.RecordBatch, headings: dict[str, str]) -> Batch:
    return Batch({field: _plain(field, batch[heading]) for field, heading in headings.items()})


def _plain(field: str, column: pa.Array) -> pa.Array:
    """The types that a CSV gives: timestamps, floats and text without nulls."""
    if pa.types.is_duration(column.type):
        return column.cast(pa.duration("s"), safe=False).cast(pa.int64())
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if field in _TIMES + _NUMBERS and (is_number or pa.types.is_timestamp(column.type)):
        return column
    return pc.coalesce(column.cast(pa.string()), from_texts([""])[0])


def _columns(table: pa.Table) -> dict[str, pa.Array]:
    return {
        name: column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
