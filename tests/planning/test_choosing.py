from itertools import combinations

import numpy as np
import pytest
from geopandas import GeoDataFrame, points_from_xy
from scipy.spatial.distance import cdist, pdist

from pipeline.planning.choosing import NewlyServed, choose

FAR_M = np.array([[-1e4, 0]])


def homes(xy_m, people):
    return GeoDataFrame({"residents": people}, geometry=points_from_xy(*np.transpose(xy_m)))


@pytest.mark.parametrize("seed", range(5))
def test_the_choice_is_near_the_best_of_all_sets(seed):
    rng = np.random.default_rng(seed)
    sites_m, homes_m = rng.uniform(0, 2000, (18, 2)), rng.uniform(0, 2000, (300, 2))
    station_m, people = np.array([[1000, 1000]]), rng.integers(1, 200, 300)
    reaches = (cdist(sites_m, homes_m) <= 400) & (cdist(station_m, homes_m) > 400)
    served = {
        rows: people[reaches[list(rows)].any(axis=0)].sum() for rows in combinations(range(18), 4)
    }
    rows = choose(NewlyServed(station_m, sites_m, homes(homes_m, people), 400), 4)
    assert served[tuple(sorted(rows))] >= 0.99 * max(served.values())
    gains = NewlyServed(station_m, sites_m[rows], homes(homes_m, people), 400).in_turn()
    assert gains.sum() == served[tuple(sorted(rows))] and (np.diff(gains) <= 0).all()


def test_the_best_single_site_is_given_up_for_a_better_pair():
    street = homes([[0, 0], [600, 0], [1200, 0], [1800, 0]], [4, 5, 5, 4])
    sites_m = np.array([[900, 0], [300, 0], [1500, 0]])
    assert choose(NewlyServed(FAR_M, sites_m, street, 400), 1) == [0]
    assert sorted(choose(NewlyServed(FAR_M, sites_m, street, 400), 2)) == [1, 2]


def test_required_sites_come_first_and_spacing_holds():
    xy_m = np.random.default_rng(0).uniform(0, 2000, (400, 2))
    rows = choose(NewlyServed(FAR_M, xy_m, homes(xy_m, np.arange(400)), 150), 50, [7, 3], 600)
    assert rows[:2] == [7, 3] and 5 < len(rows) < 50
    assert pdist(xy_m[rows])[1:].min() >= 600  # the required pair is not bound
