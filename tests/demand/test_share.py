import numpy as np
import pytest

from pipeline.demand.share import fit_share
from pipeline.geo.grid import Grid
from pipeline.geo.projection import Projection
from tests.demand.frames import frame
from tests.towns import hill, scatter

DEGREES = scatter(300)
PROJECTION = Projection.around(*DEGREES.T)
XY_M = PROJECTION.to_metres(*DEGREES.T)
GRID = Grid.covering(PROJECTION, (*XY_M.min(axis=0), *XY_M.max(axis=0)), 2000)
CELLS = PROJECTION.to_degrees(GRID.centres_m)


def split(share, seed=0, busy=1.0):
    rng = np.random.default_rng(seed)
    total = rng.poisson(busy * hill(DEGREES))
    first = rng.binomial(total, share)
    return frame(DEGREES, total, first=first, second=total - first)


def park(degrees):
    """15% everywhere, but 60% round one spot."""
    return 0.15 + 0.45 * np.exp(-(((degrees - (-73.96, 40.675)) / 0.008) ** 2).sum(axis=1))


@pytest.mark.parametrize("pools", [300, 170])
def test_a_planted_difference_is_found_with_its_size(monkeypatch, pools):
    monkeypatch.setattr("pipeline.demand.share._MOST_POOLS", pools)
    stations = split(park(DEGREES), busy=3)
    found, truth = fit_share(stations, GRID, dispersion=1), park(CELLS).reshape(GRID.shape)
    assert found.overall == pytest.approx(stations["first"].sum() / stations["count"].sum())
    assert np.abs(found.share - truth).mean() < 0.03
    assert found.share[truth > 0.4].mean() == pytest.approx(truth[truth > 0.4].mean(), abs=0.07)
    assert ((found.low < truth) & (truth < found.high)).mean() > 0.8
    assert (found.differs[truth > 0.45] == 1).all()
    assert not (found.differs[truth < found.overall] == 1).any()
    own, truth = found.stations, park(DEGREES)
    assert ((own.low < truth) & (truth < own.high)).mean() > 0.85
    assert (own.differs[truth > 0.5] == 1).all()


@pytest.mark.parametrize("busy", [0.05, 1, 30])
def test_chance_alone_marks_under_a_hundredth_of_the_map(busy):
    maps = [fit_share(split(0.2, seed, busy), GRID, dispersion=1) for seed in range(3)]
    assert np.mean([found.differs != 0 for found in maps]) < 0.01
    assert np.mean([found.stations.differs != 0 for found in maps]) < 0.01
    assert np.abs([found.log_ratio for found in maps]).mean() < 0.1


def test_each_stations_own_odds_are_no_difference():
    odds = np.where(DEGREES[:, 0] < -73.95, 1 / 4, 1)  # as with four baseline days, or one
    found = fit_share(split(odds / (1 + odds)).assign(odds=odds), GRID)
    assert np.abs(found.log_ratio).max() < 0.2


def test_groups_that_never_meet_give_shares_near_the_ends():
    found = fit_share(split((DEGREES[:, 0] < -73.95) * 1.0), GRID)
    assert found.share[:, :10].min() > 0.85 > 0.15 > found.share[:, -10:].max()


def test_too_few_rides_give_no_map():
    assert fit_share(split(0.0), GRID) is None
    assert fit_share(split(0.5)[:4], GRID) is None
