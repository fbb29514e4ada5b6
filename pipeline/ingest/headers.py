"""Finding the header row of a table, and comparing headings."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

MISSING = ("", "\\n", "null", "na", "n/a", "#n/a", "nan", "none", "-")  # in lower case
_TITLE_LINES = 50  # above a header
_HEADER_CHARACTERS = 8000  # the sniffer takes quadratic time


@lru_cache(4096)
def heading_key(heading: str) -> str:
    """`Start Time`, `start_time` and `STARTTIME` are one heading."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def split_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


@dataclass(frozen=True)
class Header:
    cells: tuple[str, ...]
    separator: str
    line: int  # counted from 1
    end: int  # characters up to the first row


def best_header(text: str, score: Callable[[Sequence[str]], int], enough: int) -> Header | None:
    """The first line that scores enough; failing that, the best, to show in a message."""
    headers = []
    for header in _possible_headers(text):
        if score(header.cells) >= enough:
            return header
        headers.append(header)
    return max(headers, key=lambda h: (score(h.cells), sum(map(bool, h.cells)) > 2), default=None)


def _possible_headers(text: str) -> Iterator[Header]:
    """Each of the first lines, split as if it were the header."""
    end = 0
    lines = io.StringIO(text[: _TITLE_LINES * _HEADER_CHARACTERS], newline="")
    for number, line in enumerate(islice(lines, _TITLE_LINES), start=1):
        end += len(line)
        try:
            sample = line[:_HEADER_CHARACTERS].strip("\r\n")
            separator = csv.Sniffer().sniff(sample, delimiters=",;\t|").delimiter
            cells = next(split_rows([line], separator))
        except csv.Error:
            continue
        yield Header(tuple(cell.strip() for cell in cells), separator, number, end)
