"""Rebalancing and hours against plain counts."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from pipeline.run import analyse
from tests.analysis import city


def made_up():
    rides = city.rides(city.stations(40))
    hour = rides.started_at.dt.hour
    kept = np.random.default_rng(0).random(len(rides)) < np.where(hour.between(8, 12), 1, 0.4)
    return rides[kept], rides[kept], city.DAYS[1:3]


def jersey_city(real_data):
    path = real_data / "jersey-city/JC-201711-citibike-tripdata.csv"
    rides = pd.read_csv(path, dtype=str).rename(columns=lambda name: name.replace(" ", "_"))
    times = {
        "started_at": pd.to_datetime(rides.starttime),
        "ended_at": pd.to_datetime(rides.stoptime),
    }
    return path, rides.assign(**times), ["2017-11-14", "2017-11-15"]


@pytest.fixture(scope="module", params=["made up", "Jersey City"])
def two_days(request, tmp_path_factory):
    """The result for 06:00 to 20:00, and every event of those two days."""
    is_real = request.param != "made up"
    trips, rides, days = jersey_city(request.getfixturevalue("real_data")) if is_real else made_up()
    window = {"from": days[0], "to": days[1], "start": "06:00", "end": "20:00"}
    small = {"cells": 2000, "hourly": True}
    result = analyse(city.config(trips, tmp_path_factory.mktemp("days"), window, map=small))
    events = city.events(rides)
    is_kept = events.station.isin(result.stations.station_id)
    return result, events[is_kept & events["at"].dt.strftime("%F").isin(days)]


def test_deficits_and_surpluses_match_a_ride_by_ride_count(two_days):
    result, events = two_days
    steps, balance, peaks = Counter(), Counter(), {"deficit": {}, "surplus": {}}
    for station, at, change in events[events["at"].dt.hour.between(6, 19)].to_numpy():
        steps[at, station] += change
    for (at, station), change in sorted(steps.items()):
        balance[station, at.day] += change
        for name, sign in (("deficit", -1), ("surplus", 1)):
            if (bikes := sign * balance[station, at.day]) > peaks[name].get(station, [0])[0]:
                peaks[name][station] = [bikes, str(at)[:16]]
    table = result.tables["rebalancing"].set_index("station_id")
    for name, expected in peaks.items():
        found = table.loc[table[name] > 0, [name, f"{name}_at"]]
        assert dict(zip(found.index, found.to_numpy().tolist(), strict=True)) == expected
    assert table.swing.is_monotonic_decreasing
    assert (table.swing > 2 * table.net.abs() + 3).any()  # one drains and refills


def test_the_hourly_profile_matches_a_cross_table(two_days):
    result, events = two_days
    hours = pd.crosstab(events["at"].dt.hour.to_numpy(), events.change.to_numpy())
    hours, table = hours.reindex(range(24), fill_value=0), result.tables["hourly"]
    assert [*table.returns] == [*hours[1]] and [*table.departures] == [*hours[-1]]
    assert np.flatnonzero(table.in_window).tolist() == [*range(6, 20)]


def test_hourly_maps_rise_and_fall_with_the_rides(two_days):
    result, _ = two_days
    levels = [band[result.surface.shown].mean() for band in result.hourly.values()]
    assert next(iter(result.hourly)) == "06:00–07:00"
    assert np.corrcoef(levels, np.log(result.tables["hourly"].returns[6:20]))[0, 1] > 0.8


def test_a_window_past_midnight_marks_its_own_night(tmp_path):
    rides = city.rides(city.stations(20))
    window = {"date": city.DAYS[1], "start": "22:00", "end": "02:00"}
    result = analyse(city.config(rides, tmp_path, window))
    table, hours = result.tables["hourly"], pd.date_range("2024-05-14 02:00", periods=24, freq="h")
    assert [*table.hour] == [*hours.strftime("%H:00")]
    assert [*table.returns] == [*rides.ended_at.dt.floor("h").value_counts()[hours]]
    assert [*table.in_window] == [False] * 20 + [True] * 4
    assert table.returns[table.in_window].sum() == result.stations["count"].sum()
