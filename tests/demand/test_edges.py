"""Past the network's edge, and in water."""

import numpy as np
import pandas as pd
import pytest

from pipeline.demand.model import fit_model
from pipeline.demand.sites import score_sites
from pipeline.demand.surface import make_surface
from tests.demand.frames import cell_degrees, every_likelihood, frame, hill_counts
from tests.towns import hill, scatter

EASTWARD = np.c_[-73.92 + np.array([0, 0.01, 0.02, 0.05, 0.1, 0.2, 1]), np.full(7, 40.67)]


@every_likelihood
def test_rides_do_not_climb_back_to_the_mean_past_a_quiet_edge(likelihood):
    degrees = scatter(150)
    rates = 2 + 60 / (1 + np.exp((degrees[:, 0] + 73.94) / 0.003))  # busy but for the east
    counts = frame(degrees, np.random.default_rng(0).poisson(rates))
    model = fit_model(counts, likelihood=likelihood)
    rides = model.predict(EASTWARD)
    assert rides.expected[0] < counts["count"].mean() / 8
    assert rides.expected[2:].max() < 1.5 * rides.expected[0]
    assert rides.p95.iloc[-1] > rides.p95[0]
    assert score_sites(model, EASTWARD).expected.to_numpy() == pytest.approx(rides.expected, 1e-3)


def test_a_busy_edge_is_not_carried_outward():
    counts = hill_counts(300).query("longitude < -73.95")
    rides = fit_model(counts).predict([[-73.95, 40.67], [-73.8, 40.67]])
    assert rides.expected[1] < rides.expected[0] / 2


def test_an_unmasked_map_agrees_with_predict():
    model = fit_model(hill_counts())
    surface = make_surface(model, extent=(-74, 40.6, -73.8, 40.7), mask=False, cells=900)
    typical = np.maximum(np.expm1(surface.bands["mean"].ravel()), 0)
    assert typical == pytest.approx(model.predict(cell_degrees(surface)).p50, abs=0.02)


def test_sites_in_water_or_out_of_reach_have_no_rank():
    degrees = scatter(150) + np.array([0.015, 0.05])  # up to the East River
    sites = pd.DataFrame(
        [(-73.9705, 40.7165), (-73.93, 40.71), (-73.8, 40.72), (-73.94, 40.72)],
        ["river", "Bushwick", "Jamaica", "Greenpoint"],
        ["longitude", "latitude"],
    )
    scores = score_sites(fit_model(frame(degrees, hill(scatter(150)))), sites, reach_m=1500)
    assert list(scores.in_water) == [True, False, False, False]
    assert list(scores.extrapolated) == [False, False, True, False]
    assert list(scores["rank"].fillna(0)) == [0, 2, 0, 1]


@every_likelihood
def test_joint_samples_agree_with_each_site_and_move_together(likelihood):
    model = fit_model(hill_counts(), likelihood=likelihood)
    degrees = np.array([[-73.95, 40.67], [-73.95, 40.696], [-73.9501, 40.696], [-73.88, 40.67]])
    xy_m = model.network.projection.to_metres(*degrees.T)
    draws, alone = model.sample_rides(xy_m, draws=40_000), model.predict(degrees)
    assert draws.mean(axis=0) == pytest.approx(alone.expected, rel=0.04)
    assert np.quantile(draws, 0.95, axis=0) == pytest.approx(alone.p95, rel=0.04, abs=1)
    correlation = np.corrcoef(draws.T)
    assert correlation[1, 2] > 0.2 > 0.05 > abs(correlation[0, 3])
