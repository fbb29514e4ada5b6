"""How well forecasts match what happened, in rides per open day."""

from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Floats
from pipeline.demand.forecast import Forecast

_RUNGS = 48


@dataclass(frozen=True)
class Scores:
    mae: float  # of the median
    crps: float
    coverage_90: float
    expected_over_observed: float | None  # totals; None where the observed total says nothing


def score(forecast: Forecast, count: Floats) -> Scores:
    rate = count / forecast.days
    has_total = rate.min() >= 0 and rate.sum() > 0
    return Scores(
        mae=float(np.abs(forecast.quantile(0.5) - rate).mean()),
        crps=float(crps(forecast, count).mean()),
        coverage_90=float(covered(forecast, count).mean()),
        expected_over_observed=float(forecast.expected().sum() / rate.sum()) if has_total else None,
    )


def crps(forecast: Forecast, count: Floats) -> Floats:
    """The sum over whole numbers k of (F(k) - [count <= k])², striding where k is large."""
    low, high = (forecast.quantile(level) * forecast.days for level in (0.001, 0.999))
    rungs = np.linspace(np.arcsinh(low / 4), np.arcsinh(high / 4 + 0.25), _RUNGS)
    edges = np.sort(np.vstack([np.rint(4 * np.sinh(rungs)), count]), axis=0)
    widths = np.diff(edges, axis=0)
    # An even stride has no middle number: rounding to even leans to neither side.
    middles = np.rint(edges[:-1] + np.maximum(widths - 1, 0) / 2)
    misses = forecast.cdf(middles) - (edges[:-1] >= count)
    return np.asarray((widths * misses**2).sum(axis=0) / forecast.days)


def pit(forecast: Forecast, count: Floats, rng: np.random.Generator) -> Floats:
    """The randomised probability integral transform: uniform if the forecasts are right."""
    below, upto = forecast.cdf(count - 1), forecast.cdf(count)
    return below + (upto - below) * rng.random(len(count))


def covered(forecast: Forecast, count: Floats) -> Floats:
    """The chance that each randomised PIT lies in the central 90%."""
    below, upto = forecast.cdf(count - 1), forecast.cdf(count) + 1e-12
    inside = np.clip(upto, 0.05, 0.95) - np.clip(below, 0.05, 0.95)
    return np.asarray(inside / (upto - below))
