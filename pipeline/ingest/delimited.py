"""A CSV of trips, cut into blocks of whole lines for threads to parse."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pipeline.errors import DataError
from pipeline.ingest.layouts import Sample
from pipeline.ingest.tables import Header, best_header, split_line
from pipeline.text import encoding_of

BLOCK_BYTES = 16 << 20
HEAD_BYTES = 1 << 20  # and each later read: small, so that its memory is used again at once
LINE_BYTES = 64 << 10  # a limit
SAMPLE_ROWS = 200
_FIELDS_NEEDED = 4  # two times and two stations
_SEARCH_LINES = 20
_CLOSES_QUOTE = re.compile(rb'[^"]*[^",;|\t ]"')  # the line's first quote does not open a cell
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?")


@dataclass(frozen=True)
class Batch:
    """Times as timestamps or text, positions as numbers or text, and the rest as text."""

    columns: dict[str, pa.Array]  # by our fields
    malformed: tuple[str, ...] = ()  # lines with the wrong number of cells
    is_cut: bool = False  # the file ends here, in the middle of a row
    size_bytes: int = 0  # of its text


Job = Callable[[], Batch]


class CsvFile:
    """Reads the head at once, to find the header, and the rest as `jobs` are asked for."""

    def __init__(
        self,
        stream: IO[bytes],
        name: str,
        encoding: str | None,
        score: Callable[[Sequence[str]], int],
    ) -> None:
        self._name, self._chunks = name, _utf8_chunks(stream, name, encoding)
        head = next(self._chunks, b"").removeprefix(codecs.BOM_UTF8)
        text = head.decode(errors="surrogateescape")
        self.is_empty = not text.strip()
        self._header = best_header(text, score, _FIELDS_NEEDED) or Header((), ",", 0, 0)
        self.cells = self._header.cells
        body = text[self._header.end :]
        self._body = body.encode(errors="surrogateescape")
        self._newline = b"\r" if head.count(b"\r") > 2 * head.count(b"\n") else b"\n"
        lines = islice(io.StringIO(body[: SAMPLE_ROWS * 1000], newline=""), SAMPLE_ROWS)
        rows = [row for line in lines if len(row := self._cells(line)) >= len(self.cells) - 1]
        self.sample: Sample = [
            [row[n] for row in rows if n < len(row)] for n in range(len(self.cells))
        ]
        self._decimal = (
            "," if self._header.separator != "," and re.search(r"\d,\d{4}", body[:9999]) else "."
        )

    def jobs(self, columns: Mapping[str, int]) -> Iterator[Job]:
        types = {}
        for field, n in columns.items():
            if field.endswith(("latitude", "longitude")):
                types[field] = pa.float64()
            elif field.endswith("_at") and any(map(_PLAIN_ISO.fullmatch, self.sample[n])):
                types[field] = pa.timestamp("us")
        for block, is_last in _blocks(chain([self._body], self._chunks), self._newline, self._name):
            yield partial(self._parse, block, is_last and self._is_cut(block), columns, types)

    def _parse(
        self,
        block: pa.Buffer,
        is_cut: bool,
        columns: Mapping[str, int],
        types: Mapping[str, pa.DataType],
    ) -> Batch:
        """Typed columns if every row allows it; otherwise text, for this block only."""
        if is_cut:
            block = block[: bytes(block).rstrip().rfind(self._newline) + 1]
        with suppress(pa.ArrowInvalid):
            table = self._read(block, columns, types)
            ends = np.frombuffer(block, np.uint8)[:-1] == ord(self._newline)
            if table.num_rows == np.count_nonzero(ends) + 1:  # an open quote swallows lines
                return Batch(_columns(table), (), is_cut, len(block))
        lines = io.StringIO(str(block, errors="replace"), newline="").readlines()
        whole, odd = _by_quotes(lines, self._header)

        def note(row: pyarrow.csv.InvalidRow) -> str:
            odd.extend(io.StringIO(row.text, newline=""))
            return "skip"

        table = self._read("".join(whole).encode(), columns, {}, note)
        mended, malformed = self._mend(odd)
        table = pa.concat_tables([table, self._read(mended, columns, {})])
        return Batch(_columns(table), malformed, is_cut, len(block))

    def _is_cut(self, block: pa.Buffer) -> bool:
        """Whether the last line looks like the mere start of a row."""
        tail = str(block[-LINE_BYTES:], errors="replace")
        *lines, last = tail.rstrip("\r\n").split(self._newline.decode())[-SAMPLE_ROWS:]
        width = max(n for n, cell in enumerate(self.cells, start=1) if cell)
        cells, rows = self._cells(last), [r for r in map(self._cells, lines[1:]) if len(r) >= width]
        if last.count('"') % 2 and lines and lines[-1].count('"') % 2:
            return False  # it ends a cell of two lines
        if len(cells) < width:  # a footer, such as "Total: 12", is not shaped like the rows
            shape = _shape(cells)
            is_alike = any(_shape(row).startswith(shape) for row in rows)
            return any(map(str.strip, cells)) and (sum(map(bool, cells)) > 3 or is_alike)
        if tail.endswith(("\r", "\n")):
            return False
        cell, seen = cells[width - 1], {row[width - 1] for row in rows}
        lengths = {len(other) for other in seen if other}
        is_start = any(other.startswith(cell) for other in seen) or (
            len(lengths) == 1 and ":" in cell
        )
        is_short = cell not in seen and not cell.isdigit() and is_start and len(cell) < min(lengths)
        return is_short or last.count('"') % 2 == 1

    def _mend(self, lines: list[str]) -> tuple[bytes, tuple[str, ...]]:
        """Rows that differ from the header only in empty cells at the end, and the rest."""
        width = len(self.cells)
        named = max(n for n, cell in enumerate(self.cells, start=1) if cell)
        mended, malformed = io.StringIO(), []
        writer = csv.writer(mended, delimiter=self._header.separator)
        for line in lines:
            cells = self._cells(line)
            if len(cells) >= named and not "".join(cells[width:]).strip():
                writer.writerow((cells + [""] * width)[:width])
            elif "".join(cells).strip(" \t\x1a"):
                malformed.append(line.rstrip("\r\n"))
        return mended.getvalue().encode(), tuple(malformed)

    def _cells(self, line: str) -> list[str]:
        plain = re.sub("[\r\n\ud800-\udfff]", "", line[:LINE_BYTES])
        return split_line(plain, self._header.separator)

    def _read(
        self,
        block: bytes | pa.Buffer,
        columns: Mapping[str, int],
        types: Mapping[str, pa.DataType],
        on_odd_row: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
    ) -> pa.Table:
        fields = {n: field for field, n in columns.items()}
        names = [fields.get(n, str(n)) for n in range(len(self.cells))]
        return pyarrow.csv.read_csv(
            pa.BufferReader(block or b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=len(block) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._header.separator, invalid_row_handler=on_odd_row
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=np.frombuffer(block, np.uint8).max(initial=0) > 127,
                include_columns=list(columns),
                column_types={field: types.get(field, pa.string()) for field in columns},
                null_values=["", "NULL", "\\N", "NA"],
                decimal_point=self._decimal,
            ),
        )


def _utf8_chunks(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[bytes]:
    head = stream.read(HEAD_BYTES)
    whole = (n for n in range(HEAD_BYTES - 4, 0, -4) if head[n] < 0x30)  # between characters
    encoding = encoding_of(
        head[: next(whole, None)] if len(head) == HEAD_BYTES else head, name, encoding
    )
    chunks = chain([head], iter(partial(stream.read, HEAD_BYTES), b""))
    if encoding == "utf_8":
        return chunks
    return map(str.encode, codecs.iterdecode(chunks, encoding, "replace"))


def _blocks(chunks: Iterator[bytes], newline: bytes, name: str) -> Iterator[tuple[pa.Buffer, bool]]:
    """Each block, and whether it is the last. The others end with a whole row."""
    pieces: list[bytes | memoryview] = []
    rest, chunk = b"", next(chunks)
    for following in chunks:
        _refuse_long_lines(rest, chunk, newline, name)
        if end := _last_row_end(chunk, newline):
            pieces += rest, memoryview(chunk)[:end]
            rest = b""
        if sum(map(len, pieces)) >= BLOCK_BYTES:
            yield _joined(pieces), False
            pieces = []
        rest, chunk = rest + chunk[end:], following
    _refuse_long_lines(rest, chunk, newline, name)
    yield _joined([*pieces, rest, chunk]), True


def _joined(pieces: list[bytes | memoryview]) -> pa.Buffer:
    """In Arrow's memory, which is used again, where each large `bytes` costs fresh pages."""
    block = pa.allocate_buffer(sum(map(len, pieces)))
    pa.FixedSizeBufferWriter(block).writelines(pieces)
    return block


def _last_row_end(chunk: bytes, newline: bytes) -> int:
    """Just past a line that leaves no quote open: a quoted cell may go on in the next line."""
    last = end = chunk.rfind(newline)
    for _ in range(_SEARCH_LINES):
        if (start := chunk.rfind(newline, 0, max(end, 0))) < 0:
            break
        if chunk.count(b'"', start, end) % 2 == 0 or _CLOSES_QUOTE.match(chunk, start + 1, end):
            return end + 1
        end = start
    return last + 1


def _refuse_long_lines(rest: bytes, chunk: bytes, newline: bytes, name: str) -> None:
    start = rest.rfind(newline) + 1 - len(rest)
    while len(chunk) - start > LINE_BYTES:
        start = chunk.rfind(newline, max(start, 0), start + LINE_BYTES + 1) + 1
        if not start:
            raise DataError(
                f"{name} has a line longer than the limit of {LINE_BYTES:,} bytes, "
                "so it is not a table of trips."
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


def _shape(cells: list[str]) -> str:
    """Each word with a digit, or in capitals, as 0, and any other as a."""
    words = re.sub(r"\b[^\W\d]*[a-z][^\W\d]*\b", "a", ",".join(cells).strip())
    return re.sub(r"\b(?!a\b)\w+", "0", words)


def _columns(table: pa.Table) -> dict[str, pa.Array]:
    whole = table.combine_chunks()  # unlike a column's own method, this copies no lone chunk
    return {name: whole[name].chunk(0) for name in table.column_names}
