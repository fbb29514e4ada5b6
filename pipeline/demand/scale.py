"""The scales that models work on, and the way back to rides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from pipeline.arrays import Floats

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
