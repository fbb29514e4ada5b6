import numpy as np
import pandas as pd
import pytest
import shapely

from pipeline.planning.calibration import NEW_YORK, calibrate
from pipeline.planning.closures import find_closures
from pipeline.planning.diversion import Catchments
from pipeline.planning.walking import Walking
from tests.planning.walkers import CORNER_M, PROJECTION, Town, in_degrees, lattice

DRY, WALKING = shapely.Polygon(), Walking(300, 60)


def new_share(stations_m, sites_m, walking=WALKING, water=DRY):
    catchments = Catchments(stations_m, sites_m, np.ones(len(sites_m)), walking, water)
    return catchments.gains(np.arange(len(sites_m)))


def steady_days(closed=(), days=12):
    """100 rides a day at each station of a lattice, but for (station, day) pairs."""
    stations = in_degrees(lattice(9, 280, shake=0)).rename_axis("station_id").reset_index()
    daily = stations.merge(pd.DataFrame({"date": range(days), "rides": 100}), how="cross")
    return daily[~pd.MultiIndex.from_frame(daily[["station_id", "date"]]).isin(list(closed))]


def test_the_split_is_that_of_riders_choosing_one_by_one():
    town = Town(300)
    sites_m = town.sites_m(12)
    truth = town.diverted_share(sites_m, riders=400_000)
    assert np.ptp(truth) > 0.3
    assert 1 - new_share(town.stations_m, sites_m) == pytest.approx(truth, abs=0.05)


def test_more_is_new_further_from_a_station():
    shares = new_share(CORNER_M[None], CORNER_M + [[east, 0] for east in (0, 150, 300, 600, 1200)])
    assert (np.diff(shares) > 0).all() and shares[-1] == pytest.approx(1)


def test_nobody_walks_from_the_water():
    site_m, sea = (
        CORNER_M + np.array([[250, 0]]),
        shapely.box(*CORNER_M + np.array([280, -2e3]), *CORNER_M + 2e3),
    )
    assert new_share(CORNER_M[None], site_m, water=sea) < new_share(CORNER_M[None], site_m) - 0.15


def test_sites_share_their_new_rides_and_the_books_balance():
    stations_m = lattice(4, 300)
    sites_m = CORNER_M + np.array([[1450, 600], [1450, 620], [600, 600]])
    expected, had = np.array([40.0, 40, 60]), np.r_[0, np.full(15, 14.0)]
    catchments = Catchments(stations_m, sites_m, expected, WALKING, DRY)
    alone = catchments.gains(np.arange(3))
    split = catchments.open_all()
    assert split.gain[0] == pytest.approx(alone[0]) and split.gain[1] < alone[1] / 2
    assert split.new_rides[0] == pytest.approx(split.new_rides[1], rel=0.1)
    assert split.new_rides.sum() == pytest.approx(split.gain.sum())
    assert split.expected[2] == pytest.approx(60, rel=0.01)
    taken = catchments.losses(split.diverted_rides.to_numpy(), had)
    assert taken.sum(axis=1) == pytest.approx(split.diverted_rides, rel=0.01)
    assert (taken.sum(axis=0) <= had + 1e-9).all()
    assert np.hypot(*(stations_m[taken[2].argmax()] - sites_m[2])) < 300


def test_a_closure_is_measured():
    daily = steady_days([(40, 5), (40, 6)])
    daily.loc[(daily.station_id == 41) & daily.date.isin([5, 6]), "rides"] += 60
    (closure,) = find_closures(daily, PROJECTION)
    assert closure.days == 2 and closure.lost == pytest.approx([200], rel=0.02)
    assert np.sort(closure.seen - closure.usual) == pytest.approx([0] * 19 + [120], abs=3)


def test_a_wet_day_a_renaming_and_too_few_days_are_no_closures():
    wet = steady_days()
    wet.loc[wet.date == 5, "rides"] = 2
    renamed = steady_days()
    renamed.loc[(renamed.station_id == 40) & (renamed.date > 5), "station_id"] = 999
    for daily in wet, renamed, steady_days([(40, 1)], days=3), steady_days()[:0]:
        assert find_closures(daily, PROJECTION) == []


@pytest.mark.parametrize("town", [Town(175), Town(400, step_m=500), Town(250, logit=False)])
def test_the_diverted_share_is_recovered_from_closures(town):
    calibration = calibrate(find_closures(town.daily(24, days=20), PROJECTION), DRY)
    assert calibration.is_local and "closures in these trips" in calibration.note
    assert calibration.shortfall < 0.3
    sites_m = town.sites_m()
    best, least, most = (1 - new_share(town.stations_m, sites_m, w) for w in calibration.walkings)
    assert best.mean() == pytest.approx(town.diverted_share(sites_m).mean(), abs=0.1)
    assert (least < best).all() and (best < most).all()


def test_too_few_closures_give_new_yorks_values_and_say_so():
    calibration = calibrate(find_closures(steady_days([(40, 5)]), PROJECTION), DRY)
    assert calibration.walkings == NEW_YORK.walkings
    assert "New York" in calibration.note and calibration.note.endswith("hold 1.")
    assert calibration.describe()["source"].startswith("New York")
