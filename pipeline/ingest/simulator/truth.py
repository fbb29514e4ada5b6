"""The true surface: how many rides end at a typical station, by place, day and hour.

Each ride has a purpose, which sets the kind of ground it leaves, the kind it reaches and its hours.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from pipeline.arrays import Floats

SEED = 2019
Ground = Callable[[Floats, Floats], Floats]
Peaks = tuple[tuple[float, float, float], ...]  # hour, spread in hours, rides a station

_KM_PER_DEGREE = 84.4, 111.1  # of longitude and latitude, in New York


def distance_km(
    longitude: Floats,
    latitude: Floats,
    other_longitude: Floats | float,
    other_latitude: Floats | float,
) -> Floats:
    east, north = _KM_PER_DEGREE
    return np.hypot((longitude - other_longitude) * east, (latitude - other_latitude) * north)


def _ground(floor: float, *centres: tuple[float, float, float, float]) -> Ground:
    """A floor plus bell-shaped centres: longitude, latitude, radius in km, height."""

    def pull(longitude: Floats, latitude: Floats) -> Floats:
        bells = [
            height * np.exp(-0.5 * (distance_km(longitude, latitude, *centre) / radius_km) ** 2)
            for *centre, radius_km, height in centres
        ]
        total: Floats = floor + np.sum(bells, axis=0)
        return total

    return pull


HOMES = _ground(
    0.22,
    (-73.984, 40.725, 0.9, 2.2),  # East Village
    (-74.002, 40.741, 1.1, 1.9),  # Chelsea and the West Village
    (-73.992, 40.761, 0.7, 1.5),  # Hell's Kitchen
    (-73.977, 40.743, 0.7, 1.1),  # Murray Hill
    (-73.976, 40.785, 1.0, 0.9),  # Upper West Side
    (-73.954, 40.773, 0.9, 0.9),  # Upper East Side
    (-74.010, 40.715, 0.8, 0.9),  # Tribeca
    (-73.956, 40.716, 1.0, 1.2),  # Williamsburg
    (-73.978, 40.683, 1.3, 0.6),  # Fort Greene and Park Slope
)
JOBS = _ground(
    0.10,
    (-73.980, 40.755, 0.8, 4.6),  # Midtown
    (-73.992, 40.740, 0.8, 3.4),  # Flatiron
    (-74.001, 40.724, 0.7, 2.6),  # SoHo
    (-74.010, 40.709, 0.6, 3.0),  # Financial District
    (-73.987, 40.696, 0.6, 1.2),  # Downtown Brooklyn
    (-73.958, 40.766, 0.6, 0.9),  # the East Side hospitals
    (-73.942, 40.749, 0.6, 0.5),  # Long Island City
)
SIGHTS = _ground(
    0.16,
    (-73.976, 40.769, 0.6, 3.2),  # Central Park, south
    (-73.964, 40.785, 0.8, 1.3),  # Central Park, the reservoir
    (-74.015, 40.713, 0.6, 3.2),  # Battery Park City
    (-74.010, 40.737, 0.7, 2.8),  # Hudson River Park
    (-74.002, 40.760, 0.5, 2.2),  # the Hudson piers
    (-73.993, 40.727, 1.1, 2.0),  # Greenwich Village and the Bowery
    (-73.995, 40.700, 0.5, 1.9),  # Brooklyn Bridge Park
    (-73.961, 40.719, 0.6, 1.5),  # the Williamsburg waterfront
    (-73.969, 40.668, 0.7, 1.5),  # Prospect Park
)


@dataclass(frozen=True)
class Purpose:
    origin: Ground
    destination: Ground
    weekday: Peaks
    weekend: Peaks
    casual_share: float

    def hourly(self, day: date) -> Floats:
        """Rides ending in each of the 24 clock hours, where the destination's pull is 1."""
        hour, spread, rides = np.array(self.weekend if day.weekday() >= 5 else self.weekday).T
        apart = (np.arange(24)[:, None] + 0.5 - hour + 12) % 24 - 12
        bells = np.exp(-0.5 * (apart / spread) ** 2)
        hourly: Floats = (bells / bells.sum(axis=0) * rides).sum(axis=1) * _weather(day)
        return hourly


PURPOSES = (
    Purpose(HOMES, JOBS, ((8.8, 1.1, 19), (13, 2.5, 6)), ((11, 2.5, 4),), 0.03),
    Purpose(JOBS, HOMES, ((18, 1.3, 21), (21.5, 2.2, 6)), ((17.5, 3, 4), (0, 2, 2)), 0.05),
    Purpose(HOMES, HOMES, ((8.5, 1.5, 5), (16, 4.2, 24)), ((11.7, 2.2, 9), (17.5, 3.7, 24)), 0.12),
    Purpose(HOMES, SIGHTS, ((8, 1.5, 2), (17, 3, 8)), ((11.4, 2, 6), (15.5, 2.8, 15)), 0.2),
    Purpose(SIGHTS, SIGHTS, ((15.5, 3.5, 12),), ((15.2, 2.9, 22),), 0.55),
)


def true_rate(
    longitude: Floats, latitude: Floats, day: date, start: timedelta, end: timedelta
) -> Floats:
    """Expected returns at a typical station in a window measured from the day's midnight."""
    first, last = start / timedelta(hours=1), end / timedelta(hours=1)
    hours = np.arange(48)
    share = np.clip(np.minimum(hours + 1, last) - np.maximum(hours, first), 0, 1)
    days = day, day + timedelta(days=1)
    rates = [
        purpose.destination(longitude, latitude)
        * (np.concatenate([purpose.hourly(each) for each in days]) @ share)
        for purpose in PURPOSES
    ]
    total: Floats = np.sum(rates, axis=0)
    return total


def _weather(day: date) -> float:
    """The season, peaking in early August, times the day's luck: one day in eight is wet."""
    season = 0.76 + 0.3 * np.cos(2 * np.pi * (day.timetuple().tm_yday - 218) / 365)
    rng = np.random.default_rng([SEED, day.toordinal(), 0])
    luck = rng.uniform(0.35, 0.7) if rng.random() < 1 / 8 else rng.uniform(0.92, 1.08)
    return float(season * luck)
