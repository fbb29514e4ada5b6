"""Bytes to text, and text to a header row."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from pipeline.errors import DataError
from pipeline.ingest import limits

# Given every code page, the detector takes the odd accent in a table of numbers for Baltic or Thai.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
MISSING = ("", "\\n", "null", "na", "n/a", "#n/a", "nan", "none", "-")  # in lower case
_HEADER_CHARACTERS = 8000  # the sniffer takes quadratic time


def encoding_of(data: bytes, name: str) -> str:
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=10)
    if (best := matches.best()) is None:
        raise DataError(f"{name} is not text in a known encoding. Save it as CSV in UTF-8.")
    # Accents are never valid UTF-8 by chance, however untidy the detector finds the text.
    is_utf8 = any(match.encoding == "utf_8" for match in matches) and not data.isascii()
    return "utf_8" if is_utf8 else best.encoding


def decode(data: bytes, name: str) -> str:
    return data.decode(encoding_of(data, name), "replace").removeprefix("\ufeff")


def read_text(path: Path, limit_bytes: int = limits.TEXT_BYTES) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limit_bytes + 1)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > limit_bytes:
        raise DataError(f"{path} is larger than the limit of {limit_bytes:,} bytes.")
    return decode(data, str(path))


@lru_cache(4096)
def heading_key(heading: str) -> str:
    """`Start Time`, `start_time` and `STARTTIME` are one heading."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def split_rows(lines: Iterator[str] | Sequence[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


@dataclass(frozen=True)
class Header:
    cells: tuple[str, ...]
    separator: str
    line: int  # counted from 1
    end: int  # characters up to the first row


def possible_headers(text: str) -> Iterator[Header]:
    """Each of the first lines, split as if it were the header."""
    end = 0
    lines = io.StringIO(text[: limits.TITLE_LINES * _HEADER_CHARACTERS], newline="")
    for number, line in enumerate(islice(lines, limits.TITLE_LINES), start=1):
        end += len(line)
        try:
            sample = line[:_HEADER_CHARACTERS].strip("\r\n")
            separator = csv.Sniffer().sniff(sample, delimiters=",;\t|").delimiter
            cells = next(split_rows([line], separator))
        except csv.Error:
            continue
        yield Header(tuple(cell.strip() for cell in cells), separator, number, end)


def best_header(text: str, score: Callable[[Sequence[str]], int]) -> Header | None:
    """The first line with the highest score: titles above it score less."""
    return max(possible_headers(text), key=lambda header: score(header.cells), default=None)
