"""Hyperparameters by maximum marginal likelihood, for every kernel and kind of observation.

Newton steps on the average information need a handful of factorisations where L-BFGS needs dozens.
Past a few hundred points, a cheap likelihood over spatial blocks does most of the climb.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from math import inf
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from pipeline.gp.arrays import Flags, Floats
from pipeline.gp.data import Data, compact_groups, nearest_to, spread_out
from pipeline.gp.exact import SETTLED_SHIFT, Solution
from pipeline.gp.kernels import Prior
from pipeline.gp.likelihoods import Observations, StandIns
from pipeline.gp.posterior import EXACT_POINTS, Posterior
from pipeline.gp.threads import own_threads

_SMALL = 320  # up to here the exact likelihood is as cheap as blocks
_SEVERAL_STARTS = 1000  # up to here a step costs milliseconds
_BLOCK, _NEIGHBOURS, _ANCHORS = 300, 80, 60
_MOST_STEPS = 100


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    on_bound: tuple[str, ...]  # parameters that the data pushed to the end of their range


@dataclass(frozen=True)
class Belief:
    """A log-normal prior on one hyperparameter, cut off at `least` and `most`."""

    median: float = 1.0
    log_sd: float = inf
    least: float = 0.0
    most: float = inf


@dataclass(frozen=True)
class _Hyperprior:
    """Beliefs as vectors over the log parameters."""

    centre: Floats
    precision: Floats
    bounds: Floats  # the least, and the greatest

    @classmethod
    def of(cls, beliefs: Mapping[str, Belief], start: Prior, data: Data) -> Self:
        names = start.parameter_names
        if unknown := beliefs.keys() - {*names}:
            raise ValueError(f"no parameter is called {min(unknown)}; choose from {names}")
        median, log_sd, *ends = np.array([astuple(beliefs.get(name, Belief())) for name in names]).T
        return cls(np.log(median), log_sd**-2, np.log(np.clip(_widest(start, data), *ends)))

    def terms(self, logs: Floats) -> tuple[float, Floats, Floats]:
        """The log density, its gradient and its information."""
        pull = self.precision * (self.centre - logs)
        return float(pull @ (logs - self.centre)) / 2, pull, np.diag(self.precision)


@dataclass(frozen=True)
class _Objective:
    """The hyperprior plus a weighted sum of log likelihoods; the exact one has a single part."""

    hyperprior: _Hyperprior
    weights: Sequence[float]
    value: float
    gradient: Floats
    information: Floats
    shift: float
    revised: Sequence[Data]
    last: Solution  # the others' matrices are let go at once, and their memory used again

    @classmethod
    def at(
        cls,
        hyperprior: _Hyperprior,
        prior: Prior,
        parts: Sequence[Data],
        weights: Sequence[float] = (1,),
    ) -> Self:
        terms, shifts, revised = [hyperprior.terms(prior.log_parameters)], [], []
        for part in parts:
            solution = Solution(prior, part)
            terms.append((solution.log_likelihood, *gradient_and_information(solution)))
            shifts.append(solution.revision.shift)
            revised.append(solution.revised_data)
        value, gradient, information = (
            np.tensordot([1, *weights], own, 1) for own in zip(*terms, strict=True)
        )
        return cls(
            hyperprior, weights, float(value), gradient, information, max(shifts), revised, solution
        )

    @property
    def prior(self) -> Prior:
        return self.last.prior

    def best_step(self, radius: float) -> Floats:
        room = np.clip(self.hyperprior.bounds - self.prior.log_parameters, -radius, radius)
        return _best_step(self.gradient, self.information, room)

    def prior_after(self, step: Floats) -> Prior:
        return self.prior.with_log_parameters(self.prior.log_parameters + step)

    def moved(self, step: Floats) -> Self:
        return self.at(self.hyperprior, self.prior_after(step), self.revised, self.weights)


@own_threads()
def fit(
    start: Prior,
    x: ArrayLike,
    observations: Observations,
    features: ArrayLike | None = None,
    *,
    weights: ArrayLike = 1,
    beliefs: Mapping[str, Belief] | None = None,
    polish: bool = True,
) -> Fit:
    """Fit the variances, length scales and noise, starting from `start`. Its mean stays fixed.

    This is maximum likelihood, unless `beliefs` holds priors for some of `start.parameter_names`.
    Without `polish`, a large fit ends at the blocks' maximum: in half the time, and usually within
    0.5 of the exact log likelihood's.
    """
    data = Data.checked(x, observations, features, weights)
    hyperprior = _Hyperprior.of(beliefs or {}, start, data)
    bounds = hyperprior.bounds
    starts = _starts(start, bounds)[: None if len(data) <= _SEVERAL_STARTS else 1]
    if len(data) <= _SMALL:
        feet = (_Objective.at(hyperprior, p, [Solution(p, data).settled().data]) for p in starts)
        posterior = Posterior.exact(_highest(_climb(f, gain=1e-4) for f in feet).last)
    else:
        is_rough = len(data) > (EXACT_POINTS if polish else _SEVERAL_STARTS)
        prior, data = _fit_blocks(starts, data, hyperprior, gain=0.5 if is_rough else 0.01)
        if is_rough:
            posterior = Posterior.of(prior, data)
        else:
            best = _climb(_Objective.at(hyperprior, prior, [data]), gain=0.03)
            posterior = Posterior.exact(best.last)
    touching = np.isclose(posterior.prior.log_parameters, bounds, rtol=0, atol=0.01).any(axis=0)
    return Fit(posterior, tuple(np.compress(touching, start.parameter_names).tolist()))


def gradient_and_information(solution: Solution) -> tuple[Floats, Floats]:
    """Equation 5.9 for the log parameters, and the average information (Gilmour et al. 1995).

    With D a derivative of C, both need only D alpha and the trace of Q D.
    """
    prior, alpha, q = solution.prior, solution.alpha, solution.q()
    count = len(prior.log_parameters)
    d_alpha, traces = np.zeros((count, len(alpha))), np.zeros(count)
    for rows, distance in solution.data.distance_strips():
        q_strip = q[rows, : rows.stop].copy()
        q_strip[:, rows] /= 2
        for i, d in enumerate(prior.kernel.derivatives(distance)):
            traces[i] += 2 * np.vdot(q_strip, d)
            d_alpha[i, rows] += d @ alpha[: rows.stop]
            d_alpha[i, : rows.start] += alpha[rows] @ d[:, : rows.start]
    noise = prior.noise / solution.data.weights
    d_alpha[-1], traces[-1] = noise * alpha, noise @ q.diagonal()
    return (d_alpha @ alpha - traces) / 2, d_alpha @ solution.solve(d_alpha.T) / 2


def _are_lengths(prior: Prior) -> Flags:
    return np.char.endswith(prior.parameter_names, "length_scale")


def _widest(prior: Prior, data: Data) -> Floats:
    """The least and the greatest parameters, wide about the data's own scales."""
    places = np.unique(data.x, axis=0)
    if len(places) < 2:
        raise ValueError("fitting needs at least two distinct points")
    spacing = np.median(KDTree(places).query(places, k=[2])[0])
    size = np.linalg.norm(np.ptp(places, axis=0))
    mean_square = np.mean((data.stand_ins.values - prior.mean) ** 2)
    variances = (mean_square if mean_square > 1e-24 else 1) * np.array([[1e-6], [1e3]])
    return np.where(_are_lengths(prior), [[spacing / 10], [size * 100]], variances)


def _starts(start: Prior, bounds: Floats) -> list[Prior]:
    """The given prior, then with shorter and longer length scales."""
    logs = (start.log_parameters + _are_lengths(start) * shift for shift in (0, -1.5, 1.5))
    return [start.with_log_parameters(np.clip(log, *bounds)) for log in logs]


def _fit_blocks(
    starts: Sequence[Prior], data: Data, hyperprior: _Hyperprior, gain: float
) -> tuple[Prior, Data]:
    """Vecchia (1988): each block given its earlier neighbours, and anchors for the long scales."""
    anchors = spread_out(data.x, _ANCHORS)
    groups, weights, earlier = [anchors], [1.0], anchors[:0]
    for block in compact_groups(data.x, _BLOCK):
        own = np.setdiff1d(block, anchors)
        given = np.append(anchors, earlier[nearest_to(data.x[block], data.x[earlier], _NEIGHBOURS)])
        groups += [given, np.append(given, own)]
        weights += [-1.0, 1.0]
        earlier = np.append(earlier, own)
    parts = [data[rows] for rows in groups]
    feet = (_Objective.at(hyperprior, start, parts, weights) for start in starts)
    top = _highest(_climb(foot, gain, shift=4 * SETTLED_SHIFT) for foot in feet)
    values, variances = np.empty((2, len(data)))
    # Backwards, so that a point's own block writes last.
    for rows, part in zip(groups[:0:-2], top.revised[:0:-2], strict=True):
        values[rows], variances[rows] = part.stand_ins.values, part.stand_ins.variances
    # So near the top, the last step needs no check.
    return top.prior_after(top.best_step(0.5)), data.with_stand_ins(StandIns(values, variances))


def _highest(tops: Iterable[_Objective]) -> _Objective:
    return max(tops, key=lambda top: top.value)


def _climb(here: _Objective, gain: float, shift: float = SETTLED_SHIFT) -> _Objective:
    """Step until the next step promises less than `gain`, within a radius that adapts."""
    radius = 1.5
    for _ in range(_MOST_STEPS):
        step = here.best_step(radius)
        promised = step @ (here.gradient - here.information @ step / 2)
        if promised < gain and here.shift < shift:
            break
        there = here.moved(step)
        # Values are comparable only once the stand-ins have settled.
        if there.value < here.value and here.shift < shift:
            radius = float(np.abs(step).max()) / 4
        else:
            here = there
    return here


def _best_step(gradient: Floats, information: Floats, room: Floats) -> Floats:
    """Maximise the quadratic model within a box, pinning each parameter that reaches its edge."""
    eigenvalues, axes = np.linalg.eigh(information)
    curvature = (axes * np.maximum(np.abs(eigenvalues), 1e-6)) @ axes.T
    step = np.zeros_like(gradient)
    for _ in range(3 * len(step)):
        slope = gradient - curvature @ step
        free = np.where(slope > 0, step < room[1] - 1e-9, step > room[0] + 1e-9)
        for _ in range(len(step)):
            move = np.zeros_like(step)
            move[free] = np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
            space = np.where(move > 0, room[1], room[0]) - step
            blocked = free & (np.abs(space) < 1e-9)
            if not blocked.any():
                break
            free &= ~blocked
        fraction = np.min(space[move != 0] / move[move != 0], initial=1.0)
        step += fraction * move
        if fraction == 1:
            break
    return step
