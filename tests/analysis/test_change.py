"""A made-up city against its own earlier days, with known changes."""

import numpy as np
import pandas as pd
import pytest

from pipeline.run import analyse
from tests.analysis import city


def compared(folder, before, now, **others):
    rides = pd.concat(
        [city.rides(before, city.DAYS[:-1]), city.rides(now, [city.DAY, "2024-05-18"], seed=1)]
    )
    return analyse(city.config(rides, folder, baseline={"like_days": 4}, **others))


def test_a_district_that_doubles_shows_on_the_change_map(tmp_path):
    docks = city.stations()
    doubled = docks.assign(rate=docks.rate * (1 + city.near(docks, 1200)))
    result = compared(tmp_path, docks, doubled)
    change = result.comparison.change.ravel()
    distance_m = city.distance_m(result.surface.grid.centres_m)
    far = np.nanmedian(change[distance_m > 2500])
    assert np.exp(change[distance_m < 600].mean() - far) == pytest.approx(2, rel=0.15)
    assert abs(far) < 0.15


def test_rain_everywhere_flags_nothing_and_paints_nothing(tmp_path):
    docks = city.stations()
    comparison = compared(tmp_path, docks, docks.assign(rate=docks.rate / 2)).comparison
    assert comparison.citywide_ratio == pytest.approx(0.5, abs=0.03)
    assert not comparison.flagged
    assert np.nanmax(np.abs(comparison.change)) < 0.1


def test_a_renumbered_station_keeps_its_baseline(tmp_path):
    docks = city.stations(40)
    renumbered = docks.assign(station_id="N" + docks.station_id, lat=docks.lat + 0.0002)
    table = compared(tmp_path, docks, renumbered).tables["comparison"]
    assert len(table) == 40 and (table.baseline_open_days == 4).all()


def test_a_system_that_grew_while_its_old_stations_fell(tmp_path):
    docks = city.stations()
    is_old = docks.lng < -73.915
    quiet = ~is_old & (docks.index % 4 == 0)
    now = docks.assign(rate=np.where(quiet, 3, 0.8 * docks.rate)).drop(docks.index[is_old][:2])
    result = compared(tmp_path, docks[is_old], now)
    comparison, table = result.comparison, result.tables["comparison"].set_index("station_id")
    before, today = (
        own.end_station_id[own.ended_at.dt.hour.between(6, 17)]
        for own in (city.rides(docks[is_old], city.DAYS[:-1]), city.rides(now, [city.DAY], seed=1))
    )
    assert comparison.total_ratio == pytest.approx(4 * len(today) / len(before))
    assert comparison.like_for_like_ratio == pytest.approx(
        4 * today.isin(before).sum() / before.isin(today).sum()
    )
    assert comparison.like_for_like_ratio < 0.9 < 1.2 < comparison.total_ratio
    assert set(table.kind[table.index.intersection(docks.station_id[~is_old])]) == {"opened"}
    assert set(table.kind[docks.station_id[is_old][:2]]) == {"closed"}
    longitude = city.PROJECTION.to_degrees(result.surface.grid.centres_m)[:, 0]
    change, shown = comparison.change.ravel(), result.surface.shown.ravel()
    assert np.isnan(change[longitude > -73.90]).all()
    assert np.isnan(change[shown & (longitude < -73.92)]).mean() < 0.01


def test_a_station_that_moved_under_its_name_keeps_its_baseline(tmp_path):
    docks = city.stations(40)
    moved = docks.assign(station_id="N" + docks.station_id, lat=docks.lat + 0.002)
    assert not compared(tmp_path, docks, moved).comparison.flagged
