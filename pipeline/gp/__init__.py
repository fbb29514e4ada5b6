"""Gaussian processes on numpy and scipy, in any number of dimensions. See docs/gp.md."""

from pipeline.gp.fitting import Belief, Fit, fit
from pipeline.gp.kernels import Kernel, matern, rbf
from pipeline.gp.likelihoods import Gaussian, Poisson
from pipeline.gp.posterior import Posterior, Prediction, condition
from pipeline.gp.prior import Prior

__all__ = [
    "Belief",
    "Fit",
    "Gaussian",
    "Kernel",
    "Poisson",
    "Posterior",
    "Prediction",
    "Prior",
    "condition",
    "fit",
    "matern",
    "rbf",
]
