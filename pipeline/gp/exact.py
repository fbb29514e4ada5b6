"""The exact posterior, with the letters and equation numbers of Rasmussen and Williams (2006)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import blas, lapack

from pipeline.gp.arrays import Floats, Ints
from pipeline.gp.data import Data, strips
from pipeline.gp.kernels import Prior
from pipeline.gp.likelihoods import Poisson, Revision

SETTLED_SHIFT = 0.025  # in posterior sds; the next revision would be smaller still
_MOST_REVISIONS = 50


@dataclass(frozen=True)
class Solution:
    """C is the covariance of the observations t, Q its inverse, and alpha = Q (t - mean)."""

    prior: Prior
    data: Data

    @cached_property
    def alpha(self) -> Floats:
        return self.solve(self.data.stand_ins.values - self.prior.mean)

    @cached_property
    def log_likelihood(self) -> float:
        """Equation 2.30."""
        misfit = (self.data.stand_ins.values - self.prior.mean) @ self.alpha
        volume = len(self.data) * np.log(2 * np.pi) - 2 * np.log(self.root.diagonal()).sum()
        return float(-0.5 * (misfit + volume)) + self.revision.log_likelihood

    def cross_covariance(self, points: Floats, features: Floats) -> Floats:
        """k, between each new point and each observation."""
        k = self.prior.kernel(points, self.data.x)
        return k + features @ self.data.features.T if features.size else k

    def update(self, residuals: Floats, points: Floats, features: Floats) -> tuple[Floats, Floats]:
        """Equations 2.25 and 2.26: k'Q residuals joins the mean, and k'Q k leaves the variance."""
        k = self.cross_covariance(points, features)
        whitened = blas.dtrmm(1.0, self.root, k.T, trans_a=True)
        return k @ self.solve(residuals), np.einsum("ij,ij->j", whitened, whitened)

    def at_own_points(self) -> tuple[Floats, Floats]:
        """The surface's mean and variance where k is a column of C less its noise."""
        noise = self.data.noise(self.prior)
        return self.data.stand_ins.values - noise * self.alpha, noise - noise**2 * self.q_diagonal

    def held_out(self, groups: Ints) -> tuple[Floats, Floats]:
        """Equation 5.12, by blocks: the same, given only the points of other groups."""
        error, variance = self.alpha / self.q_diagonal, 1 / self.q_diagonal
        for group in np.flatnonzero(np.bincount(groups) > 1):
            rows = np.flatnonzero(groups == group)
            own = self.root.T.take(rows, axis=1)
            covariance = np.linalg.inv(own.T @ own)
            error[rows], variance[rows] = covariance @ self.alpha[rows], covariance.diagonal()
        return self.data.stand_ins.values - error, variance - self.data.noise(self.prior)

    # Linear algebra. Only the lower triangle of C is filled, and LAPACK sees it transposed.

    @cached_property
    def root(self) -> Floats:
        """The inverse of C's upper Cholesky factor, so that Q = root @ root.T."""
        factor, failed = lapack.dpotrf(self.data.covariance(self.prior).T, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the covariance is singular: raise the noise variance")
        return np.asarray(lapack.dtrtri(factor, overwrite_c=True)[0])

    @cached_property
    def q_diagonal(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.root, self.root))

    def q(self, precision: DTypeLike = float) -> Floats:
        lauum = lapack.get_lapack_funcs("lauum", dtype=precision)
        q: Floats = lauum(self.root.astype(precision), overwrite_c=True)[0].T
        for rows in strips(len(q), 128):  # mirrored in place: fresh memory costs more than this
            q[: rows.start, rows] = q[rows, : rows.start].T
            q[rows, rows] += np.tril(q[rows, rows], -1).T
        return q

    def solve(self, right: Floats) -> Floats:
        """Q @ right"""
        return self.root @ (self.root.T @ right)

    # Counts stand in as Gaussian observations, which are revised until they agree.

    @cached_property
    def revision(self) -> Revision:
        """The observations' answer to each point's prediction from all the others."""
        if not isinstance(observations := self.data.observations, Poisson):
            return Revision(self.data.stand_ins)
        old, q = self.data.stand_ins, self.q_diagonal
        variance = np.maximum(1 / q - old.variances, self.prior.noise / self.data.weights)
        return observations.revise(old, old.values - self.alpha / q, variance)

    @property
    def revised_data(self) -> Data:
        return self.data.with_stand_ins(self.revision.stand_ins)

    def settled(self) -> "Solution":
        solution, _ = self, self.root  # a singular covariance is refused now, not at first use
        for _ in range(_MOST_REVISIONS):
            if solution.revision.shift < SETTLED_SHIFT:
                break
            solution = Solution(self.prior, solution.revised_data)
        return solution
