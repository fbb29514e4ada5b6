"""Flags and the change map on real rides."""

import numpy as np
import pytest

from pipeline.geo.grid import Grid
from pipeline.geo.projection import Projection
from tests.analysis.march import comparer, flags, read_rides, thinned, with_outage, with_surge

DAY = "2024-03-20"
PROJECTION = Projection.around(np.array([-73.97]), np.array([40.75]))
CORNERS_M = PROJECTION.to_metres(np.array([-74.01, -73.92]), np.array([40.68, 40.8]))
GRID = Grid.covering(PROJECTION, tuple(CORNERS_M.ravel()), 2000)


@pytest.fixture(scope="module")
def rides(real_data):
    return read_rides(real_data)


@pytest.fixture(scope="module")
def untouched(rides):
    return comparer(rides)


@pytest.mark.parametrize("day", [8, 11, 18, 19, 20, 21, 22, 23, 24])
def test_ordinary_days_flag_under_one_station_in_a_hundred(untouched, day):
    comparison = untouched(f"2024-03-{day:02}")
    assert len(comparison.table["kind"]) > 2000 > 100 * len(comparison.flagged)


def test_the_stations_on_a_parade_route_are_flagged(untouched):
    found = flags(untouched("2024-03-16"))  # St Patrick's Day, up Fifth Avenue
    assert {found[f"5 Ave & E {street} St"] for street in (63, 72, 78)} == {"silent"}


def test_a_planted_outage_and_surge_are_flagged(rides, untouched):
    before = untouched(DAY)
    usual = before.table.query("kind == '' and expected > 30")
    names = usual.sample(6, random_state=0).name.tolist()
    planted = with_surge(with_outage(rides, DAY, names[:3]), DAY, names[3:])
    found = flags(comparer(planted)(DAY))
    assert [found.get(name) for name in names] == ["silent"] * 3 + ["busy"] * 3


def test_halving_every_station_flags_nothing_new_and_paints_no_hot_spot(rides, untouched):
    whole, half = untouched(DAY, GRID), comparer(thinned(rides, DAY))(DAY, GRID)
    assert half.citywide_ratio / whole.citywide_ratio == pytest.approx(0.5, abs=0.02)
    assert flags(half).keys() <= flags(whole).keys()
    assert abs(np.mean(half.change - whole.change)) < 0.03
    assert np.abs(half.change - whole.change).max() < 0.2


def test_a_district_that_doubles_shows_on_the_change_map(rides):
    centre = np.array([-73.955]), np.array([40.715])
    near = np.hypot(rides.end_lng - centre[0], rides.end_lat - centre[1]) < 0.012
    planted = with_surge(rides, DAY, rides.end_station_name[near].unique(), times=2)
    change = comparer(planted)(DAY, GRID).change.ravel()
    distance_m = np.hypot(*(GRID.centres_m - PROJECTION.to_metres(*centre)).T)
    assert np.exp(change[distance_m < 500].mean()) == pytest.approx(2, rel=0.2)
    assert abs(np.median(change[distance_m > 3000])) < 0.15
