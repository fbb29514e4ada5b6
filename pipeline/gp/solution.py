"""The dense linear algebra: one factorised covariance and all that follows from it.

Letters follow Rasmussen and Williams (2006): C is the covariance of the observations, Q its inverse
and alpha = Q (t - mean). Only C's lower triangle is filled; LAPACK sees it transposed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from pipeline.arrays import Floats
from pipeline.gp.data import Data, strips
from pipeline.gp.likelihoods import Revision
from pipeline.gp.prior import Prior

SETTLED_SHIFT = 0.025  # in posterior sds; the next revision would be smaller still
_MOST_REVISIONS = 50


@dataclass(frozen=True)
class Solution:
    prior: Prior
    data: Data

    @property
    def own_noise(self) -> Floats:
        return self.prior.noise / self.data.weights

    @property
    def noise(self) -> Floats:
        """What C holds on its diagonal beyond the surface's variance."""
        return self.own_noise + self.data.stand_ins.variances

    @cached_property
    def factor(self) -> Floats:
        """The upper Cholesky factor of C."""
        features = self.data.features
        covariance = np.zeros((len(self.data),) * 2)
        for rows, distance in self.data.distance_strips():
            covariance[rows, : rows.stop] = self.prior.kernel.at(distance)
        np.einsum("ii->i", covariance)[:] += self.noise
        if features.size:
            blas.dsyrk(1.0, features, beta=1.0, c=covariance.T, overwrite_c=True)
        factor: Floats
        factor, failed = lapack.dpotrf(covariance.T, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the covariance is singular: raise the noise variance")
        return factor

    @cached_property
    def q(self) -> Floats:
        q: Floats = lapack.dpotri(self.factor)[0].T
        for rows in strips(len(q), 128):  # mirrored in place: fresh memory costs more than this
            q[: rows.start, rows] = q[rows, : rows.start].T
            q[rows, rows] += np.tril(q[rows, rows], -1).T
        return q

    @cached_property
    def alpha(self) -> Floats:
        return self.solve(self.data.stand_ins.values - self.prior.mean)

    def solve(self, right: Floats) -> Floats:
        """Q @ right"""
        solved: Floats = lapack.dpotrs(self.factor, right)[0] if right.size else right
        return solved

    @cached_property
    def revision(self) -> Revision:
        """Equation 5.12 predicts each point from the others; the observations then answer."""
        old, q = self.data.stand_ins, self.q.diagonal()
        variance = np.maximum(1 / q - old.variances, self.own_noise)
        return self.data.observations.revise(old, old.values - self.alpha / q, variance)

    @property
    def revised_data(self) -> Data:
        return self.data.with_stand_ins(self.revision.stand_ins)

    def settled(self) -> "Solution":
        """The solution whose stand-ins agree with the observations."""
        solution = self
        for _ in range(_MOST_REVISIONS):
            if solution.revision.shift < SETTLED_SHIFT:
                break
            solution = Solution(self.prior, solution.revised_data)
        return solution

    @cached_property
    def log_likelihood(self) -> float:
        """Equation 2.30."""
        misfit = (self.data.stand_ins.values - self.prior.mean) @ self.alpha
        volume = 2 * np.log(self.factor.diagonal()).sum() + len(self.data) * np.log(2 * np.pi)
        return float(-0.5 * (misfit + volume)) + self.revision.log_likelihood

    def gradient_and_information(self) -> tuple[Floats, Floats]:
        """Equation 5.9 for the log parameters, and the average information (Gilmour et al. 1995).

        With D a derivative of C, both need only D alpha and the trace of Q D.
        """
        alpha, q = self.alpha, self.q
        count = len(self.prior.log_parameters)
        d_alpha, traces = np.zeros((count, len(alpha))), np.zeros(count)
        for rows, distance in self.data.distance_strips():
            q_strip = q[rows, : rows.stop].copy()
            q_strip[:, rows] /= 2
            for i, d in enumerate(self.prior.kernel.derivatives(distance)):
                traces[i] += 2 * np.vdot(q_strip, d)
                d_alpha[i, rows] += d @ alpha[: rows.stop]
                d_alpha[i, : rows.start] += alpha[rows] @ d[:, : rows.start]
        d_alpha[-1], traces[-1] = self.own_noise * alpha, self.own_noise @ q.diagonal()
        return (d_alpha @ alpha - traces) / 2, d_alpha @ self.solve(d_alpha.T) / 2
