"""How far a station strays from the surface, which depends on how busy the place is.

Busy districts are more even, in log units, than middling ones, and quiet ones at night are nearly
all zeros. One noise variance would make intervals too wide there and expected rides too high.
"""

from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Floats
from pipeline.gp import Posterior

_KNOT_QUANTILES = np.linspace(0.05, 0.95, 5)
_LOG_FACTORS = np.linspace(-3, 2, 101)[:, None]
_PRIOR_SD = 0.4  # of a log factor: a few dozen stations barely move it


@dataclass(frozen=True)
class StationNoise:
    levels: Floats
    variances: Floats

    @classmethod
    def constant(cls, variance: float) -> "StationNoise":
        return cls(np.zeros(1), np.array([variance]))

    @classmethod
    def calibrated(cls, posterior: Posterior) -> "StationNoise":
        """At each of five levels, the variance that best explains the leave-one-out errors."""
        left_out, stand_ins = posterior.held_out(), posterior.data.stand_ins
        levels = np.unique(np.quantile(left_out.mean, _KNOT_QUANTILES))
        shares = np.array([np.interp(left_out.mean, levels, knot) for knot in np.eye(len(levels))])
        candidates = left_out.noise * np.exp(_LOG_FACTORS)
        variance = candidates / posterior.data.weights + left_out.variance + stand_ins.variances
        misfit = np.log(variance) + (stand_ins.values - left_out.mean) ** 2 / variance
        best = (misfit @ shares.T + (_LOG_FACTORS / _PRIOR_SD) ** 2).argmin(axis=0)
        return cls(levels, candidates[best, 0])

    def at(self, level: Floats) -> Floats:
        return np.asarray(np.interp(level, self.levels, self.variances))
