"""A prior conditioned on data: predictions, joint samples and held-out predictions."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from pipeline.gp.approximate import MOST_DIMENSIONS, Patch, expanded_update, overlapping_patches
from pipeline.gp.arrays import Floats, Ints
from pipeline.gp.data import Data, as_features, as_rows
from pipeline.gp.exact import Solution
from pipeline.gp.kernels import Prior
from pipeline.gp.likelihoods import Observations
from pipeline.gp.sampling import Waves
from pipeline.gp.threads import own_threads

EXACT_POINTS = 4000  # past this, each district is conditioned on its surroundings alone
GRID_TOLERANCE = 4e-4
MOST_SAMPLE_VALUES = 50_000_000
_CHUNK = 1024


@dataclass(frozen=True)
class Prediction:
    mean: Floats
    variance: Floats  # of the surface
    noise: float
    samples: Floats  # joint draws of the surface, one a row

    @property
    def noisy_variance(self) -> Floats:
        return self.variance + self.noise


@dataclass(frozen=True)
class Posterior:
    prior: Prior
    data: Data
    patches: tuple[Patch, ...]

    @classmethod
    def of(cls, prior: Prior, data: Data) -> "Posterior":
        if len(data) > EXACT_POINTS:
            return cls(prior, data, overlapping_patches(prior, data))
        return cls.exact(Solution(prior, data).settled())

    @classmethod
    def exact(cls, solution: Solution) -> "Posterior":
        rows = np.arange(len(solution.data))
        return cls(solution.prior, solution.data, (Patch(solution, rows, rows),))

    @property
    def is_exact(self) -> bool:
        return len(self.patches) == 1

    @property
    def log_likelihood(self) -> float | None:
        """The log marginal likelihood; None past `EXACT_POINTS`."""
        return self.patches[0].solution.log_likelihood if self.is_exact else None

    @property
    def feature_weights(self) -> Floats:
        """Their posterior mean."""
        solutions = (patch.solution for patch in self.patches)
        return np.asarray(np.mean([s.data.features.T @ s.alpha for s in solutions], axis=0))

    def predict(
        self,
        points: ArrayLike,
        features: ArrayLike | None = None,
        *,
        samples: int = 0,
        seed: int = 0,
        tolerance: float = 0.0,
    ) -> Prediction:
        """Exact by default; a `tolerance` such as `GRID_TOLERANCE` is far faster at many points."""
        rows = as_rows(points)
        with own_threads() as pool:
            return self._predict(
                rows, features, lambda w: w.at(rows), samples, seed, tolerance, pool
            )

    def predict_grid(
        self,
        axes: Sequence[Floats],
        features: ArrayLike | None = None,
        *,
        samples: int = 0,
        seed: int = 0,
        tolerance: float = GRID_TOLERANCE,
    ) -> Prediction:
        """At `grid_points(axes)`, with means and variances within `tolerance` of exact."""
        rows = as_rows(grid_points(axes))
        with own_threads() as pool:
            return self._predict(
                rows, features, lambda w: w.on_grid(axes), samples, seed, tolerance, pool
            )

    def means(self, values: Floats, points: ArrayLike, features: ArrayLike | None = None) -> Floats:
        """Points x columns: the mean, from zero, had each column of `values` been observed."""
        rows = as_rows(points)
        columns, means = as_features(features, len(rows)), np.empty((len(rows), values.shape[1]))

        def fill(solution: Solution, weights: Floats, own: Ints) -> None:
            means[own] = solution.cross_covariance(rows[own], columns[own]) @ weights

        with own_threads() as pool:
            for patch, picked in self._assign(rows):
                own, weights = (
                    np.arange(len(rows))[picked],
                    patch.solution.solve(values[patch.members]),
                )
                chunks = np.array_split(own, len(own) // 32 + 1)  # small enough to stay in cache
                list(pool.map(partial(fill, patch.solution, weights), chunks))
        return means

    @own_threads()
    def covariance(
        self, points: ArrayLike, features: ArrayLike | None = None
    ) -> tuple[Floats, Floats]:
        """The surface's mean and joint covariance. Points of two patches count as unrelated."""
        rows = as_rows(points)
        columns = as_features(features, len(rows))
        mean, covariance = np.empty(len(rows)), np.zeros((len(rows), len(rows)))
        for patch, picked in self._assign(rows):
            own = np.arange(len(rows))[picked]
            k = patch.solution.cross_covariance(rows[own], columns[own])
            before = self.prior.kernel(rows[own], rows[own]) + columns[own] @ columns[own].T
            mean[own] = self.prior.mean + k @ patch.solution.alpha
            covariance[np.ix_(own, own)] = before - k @ patch.solution.solve(k.T)
        return mean, covariance

    def held_out(self, groups: ArrayLike | None = None) -> Prediction:
        """Each training point predicted without its group; by default, without itself alone."""
        labels = np.arange(len(self.data)) if groups is None else np.asarray(groups)
        codes = np.unique(labels, return_inverse=True)[1]
        return self._gathered(lambda patch: patch.solution.held_out(codes[patch.members]))

    def at_training_points(self) -> Prediction:
        """What `predict` gives there, for next to nothing."""
        return self._gathered(lambda patch: patch.solution.at_own_points())

    @own_threads()
    def _gathered(self, answer: Callable[[Patch], tuple[Floats, Floats]]) -> Prediction:
        moments = np.empty((2, len(self.data)))
        for patch in self.patches:
            moments[:, patch.core] = np.array(answer(patch))[:, : len(patch.core)]
        mean, variance = moments
        return Prediction(mean, np.maximum(variance, 0), self.prior.noise, moments[:0])

    def _predict(
        self,
        points: Floats,
        given_features: ArrayLike | None,
        evaluate: Callable[[Waves], Floats],
        samples: int,
        seed: int,
        tolerance: float,
        pool: Executor,
    ) -> Prediction:
        """A sample is a prior draw moved to fit the data (Matheron)."""
        features, prior, data = as_features(given_features, len(points)), self.prior, self.data
        if (points.shape[1], features.shape[1]) != (data.x.shape[1], data.features.shape[1]):
            raise ValueError("new points need the dimensions and features of the training points")
        if samples * (len(points) + len(data)) > MOST_SAMPLE_VALUES:
            raise ValueError(f"samples x points is over {MOST_SAMPLE_VALUES:,}: lower `samples`")
        rng = np.random.default_rng(seed)
        # Column 0 is the mean, which starts from a draw of zero.
        drawn, values = np.zeros((len(data), samples + 1)), np.zeros((len(points), samples + 1))
        for column in range(1, samples + 1):
            waves = Waves.draw(prior.kernel, points.shape[1], rng)
            weights = rng.normal(size=features.shape[1])
            drawn[:, column] = waves.at(data.x) + data.features @ weights
            values[:, column] = evaluate(waves) + features @ weights
        noise = rng.normal(size=drawn.shape) * (np.arange(samples + 1) > 0)
        variance = prior.kernel.variance + (features**2).sum(axis=1)
        for patch, rows in self._assign(points):
            errors = noise[patch.members] * np.sqrt(patch.solution.data.noise(prior))[:, None]
            observed = patch.solution.data.stand_ins.values[:, None]
            residuals = observed - prior.mean - drawn[patch.members] - errors
            update, explained = _update(
                patch.solution, residuals, points[rows], features[rows], tolerance, pool
            )
            values[rows] += prior.mean + update
            variance[rows] -= explained
        return Prediction(values[:, 0], np.maximum(variance, 0), prior.noise, values[:, 1:].T)

    def _assign(self, points: Floats) -> Iterator[tuple[Patch, Ints | slice]]:
        """A point belongs to the patch of its nearest training point."""
        if self.is_exact:
            yield self.patches[0], slice(None)
            return
        _, nearest = KDTree(self.data.x).query(points)
        for patch in self.patches:
            yield patch, np.flatnonzero(np.isin(nearest, patch.core))


def _update(
    solution: Solution,
    residuals: Floats,
    points: Floats,
    features: Floats,
    tolerance: float,
    pool: Executor,
) -> tuple[Floats, Floats]:
    if tolerance and len(points) > _CHUNK and points.shape[1] <= MOST_DIMENSIONS:
        return expanded_update(solution, residuals, points, features, tolerance, pool)
    chunks = np.array_split(np.arange(len(points)), len(points) // _CHUNK + 1)
    parts = [solution.update(residuals, points[rows], features[rows]) for rows in chunks]
    means, variances = map(np.concatenate, zip(*parts, strict=True))
    return means, variances


def grid_points(axes: Sequence[Floats]) -> Floats:
    """Every combination of the axes' values, the first varying fastest."""
    mesh = np.meshgrid(*axes[::-1], indexing="ij", copy=False)[::-1]
    return np.stack(mesh).reshape(len(axes), -1).T


@own_threads()
def condition(
    prior: Prior,
    x: ArrayLike,
    observations: Observations,
    features: ArrayLike | None = None,
    *,
    weights: ArrayLike = 1,
) -> Posterior:
    """The posterior under fixed hyperparameters."""
    return Posterior.of(prior, Data.checked(x, observations, features, weights))
