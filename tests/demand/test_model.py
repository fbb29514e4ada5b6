import json

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel

from pipeline.demand import mapping
from pipeline.demand.families import LIKELIHOODS
from pipeline.demand.model import fit_model
from pipeline.errors import ConfigError, DataError
from pipeline.run import analyse
from tests.towns import hill, hill_town, scatter, settings

every_likelihood = pytest.mark.parametrize("likelihood", LIKELIHOODS)


def cell_degrees(result):
    grid = result.surface.grid
    return grid.projection.to_degrees(grid.centres_m)


@every_likelihood
def test_the_map_finds_the_true_surface(tmp_path, likelihood):
    result = analyse(hill_town(tmp_path, model={"likelihood": likelihood}))
    shown, bands = result.surface.shown.ravel(), result.surface.bands
    errors = (bands["mean"].ravel() - np.log1p(hill(cell_degrees(result))))[shown]
    assert np.sqrt(np.mean(errors**2)) < 0.2
    scores = result.validation.scores["leave_one_out"]
    assert scores["gp"].crps < scores["inverse_distance"].crps < scores["no_spatial_model"].crps
    assert scores["gp"].coverage_90 == pytest.approx(0.9, abs=0.05)
    assert scores["gp"].expected_over_observed == pytest.approx(1, abs=0.05)


@every_likelihood
def test_the_variogram_of_unrelated_stations_is_their_variance(tmp_path, likelihood):
    rng = np.random.default_rng(0)
    returns = rng.poisson(rng.lognormal(1.5, 0.6, 500))
    config = settings(tmp_path, scatter(500), returns, model={"likelihood": likelihood})
    variogram = analyse(config).validation.variogram
    for curve in (variogram.empirical, variogram.fitted):
        assert curve == pytest.approx(np.log1p(returns).var(), rel=0.15)


def test_the_textbook_form_matches_scikit_learn(tmp_path):
    config = hill_town(
        tmp_path, model={"theta": [1, 0.2, 0.01]}, map={"mask": False, "cells": 3000}
    )
    result = analyse(config)
    degrees = np.c_[result.counts.stations.longitude, result.counts.stations.latitude]
    x, cells = ((d - degrees.mean(0)) / degrees.std(0) for d in (degrees, cell_degrees(result)))
    reference = GaussianProcessRegressor(RBF(0.1**0.5), alpha=0.01, optimizer=None)
    mean, sd = reference.fit(x, np.log1p(result.counts.count)).predict(cells, return_std=True)
    assert result.surface.masked("mean").ravel() == pytest.approx(mean, abs=0.01)
    assert np.sqrt(result.surface.masked("variance")).ravel() == pytest.approx(sd, abs=0.01)
    assert any("too narrow" in caution for caution in result.validation.cautions)


def test_fixed_hyperparameters_are_in_true_metres(tmp_path):
    from pyproj import Geod

    model = {"kernel": {"variance": 1, "length_scale_m": 900}, "noise": 0.2, "fit": False}
    stations = analyse(hill_town(tmp_path, model=model)).stations
    centre = np.full((2, len(stations)), [[-73.95], [40.67]])
    bearing, _, metres = Geod(ellps="WGS84").inv(*centre, stations.longitude, stations.latitude)
    x = metres[:, None] * np.c_[np.sin(np.radians(bearing)), np.cos(np.radians(bearing))]
    t = np.log1p(stations["count"].to_numpy())
    reference = GaussianProcessRegressor(Matern(900) + WhiteKernel(0.2), optimizer=None)
    mean, sd = reference.fit(x, t - t.mean()).predict(x, return_std=True)
    assert stations["mean"].to_numpy() == pytest.approx(mean + t.mean(), abs=1e-3)
    assert stations["variance"].to_numpy() == pytest.approx(sd**2 - 0.2, abs=1e-3)
    assert np.log1p(stations.p95.to_numpy()) == pytest.approx(
        mean + t.mean() + 1.6449 * sd, abs=2e-3
    )


def test_net_is_signed(tmp_path):
    result = analyse(hill_town(tmp_path, measure="net"))
    mean = result.surface.masked("mean")
    assert result.counts.count.sum() == 0
    assert np.nanmin(mean) < -1 and np.nanmax(mean) > 1
    assert result.stations.expected.min() < 0


@every_likelihood
@pytest.mark.parametrize("count", [0, 7])
def test_equal_counts_give_a_flat_map_and_say_so(tmp_path, likelihood, count):
    result = analyse(
        settings(tmp_path, scatter(20), [count] * 20, model={"likelihood": likelihood})
    )
    assert np.expm1(result.surface.bands["mean"]) == pytest.approx(count, abs=0.3)
    assert "same count" in result.validation.cautions[0]


@every_likelihood
def test_a_handful_of_stations_some_coincident(tmp_path, likelihood):
    degrees = np.repeat(scatter(5), 2, axis=0)
    counts = [0, 9, 3, 4, 20, 1, 5, 5, 2, 8]
    result = analyse(settings(tmp_path, degrees, counts, model={"likelihood": likelihood}))
    assert all(np.isfinite(band).all() for band in result.surface.bands.values())
    assert result.stations.expected.between(1, 20).all()
    assert any("only 10 stations" in caution for caution in result.validation.cautions)


def test_too_few_places_are_refused(tmp_path):
    with pytest.raises(DataError, match=r"at least 5 different places.* has 3"):
        analyse(settings(tmp_path, np.repeat(scatter(3), 3, axis=0), range(9)))


def test_counts_with_no_pattern_are_said_to_be_no_better_than_a_baseline(tmp_path):
    counts = np.random.default_rng(3).poisson(6, 120)
    fixed = {"kernel": {"variance": 1, "length_scale_m": 500}, "noise": 0.01, "fit": False}
    cautions = " ".join(
        analyse(settings(tmp_path, scatter(120), counts, model=fixed)).validation.cautions
    )
    assert "no better than the citywide average" in cautions


def test_held_out_stations_rides_never_reach_the_model(tmp_path):
    from dataclasses import replace

    result = analyse(hill_town(tmp_path, model={"covariates": ["spacing"], "interactions": True}))
    tampered = result.counts.daily_returns.copy()
    tampered[:, 100:] = 999
    first, second = (
        fit_model(counts, result.config.model, np.arange(100)).describe()
        for counts in (result.counts, replace(result.counts, daily_returns=tampered))
    )
    assert first == second


def test_strips_of_a_large_grid_join_up(tmp_path, monkeypatch):
    config = hill_town(tmp_path, model={"covariates": ["spacing"]})
    whole = analyse(config).surface.bands
    monkeypatch.setattr(mapping, "_STRIP_VALUES", 8000)
    for name, band in analyse(config).surface.bands.items():
        assert band == pytest.approx(whole[name], rel=0.005, abs=0.005)


def test_an_extent_sets_the_grid_and_must_hold_a_station(tmp_path):
    config = hill_town(tmp_path, map={"extent": [-73.96, 40.66, -73.94, 40.68], "cells": 2500})
    degrees = cell_degrees(analyse(config))
    assert [*degrees.min(0), *degrees.max(0)] == pytest.approx(config["map"]["extent"], abs=0.001)
    with pytest.raises(ConfigError, match="holds no station"):
        analyse(config | {"map": {"extent": [40.66, -73.96, 40.68, -73.94]}})


def write_layer(path, features):
    features = [{"type": "Feature", "geometry": g, "properties": p} for g, p in features]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return str(path)


def planted(tmp_path, kind):
    """Stations, a factor on each one's rate, and the settings of the covariate that explains it."""
    rng, degrees = np.random.default_rng(2), scatter(200)
    if kind == "capacity":
        docks = rng.integers(10, 80, 200)
        rows = "".join(f"S{n},{x},{y},{docks[n]}\n" for n, (x, y) in enumerate(degrees))
        (tmp_path / "docks.csv").write_text(f"station_id,lon,lat,capacity\n{rows}")
        return degrees, docks / 40, "capacity", {"stations": str(tmp_path / "docks.csv")}
    chosen = np.arange(200) % 5 == 0
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) * 2e-4
    shapes = [
        {"type": "Point", "coordinates": [*spot]}
        if kind == "points"
        else {"type": "Polygon", "coordinates": [(spot + square).tolist()]}
        for spot in degrees[chosen]
    ]
    file = write_layer(tmp_path / "layer.geojson", [(s, {"Use": "park"}) for s in shapes])
    covariate = {"file": file, "reach_m": 40, "property": "use" if kind == "classes" else None}
    return degrees, 1 + 3 * chosen, covariate, {}


@every_likelihood
@pytest.mark.parametrize("kind", ["capacity", "points", "polygons", "classes"])
def test_a_planted_effect_is_found(tmp_path, likelihood, kind):
    degrees, factor, covariate, others = planted(tmp_path, kind)
    counts = np.random.default_rng(0).poisson(hill(degrees) * factor)
    config = settings(tmp_path, degrees, counts, **others)
    without, with_it = (
        analyse(config | {"model": {"likelihood": likelihood, "covariates": covariates}})
        for covariates in ([], [covariate])
    )
    plain, better = (r.validation.scores["leave_one_out"]["gp"].crps for r in (without, with_it))
    assert better < 0.8 * plain
    assert any("docks" in note for note in with_it.scene.notes) == (kind == "capacity")


def test_new_yorks_layers_are_refused_in_another_city(tmp_path):
    config = settings(
        tmp_path, scatter(20) - (13.7, -1.2), range(20), model={"covariates": "subway"}
    )
    with pytest.raises(ConfigError, match="New York only"):
        analyse(config)
