"""Arrow columns as numpy arrays and back, by their buffers: pyarrow's own ways import pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.arrays import Flags, Floats, Ints

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?$"
_GROUPED = r"^\d{1,3}([,.'\p{Zs}]\d{3})+$"


def values(column: pa.Array, kind: type[np.generic], missing: float) -> NDArray[Any]:
    if not len(column):
        return np.empty(0, kind)
    data = np.frombuffer(column.buffers()[1], kind, column.offset + len(column))[column.offset :]
    if not column.null_count:
        return data
    return np.where(_bits(column, 0), data, np.array(missing, kind))


def characters(column: pa.Array) -> tuple[bytes, Ints]:
    """A text column's bytes, and the offsets in them where its values start and the last ends."""
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets, np.int32)[column.offset : column.offset + len(column) + 1]
    return bytes(memoryview(data or b"")[bounds[0] : bounds[-1]]), bounds - bounds[0]


def text_column(data: bytes, bounds: Ints) -> pa.Array:
    buffers = [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(bounds) - 1, buffers)


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    return text_column(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def trimmed(column: pa.Array) -> pa.Array:
    return pc.utf8_trim(column, " \t\xa0\"'")


def numbers(column: pa.Array) -> Floats:
    """NaN for whatever is not a number. A comma is a decimal comma."""
    if column.type != pa.string():
        return values(column.cast(pa.float64(), safe=False), np.float64, np.nan)
    data, bounds = characters(trimmed(pc.replace_substring(column, "−", "-")))
    column = text_column(data.replace(b",", b"."), bounds)
    valid = pc.match_substring_regex(column, _NUMBER)
    result = np.full(len(column), np.nan)
    result[_bits(valid, 1)] = values(column.filter(valid).cast(pa.float64()), np.float64, np.nan)
    return result


def durations_s(column: pa.Array) -> Floats:
    """As `numbers`, but 1,935 among 438 and 2,210 has a thousands mark: no ride is that short."""
    seconds = numbers(column)
    if column.type != pa.string():
        return seconds
    column = trimmed(column)
    grouped = _bits(pc.match_substring_regex(column, _GROUPED), 1)
    has_decimals = (seconds[~grouped] % 1 > 0).any()
    if grouped.any() and not has_decimals and np.median(np.nan_to_num(seconds[grouped])) < 30:
        seconds[grouped] = numbers(pc.replace_substring_regex(column, r"\D", ""))[grouped]
    return seconds


def _bits(column: pa.Array, buffer: int) -> Flags:
    bits = np.unpackbits(np.frombuffer(column.buffers()[buffer], np.uint8), bitorder="little")
    return bits[column.offset : column.offset + len(column)].view(bool)


def from_integers(integers: Ints) -> pa.Array:
    buffers = [None, pa.py_buffer(integers.astype(np.int64))]
    return pa.Array.from_buffers(pa.int64(), len(integers), buffers)
