import numpy as np
import pytest

from pipeline.demand.distributions import LIKELIHOODS, NET
from pipeline.demand.validation import covered, crps, pit

FAMILIES = {**LIKELIHOODS, "net": NET}
MEAN = np.array([-1.7, 0.1, 1.0, 2.5, 4.5, 2.0])
SD = np.array([1.2, 0.4, 0.15, 0.6, 0.5, 0.3])
DAYS = np.array([1.0, 1, 1, 1, 1, 20])
every_family = pytest.mark.parametrize("name", FAMILIES)


def simulate(name, draws=400_000):
    """Rates and counts by the plain definition of each model."""
    rng = np.random.default_rng(0)
    t = rng.normal(MEAN, SD, (draws, len(MEAN)))
    if name == "counts":
        counts = rng.poisson(DAYS * np.exp(t))
        return counts / DAYS, counts
    rates = np.sinh(t) if name == "net" else np.maximum(np.expm1(t), 0)
    return rates, np.rint(rates * DAYS)


@every_family
def test_summaries_match_simulation(name):
    forecast, (rates, counts) = FAMILIES[name].forecast(MEAN, SD, DAYS), simulate(name)
    mean = rates.mean(axis=0) if name == "net" else counts.mean(axis=0) / DAYS
    assert forecast.expected() == pytest.approx(mean, rel=0.01, abs=0.005)
    for level in (0.05, 0.5, 0.95):
        expected = np.quantile(rates, level, axis=0, method="inverted_cdf")
        assert forecast.quantile(level) == pytest.approx(expected, rel=0.03, abs=0.01)
    for rate in (0, 2.5, 12):
        assert forecast.chance_above(rate) == pytest.approx(
            (counts / DAYS > rate).mean(0), abs=0.004
        )


@every_family
@pytest.mark.parametrize("observed", [0, 3, 150])
def test_crps_matches_its_definition(name, observed):
    _, counts = simulate(name)
    expected = np.abs(counts - observed).mean(0) - np.abs(counts - counts[::-1]).mean(0) / 2
    ours = crps(FAMILIES[name].forecast(MEAN, SD, DAYS), np.full(len(MEAN), float(observed)))
    assert ours == pytest.approx(expected / DAYS, rel=0.02, abs=0.003)


@every_family
def test_a_true_forecast_has_uniform_pit(name):
    counts = simulate(name, 5000)[1].ravel().astype(float)
    forecast = FAMILIES[name].forecast(*(np.tile(values, 5000) for values in (MEAN, SD, DAYS)))
    shares = np.histogram(pit(forecast, counts, np.random.default_rng(1)), 10, (0, 1))[0] / 30_000
    assert shares == pytest.approx(0.1, abs=0.007)
    assert covered(forecast, counts).mean() == pytest.approx(0.9, abs=0.006)
