"""Simulated trips in the operator's layout, drawn from a known true surface."""

import io
import json
from collections.abc import Callable, Sequence
from datetime import date
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from filelock import FileLock

from pipeline.arrays import Floats, Ints
from pipeline.ingest.simulator.network import STATIONS, simulated_stations
from pipeline.ingest.simulator.truth import PURPOSES, SEED, Ground, Purpose, distance_km
from pipeline.progress import advance
from pipeline.publish import write_whole

__all__ = [
    "VERSION",
    "simulated_files",
    "simulated_rides",
    "simulated_stations",
    "simulated_stations_file",
]

VERSION = 1  # raise it whenever the rides or the stations change

_RIDE_KM = 1.1  # origins fade with this distance
_MINUTES_PER_KM = 5.5  # as the crow flies
_ELECTRIC_SHARE = 0.3


def simulated_rides(day: date) -> pd.DataFrame:
    """The rides that end on a day, in no order of time. Each day has its own seed."""
    rng = np.random.default_rng([SEED, day.toordinal(), 1])
    drawn = np.concatenate([_journeys(purpose, day, rng) for purpose in PURPOSES])
    origin, destination, hour, casual = rng.permutation(drawn).T
    ended_s = hour * 3600 + rng.integers(3600, size=len(hour))
    minutes = (2 + _MINUTES_PER_KM * _distances_km()[origin, destination]) * (1 + 0.7 * casual)
    duration_s = (60 * minutes * rng.lognormal(0, 0.35, len(hour))).astype(int)
    electric = (rng.random(len(hour)) < _ELECTRIC_SHARE).astype(int)
    start, end = (simulated_stations().iloc[rows].reset_index() for rows in (origin, destination))
    midnight = np.datetime64(day, "s")
    return pd.DataFrame(
        {
            "ride_id": f"SIM{day:%Y%m%d}" + start.index.astype(str).str.zfill(6),
            "rideable_type": pd.Categorical.from_codes(electric, ["classic_bike", "electric_bike"]),
            "started_at": midnight + ended_s - duration_s,
            "ended_at": midnight + ended_s,
            "start_station_name": start["name"],
            "start_station_id": start.station_id,
            "end_station_name": end["name"],
            "end_station_id": end.station_id,
            "start_lat": start.latitude,
            "start_lng": start.longitude,
            "end_lat": end.latitude,
            "end_lng": end.longitude,
            "member_casual": pd.Categorical.from_codes(casual, ["member", "casual"]),
        }
    )


def simulated_files(days: Sequence[date], cache: Path) -> list[Path]:
    """A CSV a day, each written once."""
    return [
        _once(f"{day}-simulated-tripdata.csv", partial(_trips_csv, day), cache)
        for day in sorted(set(days))
    ]


def simulated_stations_file(cache: Path) -> Path:
    """The stations and their capacities as a GBFS station_information feed."""
    return _once("simulated-station_information.json", _station_feed, cache)


def _once(name: str, content: Callable[[], bytes], cache: Path) -> Path:
    path = cache / "simulated" / f"v{VERSION}" / name
    if not path.exists():
        with FileLock(cache / "simulated" / "writing.lock"):  # never replace one that is being read
            for draft in path.parent.glob(".*.draft"):  # of a killed run
                draft.unlink()
            if not path.exists():
                advance("Simulating trips")
                write_whole(path, content())
    return path


def _trips_csv(day: date) -> bytes:
    text = io.BytesIO()
    unquoted = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(simulated_rides(day)), text, unquoted)
    return text.getvalue()


def _station_feed() -> bytes:
    stations = simulated_stations().rename(columns={"longitude": "lon", "latitude": "lat"})
    stations.insert(1, "short_name", stations.station_id)
    data = {"stations": stations.drop(columns="appeal").to_dict("records")}
    return json.dumps({"last_updated": 0, "ttl": 0, "version": "2.3", "data": data}).encode()


def _journeys(purpose: Purpose, day: date, rng: np.random.Generator) -> Ints:
    """Rows of origin, destination, hour, and 1 for a casual rider."""
    counts = rng.poisson(np.outer(_pull(purpose.destination), purpose.hourly(day)))
    destination, hour = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 24)
    cell = np.searchsorted(_origin_ladder(purpose.origin), destination + rng.random(len(hour)))
    casual = rng.random(len(hour)) < purpose.casual_share
    return np.column_stack([cell % STATIONS, destination, hour, casual])


def _degrees() -> Floats:
    return np.asarray(simulated_stations()[["longitude", "latitude"]]).T


@cache
def _pull(ground: Ground) -> Floats:
    return np.asarray(ground(*_degrees()) * simulated_stations().appeal)


@cache
def _distances_km() -> Floats:
    longitude, latitude = _degrees()
    return distance_km(longitude[:, None], latitude[:, None], longitude, latitude)


@cache
def _origin_ladder(ground: Ground) -> Floats:
    """Cumulative chances of each origin, destination d's running from d to d + 1."""
    odds = _pull(ground) * np.exp(-_distances_km() / _RIDE_KM)
    return np.cumsum(odds / odds.sum(axis=1, keepdims=True))
