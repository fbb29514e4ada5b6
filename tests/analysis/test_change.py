"""A made-up city against its own earlier days, with known changes."""

import numpy as np
import pandas as pd
import pytest

from pipeline.run import analyse
from tests.analysis import city


def compared(folder, before, now, **others):
    rides = pd.concat([city.rides(before, city.DAYS[:-1]), city.rides(now, [city.DAY], seed=1)])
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
