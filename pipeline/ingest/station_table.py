"""Names, positions and capacities from a station table or a GBFS station_information file."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.errors import DataError
from pipeline.ingest.labels import clean, station_id
from pipeline.ingest.tables import find_columns, parse_table
from pipeline.ingest.text import read_text

_LABELS = {
    "short_name": ("short_name",),
    "id": ("station_id", "id", "code", "station_number", "number", "station"),
    "name": ("name", "station_name"),
}
_POSITION = {
    "longitude": ("longitude", "lon", "lng", "long", "station_longitude"),
    "latitude": ("latitude", "lat", "station_latitude"),
}
_CAPACITY = {"capacity": ("capacity", "docks", "dpcapacity", "total_docks", "dock_count")}


class ListedStation(NamedTuple):
    short_name: str  # in GBFS this, not `station_id`, is the id that Citi Bike's trips use
    station_id: str
    name: str
    longitude: float  # NaN where unknown
    latitude: float
    capacity: float


def is_station_header(cells: Sequence[str]) -> bool:
    return bool(find_columns(cells, _LABELS)) and len(find_columns(cells, _POSITION)) == 2


def read_stations(path: Path) -> tuple[ListedStation, ...]:
    return parse_stations(read_text(path), str(path))


def parse_stations(text: str, name: str) -> tuple[ListedStation, ...]:
    stations = _from_gbfs(text, name) if text.lstrip()[:1] == "{" else _from_table(text, name)
    if not any(station.short_name or station.station_id or station.name for station in stations):
        raise DataError(f"{name} lists no stations with a station_id or a name.")
    for station in stations:
        if abs(station.longitude) > 180 or abs(station.latitude) > 90:
            raise DataError(
                f"{name} puts station {station.station_id or station.name!r} at longitude "
                f"{station.longitude}, latitude {station.latitude}. Give positions in degrees."
            )
    return stations


def _from_table(text: str, name: str) -> tuple[ListedStation, ...]:
    table = parse_table(text, name, _POSITION, _LABELS | _CAPACITY)
    columns = (
        map(station_id, table.texts("short_name")),
        map(station_id, table.texts("id")),
        map(clean, table.texts("name")),
        *(table.numbers(field).tolist() for field in (*_POSITION, *_CAPACITY)),
    )
    return tuple(map(ListedStation, *columns))


def _from_gbfs(text: str, name: str) -> tuple[ListedStation, ...]:
    try:
        return tuple(map(_gbfs_station, json.loads(text)["data"]["stations"]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(
            f"{name} is not a GBFS station_information file, with lat and lon for each entry of "
            f"data.stations ({type(error).__name__}: {error})."
        ) from error


def _gbfs_station(entry: dict[str, Any]) -> ListedStation:
    capacity = entry.get("capacity")
    return ListedStation(
        station_id(_gbfs_text(entry.get("short_name"))),
        station_id(_gbfs_text(entry.get("station_id"))),
        clean(_gbfs_text(entry.get("name"))),
        float(entry["lon"]),
        float(entry["lat"]),
        math.nan if capacity is None else float(capacity),
    )


def _gbfs_text(value: Any) -> str:
    """GBFS 3 gives a list of translations where earlier versions give a string."""
    return str(value[0]["text"] if isinstance(value, list) and value else value)
