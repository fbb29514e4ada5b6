"""Gaussian processes on numpy and scipy, in any number of dimensions. See docs/gp.md."""

from pipeline.gp.data import compact_groups
from pipeline.gp.fitting import Belief, Fit, fit
from pipeline.gp.kernels import SHAPES, Kernel, Prior, Term, matern, rbf
from pipeline.gp.likelihoods import Gaussian, Observations, Poisson
from pipeline.gp.posterior import GRID_TOLERANCE, Posterior, Prediction, condition, grid_points

__all__ = [
    "GRID_TOLERANCE",
    "SHAPES",
    "Belief",
    "Fit",
    "Gaussian",
    "Kernel",
    "Observations",
    "Poisson",
    "Posterior",
    "Prediction",
    "Prior",
    "Term",
    "compact_groups",
    "condition",
    "fit",
    "grid_points",
    "matern",
    "rbf",
]
