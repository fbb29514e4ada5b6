"""The map against known truth and across like days, which held-out scores cannot judge."""

from datetime import date, timedelta

import numpy as np
import pytest
from scipy import stats

from pipeline.ingest.simulator.truth import true_rate
from pipeline.run import analyse
from tests.demand.frames import every_likelihood
from tests.towns import hill, scatter, settings


def test_the_first_example_finds_the_simulated_surface(tmp_path):
    window = {"date": "2019-06-30", "start": "08:00", "end": "12:00"}
    config = {"trips": "simulated", "window": window, "map": {"cells": 200}}
    stations = analyse(config, cache=tmp_path).stations
    degrees = stations.longitude.to_numpy(), stations.latitude.to_numpy()
    truth = true_rate(*degrees, date(2019, 6, 30), timedelta(hours=8), timedelta(hours=12))
    errors = stations["mean"] - np.log1p(truth)
    assert np.sqrt(np.mean(errors**2)) < 0.18
    assert np.mean(np.abs(errors) < 1.645 * np.sqrt(stations.variance)) > 0.8


@every_likelihood
@pytest.mark.parametrize("seed", range(4))
def test_no_interval_is_tighter_than_counting_noise(tmp_path, likelihood, seed):
    degrees = scatter(24, seed)
    counts = np.rint(hill(degrees))  # smoother than any real counts
    config = settings(tmp_path, degrees, counts.astype(int), model={"likelihood": likelihood})
    result = analyse(config)
    low, high = stats.poisson.interval(0.9, result.stations.p50)
    assert (result.stations.p95 - result.stations.p05 >= 0.95 * (high - low) - 1).all()
    lengths_m = [term["length_scale_m"] for term in result.model.describe()["kernel"]]
    assert result.model.network.spacing_m < min(lengths_m) <= max(lengths_m) < 7000


@every_likelihood
@pytest.mark.parametrize("others", [[0] * 7, [1, 0, 2, 1, 3, 0, 1], [5, 3, 8, 0, 12, 4, 6]])
def test_one_hub_does_not_explode_expected_rides(tmp_path, likelihood, others):
    config = settings(tmp_path, scatter(8), [2000, *others], model={"likelihood": likelihood})
    result = analyse(config)
    assert result.stations.expected.sum() == pytest.approx(2000 + sum(others), rel=0.01)
    assert np.nanmax(result.surface.masked("p95")) < 4000


def test_held_out_stations_expect_the_rides_of_a_quiet_night(tmp_path):
    degrees = scatter(500)
    counts = np.random.default_rng(0).poisson(hill(degrees) / 40)
    result = analyse(settings(tmp_path, degrees, counts))
    score = result.validation.scores["leave_one_out"]["gp"]
    assert score.expected_over_observed == pytest.approx(1, abs=0.03)


@every_likelihood
def test_a_hub_keeps_its_place_across_like_days(real_data, tmp_path, likelihood):
    config = {
        "trips": real_data / "jersey-city/JC-201711-citibike-tripdata.csv",
        "model": {"likelihood": likelihood},
        "map": {"cells": 200},
        "cache": tmp_path,
    }
    days = (analyse(config, date=f"2017-11-{day:02}").stations for day in (7, 8, 9, 10, 14, 15))
    hub = [stations.set_index("name").loc["Grove St PATH"] for stations in days]
    counted, expected = (np.log([day[key] for day in hub]).std() for key in ("count", "expected"))
    assert expected < 1.5 * counted


@every_likelihood
def test_an_event_stand_is_not_the_darkest_spot(real_data, tmp_path, likelihood):
    config = {
        "trips": real_data / "other-cities/edinburgh-201906.csv",
        "timezone": "Europe/London",
        "window": {"from": "2019-06-03", "to": "2019-06-28", "days": "weekdays"},
        "model": {"likelihood": likelihood},
        "map": {"cells": 200},
    }
    for hours in ({}, {"start": "07:00", "end": "10:00"}):
        result = analyse(config | {"window": config["window"] | hours}, cache=tmp_path)
        assert result.stations.nlargest(10, "mean").open_days.min() > 1
