"""A random function from the prior, as a sum of plane waves drawn from the kernel's spectrum.

It can be evaluated anywhere, so training points and map cells see the same draw, and on a grid it
is one matrix product. Every draw has its own frequencies, which makes the covariance right.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import inf

import numpy as np

from pipeline.gp.arrays import Floats
from pipeline.gp.kernels import SHAPES, Kernel, Term

_WAVES_PER_TERM = 512
_LOG_FREQUENCIES = np.linspace(-12, 12, 1201)  # in units of 1 / length scale


@dataclass(frozen=True)
class Waves:
    frequencies: Floats  # waves x dimensions
    amplitudes: Floats
    phases: Floats

    @classmethod
    def draw(cls, kernel: Kernel, dimensions: int, rng: np.random.Generator) -> "Waves":
        radii, variances = np.hstack([_spectrum(term, dimensions, rng) for term in kernel.terms])
        directions = rng.normal(size=(len(radii), dimensions))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        amplitudes = rng.rayleigh(np.sqrt(variances))
        return cls(directions * radii[:, None], amplitudes, rng.uniform(0, 2 * np.pi, len(radii)))

    def at(self, points: Floats) -> Floats:
        chunks = np.array_split(points, len(points) // 64 + 1)
        angles = (chunk @ self.frequencies.T + self.phases for chunk in chunks)
        return np.concatenate([_cosine(angle) @ self.amplitudes for angle in angles])

    def on_grid(self, axes: Sequence[Floats]) -> Floats:
        """Values in the order of `np.meshgrid(*axes)` for two axes: the first varies fastest."""
        across, *others = map(np.outer, axes, self.frequencies.T)
        down = reduce(
            lambda a, b: (b[:, None] + a).reshape(-1, b.shape[1]), others, self.phases[None]
        )
        amplitudes = self.amplitudes.astype(np.float32)
        # cos(a + b) = cos a cos b - sin a sin b
        terms = (
            (_cosine(down + turn) * amplitudes) @ _cosine(across - turn).T
            for turn in (0, np.pi / 2)
        )
        return np.ravel(np.add(*terms))


def _cosine(angles: Floats) -> Floats:
    """Single precision is ample once whole turns are removed, and many times faster."""
    whole_turns = np.rint(angles / (2 * np.pi)) * (2 * np.pi)
    return np.cos(np.asarray(angles - whole_turns, np.float32))


def _spectrum(term: Term, dimensions: int, rng: np.random.Generator) -> Floats:
    """Frequencies and the variance that each carries (Rasmussen and Williams 2006, eq. 4.15).

    They are stratified, and lean to the high end: the data explain the slow waves away, so the
    faint fast ones are what a posterior sample shows.
    """
    nu, squared = SHAPES[term.shape].smoothness, np.exp(2 * _LOG_FREQUENCIES)
    decay = squared / 2 if nu == inf else (nu + dimensions / 2) * np.log1p(squared / (2 * nu))
    log_mass = dimensions * _LOG_FREQUENCIES - decay
    mass = np.exp(log_mass - log_mass.max())
    chance = np.sqrt(mass) / np.sqrt(mass).sum()
    strata = (np.arange(_WAVES_PER_TERM) + rng.random(_WAVES_PER_TERM)) / _WAVES_PER_TERM
    picked = np.searchsorted(chance.cumsum()[:-1], strata)
    share = mass[picked] / (mass.sum() * chance[picked] * _WAVES_PER_TERM)
    return np.stack([np.sqrt(squared[picked]) / term.length_scale, term.variance * share])
