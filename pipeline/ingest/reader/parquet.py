"""The rows of a Parquet file as the batches that a CSV would give."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.ingest.reader.batches import POSITION_FIELDS, TIME_FIELDS, Batch, Job
from pipeline.ingest.reader.buffers import from_texts
from pipeline.ingest.reader.layouts import Layout, find_layout

_PARQUET_ROWS = 1 << 16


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
    if field in (*TIME_FIELDS, *POSITION_FIELDS, "duration_s") and (
        is_number or pa.types.is_timestamp(column.type)
    ):
        return column
    return pc.coalesce(column.cast(pa.string()), from_texts([""])[0])
