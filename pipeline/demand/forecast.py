"""A station's rides as a probability distribution, noise included.

`mean` and `sd` describe a normal variable, one entry a place. Each kind of forecast says how rides
follow from it. Rates are rides per open day; counts are totals over `days`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammaincinv, ndtr, ndtri, pdtr

from pipeline.arrays import Floats
from pipeline.demand.scale import Scale

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(10)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_SUMMED = 3


@dataclass(frozen=True)
class Forecast(ABC):
    mean: Floats
    sd: Floats
    days: Floats
    balance: float = field(default=1.0, kw_only=True)  # makes expected rides add up to those seen

    def expected(self) -> Floats:
        """The mean rate."""
        return self.balance * self._mean_rate()

    @abstractmethod
    def _mean_rate(self) -> Floats: ...

    @abstractmethod
    def quantile(self, level: float) -> Floats:
        """The rate that is not passed with this probability."""

    @abstractmethod
    def cdf(self, count: Floats) -> Floats:
        """The chance of at most `count`, a whole number."""

    def chance_above(self, rate: float) -> Floats:
        return 1 - self.cdf(np.floor(rate * self.days + 1e-9))


@dataclass(frozen=True)
class NormalForecast(Forecast):
    """The rate is normal on a scale, and the count is its total rounded."""

    scale: Scale

    def _mean_rate(self) -> Floats:
        """The sum of the chances of passing each count; past the first few, their integral."""
        growth = np.exp(self.sd**2 / 2)
        if self.scale.signed:
            return np.sinh(self.mean) * growth
        first = sum(1 - self.cdf(np.array(count)) for count in range(_SUMMED)) / self.days
        edge = 1 + _SUMMED / self.days
        z = (self.mean - np.log(edge)) / self.sd
        return np.asarray(first + np.exp(self.mean) * growth * ndtr(z + self.sd) - edge * ndtr(z))

    def quantile(self, level: float) -> Floats:
        rate = self.scale.to_rides(self.mean + self.sd * ndtri(level))
        return rate if self.scale.signed else np.maximum(rate, 0)

    def cdf(self, count: Floats) -> Floats:
        possible = self.scale.signed | (count >= 0)
        edge = self.scale.from_rides(np.where(possible, count + 0.5, 0) / self.days)
        return np.where(possible, ndtr((edge - self.mean) / self.sd), 0)


@dataclass(frozen=True)
class PoissonForecast(Forecast):
    """The count is Poisson about a log-normal rate."""

    def _mean_rate(self) -> Floats:
        return np.exp(self.mean + self.sd**2 / 2)

    def quantile(self, level: float) -> Floats:
        """A close guess, then a walk to the exact whole number."""
        log_mean = self.mean + np.log(self.days)
        spread = np.sqrt(self.sd**2 + 1 / (np.exp(log_mean + self.sd * ndtri(level)) + 1))
        count = np.floor(np.exp(np.minimum(log_mean + spread * ndtri(level), 30)))
        low, high = np.full_like(count, -1), np.full_like(count, np.inf)
        stride, rows = 1, np.arange(len(count))
        while len(rows):
            enough = _poisson_lognormal_cdf(count[rows], log_mean[rows], self.sd[rows]) >= level
            high[rows[enough]], low[rows[~enough]] = count[rows[enough]], count[rows[~enough]]
            rows = rows[high[rows] - low[rows] > 1]
            middle = np.floor((low + high) / 2)
            count = np.where(
                low < 0, np.maximum(high - stride, middle), np.minimum(low + stride, middle)
            )
            stride *= 2
        return np.asarray(high / self.days)

    def cdf(self, count: Floats) -> Floats:
        chance = _poisson_lognormal_cdf(
            np.maximum(count, 0), self.mean + np.log(self.days), self.sd
        )
        return np.where(count >= 0, chance, 0)


def _poisson_lognormal_cdf(count: Floats, log_mean: Floats, sd: Floats) -> Floats:
    """The count is at most k when a Gamma(k + 1) waiting time outlasts the rate.

    The narrower of the two is integrated by quadrature and the other exactly, so the integrand is
    smooth.
    """
    count, log_mean, sd = np.broadcast_arrays(count, log_mean, sd)
    chance = np.empty(count.shape)
    wide = sd**2 * (count + 0.5) > 1
    counts, which = np.unique(count[wide], return_inverse=True)
    log_waits = np.log(gammaincinv(counts + 1, ndtr(_NODES)[:, None]))[:, which]
    chance[wide] = _WEIGHTS @ ndtr((log_waits - log_mean[wide]) / sd[wide])
    rates = np.exp(log_mean[~wide] + sd[~wide] * _NODES[:, None])
    chance[~wide] = _WEIGHTS @ pdtr(count[~wide], rates)
    return chance
