import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from pipeline import gp
from pipeline.gp.kernels import SHAPES, Kernel, Term

KERNELS = {name: Kernel((Term(name, 1.3, 0.7),)) for name in SHAPES}
KERNELS["sum"] = gp.matern(1.0, 2.0) + gp.matern(0.2, 0.1) + gp.rbf(0.1, 0.5)


def scattered(count, dimensions=2, seed=0, size=4.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, size, (count, dimensions))
    return x, np.sin(x).sum(axis=1) + 0.3 * np.sin(7 * x[:, 0]) + rng.normal(0, 0.3, count)


def reference_kernel(kernel):
    def term(of):
        nu = SHAPES[of.shape].smoothness
        shape = RBF(of.length_scale) if nu == np.inf else Matern(of.length_scale, nu=nu)
        return ConstantKernel(of.variance) * shape

    first, *others = map(term, kernel.terms)
    return sum(others, first)


def reference(prior, x, t, fitted=False):
    kernel = reference_kernel(prior.kernel) + WhiteKernel(prior.noise)
    optimizer = "fmin_l_bfgs_b" if fitted else None
    return GaussianProcessRegressor(kernel, alpha=0, optimizer=optimizer).fit(x, t - prior.mean)
