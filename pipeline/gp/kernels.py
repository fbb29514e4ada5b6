"""Stationary kernels of Euclidean distance, their sums, and the prior that they make."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import inf, sqrt

import numpy as np
from scipy.spatial.distance import cdist

from pipeline.gp.arrays import Floats


@dataclass(frozen=True)
class Shape:
    """A correlation as a function of s = stretch * distance / length scale."""

    stretch: float
    correlation: Callable[[Floats], Floats]
    elasticity: Callable[[Floats], Floats]  # d log(correlation) / d log(length scale)
    smoothness: float  # Matérn's ν, which fixes the spectrum


def _decay(s: Floats) -> Floats:
    """exp(-s), kept clear of subnormal numbers, on which linear algebra crawls."""
    return np.exp(-np.minimum(s, 40))


# Rasmussen and Williams (2006), equations 4.9 and 4.17.
SHAPES = {
    "rbf": Shape(sqrt(0.5), lambda s: _decay(s * s), lambda s: 2 * s * s, inf),
    "matern12": Shape(1, _decay, lambda s: s, 0.5),
    "matern32": Shape(sqrt(3), lambda s: (1 + s) * _decay(s), lambda s: s * s / (1 + s), 1.5),
    "matern52": Shape(
        sqrt(5),
        lambda s: (1 + s + s * s / 3) * _decay(s),
        lambda s: s * s * (1 + s) / (3 + 3 * s + s * s),
        2.5,
    ),
}


@dataclass(frozen=True)
class Term:
    shape: str
    variance: float
    length_scale: float

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise ValueError(f"unknown kernel {self.shape!r}; choose from {', '.join(SHAPES)}")
        if not (0 < self.variance < inf and 0 < self.length_scale < inf):
            raise ValueError("a kernel's variance and length scale must be positive and finite")

    def at(self, distance: Floats) -> Floats:
        return self.variance * SHAPES[self.shape].correlation(self._scaled(distance))

    @property
    def parameters(self) -> dict[str, float]:
        return {"variance": self.variance, "length_scale": self.length_scale}

    def derivatives(self, distance: Floats) -> tuple[Floats, Floats]:
        """With respect to the log of each parameter."""
        covariance = self.at(distance)
        return covariance, covariance * SHAPES[self.shape].elasticity(self._scaled(distance))

    def _scaled(self, distance: Floats) -> Floats:
        return distance * (SHAPES[self.shape].stretch / self.length_scale)


@dataclass(frozen=True)
class Kernel:
    """A sum of terms: `matern(1.0, 6000) + matern(0.2, 350)`."""

    terms: tuple[Term, ...]

    def __add__(self, other: "Kernel") -> "Kernel":
        return Kernel(self.terms + other.terms)

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """The covariance between each row of `a` and each row of `b`."""
        return self.at(cdist(a, b))

    @property
    def variance(self) -> float:
        return sum(term.variance for term in self.terms)

    def at(self, distance: Floats) -> Floats:
        first, *others = (term.at(distance) for term in self.terms)
        return sum(others, first)

    def derivatives(self, distance: Floats) -> Iterator[Floats]:
        for term in self.terms:
            yield from term.derivatives(distance)


def rbf(variance: float = 1.0, length_scale: float = 1.0) -> Kernel:
    """variance * exp(-d² / (2 length_scale²))"""
    return Kernel((Term("rbf", variance, length_scale),))


def matern(variance: float = 1.0, length_scale: float = 1.0, nu: float = 1.5) -> Kernel:
    """The Matérn kernel with `nu` 0.5, 1.5 or 2.5."""
    return Kernel((Term(f"matern{2 * nu:g}2", variance, length_scale),))


@dataclass(frozen=True)
class Prior:
    """t = mean + y(x) + features · w + ε, with y ~ GP(0, kernel), w ~ N(0, I), ε ~ N(0, noise)."""

    kernel: Kernel
    noise: float
    mean: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.noise < inf:
            raise ValueError("the noise variance must be positive and finite")

    @property
    def parameter_names(self) -> list[str]:
        terms = enumerate(self.kernel.terms)
        return [*(f"kernel[{n}].{name}" for n, term in terms for name in term.parameters), "noise"]

    @property
    def log_parameters(self) -> Floats:
        values = [value for term in self.kernel.terms for value in term.parameters.values()]
        return np.log([*values, self.noise])

    def with_log_parameters(self, logs: Floats) -> "Prior":
        values = iter(np.exp(logs).tolist())
        terms = [
            Term(t.shape, **{p: next(values) for p in t.parameters}) for t in self.kernel.terms
        ]
        return replace(self, kernel=Kernel(tuple(terms)), noise=next(values))
