"""Which column of a trip file holds what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pipeline.errors import DataError
from pipeline.ingest.tables import find_columns, refuse_repeated_headings
from pipeline.ingest.text import heading_key


def _both_ends(**headings: str) -> dict[str, str]:
    ends = ("start", "end")
    return {f"{end}_{field}": text.format(end) for end in ends for field, text in headings.items()}


_STATIONS = _both_ends(station_id="{} station id", station_name="{} station name")
_LONG_POSITIONS = _both_ends(latitude="{} station latitude", longitude="{} station longitude")

# Our field -> its heading, whatever the case, spaces and underscores. A file may mix rows.
LAYOUTS: dict[str, dict[str, str]] = {
    "modern": {"ride_id": "ride_id", "started_at": "started_at", "ended_at": "ended_at"}
    | {"rider": "member_casual", "bike": "rideable_type"}
    | _STATIONS
    | _both_ends(latitude="{}_lat", longitude="{}_lng"),
    "legacy": {"started_at": "starttime", "ended_at": "stoptime", "duration_s": "tripduration"}
    | {"rider": "usertype", "bike_id": "bikeid"}
    | _STATIONS
    | _LONG_POSITIONS,
    "Ford GoBike": {"started_at": "start_time", "ended_at": "end_time"}
    | {"duration_s": "duration_sec", "rider": "user_type", "bike_id": "bike_id"}
    | _STATIONS
    | _LONG_POSITIONS,
    "Urban Sharing": {"started_at": "started_at", "ended_at": "ended_at", "duration_s": "duration"}
    | _STATIONS
    | _LONG_POSITIONS,
    "start and duration": {"started_at": "start_ts", "duration_s": "duration"}
    | {"rider": "subscriber"}
    | _both_ends(station_id="{}_station"),
    "names only": {"started_at": "datetime_start", "ended_at": "datetime_end"}
    | {"rider": "rider_type", "bike": "bike_type"}
    | _both_ends(station_name="station_{}", latitude="lat_{}", longitude="lon_{}"),
}
FIELDS = tuple(dict.fromkeys(field for layout in LAYOUTS.values() for field in layout))
_HEADINGS = {
    field: [*(layout[field] for layout in LAYOUTS.values() if field in layout), field]
    for field in FIELDS
}
_NEEDED = (
    ("started_at",),
    ("ended_at", "duration_s"),
    ("start_station_id", "start_station_name"),
    ("end_station_id", "end_station_name"),
)


@dataclass(frozen=True)
class Layout:
    name: str
    columns: dict[str, int]  # only the fields that are worth parsing

    @property
    def tagged_by(self) -> str:
        return next((field for field in ("ride_id", "bike_id") if field in self.columns), "")


def known_columns(cells: Sequence[str], mapping: Mapping[str, str]) -> dict[str, int]:
    """The user's mapping chooses first."""
    mapped = find_columns(cells, {field: [heading] for field, heading in mapping.items()})
    rest = ["" if column in mapped.values() else cell for column, cell in enumerate(cells)]
    return mapped | find_columns(rest, {f: h for f, h in _HEADINGS.items() if f not in mapped})


def find_layout(cells: Sequence[str], mapping: Mapping[str, str], name: str) -> Layout:
    columns = known_columns(cells, mapping)
    keys = set(map(heading_key, cells))
    known = [n for n, layout in LAYOUTS.items() if keys >= set(map(heading_key, layout.values()))]
    header = f"Its header reads: {', '.join(cells)[:400]!r}."
    for field, heading in mapping.items():
        if heading_key(heading) not in keys and not known:
            raise DataError(f"{name} has no column {heading!r} (`columns.{field}`). {header}")
    for fields in _NEEDED:
        if not columns.keys() & set(fields):
            raise DataError(
                f"{name} has no column for {' or '.join(fields)}. {header} If it holds trips, "
                f"give the heading as `columns.{fields[0]}`; if not, leave it out of `trips`."
            )
    refuse_repeated_headings(cells, columns, name)
    for better, spare in (("ended_at", "duration_s"), ("ride_id", "bike_id")):
        if better in columns:
            columns.pop(spare, None)
    return Layout(known[0] if known else "custom", columns)
