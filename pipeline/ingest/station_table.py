"""Names, positions and capacities from a station table or a GBFS station_information file."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from pipeline.arrays import Floats
from pipeline.errors import DataError
from pipeline.ingest.labels import cleaned
from pipeline.ingest.positions import on_earth, refuse_exchanged
from pipeline.ingest.tables import (
    CAPACITY,
    POSITION,
    as_text,
    find_columns,
    parse_table,
    read_table,
    texts,
    to_numbers,
)
from pipeline.text import decode, read_bytes

_NUMBERS = ("longitude", "latitude", "capacity")
_OPTIONAL = {
    "name": ("name", "station_name", "common_name", "kiosk_name", "public_name", "title"),
    "capacity": (*CAPACITY["capacity"], "number_of_docks", "nb_docks", "of_racks", "kapasiteet"),
}
_GBFS_KEYS = (
    "short_name",
    "station_id",
    "legacy_id",
    "external_id",
    "name",
    "lon",
    "lat",
    "capacity",
)


def is_station_header(cells: Sequence[str]) -> bool:
    return len(find_columns(cells, POSITION)) == 2


def read_stations(source: Path | str | pd.DataFrame, encoding: str | None = None) -> pd.DataFrame:
    """`name`, `longitude`, `latitude` and `capacity`, and every other column as text.

    A bad entry keeps its row, without the value. `attrs["notes"]` says so.
    """
    if not isinstance(source, pd.DataFrame):
        return parse_stations(read_bytes(Path(source)), str(source), encoding)
    if hasattr(source, "geometry") and not is_station_header(list(map(str, source.columns))):
        points = (source.to_crs(4326) if source.crs else source).representative_point()
        source = source.assign(longitude=points.x, latitude=points.y)
    return _stations(read_table(source, POSITION, _OPTIONAL, name="The station table"))


def parse_stations(data: bytes, name: str, encoding: str | None = None) -> pd.DataFrame:
    if re.match(rb"[\s\0\xef\xbb\xbf\xff\xfe]*\{", data):
        feed = _from_gbfs(decode(data, name, encoding), name)
        return _stations(read_table(feed, POSITION, _OPTIONAL, name=name))
    return _stations(parse_table(data, name, POSITION, _OPTIONAL, encoding, odd_share=1 / 3))


def stack_stations(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    empty = pd.DataFrame(
        {"name": pd.Series(dtype=str)} | dict.fromkeys(_NUMBERS, pd.Series(dtype=float))
    )
    stacked = pd.concat(tables or [empty], ignore_index=True)
    return stacked.fillna(dict.fromkeys(stacked.columns.difference(_NUMBERS), ""))


def _stations(table: pd.DataFrame) -> pd.DataFrame:
    name, fields = table.attrs["name"], table.attrs["fields"]
    given = {field: _plain(texts(table, field)) for field in ("name", *_NUMBERS)}
    x, y, capacity = (to_numbers(given[field]) for field in _NUMBERS)
    refuse_exchanged(x, y, name, "Exchange the two headings.")
    x, y = on_earth(x, y)
    stations = pd.DataFrame({"name": given["name"].to_pylist(), "longitude": x, "latitude": y})
    stations["capacity"] = pd.Series(capacity).where(capacity > 0)  # 0 is out of service
    for heading, column in table.items():
        if heading not in (*fields.values(), "geometry"):
            unique = heading if heading not in stations else f"{heading} ({stations.shape[1]})"
            stations[unique] = _plain(as_text(column)).to_pylist()
    if not (stations.drop(columns=list(_NUMBERS)) != "").any(axis=None):
        raise DataError(f"{name} lists no stations with a station_id or a name.")
    stations.attrs["notes"] = _faults(table, given, x, capacity)
    return stations


def _plain(column: pd.Series) -> pa.Array:
    return cleaned(pa.array(column.to_numpy(object), pa.string()))


def _faults(
    table: pd.DataFrame, given: dict[str, pa.Array], longitude: Floats, capacity: Floats
) -> list[str]:
    name, cells = table.attrs["name"], pd.DataFrame({f: c.to_pylist() for f, c in given.items()})
    wrong = {
        "position": cells.loc[pd.isna(longitude), ["longitude", "latitude"]],
        "capacity": cells.loc[pd.isna(capacity) & (cells["capacity"] != ""), ["capacity"]],
    }
    notes = []
    for what, rows in wrong.items():
        if len(rows):
            example = ", ".join(f"{field} {cell[:30]!r}" for field, cell in rows.iloc[0].items())
            notes.append(
                f"{name} gives no usable {what} for {len(rows):,} of its {len(table):,} stations, "
                f"such as {example} in row {table.index[rows.index[0]]}."
            )
    if len(wrong["position"]) == len(table):
        raise DataError(f"{notes[0]} Give positions in degrees, such as -73.98.")
    return notes


def _from_gbfs(text: str, name: str) -> pd.DataFrame:
    try:
        entries = [e for e in json.loads(text)["data"]["stations"] if isinstance(e, dict)]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        entries, cause = [], f" ({type(error).__name__}: {error})"
    else:
        cause = ""
    if not any("lat" in entry and "lon" in entry for entry in entries):
        raise DataError(
            f"{name} is not a GBFS station_information file, with lat and lon for each entry of "
            f"data.stations{cause}."
        )
    keys = [key for key in _GBFS_KEYS if any(key in entry for entry in entries)]
    return pd.DataFrame({key: [_gbfs_text(entry.get(key)) for entry in entries] for key in keys})


def _gbfs_text(value: Any) -> str:
    """GBFS 3 gives a list of translations where earlier versions give a string."""
    match value:
        case [{"text": str(text)}, *_] | {"text": str(text)} | str(text):
            return text.encode(errors="replace").decode()  # JSON can hold half a character
        case int() | float():
            return str(value)
    return ""
