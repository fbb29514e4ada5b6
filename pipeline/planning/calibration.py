"""How far riders walk, from the closures in the user's own trips or else from New York's."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.spatial.distance import cdist

from pipeline.arrays import Floats
from pipeline.planning.closures import Closure
from pipeline.planning.walking import Ground, Walking

LEAST_CLOSURES = 15  # at different stations
_MOST_CLOSURES = 200
_STEP_M = 25.0
_WALKS_M = np.arange(100, 601, _STEP_M)
_DECAYS_M = (30.0, 40.0, 50.0, 60.0, 75.0, 95.0, 120.0)
_REACH_M = 800
_DAILY_SD = 0.1  # of a station's rides, over and above counting noise
_RESAMPLES = 1000

WALKINGS = tuple(Walking(float(walk), decay) for decay, walk in product(_DECAYS_M, _WALKS_M))


@dataclass(frozen=True)
class Calibration:
    """The best fit, and a 90% interval for its walk.

    Among close stations the model diverts nearly every ride, whatever the walk. Closures cannot
    show as much: neighbours may pick up less than it says, by a share of up to `shortfall`.
    """

    best: Walking
    walk_interval_m: tuple[float, float]
    shortfall: float
    closures: int = 0  # that the user's trips hold
    is_local: bool = False

    @property
    def walkings(self) -> tuple[Walking, Walking, Walking]:
        """The best, then those with the least and the most diversion."""
        least, most = (replace(self.best, walk_m=walk_m) for walk_m in self.walk_interval_m)
        return self.best, least, most

    @property
    def note(self) -> str:
        if self.is_local:
            return f"Diversion is estimated from {self.closures} closures in these trips."
        return (
            "Diversion uses New York's values of March 2024, since an estimate needs "
            f"{LEAST_CLOSURES} closures and these trips hold {self.closures or 'none'}."
        )

    def describe(self) -> dict[str, Any]:
        """For the manifest."""
        return {
            "source": "these trips" if self.is_local else "New York, March 2024",
            "closures": self.closures,
            **asdict(self.best),
            "walk_interval_m": list(self.walk_interval_m),
            "shortfall": self.shortfall,
        }


# As fitted to March 2024, with the interval made wider for use elsewhere.
NEW_YORK = Calibration(Walking(375.0, 50.0), (275.0, 475.0), shortfall=0.2)


def calibrate(closures: Sequence[Closure], water: shapely.Geometry) -> Calibration:
    """Weighted least squares on the neighbours' rides, with closures resampled for the interval."""
    count = len({closure.group for closure in closures})
    if count < LEAST_CLOSURES:
        return replace(NEW_YORK, closures=count)
    largest = sorted(closures, key=lambda closure: -closure.lost.sum())[:_MOST_CLOSURES]
    gains = predicted_gains(largest, water)
    groups = [closure.group for closure in largest]

    def summed(values: Iterable[Any]) -> Floats:
        return np.asarray(pd.DataFrame(values, groups).groupby(level=0).sum())

    by_group = summed(map(misfit, largest, gains))
    weights = np.random.default_rng(0).dirichlet(np.ones(len(by_group)), _RESAMPLES)
    best = WALKINGS[fit := by_group.sum(axis=0).argmin()]
    walks_m = [WALKINGS[each].walk_m for each in (weights @ by_group).argmin(axis=1)]
    low_m, high_m = np.quantile(walks_m, [0.05, 0.95]).tolist()
    interval_m = min(low_m, best.walk_m) - _STEP_M / 2, max(high_m, best.walk_m) + _STEP_M / 2
    seen = weights @ summed((closure.seen - closure.usual).sum() for closure in largest)
    predicted = weights @ summed(gain[fit].sum() for gain in gains)
    shortfall = float(np.clip(1 - np.quantile(seen / predicted, 0.05), 0, 1).round(2))
    return Calibration(best, interval_m, shortfall, count, is_local=True)


def predicted_gains(closures: Sequence[Closure], water: shapely.Geometry) -> list[Floats]:
    """For each closure, what each neighbour (columns) picks up under each of WALKINGS (rows)."""
    ground = Ground(np.vstack([closure.shut_m for closure in closures]), _REACH_M, water)
    return [_gains(closure, ground) for closure in closures]


def misfit(closure: Closure, gains: Floats) -> Floats:
    variance = 1 + closure.usual + (_DAILY_SD * closure.usual) ** 2
    return np.asarray(((closure.seen - closure.usual - gains) ** 2 / variance).sum(axis=1))


def _gains(closure: Closure, ground: Ground) -> Floats:
    """The shut stations' riders choose again, among the open ones and not riding."""
    cells = np.unique(ground.around(closure.shut_m)[0])
    centres_m = ground.centres_m(cells)
    to_shut_m, to_open_m = cdist(centres_m, closure.shut_m), cdist(centres_m, closure.open_m)
    gains = []
    for decay_m in _DECAYS_M:
        # Odds are scaled so that only those of not riding depend on the walk.
        shut, running = np.exp(-to_shut_m / decay_m), np.exp(-to_open_m / decay_m)
        after = np.exp(-_WALKS_M / decay_m)[:, None] + running.sum(axis=1)
        before = ground.riders(cells) / (after + shut.sum(axis=1))
        stranded = before * ((closure.lost / (before @ shut)) @ shut.T)
        gains.append((stranded / after) @ running[:, closure.is_neighbour])
    return np.vstack(gains)
