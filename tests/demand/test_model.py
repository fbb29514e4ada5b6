import numpy as np
import pytest
from pyproj import Geod
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel

from pipeline.demand.model import fit_model
from pipeline.demand.surface import make_surface
from pipeline.demand.validation import station_table, validate
from pipeline.errors import ConfigError, DataError
from tests.demand.frames import cell_degrees, every_likelihood, frame, hill_counts
from tests.towns import hill, scatter

SPACING = [{"name": "spacing"}]


@every_likelihood
def test_the_map_finds_the_true_surface(likelihood):
    model = fit_model(hill_counts(), likelihood=likelihood)
    surface = make_surface(model, cells=3000)
    errors = surface.masked("mean").ravel() - np.log1p(hill(cell_degrees(surface)))
    assert np.sqrt(np.nanmean(errors**2)) < 0.2
    scores = validate(model).scores["leave_one_out"]
    assert scores["gp"].crps < scores["inverse_distance"].crps < scores["no_spatial_model"].crps
    assert scores["gp"].coverage_90 == pytest.approx(0.9, abs=0.05)
    assert scores["gp"].expected_over_observed == pytest.approx(1, abs=0.05)


@every_likelihood
def test_the_variogram_of_unrelated_stations_is_their_variance(likelihood):
    rng = np.random.default_rng(0)
    returns = rng.poisson(rng.lognormal(1.5, 0.6, 500))
    variogram = validate(fit_model(frame(scatter(500), returns), likelihood=likelihood)).variogram
    for curve in (variogram.empirical, variogram.fitted):
        assert curve.to_numpy() == pytest.approx(np.log1p(returns).var(), rel=0.15)


def test_the_textbook_form_matches_scikit_learn():
    counts = hill_counts()
    model = fit_model(counts, theta=[1, 0.2, 0.01])
    surface = make_surface(model, mask=False, cells=3000)
    degrees = counts[["longitude", "latitude"]].to_numpy()
    x, cells = ((d - degrees.mean(0)) / degrees.std(0) for d in (degrees, cell_degrees(surface)))
    reference = GaussianProcessRegressor(RBF(0.1**0.5), alpha=0.01, optimizer=None)
    mean, sd = reference.fit(x, np.log1p(counts["count"])).predict(cells, return_std=True)
    assert surface.masked("mean").ravel() == pytest.approx(mean, abs=0.01)
    assert np.sqrt(surface.masked("variance")).ravel() == pytest.approx(sd, abs=0.01)
    assert any("too narrow" in caution for caution in validate(model).cautions)


def test_fixed_hyperparameters_are_in_true_metres():
    kernel = [{"variance": 1, "length_scale_m": 900}]
    model = fit_model(hill_counts(), kernel=kernel, noise=0.2, fit=False)
    stations = station_table(model, validate(model))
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


def test_net_is_signed():
    counts = hill_counts()
    counts["count"] -= 10
    counts.attrs["measure"] = "net"
    model = fit_model(counts)
    mean = make_surface(model, cells=3000).masked("mean")
    assert np.nanmin(mean) < -1 and np.nanmax(mean) > 1
    assert model.predict(counts).expected.min() < 0
    with pytest.raises(ConfigError, match="cannot go with"):
        fit_model(counts, likelihood="counts")


@every_likelihood
@pytest.mark.parametrize("count", [0, 7])
def test_equal_counts_give_a_flat_map_and_say_so(likelihood, count):
    model = fit_model(frame(scatter(20), count), likelihood=likelihood)
    assert np.expm1(make_surface(model, cells=500).bands["mean"]) == pytest.approx(count, abs=0.3)
    assert "same count" in validate(model).cautions[0]


@every_likelihood
def test_a_handful_of_stations_some_coincident(likelihood):
    counts = frame(np.repeat(scatter(5), 2, axis=0), [0, 9, 3, 4, 20, 1, 5, 5, 2, 8])
    model = fit_model(counts, likelihood=likelihood)
    assert all(np.isfinite(band).all() for band in make_surface(model, cells=500).bands.values())
    assert model.predict(counts).expected.between(1, 20).all()
    assert any("only 10 stations" in caution for caution in validate(model).cautions)


def test_too_few_places_are_refused():
    with pytest.raises(DataError, match=r"at least 5 different places.* has 3"):
        fit_model(frame(np.repeat(scatter(3), 3, axis=0), range(9)))


def test_counts_with_no_pattern_are_said_to_be_no_better_than_a_baseline():
    counts = frame(scatter(120), np.random.default_rng(3).poisson(6, 120))
    kernel = [{"variance": 1, "length_scale_m": 500}]
    cautions = validate(fit_model(counts, kernel=kernel, noise=0.01, fit=False)).cautions
    assert "no better than the citywide average" in " ".join(cautions)


def test_held_out_stations_rides_never_reach_the_model():
    counts, tampered = hill_counts(), hill_counts()
    tampered.loc[100:, "count"] = 999
    first, second = (
        fit_model(one, covariates=SPACING, interactions=True, training=np.arange(100)).describe()
        for one in (counts, tampered)
    )
    assert first == second


def test_strips_of_a_large_grid_join_up(monkeypatch):
    model = fit_model(hill_counts(), covariates=SPACING)
    whole = make_surface(model, cells=3000).bands
    monkeypatch.setattr("pipeline.demand.surface._STRIP_VALUES", 8000)
    for name, band in make_surface(model, cells=3000).bands.items():
        assert band == pytest.approx(whole[name], rel=0.005, abs=0.005)


def test_an_extent_sets_the_grid_and_must_hold_a_station():
    model, extent = fit_model(hill_counts()), [-73.96, 40.66, -73.94, 40.68]
    degrees = cell_degrees(make_surface(model, extent=extent, cells=2500))
    assert [*degrees.min(0), *degrees.max(0)] == pytest.approx(extent, abs=0.001)
    with pytest.raises(ConfigError, match="holds no station"):
        make_surface(model, extent=[40.66, -73.96, 40.68, -73.94])
