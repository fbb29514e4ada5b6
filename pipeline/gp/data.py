"""Training data, checked once, and ways to cut it into compact groups."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from pipeline.gp.arrays import Floats, Ints
from pipeline.gp.kernels import Prior
from pipeline.gp.likelihoods import Observations, StandIns

_STRIP_CELLS = 32_768  # a strip and its temporaries stay in the processor's cache


@dataclass(frozen=True)
class Data:
    x: Floats  # points x dimensions
    features: Floats  # points x features; there may be none
    observations: Observations
    stand_ins: StandIns
    weights: Floats  # a point's noise variance is the prior's over this

    @classmethod
    def checked(
        cls,
        x: ArrayLike,
        observed: Observations,
        features: ArrayLike | None,
        weights: ArrayLike = 1,
    ) -> "Data":
        points, stand_ins = as_rows(x), observed.first_guess()
        if stand_ins.values.shape != (len(points),) or not len(points):
            raise ValueError("there must be at least one point, and one observation for each")
        if not np.isfinite(stand_ins.values).all():
            raise ValueError("observations must be finite")
        weights = np.broadcast_to(np.asarray(weights, float), len(points))
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise ValueError("weights must be positive and finite")
        return cls(points, as_features(features, len(points)), observed, stand_ins, weights)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Ints) -> "Data":
        return Data(*(getattr(self, field.name)[rows] for field in fields(self)))

    def with_stand_ins(self, stand_ins: StandIns) -> "Data":
        return replace(self, stand_ins=stand_ins)

    def noise(self, prior: Prior) -> Floats:
        """What the covariance holds on its diagonal beyond the surface's variance."""
        return prior.noise / self.weights + self.stand_ins.variances

    def covariance(self, prior: Prior) -> Floats:
        """The lower triangle of C = K + features features' + noise."""
        covariance = np.zeros((len(self), len(self)))
        for rows, distance in self.distance_strips():
            covariance[rows, : rows.stop] = prior.kernel.at(distance)
        np.einsum("ii->i", covariance)[:] += self.noise(prior)
        if self.features.size:
            blas.dsyrk(1.0, self.features, beta=1.0, c=covariance.T, overwrite_c=True)
        return covariance

    def distance_strips(self) -> Iterator[tuple[slice, Floats]]:
        """The lower triangle of the distance matrix, a few rows at a time."""
        for rows in strips(len(self), max(_STRIP_CELLS // len(self), 16)):
            yield rows, cdist(self.x[rows], self.x[: rows.stop])


def strips(rows: int, height: int) -> list[slice]:
    return [slice(top, min(top + height, rows)) for top in range(0, rows, height)]


def as_rows(values: ArrayLike) -> Floats:
    """One row a point; a flat array is points on a line."""
    array = np.asarray(values, float)
    if array.ndim not in (1, 2) or not np.isfinite(array).all():
        raise ValueError("points and features must be finite, one row a point")
    return array[:, None] if array.ndim == 1 else array


def as_features(features: ArrayLike | None, points: int) -> Floats:
    rows = np.empty((points, 0)) if features is None else as_rows(features)
    if len(rows) != points:
        raise ValueError(f"{len(rows)} rows of features were given for {points} points")
    return rows


def halves(coordinates: Floats) -> list[Ints]:
    """Split points, given as dimensions x points, at the median of their widest dimension."""
    widest = coordinates[np.ptp(coordinates, axis=1).argmax()]
    middle = len(widest) // 2
    return list(np.split(np.argpartition(widest, middle), [middle]))


def compact_groups(x: Floats, largest: int) -> list[Ints]:
    """Rows of `x` in equal boxes of at most `largest` points."""
    if len(x) <= largest:
        return [np.arange(len(x))]
    return [half[rows] for half in halves(x.T) for rows in compact_groups(x[half], largest)]


def nearest_to(group: Floats, x: Floats, count: int) -> Ints:
    """The `count` rows of `x` that lie closest to any point of a compact group."""
    outside = np.maximum(np.maximum(group.min(axis=0) - x, x - group.max(axis=0)), 0)
    likely = np.argsort((outside**2).sum(axis=1), kind="stable")[: 4 * count]
    return likely[np.argsort(KDTree(group).query(x[likely])[0], kind="stable")[:count]]


def spread_out(x: Floats, count: int) -> Ints:
    """About `count` rows of `x` that follow its density evenly."""
    return np.concatenate(compact_groups(x, 8))[:: max(len(x) // count, 1)]
