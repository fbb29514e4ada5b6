"""An invented system of 30 stations, as DataFrames, and plain counts to compare with."""

import numpy as np
import pandas as pd

from pipeline.counts.counting import count_window
from pipeline.counts.window import Choices
from pipeline.ingest.trips import read_trips
from tests.ingest.made import window

DAY = "2024-05-09"
_HOURS = np.interp(np.arange(24), [0, 4, 8, 17, 20, 23], [3, 1, 20, 30, 11, 4])
_FIELDS = {"station_id": "station_id", "name": "station_name", "lat": "lat", "lon": "lng"}


def stations(**changes):
    """Rows 500 m apart. `name={3: "Depot"}` renames the fourth."""
    n = np.arange(30)
    table = pd.DataFrame(
        {
            "station_id": (n + 1).astype(str),
            "name": [f"Street {row}" for row in n],
            "lat": 41.8512 + n // 6 * 0.0045,
            "lon": -87.6513 + n % 6 * 0.006,
        }
    )
    for column, values in changes.items():
        table.loc[list(values), column] = list(values.values())
    return table


def rides(places=None, first="2024-05-06", days=7, a_day=400, without=(), weights=None):
    """In today's Citi Bike layout, less the `without` columns of `stations`. `to` is the row."""
    places, rng = stations() if places is None else places, np.random.default_rng(0)
    size, weights = days * a_day, np.ones(len(places)) if weights is None else np.array(weights)
    hours = 24 * rng.integers(days, size=size) + rng.choice(24, size, p=_HOURS / _HOURS.sum())
    start = pd.Timestamp(first) + pd.to_timedelta(hours * 3600 + rng.integers(3600, size=size), "s")
    table = pd.DataFrame({"started_at": start})
    table["ended_at"] = start + pd.to_timedelta(rng.integers(200, 1500, size), "s")
    for end in ("start", "end"):
        rows = rng.choice(len(places), size, p=weights / weights.sum())
        for field in _FIELDS.keys() - set(without):
            table[f"{end}_{_FIELDS[field]}"] = places[field].to_numpy()[rows]
    return table.assign(member_casual="member", rideable_type="classic_bike", to=rows)


def cut(table, first, last, by="started_at"):
    return table[~table[by].between(first, last, "left")]


def in_window(table, day=DAY):
    return table[table.ended_at.between(f"{day} 08:00", f"{day} 12:00", "left")]


def trips_of(table, listed=None):
    return read_trips(table.drop(columns="to"), stations=listed)


def count(table, *days, listed=None, measure="returns", choices=None, **hours):
    chosen = window(*days or [DAY], **hours)
    return count_window(trips_of(table, listed), chosen, measure, Choices(**choices or {}))


def assert_each_at_its_place(counts, table, places):
    """Every station stands where it should, with the returns that a plain count gives."""
    plain = places.assign(count=in_window(table).to.value_counts()).fillna({"count": 0})
    ours = counts.stations.sort_values(["latitude", "longitude"])
    np.testing.assert_allclose(
        ours[["latitude", "longitude", "count"]],
        plain.sort_values(["lat", "lon"])[["lat", "lon", "count"]],
        atol=1e-5,
    )
    assert ours.station_id.is_unique
