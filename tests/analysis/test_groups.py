"""Who rides: plain counts, a planted difference, and no difference at all."""

import numpy as np
import pandas as pd
import pytest
import rasterio

from pipeline.errors import DataError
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


@pytest.mark.parametrize(
    ("compare", "message"),
    [
        ({"days": ["weekdays", "weekends"]}, "compare.days.*'weekends'.*days of both kinds"),
        ({"bikes": ["docked", "classic"]}, "compare.bikes.*'docked'.*columns.bike"),
    ],
)
def test_a_group_with_no_rides_is_named(compare, message, tmp_path):
    with pytest.raises(DataError, match=message):
        analyse(city.config(city.rides(city.stations(20)), tmp_path, compare=compare))
