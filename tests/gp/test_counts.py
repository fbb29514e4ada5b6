import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from pipeline import gp
from tests.gp.cases import reference_kernel, scattered


@pytest.mark.parametrize("count", [0, 1, 7, 5000])
def test_one_point_matches_direct_integration(count):
    prior = gp.Prior(gp.matern(1.5), noise=0.3, mean=0.5)
    posterior = gp.condition(prior, [0.0], gp.Poisson(np.array([count]), np.array([2.0])))
    t = np.linspace(-10, 10, 200_001)
    density = stats.norm.pdf(t, 0.5, 1.8**0.5) * stats.poisson.pmf(count, 2 * np.exp(t))
    evidence = integrate.trapezoid(density, t)
    mean = integrate.trapezoid(density * t, t) / evidence
    assert posterior.log_likelihood == pytest.approx(np.log(evidence), abs=1e-3)
    assert posterior.predict([0.0]).mean == pytest.approx(0.5 + (mean - 0.5) * 1.5 / 1.8, abs=0.01)


def test_the_posterior_matches_a_long_markov_chain():
    """Elliptical slice sampling (Murray, Adams and MacKay 2010), with many chains side by side."""
    rng = np.random.default_rng(0)
    (x, level), (new, _) = scattered(14), scattered(5, seed=1)
    exposure = rng.integers(1, 4, 14).astype(float)
    counts = rng.poisson(exposure * np.exp(level - 0.7))
    prior = gp.Prior(gp.matern(0.8, 1.5), noise=0.25, mean=-0.3)
    k = reference_kernel(prior.kernel)
    covariance = k(x) + 0.25 * np.eye(14)

    def log_likelihood(f):
        return (counts * f - exposure * np.exp(f - 0.3)).sum(axis=1)

    f, kept = np.zeros((1500, 14)), []
    for _ in range(700):
        other = rng.normal(size=f.shape) @ np.linalg.cholesky(covariance).T
        floor, high = log_likelihood(f) + np.log(rng.random(1500)), rng.uniform(0, 2 * np.pi, 1500)
        low, waiting = high - 2 * np.pi, np.ones(1500, bool)
        while waiting.any():
            angle = rng.uniform(low, high)
            proposal = f * np.cos(angle)[:, None] + other * np.sin(angle)[:, None]
            accepted = waiting & (log_likelihood(proposal) > floor)
            f, waiting = np.where(accepted[:, None], proposal, f), waiting & ~accepted
            low, high = np.where(angle < 0, angle, low), np.where(angle > 0, angle, high)
        kept.append(f)
    weights = np.linalg.solve(covariance, k(x, new))
    means = np.vstack(kept[200:]) @ weights - 0.3
    variance = means.var(axis=0) + 0.8 - (k(x, new) * weights).sum(axis=0)

    prediction = gp.condition(prior, x, gp.Poisson(counts, exposure)).predict(new)
    assert (counts == 0).any()
    assert prediction.mean == pytest.approx(means.mean(axis=0), abs=0.02)
    assert prediction.variance == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize("mean", [-1.0, 2.0])
def test_the_fit_ends_at_a_maximum_near_the_truth(mean):
    rng = np.random.default_rng(1)
    x, _ = scattered(600)
    truth = gp.Prior(gp.matern(1.0, 0.8), noise=0.3, mean=mean)
    t = np.linalg.cholesky(truth.kernel(x, x) + 0.3 * np.eye(600)) @ rng.normal(size=600) + mean
    observed = gp.Poisson(rng.poisson(np.exp(t)), np.ones(600))
    best = gp.fit(gp.Prior(gp.matern(0.3, 3.0), 1.0, mean), x, observed).posterior
    assert best.prior.log_parameters == pytest.approx(truth.log_parameters, abs=0.7)
    for step in 0.3 * np.vstack([np.eye(3), -np.eye(3)]):
        nearby = best.prior.with_log_parameters(best.prior.log_parameters + step)
        assert gp.condition(nearby, x, observed).log_likelihood < best.log_likelihood + 0.02


@pytest.mark.parametrize("kind", [list, lambda counts: pd.Series(counts, np.arange(400)[::-1])])
def test_counts_may_be_lists_or_series_with_one_exposure(kind):
    x, level = scattered(400)
    counts, start = np.random.default_rng(0).poisson(2 * np.exp(level)), gp.Prior(gp.matern(), 0.1)
    given, plain = (
        gp.fit(start, x, observed).posterior.log_likelihood
        for observed in (gp.Poisson(kind(counts), 2), gp.Poisson(counts, np.full(400, 2.0)))
    )
    assert given == plain
