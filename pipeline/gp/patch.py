"""Exact conditioning on one set of points: all of them, or a district and its surroundings."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from pipeline.arrays import Floats, Ints
from pipeline.gp.data import Data, compact_groups, nearest_to, spread_out
from pipeline.gp.expansion import MOST_DIMENSIONS, Expansion
from pipeline.gp.prior import Prior
from pipeline.gp.solution import Solution

_CORE, _HALO, _ANCHORS = 700, 700, 200
_CHUNK = 1024


@dataclass(frozen=True)
class Patch:
    solution: Solution
    members: Ints  # the rows of all the data that the solution holds; the core's come first
    core: Ints  # the rows that this patch answers for

    def project(
        self, residuals: Floats, points: Floats, features: Floats, tolerance: float, pool: Executor
    ) -> tuple[Floats, Floats]:
        """k'Q residuals and k'Q k, where k includes the features' covariance."""
        solution, known = self.solution, self.solution.data.features
        weights = solution.solve(np.hstack([residuals, known]))
        if tolerance and len(points) > _CHUNK and points.shape[1] <= MOST_DIMENSIONS:
            expansion = Expansion(solution.prior.kernel, solution.data.x, weights, solution.q)
            linear, quadratic = expansion.evaluate(points, tolerance, pool)
        else:
            linear, quadratic = self._exactly(weights, points)
        whole = linear + features @ (known.T @ weights)
        count = residuals.shape[1]
        return whole[:, :count], quadratic + ((linear + whole)[:, count:] * features).sum(axis=1)

    def held_out(self, groups: Ints) -> tuple[Floats, Floats]:
        """The surface's mean and variance at each member, given only those of other groups."""
        alpha, q = self.solution.alpha, self.solution.q
        error, variance = alpha / q.diagonal(), 1 / q.diagonal()
        labels = groups[self.members]
        shared = np.flatnonzero(np.bincount(labels) > 1)
        for label in np.intersect1d(shared, groups[self.core]):
            rows = np.flatnonzero(labels == label)
            covariance = np.linalg.inv(q[np.ix_(rows, rows)])
            error[rows], variance[rows] = covariance @ alpha[rows], covariance.diagonal()
        return self.solution.data.stand_ins.values - error, variance - self.solution.noise

    def at_members(self) -> tuple[Floats, Floats]:
        """The surface's mean and variance at each member, given them all."""
        solution, noise = self.solution, self.solution.noise
        mean = solution.data.stand_ins.values - noise * solution.alpha
        return mean, noise - noise**2 * solution.q.diagonal()

    def _exactly(self, weights: Floats, points: Floats) -> tuple[Floats, Floats]:
        linear, quadratic = [], []
        for chunk in np.array_split(points, len(points) // _CHUNK + 1):
            k = self.solution.prior.kernel(chunk, self.solution.data.x)
            linear.append(k @ weights)
            whitened = solve_triangular(self.solution.factor, k.T, trans="T", check_finite=False)
            quadratic.append(np.einsum("ij,ij->j", whitened, whitened))
        return np.vstack(linear), np.concatenate(quadratic)


def overlapping_patches(prior: Prior, data: Data) -> tuple[Patch, ...]:
    """Districts, each conditioned on its neighbours too and on a thin sample of everywhere."""
    anchors = spread_out(data.x, _ANCHORS)
    patches = []
    for core in compact_groups(data.x, _CORE):
        halo = nearest_to(data.x[core], data.x, len(core) + _HALO)
        members = np.concatenate([core, np.setdiff1d(np.union1d(halo, anchors), core)])
        patches.append(Patch(Solution(prior, data[members]).settled(), members, core))
    return tuple(patches)
