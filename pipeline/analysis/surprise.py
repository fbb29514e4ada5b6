"""How unlikely a count is, given a baseline, and which of many such chances to believe."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from pipeline.arrays import Flags, Floats

FALSE_DISCOVERY_RATE = 0.05
GROUPING = 2.0  # riders arrive together: real counts vary 1.7 to 2.7 times as much as Poisson's
_WOBBLES = np.geomspace(0.1, 2, 30)  # how much a station's rate may vary, as a share of itself
_BULK = 0.25  # the two-sided chance at which the spread is matched
_INFORMATIVE_RIDES = 5


@dataclass(frozen=True)
class Expectation:
    """A negative binomial count at each station."""

    mean: Floats
    weight: Floats  # rides expected for each baseline ride: the less baseline, the less certain
    wobble: float = float(_WOBBLES[0])

    def __getitem__(self, rows: Flags) -> "Expectation":
        return Expectation(self.mean[rows], self.weight[rows], self.wobble)

    def at_most(self, count: Floats | float) -> Floats:
        size, success = self._parameters(self.mean)
        return np.asarray(betainc(size, count + 1, success))

    def at_least(self, count: Floats) -> Floats:
        """One ride is added to the baseline, where none may have been bad luck."""
        size, success = self._parameters(self.mean + self.weight)
        return np.where(count > 0, betainc(np.maximum(count, 1), size, 1 - success), 1)

    def fitted_to(self, count: Floats) -> "Expectation":
        """The least wobble that explains the bulk of the counts. A few wild ones do not move it."""
        rows = self.mean >= _INFORMATIVE_RIDES
        for wobble in _WOBBLES.tolist():
            trial = Expectation(self.mean, self.weight, wobble)
            tail = np.minimum(trial[rows].at_most(count[rows]), trial[rows].at_least(count[rows]))
            if (2 * tail < _BULK).sum() <= _BULK * rows.sum() + 1:
                break
        return trial

    def _parameters(self, mean: Floats) -> tuple[Floats, Floats]:
        over_poisson = GROUPING * (1 + self.weight) + self.wobble**2 * mean
        return np.maximum(mean, 1e-9) / (over_poisson - 1), 1 / over_poisson


def discoveries(chances: Floats) -> Flags:
    """Benjamini and Hochberg (1995): few of these are expected to be false alarms."""
    ranked = np.sort(chances)
    passing = ranked <= FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / len(ranked)
    return np.asarray(chances <= ranked[passing].max(initial=-1))
