"""How much two stations differ, by distance: in the data, and as the model has it."""

from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Floats
from pipeline.demand.model import DemandModel

_BINS = 18  # each with as many pairs
_PAIRS = 60_000


@dataclass(frozen=True)
class Variogram:
    """Half the mean squared difference, on the model's scale."""

    distance_m: Floats
    empirical: Floats
    fitted: Floats


def variogram(model: DemandModel, values: Floats, days: Floats) -> Variogram:
    """The fitted curve comes from drawing the same pairs from the model, whatever its family."""
    rng, xy_m = np.random.default_rng(0), model.network.xy_m
    # Random pairs are rarely close, so each station's neighbours are added.
    _, neighbours = model.network.stations.neighbours
    close = np.stack([np.indices(neighbours.shape)[0].ravel(), neighbours.ravel()])
    pairs = np.hstack([close, rng.integers(len(xy_m), size=(2, _PAIRS))])
    distance_m = np.hypot(*(xy_m[pairs[0]] - xy_m[pairs[1]]).T)
    longest_m = np.median(distance_m[-_PAIRS:])
    kept = (pairs[0] != pairs[1]) & (distance_m <= longest_m)
    pairs, distance_m = pairs[:, kept], distance_m[kept]
    bins = np.argsort(np.argsort(distance_m)) * min(_BINS, len(xy_m) // 2) // len(distance_m)

    def average(of: Floats) -> Floats:
        return np.asarray(np.bincount(bins, of) / np.bincount(bins))

    drawn = model.family.draw(_prior_pairs(model, pairs, rng), days[pairs], rng)
    empirical, fitted = (average((a - b) ** 2 / 2) for a, b in (values[pairs], drawn))
    return Variogram(average(distance_m), empirical, fitted)


def _prior_pairs(model: DemandModel, pairs: np.ndarray, rng: np.random.Generator) -> Floats:
    """Two stations' noisy values, whose difference has the prior's variance."""
    prior, data = model.posterior.prior, model.posterior.data
    apart = np.linalg.norm(data.x[pairs[0]] - data.x[pairs[1]], axis=1)
    own = np.sqrt(prior.kernel.variance - prior.kernel.at(apart) + prior.noise)
    trend = data.features @ model.posterior.feature_weights
    # They share a level as busy as the data's there, since counts vary with their level.
    level = (model.posterior.held_out().mean - trend)[pairs].mean(axis=0)
    return np.asarray(level + trend[pairs] + own * rng.normal(size=pairs.shape))
