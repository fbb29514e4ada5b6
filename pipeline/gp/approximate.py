"""Two approximations to exact.py: for very many new points, and for very many observations.

An expansion gives w'k(p) and k(p)'Q k(p) in time linear in the number of points. Within a box,
the covariance to a distant training point is smooth, so a low-degree polynomial stands in for it.
Halving the box again and again folds ever more training points into the polynomial, until only the
few close ones need the kernel itself.

A patch answers for one district, conditioned on that and its surroundings alone.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import inf

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from numpy.typing import DTypeLike
from scipy.spatial.distance import cdist

from pipeline.gp.arrays import Flags, Floats, Ints
from pipeline.gp.data import Data, compact_groups, halves, nearest_to, spread_out, strips
from pipeline.gp.exact import Solution
from pipeline.gp.kernels import Kernel, Prior

MOST_DIMENSIONS = 3
_CORE, _HALO, _ANCHORS = 700, 700, 200
_ORDER = 9
_LEAF_POINTS = 1024
_MOST_CLOSE = 0.3  # with more of its basis this close, a box gains less than narrowing costs
_ERRORS_ADDING_UP = 50  # those of single training points, over all the boxes that hold a place
_BRANCH_LEVELS = 3  # the boxes at this depth are shared among threads
_ALWAYS_NEAR = 1.25  # in half-widths from the centre: a narrow peak could hide between the nodes


@dataclass(frozen=True)
class Patch:
    solution: Solution
    members: Ints  # the rows of all the data that the solution holds; the core's come first
    core: Ints  # the rows that this patch answers for


def overlapping_patches(prior: Prior, data: Data) -> tuple[Patch, ...]:
    """Districts, each conditioned on its neighbours too and on a thin sample of everywhere."""
    anchors = spread_out(data.x, _ANCHORS)
    patches = []
    for core in compact_groups(data.x, _CORE):
        halo = nearest_to(data.x[core], data.x, len(core) + _HALO)
        members = np.concatenate([core, np.setdiff1d(np.union1d(halo, anchors), core)])
        patches.append(Patch(Solution(prior, data[members]).settled(), members, core))
    return tuple(patches)


def expanded_update(
    solution: Solution,
    residuals: Floats,
    points: Floats,
    features: Floats,
    tolerance: float,
    pool: Executor,
) -> tuple[Floats, Floats]:
    """`Solution.update` to within `tolerance`. The features' part of k is added exactly."""
    known, count = solution.data.features, residuals.shape[1]
    weights = solution.solve(np.hstack([residuals, known]))
    q = solution.q(_precision(solution, weights, tolerance))
    expansion = Expansion(solution.prior.kernel, solution.data.x, weights.astype(q.dtype), q)
    linear, quadratic = expansion.evaluate(points, tolerance, pool)
    whole = linear + features @ (known.T @ weights)
    return whole[:, :count], quadratic + ((linear + whole)[:, count:] * features).sum(axis=1)


def _precision(solution: Solution, weights: Floats, tolerance: float) -> DTypeLike:
    """Single, which halves the work, if its rounding is lost in the tolerance."""
    variance = solution.prior.kernel.variance
    sums = variance**2 * solution.q_diagonal.sum() + variance * np.abs(weights).sum(axis=0).max()
    return np.float32 if sums * np.finfo(np.float32).eps < tolerance * min(variance, 1) else float


@dataclass(frozen=True)
class _Box:
    centre: Floats
    half_width: Floats

    @classmethod
    def around(cls, coordinates: Floats) -> "_Box":
        low, high = coordinates.min(axis=1), coordinates.max(axis=1)
        least = max(1e-3 * (high - low).max(), 1e-9)
        return cls((low + high) / 2, np.maximum((high - low) / 2, least))

    def is_close(self, x: Floats) -> Flags:
        reach = self.half_width + (_ALWAYS_NEAR - 1) * self.half_width.max()
        return np.asarray((np.abs(x - self.centre) < reach).all(axis=1))

    def polynomials(self, points: Floats) -> Floats:
        """Polynomials x points."""
        degrees, _, _, kept = _chebyshev(len(self.centre))
        return _products((points - self.centre) / self.half_width, degrees[kept])


@dataclass(frozen=True)
class Expansion:
    """Weights and a quadratic form over a basis: the `near` covariances, then any polynomials."""

    kernel: Kernel
    near: Floats
    weights: Floats
    form: Floats
    box: _Box | None = None

    def evaluate(self, points: Floats, tolerance: float, pool: Executor) -> tuple[Floats, Floats]:
        """Points x weight columns, and the form's value at each point."""
        linear, quadratic = np.empty((len(points), self.weights.shape[1])), np.empty(len(points))

        def fill(branch: _Branch) -> None:
            for parent, coordinates, rows in _split(branch, tolerance):
                leaf = parent._narrowed(_Box.around(coordinates), tolerance)
                basis = leaf._basis(coordinates.T)
                linear[rows] = basis.T @ leaf.weights
                quadratic[rows] = np.einsum("ij,ij->j", basis, leaf.form @ basis)

        root = self, np.ascontiguousarray(points.T), np.arange(len(points))
        list(pool.map(fill, _split(root, tolerance, _BRANCH_LEVELS)))
        return linear, quadratic

    def _basis(self, points: Floats) -> Floats:
        covariances = self.kernel.at(cdist(self.near, points).astype(self.form.dtype, copy=False))
        if not self.box:
            return covariances
        return np.vstack([covariances, self.box.polynomials(points)], dtype=self.form.dtype)

    def _narrowed(self, box: _Box, tolerance: float) -> "Expansion":
        close = box.is_close(self.near)
        if close.size and close.mean() > _MOST_CLOSE:
            return self
        _, nodes, to_coefficients, kept = _chebyshev(len(box.centre))
        at_nodes = self._basis(box.centre + nodes * box.half_width)
        coefficients = at_nodes @ to_coefficients.astype(self.form.dtype)
        # The dropped coefficients bound a covariance's error, which its weights then magnify.
        error = np.abs(coefficients[: len(close), ~kept]).sum(axis=1)
        sizes = np.maximum(np.sqrt(np.abs(self.form.diagonal())), np.abs(self.weights).max(axis=1))
        allowed = tolerance / _ERRORS_ADDING_UP * min(np.sqrt(self.kernel.variance), 1)
        near = np.flatnonzero(close | (error * sizes[: len(close)] > allowed))
        folded = coefficients[:, kept]
        folded[near] = 0
        cross = self.form @ folded
        form = np.empty((len(near) + folded.shape[1],) * 2, cross.dtype)
        for rows in strips(len(near), 128):
            form[rows, : len(near)] = self.form[near[rows]].take(near, axis=1)
        form[:, len(near) :] = np.vstack([cross[near], folded.T @ cross])
        form[len(near) :, : len(near)] = cross[near].T
        weights = np.vstack([self.weights[near], folded.T @ self.weights])
        return Expansion(self.kernel, self.near[near], weights, form, box)


_Branch = tuple[Expansion, Floats, Ints]  # an expansion that holds at some points, and their rows


def _split(branch: _Branch, tolerance: float, levels: float = inf) -> Iterator[_Branch]:
    """Halve and narrow until the boxes are leaves, or `levels` deep."""
    parent, coordinates, rows = branch
    if levels == 0 or len(rows) <= _LEAF_POINTS:
        yield branch
        return
    child = parent._narrowed(_Box.around(coordinates), tolerance)
    for half in halves(coordinates):
        yield from _split(
            (child, coordinates.take(half, axis=1), rows[half]), tolerance, levels - 1
        )


@cache
def _chebyshev(dimensions: int) -> tuple[Ints, Floats, Floats, Flags]:
    """Degrees, nodes, the map from values at nodes to coefficients, and which of these to keep."""
    degrees = np.array(list(product(range(_ORDER), repeat=dimensions)))
    nodes = chebpts1(_ORDER)[degrees]
    # On a line two are dropped, since a lone coefficient may vanish by chance and hide the error.
    kept = degrees.sum(axis=1) < _ORDER - 1 - (dimensions == 1)
    return degrees, nodes, np.linalg.inv(_products(nodes, degrees)), kept


def _products(unit_points: Floats, degrees: Ints) -> Floats:
    values = np.moveaxis(chebvander(unit_points.T, _ORDER - 1), -1, 0)
    first, *others = (values[degree, axis] for axis, degree in enumerate(degrees.T))
    for factor in others:
        first *= factor
    return np.asarray(first)
