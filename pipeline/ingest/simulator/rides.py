"""One day's rides, drawn from the true surface. A day holds the rides that end in it."""

from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from functools import cache
from operator import add

import numpy as np

from pipeline.arrays import Floats, Ints
from pipeline.ingest.simulator.network import STATIONS, network
from pipeline.ingest.simulator.truth import PURPOSES, SEED, Ground, Purpose, distance_km

_RIDE_KM = 1.1  # origins fade with this distance
_MINUTES_PER_KM = 5.5  # as the crow flies
_ELECTRIC_SHARE = 0.3


def rides(day: date) -> dict[str, list[str]]:
    """The operator's modern columns as text, in no order of time."""
    rng = np.random.default_rng([SEED, day.toordinal(), 1])
    drawn = np.concatenate([_journeys(purpose, day, rng) for purpose in PURPOSES])
    origin, destination, hour, casual = rng.permutation(drawn).T
    ended_s = hour * 3600 + rng.integers(3600, size=len(hour))
    minutes = (2 + _MINUTES_PER_KM * _distances_km()[origin, destination]) * (1 + 0.7 * casual)
    duration_s = (60 * minutes * rng.lognormal(0, 0.35, len(hour))).astype(int)
    electric = (rng.random(len(hour)) < _ELECTRIC_SHARE).astype(int)
    stations = network()
    prefix = f"SIM{day:%Y%m%d}"
    return {
        "ride_id": [f"{prefix}{number:06}" for number in range(len(hour))],
        "rideable_type": _pick(["classic_bike", "electric_bike"], electric),
        "started_at": _clock(day, ended_s - duration_s),
        "ended_at": _clock(day, ended_s),
        "start_station_name": _pick(stations.names, origin),
        "start_station_id": _pick(stations.ids, origin),
        "end_station_name": _pick(stations.names, destination),
        "end_station_id": _pick(stations.ids, destination),
        "start_lat": _pick(stations.latitude, origin),
        "start_lng": _pick(stations.longitude, origin),
        "end_lat": _pick(stations.latitude, destination),
        "end_lng": _pick(stations.longitude, destination),
        "member_casual": _pick(["member", "casual"], casual),
    }


def _pick(values: Iterable[object], index: Ints) -> list[str]:
    """Each value is spelled once, however many rides share it."""
    picked: list[str] = np.array([str(value) for value in values], object)[index].tolist()
    return picked


def _clock(day: date, seconds: Ints) -> list[str]:
    """Times from seconds since the day's midnight, which may be negative."""
    minute, second = np.divmod(seconds, 60)
    midnight, first = datetime.combine(day, time()), int(minute.min())
    minutes = (f"{midnight + timedelta(minutes=m):%Y-%m-%d %H:%M}" for m in range(first, 24 * 60))
    endings = (f":{s:02}" for s in range(60))
    return list(map(add, _pick(minutes, minute - first), _pick(endings, second)))


def _journeys(purpose: Purpose, day: date, rng: np.random.Generator) -> Ints:
    """Rows of origin, destination, hour, and 1 for a casual rider."""
    counts = rng.poisson(np.outer(_pull(purpose.destination), purpose.hourly(day)))
    destination, hour = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 24)
    cell = np.searchsorted(_origin_ladder(purpose.origin), destination + rng.random(len(hour)))
    casual = rng.random(len(hour)) < purpose.casual_share
    return np.column_stack([cell % STATIONS, destination, hour, casual])


@cache
def _pull(ground: Ground) -> Floats:
    return ground(network().longitude, network().latitude) * network().appeal


@cache
def _distances_km() -> Floats:
    longitude, latitude = network().longitude, network().latitude
    return distance_km(longitude[:, None], latitude[:, None], longitude, latitude)


@cache
def _origin_ladder(ground: Ground) -> Floats:
    """Cumulative chances of each origin, destination d's running from d to d + 1."""
    odds = _pull(ground) * np.exp(-_distances_km() / _RIDE_KM)
    return np.cumsum(odds / odds.sum(axis=1, keepdims=True))
