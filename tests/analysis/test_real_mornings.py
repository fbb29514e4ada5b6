"""Flags and the change map on real rides."""

import numpy as np
import pytest

import pipeline
from tests.analysis.march import (
    comparer,
    flags,
    marked_as_different,
    read_rides,
    thinned,
    with_outage,
    with_surge,
)

DAY = "2024-03-20"


@pytest.fixture(scope="module")
def surface(rides):
    """Only its grid and stations matter: the change is fitted apart."""
    docks = rides.groupby("end_station_name")[["end_lng", "end_lat"]].median()
    docks = docks.set_axis(["longitude", "latitude"], axis=1).assign(count=1)
    fixed = {"kernel": [{"variance": 1, "length_scale_m": 1000}], "noise": 0.1, "fit": False}
    inner = docks[docks.longitude.between(-74.02, -73.91) & docks.latitude.between(40.67, 40.81)]
    return pipeline.fit(inner, **fixed).surface(extent=[-74.01, 40.68, -73.92, 40.8], cells=2000)


@pytest.fixture(scope="module")
def rides(real_data):
    return read_rides(real_data)


@pytest.fixture(scope="module")
def untouched(rides):
    return comparer(rides)


@pytest.mark.parametrize("day", [8, 11, 18, 19, 20, 21, 22, 23, 24])
def test_ordinary_days_flag_under_one_station_in_a_hundred(untouched, day):
    comparison = untouched(f"2024-03-{day:02}")
    assert len(comparison.table["kind"]) > 2000
    assert sum(kind != "opened" for kind in flags(comparison).values()) < 20  # opening is a fact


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


def test_halving_every_station_flags_nothing_new_and_paints_no_hot_spot(rides, untouched, surface):
    whole, half = untouched(DAY, surface), comparer(thinned(rides, DAY))(DAY, surface)
    assert half.citywide_ratio / whole.citywide_ratio == pytest.approx(0.5, abs=0.02)
    assert flags(half).keys() <= flags(whole).keys()
    assert abs(np.nanmean(half.change - whole.change)) < 0.03
    assert np.nanmax(np.abs(half.change - whole.change)) < 0.2


def test_a_district_that_doubles_shows_on_the_change_map(rides, surface):
    centre = np.array([-73.955]), np.array([40.715])
    near = np.hypot(rides.end_lng - centre[0], rides.end_lat - centre[1]) < 0.012
    planted = with_surge(rides, DAY, rides.end_station_name[near].unique(), times=2)
    change = comparer(planted)(DAY, surface).change.ravel()
    distance_m = np.hypot(*(surface.grid.centres_m - surface.grid.projection.to_metres(*centre)).T)
    assert np.exp(change[distance_m < 500].mean()) == pytest.approx(2, rel=0.2)
    assert abs(np.nanmedian(change[distance_m > 3000])) < 0.15


def test_casual_riders_stand_out_until_their_labels_are_shuffled(rides):
    assert marked_as_different(rides, "2024-03-19") > 0.02
    assert marked_as_different(rides, "2024-03-19", seed=0) < 0.01
