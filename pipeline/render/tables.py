"""Tables as CSV and GeoJSON."""

import csv
import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Table = Mapping[str, Sequence[Any] | np.ndarray]  # columns of equal length

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"\s*[+-]?\d*[.,]?\d+([eE][+-]?\d+)?\s*")


def write_csv(table: Table, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, table))
        writer.writerows(zip(*map(_cells, table.values()), strict=True))


def write_geojson(table: Table, path: Path) -> None:
    """A point for each row, at its longitude and latitude."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]},
            "properties": row,
        }
        for row in rows_of(table)
    ]
    collection = {"type": "FeatureCollection", "features": features}
    path.write_text(json.dumps(collection, ensure_ascii=False), encoding="utf-8")


def rows_of(table: Table) -> list[dict[str, Any]]:
    """Plain Python values, with None for NaN."""
    columns = zip(*map(_plain, table.values()), strict=True)
    return [dict(zip(table, row, strict=True)) for row in columns]


def _plain(column: Sequence[Any] | np.ndarray) -> list[Any]:
    values = column.tolist() if isinstance(column, np.ndarray) else column
    return [None if isinstance(v, float) and math.isnan(v) else v for v in values]


def _cells(column: Sequence[Any] | np.ndarray) -> list[Any]:
    return [_as_text(value) if isinstance(value, str) else value for value in _plain(column)]


def _as_text(text: str) -> str:
    """An apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
