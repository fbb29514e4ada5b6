"""Which column of a trip file holds what, going by the words of its heading."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from pipeline.errors import DataError
from pipeline.ingest.tables import find_columns, heading_key, refuse_repeated_headings
from pipeline.ingest.times import read_durations

ColumnMap = Mapping[str, str | Sequence[str]]  # our field -> a heading, or a date's and a time's
Sample = Sequence[Sequence[str]]  # the first cells of each column
SIDES = ("start", "end")
TIMES = {"start": "started_at", "end": "ended_at"}
DATES = {"started_at": "started_on", "ended_at": "ended_on"}  # where the date has its own column

# The name of a layout -> the headings that it is known by.
LAYOUTS = {
    "modern": "ride_id rideable_type started_at ended_at start_lat member_casual",
    "legacy": "tripduration starttime stoptime start_station_latitude bikeid usertype",
    "Ford GoBike": "duration_sec start_time end_time start_station_latitude bike_id user_type",
    "Urban Sharing": "started_at ended_at duration start_station_latitude",
    "start and duration": "start_ts duration start_station subscriber",
    "names only": "datetime_start datetime_end station_start lat_start rider_type bike_type",
}
_WORDS = {
    "start": "start started starting from departure depart origin begin checkout pickup rent",
    "end": "end ended ending stop stopped to return returned arrival destination dest checkin "
    "dropoff finish finished",
    "station": "station stn kiosk hub location emplacement",
    "id": "id number num no nr code pk terminal",
    "name": "name",
    "latitude": "latitude lat y",
    "longitude": "longitude long lon lng x",
    "time": "time date timestamp ts at",
    "utc": "utc gmt",
    "duration": "duration",
    "s": "s sec secs seconds",
    "ms": "ms millis milliseconds",
    "min": "min mins minutes",
    "": "trip ride rental details local total in of uncapped",
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_WORD = re.compile("|".join(sorted(_MEANINGS, key=len, reverse=True)))
_UNITS_S = {"s": 1, "ms": 0.001, "min": 60}
_OTHERS = {
    "ride_id": ("ride_id", "trip_id", "rental_id", "journey_id", "01 Rental Details Rental ID"),
    "bike_id": ("bike_id", "bike_number", "bike#", "bicycle_id", "01 Rental Details Bike ID"),
    "rider": (
        "member_casual",
        "user_type",
        "rider_type",
        "member_type",
        "subscriber",
        "rider",
        "subscriber_type",
        "subscription_type",
        "membership_type",
        "passholder_type",
    ),
    "bike": ("rideable_type", "bike_type", "bike_model", "vehicle_type", "bike"),
}
_NEEDED = (
    ("started_at",),
    ("ended_at", "duration_s"),
    ("start_station_id", "start_station_name"),
    ("end_station_id", "end_station_name"),
)
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])?"
_MOMENT = rf".*\d[-/.]\w+[-/.]\d+[ T,]+{_CLOCK}.*|1\d{{9}}(\d{{3}})?"
_RIDE_S = 60, 4 * 3600  # a typical ride's length lies between these


@dataclass(frozen=True)
class Layout:
    name: str
    columns: dict[str, int]  # only the fields that are worth parsing
    headings: tuple[str, ...]  # of those columns, as keys
    in_utc: tuple[str, ...]  # time fields whose headings say so
    duration_unit_s: float

    @property
    def tagged_by(self) -> str:
        return next((field for field in ("ride_id", "bike_id") if field in self.columns), "")


def known_columns(cells: Sequence[str], mapping: ColumnMap, sample: Sample = ()) -> dict[str, int]:
    """The user's mapping chooses first, where the file has its headings."""
    sample = sample or [()] * len(cells)
    found = _mapped(cells, mapping)
    free = {n: _meanings(cell) for n, cell in enumerate(cells) if n not in found.values()}
    for side in SIDES:
        sided = {n: words - {side} for n, words in free.items() if words & {*SIDES} == {side}}
        found |= _one_side(side, sided, cells, sample, found)
    durations = [n for n, words in free.items() if words - {*_UNITS_S} == {"duration"}]
    if durations and "duration_s" not in found:
        found["duration_s"] = max(durations, key=lambda n: len(free[n]))  # best with its unit
    rest = ["" if n in found.values() else cell for n, cell in enumerate(cells)]
    return found | find_columns(rest, {f: h for f, h in _OTHERS.items() if f not in found})


def find_layout(cells: Sequence[str], mapping: ColumnMap, sample: Sample, name: str) -> Layout:
    columns = known_columns(cells, mapping, sample)
    header = f"Its header reads: {', '.join(cells)[:400]!r}."
    if missing := [fields for fields in _NEEDED if not columns.keys() & set(fields)]:
        lacking = "; ".join(" or ".join(_asked(f, mapping) for f in fields) for fields in missing)
        keys = ", ".join(f"`columns.{fields[0]}`" for fields in missing)
        raise DataError(
            f"{name} has no column for {lacking}. {header} If it holds trips, give the headings "
            f"as {keys}, and `encoding` if they look garbled; if not, leave it out of `trips`."
        )
    if "ended_at" not in columns and "ended_at" in mapping and _mapped(cells, mapping):
        raise DataError(f"{name} has no column for {_asked('ended_at', mapping)}. {header}")
    refuse_repeated_headings(cells, columns, name)
    for better, spare in (("ended_at", "duration_s"), ("ride_id", "bike_id")):
        if better in columns:
            columns.pop(spare, None)
    keys_found = set(map(heading_key, cells))
    known = (n for n, own in LAYOUTS.items() if keys_found >= {*map(heading_key, own.split())})
    return Layout(
        next(known, "custom"),
        columns,
        tuple(sorted(heading_key(cells[n]) for n in columns.values())),
        tuple(f for f in DATES if f in columns and "utc" in _meanings(cells[columns[f]])),
        _duration_unit_s(cells, columns, mapping, sample, name) if "duration_s" in columns else 1,
    )


def _asked(field: str, mapping: ColumnMap) -> str:
    return f"{mapping[field]!r} (`columns.{field}`)" if field in mapping else field


def _mapped(cells: Sequence[str], mapping: ColumnMap) -> dict[str, int]:
    found: dict[str, int] = {}
    for field, given in mapping.items():
        headings = [given] if isinstance(given, str) else list(given)
        fields = [DATES.get(field, field), field][-len(headings) :]
        rest = ["" if n in found.values() else cell for n, cell in enumerate(cells)]
        own = find_columns(rest, {f: [h] for f, h in zip(fields, headings, strict=False)})
        found |= own if len(own) == len(headings) else {}
    return found


@lru_cache(4096)
def _meanings(heading: str) -> frozenset[str]:
    """Empty unless every word is known: `Start Station Borough` is not the station."""
    key = heading_key(heading).lstrip("0123456789")
    words = _WORD.findall(key)
    return frozenset(map(_MEANINGS.__getitem__, words) if "".join(words) == key else ()) - {""}


def _one_side(
    side: str,
    sided: Mapping[int, frozenset[str]],
    cells: Sequence[str],
    sample: Sample,
    taken: Mapping[str, int],
) -> dict[str, int]:
    """The fields of a ride's start or end, from the columns whose headings name that side."""
    choices: dict[str, list[int]] = defaultdict(list)
    for n, words in sided.items():
        is_time = "time" in words or (not words and holds_times(sample[n]))
        if is_time and words <= {"time", "utc", *_UNITS_S}:
            choices["time"].append(n)
        elif len(kind := words - {"station"}) <= 1:
            choices[next(iter(kind), "station")].append(n)
    choices["id"].sort(key=lambda n: not heading_key(cells[n]).endswith("id"))
    fields = {
        "id": "station_id",
        "name": "station_name",
        "latitude": "latitude",
        "longitude": "longitude",
    }
    found = {f"{side}_{f}": choices[kind][0] for kind, f in fields.items() if choices[kind]}
    for n in choices["station"][:1]:  # a bare `Start station` is whichever of the two is lacking
        labels = [f"{side}_station_id", f"{side}_station_name"]
        if _mostly(sample[n], r".*[^\W\d]{2}.* .*|\D+"):
            labels.reverse()
        lacking = [label for label in labels if label not in found and label not in taken]
        found |= dict.fromkeys(lacking[:1], n)
    if choices["time"] and TIMES[side] not in taken:
        found |= _time_columns(TIMES[side], choices["time"], sided, sample)
    return {field: n for field, n in found.items() if field not in taken}


def _time_columns(
    field: str, choices: list[int], meanings: Mapping[int, frozenset[str]], sample: Sample
) -> dict[str, int]:
    """One column with both date and time, on the local clock if there is a choice; or the pair."""
    choices = sorted(choices, key=lambda n: "utc" in meanings[n])
    clocks = [n for n in choices if _mostly(sample[n], _CLOCK)]
    moments = [n for n in choices if _mostly(sample[n], rf"(?!.*[ T]00?:00)({_MOMENT})")]
    dates = [n for n in choices if n not in clocks]
    if clocks and dates and not moments:
        return {field: clocks[0], DATES[field]: dates[0]}
    return {field: (moments or choices)[0]}


def _duration_unit_s(
    cells: Sequence[str], columns: Mapping[str, int], mapping: ColumnMap, sample: Sample, name: str
) -> float:
    """A duration of unknown unit is taken for seconds only if nothing speaks against it."""
    column = columns["duration_s"]
    if _mostly(sample[column], r".*:\d\d:.*"):
        return 1
    if units := _meanings(cells[column]) & {*_UNITS_S}:
        return _UNITS_S[min(units)]
    if "duration_s" in _mapped(cells, mapping):
        return 1
    fix = f"or `columns.duration_s` to {cells[column]!r} if that is in seconds."
    starts = sample[columns["started_at"]]
    for n, values in enumerate(sample):
        if n not in columns.values() and values != starts and holds_times(values):
            raise DataError(
                f"{name} has a duration of unknown unit, and times under {cells[n]!r}. "
                f"Set `columns.ended_at` to that heading if they end the rides, {fix}"
            )
    durations = read_durations(pa.array(sample[column], pa.string()))
    typical = np.median(known) if len(known := durations[durations > 0]) else _RIDE_S[0]
    if not _RIDE_S[0] <= typical <= _RIDE_S[1]:
        raise DataError(
            f"{name} has no end time, and its typical duration of {typical:g} is unlikely to be in "
            f"seconds. Put the unit in the heading, as in duration_min or duration_ms, {fix}"
        )
    return 1


def holds_times(values: Sequence[str]) -> bool:
    return _mostly(values, _MOMENT)


def _mostly(values: Sequence[str], pattern: str) -> bool:
    given = [value.strip()[:80] for value in values if value.strip()]
    return sum(bool(re.fullmatch(pattern, value)) for value in given) > len(given) / 2
