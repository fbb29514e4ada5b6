"""Covariate effects that bend, combine, and change from one district to the next.

They are a second Gaussian process, over covariates and position together. Its values at a few
landmarks span most of it (the Nyström method), so it joins the model as ordinary features.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Flags, Floats
from pipeline.gp import matern

_KERNEL = matern(variance=0.12)
_COLUMN_SCALE = 3.5  # standard deviations of a column, and
_DISTANCE_SCALE_M = 7000  # metres, over which an effect changes
_LANDMARKS = 96


@dataclass(frozen=True)
class Interactions:
    graded: Flags  # the columns that take part: a class adds nothing to position
    landmarks: Floats
    whitening: Floats

    @classmethod
    def of(cls, columns: Floats, xy_m: Floats) -> "Interactions":
        """From the stations' standardised columns; no rides are involved."""
        from scipy.cluster.vq import kmeans2

        graded = np.array([len(np.unique(column)) > 2 for column in columns.T], bool)
        points = np.unique(_joint(columns[:, graded], xy_m), axis=0)
        count = min(_LANDMARKS, len(points))
        with warnings.catch_warnings(action="ignore"):  # an empty cluster keeps its first landmark
            landmarks, _ = kmeans2(points, count, minit="points", rng=0)
        factor = np.linalg.cholesky(_KERNEL(landmarks, landmarks) + 1e-6 * np.eye(count))
        return cls(graded, landmarks, np.linalg.inv(factor).T)

    def features(self, columns: Floats, xy_m: Floats) -> Floats:
        return _KERNEL(_joint(columns[:, self.graded], xy_m), self.landmarks) @ self.whitening


def _joint(columns: Floats, xy_m: Floats) -> Floats:
    return np.hstack([columns / _COLUMN_SCALE, xy_m / _DISTANCE_SCALE_M])
