"""How counts reach the Gaussian process, and how its predictions return to rides.

Rates are rides per open day; counts are totals over `days`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, gammaln, ndtr, ndtri, pdtr

from pipeline import gp
from pipeline.arrays import Floats

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(10)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_SUMMED = 3
_MEANS, _COUNTS = np.geomspace(1e-3, 400, 64), np.arange(560)
_CHANCES = np.exp(np.outer(np.log(_MEANS), _COUNTS) - _MEANS[:, None] - gammaln(_COUNTS + 1))


@dataclass(frozen=True)
class Scale:
    """Rides are per open day."""

    name: str
    from_rides: Callable[[Floats], Floats]
    to_rides: Callable[[Floats], Floats]
    signed: bool

    def counting_variance(self, level: Floats, days: Floats) -> Floats:
        """Of a Poisson count over `days`, on this scale, where the rate is at `level`."""
        rides = self.to_rides(np.abs(level) if self.signed else np.maximum(level, 0)) * days
        variance = np.empty_like(rides)
        for span in np.unique(days):
            values = self.from_rides(_COUNTS / span)
            table = _CHANCES @ values**2 - (_CHANCES @ values) ** 2
            variance[days == span] = np.interp(rides[days == span], _MEANS, table)
        return variance


LOG = Scale("log(1 + rides)", np.log1p, np.expm1, signed=False)
ASINH = Scale("asinh(rides)", np.arcsinh, np.sinh, signed=True)


def quantile_name(level: float) -> str:
    return f"p{round(100 * level):02}"


@dataclass(frozen=True)
class Forecast(ABC):
    """A station's rides at each place, noise included, from a normal variable's `mean` and `sd`."""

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

    def summary(self, levels: tuple[float, ...] = QUANTILES) -> pd.DataFrame:
        quantiles = {quantile_name(level): self.quantile(level) for level in levels}
        return pd.DataFrame({"expected": self.expected(), **quantiles})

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


@dataclass(frozen=True)
class Family:
    scale: Scale
    observe: Callable[[Floats, Floats], gp.Observations]  # from counts and open days
    forecast: Callable[[Floats, Floats, Floats], Forecast]  # from mean, sd and open days
    least_noise: Callable[[Floats, Floats], Floats]  # a variance, from the level and open days
    to_scale: Callable[[Floats], Floats] = np.asarray  # from the process's own units
    # What a station would show, on the scale, given the noisy process there and its open days.
    draw: Callable[[Floats, Floats, np.random.Generator], Floats] = lambda t, *_: t
    # What this family would map, from a map of the counts taken as normal, and their open days.
    from_normal: Callable[[Floats, float], Floats] = lambda level, _: level


def normal_on(scale: Scale) -> Family:
    return Family(
        scale,
        lambda count, days: gp.Gaussian(scale.from_rides(count / days)),
        partial(NormalForecast, scale=scale),
        scale.counting_variance,
    )


def _log_rate_behind(level: Floats, days: float) -> Floats:
    """The log(1 + rate) whose Poisson counts average `level` in logs, which is less."""
    averages = _CHANCES @ np.log1p(_COUNTS / days)
    return np.asarray(level + np.interp(level, averages, np.log1p(_MEANS / days) - averages))


NET = normal_on(ASINH)
LIKELIHOODS = {
    "log-normal": normal_on(LOG),
    "counts": Family(
        LOG,
        gp.Poisson,
        PoissonForecast,
        least_noise=lambda level, _: np.full_like(level, 0.005),  # Poisson's own comes on top
        to_scale=lambda t: np.logaddexp(0, t),
        draw=lambda t, days, rng: np.log1p(rng.poisson(days * np.exp(np.minimum(t, 20))) / days),
        from_normal=_log_rate_behind,
    ),
}
