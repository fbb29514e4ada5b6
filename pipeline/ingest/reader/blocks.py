"""A CSV stream cut into blocks of whole lines, for threads to parse."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

from pipeline.errors import DataError
from pipeline.ingest import limits
from pipeline.ingest.text import encoding_of

BLOCK_BYTES = 8 << 20
HEAD_BYTES = 128 << 10
_SEARCH_LINES = 20
_CLOSES_QUOTE = re.compile(rb'[^"]*[^",;|\t ]"')  # the line's first quote does not open a cell


def utf8_chunks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    """The stream in UTF-8. The first chunk is small, and holds the header."""
    head = sample = stream.read(HEAD_BYTES)
    if len(head) == HEAD_BYTES:  # end the sample between characters
        sample = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) // 4 * 4] or head
        while len(sample) > 4 and sample[-1] >= 0x80:
            sample = sample[:-4]
    encoding = encoding_of(sample, name)
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    chunk = head.removeprefix(codecs.BOM_UTF8)
    while chunk:
        yield chunk if encoding in ("ascii", "utf_8") else decoder.decode(chunk).encode()
        chunk = stream.read(BLOCK_BYTES)


def whole_lines(chunks: Iterator[bytes], newline: bytes, name: str) -> Iterator[memoryview]:
    """The middle of each chunk, uncopied, and then the lines that straddled two chunks."""
    seams, rest = bytearray(), b""
    for chunk in chunks:
        _refuse_long_lines(rest[rest.rfind(newline) + 1 :], chunk, newline, name)
        if newline not in chunk:
            rest += chunk
            continue
        first = _row_end(chunk, newline, backwards=False) if rest else 0
        last = max(first, _row_end(chunk, newline, backwards=True))
        seams += rest + chunk[:first]
        rest = chunk[last:]
        if first < last:
            yield memoryview(chunk)[first:last]
        if len(seams) > BLOCK_BYTES:
            yield memoryview(bytes(seams))
            seams.clear()
    if seams or rest:
        yield memoryview(bytes(seams) + rest)


def _row_end(chunk: bytes, newline: bytes, backwards: bool) -> int:
    """Just past a line that leaves no quote open: a quoted cell may go on in the next line."""
    nearest = here = chunk.rfind(newline) if backwards else chunk.find(newline)
    for _ in range(_SEARCH_LINES):
        there = chunk.rfind(newline, 0, here) if backwards else chunk.find(newline, here + 1)
        if there < 0:
            break
        start, end = sorted((here, there))
        if chunk.count(b'"', start, end) % 2 == 0 or _CLOSES_QUOTE.match(chunk, start + 1, end):
            return end + 1
        here = there
    return nearest + 1


def _refuse_long_lines(unfinished: bytes, chunk: bytes, newline: bytes, name: str) -> None:
    start = -len(unfinished)
    while len(chunk) - start > limits.LINE_BYTES:
        start = chunk.rfind(newline, max(start, 0), start + limits.LINE_BYTES + 1) + 1
        if not start:
            raise DataError(
                f"{name} has a line longer than the limit of {limits.LINE_BYTES:,} bytes, "
                "so it is not a table of trips."
            )
