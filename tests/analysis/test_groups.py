"""Who rides: plain counts, a planted difference, and no difference at all."""

import numpy as np
import pandas as pd
import pytest
import rasterio

from pipeline.errors import ConfigError, DataError
from pipeline.run import analyse, run
from tests.analysis import city

RIDERS = {"riders": ["casual", "member"]}
WEEK = {"from": "2024-05-13", "to": "2024-05-19", "start": "06:00", "end": "18:00"}
LATER = ["2024-05-18", "2024-05-19", "2024-05-20"]


@pytest.fixture(scope="module")
def rides():
    """Half of the returns in the centre are casual, and a fifth of the rest."""
    docks = city.stations().eval("rate = 3 * rate")
    return city.rides(docks.assign(casual=np.where(city.near(docks, 1200), 0.5, 0.2)), [city.DAY])


@pytest.fixture(scope="module")
def planted(rides, tmp_path_factory):
    return run(city.config(rides, tmp_path_factory.mktemp("groups"), compare=RIDERS))


def test_each_group_s_column_is_a_plain_count(rides, planted):
    own = rides[rides.ended_at.dt.hour.between(6, 17)]
    expected = pd.crosstab(own.end_station_id, own.member_casual)
    table = pd.read_csv(planted.config.output / "groups.csv").set_index("station_id").sort_index()
    assert table[["casual", "member"]].to_numpy().tolist() == expected.to_numpy().tolist()
    assert table.share.to_numpy() == pytest.approx(expected.casual / expected.sum(axis=1), abs=1e-4)
    assert planted.groups.system_share == pytest.approx((own.member_casual == "casual").mean())


def test_a_planted_difference_is_found(planted):
    groups, grid = planted.groups, planted.surface.grid
    distance_m = city.distance_m(grid.centres_m).reshape(grid.shape)
    centre, outskirts = distance_m < 600, (distance_m > 2200) & planted.surface.shown
    assert groups.share[centre].mean() == pytest.approx(0.5, abs=0.08)  # smoothed a little
    assert groups.share[outskirts].mean() == pytest.approx(0.2, abs=0.02)
    assert (groups.differs[centre] == 1).all() and not (groups.differs[outskirts] == 1).any()
    casual, members = groups.means.values()
    assert (members - casual)[outskirts].mean() > (members - casual)[centre].mean() + 0.4


def test_share_is_a_map_and_a_band(planted):
    assert (planted.config.output / "share.png").exists()
    with rasterio.open(planted.config.output / "surface.tif") as raster:
        share = raster.read(raster.descriptions.index("share") + 1)
        assert all(raster.units)
    shown = planted.surface.shown
    assert share[shown] == pytest.approx(planted.groups.share[shown], abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_labels_mark_under_a_hundredth_of_the_map(rides, seed, tmp_path):
    labels = np.random.default_rng(seed).permutation(rides.member_casual)
    result = analyse(city.config(rides.assign(member_casual=labels), tmp_path, compare=RIDERS))
    assert (result.groups.differs[result.surface.shown] != 0).mean() < 0.01


def test_a_station_shut_at_the_weekend_is_no_sign_of_commuters(tmp_path):
    docks = city.stations(80)
    shut = city.near(docks, 1500)
    rides = pd.concat([city.rides(docks), city.rides(docks[~shut], LATER)])
    config = city.config(rides, tmp_path, WEEK, compare={"days": ["weekdays", "weekends"]})
    groups = analyse(config).groups
    own = rides.ended_at[rides.ended_at.dt.hour.between(6, 17)].dt.day
    assert groups.names == ("weekdays", "weekends")
    assert groups.totals == ((own <= 17).sum(), own.between(18, 19).sum())
    assert not groups.differs.any()
    weekdays, weekends = groups.means.values()
    assert np.abs(weekdays - weekends).max() < 0.2  # a day of either kind is as busy


def test_two_groups_that_are_not_all_the_rides_get_their_own_maps(tmp_path):
    docks = city.stations(120)
    rush = docks.assign(rate=docks.rate * (1 + 3 * city.near(docks, 1800)))
    rides = pd.concat([city.rides(rush, city.DAYS[:3]), city.rides(docks, city.DAYS[3:])])
    window = WEEK | {"to": city.DAY}
    result = analyse(city.config(rides, tmp_path, window, compare={"days": ["thu", "fri"]}))
    centre = city.distance_m(result.surface.grid.centres_m) < 900
    for band in result.groups.means.values():  # the other days' rush is in neither
        assert np.expm1(band.ravel()[centre]).mean() == pytest.approx(
            docks.rate.median() / 2, rel=0.3
        )
    assert "in neither group" in result.groups.note


def test_groups_that_the_window_or_the_trips_cannot_give_are_refused(tmp_path):
    rides, members = city.rides(city.stations(20)), {"date": city.DAY, "riders": "member"}
    with pytest.raises(ConfigError, match=r"compare\.days.*'weekends'.*days of both kinds"):
        analyse(city.config(rides, tmp_path, compare={"days": ["weekdays", "weekends"]}))
    with pytest.raises(ConfigError, match=r"'casual'\. Remove `window\.riders`"):
        analyse(city.config(rides, tmp_path, members, compare=RIDERS))
    with pytest.raises(DataError, match=r"compare\.riders.*give the rider type"):
        analyse(city.config(rides.drop(columns="member_casual"), tmp_path, compare=RIDERS))


def test_a_window_with_no_casual_ride_is_still_reported(tmp_path):
    rides = city.rides(city.stations(20).assign(casual=0))
    groups = run(city.config(rides, tmp_path, compare=RIDERS)).groups
    assert groups.share is None and groups.overall_share == 0
    assert "no map of shares" in (tmp_path / "out/report.html").read_text()
