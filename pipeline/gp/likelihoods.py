"""Observations. Each kind presents itself to the linear algebra as Gaussian stand-ins.

Counts do so by expectation propagation (Rasmussen and Williams 2006, section 3.6), whose cavity
distributions are the leave-one-out predictions that the inverse covariance gives for nothing.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from pipeline.gp.arrays import Floats, Ints

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(20)
_LEAST_PRECISION = 1e-5  # of a stand-in: a zero where nothing was expected says next to nothing


@dataclass(frozen=True)
class StandIns:
    """Gaussian observations of the noisy process t, each with a variance of its own."""

    values: Floats
    variances: Floats

    def __getitem__(self, rows: Ints) -> "StandIns":
        return StandIns(self.values[rows], self.variances[rows])


@dataclass(frozen=True)
class Revision:
    stand_ins: StandIns
    log_likelihood: float = 0.0  # what the real observations add to that of the old stand-ins
    shift: float = 0.0  # root-mean-square move of the posterior's mean and sd, in sds


class Gaussian:
    """t is observed directly, or with errors of known `variances` on top of the noise."""

    def __init__(self, values: ArrayLike, variances: ArrayLike = 0) -> None:
        self.values: Floats = np.asarray(values, float)
        self.variances: Floats = np.broadcast_to(np.asarray(variances, float), self.values.shape)

    def __getitem__(self, rows: Ints) -> "Gaussian":
        return Gaussian(self.values[rows], self.variances[rows])

    def first_guess(self) -> StandIns:
        return StandIns(self.values, self.variances)

    def centre(self) -> float:
        """An estimate of the mean of t, for use as a prior mean."""
        return float(np.mean(self.values))


class Poisson:
    """counts ~ Poisson(exposure * exp(t)), so the prior's noise is each point's own effect."""

    def __init__(self, counts: ArrayLike, exposure: ArrayLike = 1) -> None:
        self.counts: Floats = np.asarray(counts, float)
        self.exposure: Floats = np.broadcast_to(np.asarray(exposure, float), self.counts.shape)
        if not ((self.counts >= 0).all() and (self.exposure > 0).all()):
            raise ValueError("counts must be zero or more, and exposure above zero")

    def __getitem__(self, rows: Ints) -> "Poisson":
        return Poisson(self.counts[rows], self.exposure[rows])

    def first_guess(self) -> StandIns:
        return StandIns(np.log((self.counts + 0.5) / self.exposure), 1 / (self.counts + 0.5))

    def centre(self) -> float:
        """That of the likeliest log-normal rate, by EM.

        A mean of logs runs high among zeros, and the counts' moments hang on the largest.
        """
        mean, variance = np.log((self.counts.sum() + 0.5) / self.exposure.sum()), np.float64(1)
        for _ in range(15):
            _, means, variances = self._tilted_moments(np.asarray(mean), np.asarray(variance))
            mean, variance = means.mean(), means.var() + variances.mean()
        return float(mean)

    def revise(self, old: StandIns, mean: Floats, variance: Floats) -> Revision:
        """Better stand-ins, given each point's prediction from all the others."""
        log_evidence, new_mean, new_variance = self._tilted_moments(mean, variance)
        variances = 1 / np.maximum(1 / new_variance - 1 / variance, _LEAST_PRECISION)
        values = mean + (new_mean - mean) * (1 + variances / variance)
        residual, spread = old.values - mean, variance + old.variances
        stood_in = -0.5 * (np.log(2 * np.pi * spread) + residual**2 / spread)
        moved = new_mean - (mean + residual * variance / spread)
        widened = np.sqrt(new_variance) - np.sqrt(variance * old.variances / spread)
        return Revision(
            StandIns(values, variances),
            float(np.sum(log_evidence - stood_in)),
            float(np.sqrt(np.mean((moved**2 + widened**2) / new_variance))),
        )

    def _tilted_moments(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
        """Log mass, mean and variance of N(t; mean, variance) * Poisson, by quadrature."""
        # From above the mode, Newton's method descends on it without overshooting.
        mode = np.maximum(self.first_guess().values, mean)
        for _ in range(12):
            rate = self.exposure * np.exp(mode)
            curvature = rate + 1 / variance
            mode = mode + (self.counts - rate - (mode - mean) / variance) / curvature
        t = mode + _NODES[:, None] / np.sqrt(curvature)
        log_rate = t + np.log(self.exposure)
        log_density = self.counts * log_rate - np.exp(log_rate) - (t - mean) ** 2 / (2 * variance)
        peak = log_density.max(axis=0)
        mass = _WEIGHTS[:, None] * np.exp(log_density - peak + _NODES[:, None] ** 2 / 2)
        constant = gammaln(self.counts + 1) + 0.5 * np.log(2 * np.pi * variance * curvature)
        centre = np.average(t, axis=0, weights=mass)
        spread = np.average((t - centre) ** 2, axis=0, weights=mass)
        return np.log(mass.sum(axis=0)) + peak - constant, centre, spread


Observations = Gaussian | Poisson
