"""Text columns to integers, looking at each distinct value once."""

import threading
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.arrays import Ints
from pipeline.errors import DataError
from pipeline.ingest import limits
from pipeline.ingest.reader import buffers
from pipeline.ingest.store.repeats import mix
from pipeline.ingest.text import MISSING

_MASKS = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64).view(np.int64)
_LOWER_CASE = 0x2020202020202020
_ID_BYTES = 128  # longer ids are told apart by their start


class Vocabulary:
    """Numbers the spellings of a column as threads meet them."""

    def __init__(self, what: str) -> None:
        self._what, self._lock = what, threading.Lock()
        self._spellings = [""]
        self._known = buffers.from_texts(self._spellings)

    def encode(self, column: pa.ChunkedArray) -> Ints:
        codes = pc.index_in(column, value_set=self._known).combine_chunks()
        if codes.null_count:
            self._learn(column.filter(codes.is_null()).unique().to_pylist())
            codes = pc.index_in(column, value_set=self._known).combine_chunks()
        return buffers.values(codes, np.int32, 0)

    def labels(self, normalise: Callable[[str], str]) -> list[str]:
        return [normalise(spelling) for spelling in self._spellings]

    def _learn(self, spellings: list[str]) -> None:
        with self._lock:
            known = set(self._spellings)
            new = [spelling for spelling in spellings if spelling not in known]
            if len(known) + len(new) > limits.LABELS:
                raise DataError(
                    f"{self._what} has over the limit of {limits.LABELS:,} different values. "
                    "Check `columns`."
                )
            self._spellings += new
            self._known = pa.concat_arrays([self._known, buffers.from_texts(new)])


def tags(column: pa.Array) -> Ints:
    """A hash of each id; 0 where it is missing, or a spreadsheet has rounded it to 1.2E+18."""
    data, bounds = buffers.characters(column)
    if any(mark in data for mark in (b".", b" ", b"+", b",")):
        plain = pc.replace_substring_regex(buffers.trimmed(column), r"^.*[eE]\+\d+$|[.,]0+$", "")
        data, bounds = buffers.characters(plain)
    hashes = _hashes(data, bounds)
    short = np.flatnonzero(np.diff(bounds) <= max(map(len, MISSING)))
    hashes[short[np.isin(hashes[short], _MISSING_HASHES)]] = 0
    return hashes


def _hashes(data: bytes, bounds: Ints) -> Ints:
    """Eight bytes at a time, through a view that has a word starting at every byte."""
    words = np.ndarray(len(data) + _ID_BYTES, "<i8", data + bytes(_ID_BYTES + 8), strides=(1,))
    starts, lengths = bounds[:-1].astype(np.intp), np.diff(bounds)
    hashes: Ints = np.zeros(len(lengths), np.int64)
    for offset in reversed(range(0, min(lengths.max(initial=0), _ID_BYTES), 8)):
        mask = _MASKS.take(lengths - offset, mode="clip")
        hashes = mix(hashes + ((words[starts + offset] | _LOWER_CASE) & mask))
    return hashes


_MISSING_HASHES = _hashes(*buffers.characters(buffers.from_texts(MISSING)))
