"""The Gaussian process on a morning's counts, beside other libraries. Positions are in km."""

import numpy as np

from benchmarks import inputs
from benchmarks.timing import apart, call, faster, heading
from pipeline import gp

TOWN = 600  # stations
MAP_TOLERANCE = 0.02  # as the maps use
VECCHIA = {"cov_function": "matern", "cov_fct_shape": 1.5, "gp_approx": "vecchia"}
# On counts, GPBoost's iterative solver is far slower than these, and its Matérn 3/2 less accurate.
POISSON_SET_UPS = [
    {"cov_fct_shape": 0.5, "num_neighbors": neighbours, "matrix_inversion_method": "cholesky"}
    for neighbours in (2, 3, 5, 10)
]


def stations():
    from pipeline.demand.network import Network

    table = inputs.counts_for(inputs.FULL_MONTH, inputs.day(21))
    xy_km = Network.of(table).xy_m / 1000
    return xy_km - xy_km.mean(axis=0), table["count"].to_numpy(float)


def axes_over(x, shape=(250, 400)):
    return list(map(np.linspace, x.min(axis=0), x.max(axis=0), shape))


def cells_over(x, shape=(250, 400)):
    return np.stack(np.meshgrid(*axes_over(x, shape)), axis=-1).reshape(-1, 2)


def fit_ours(x, count):
    t = np.log1p(count)
    return gp.fit(
        gp.Prior(gp.matern(t.var()), 0.3 * t.var(), t.mean()), x, gp.Gaussian(t), polish=False
    ).posterior


def fit_scikit_learn(x, count):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    kernel = ConstantKernel() * Matern(nu=1.5) + WhiteKernel(0.3)
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(x, np.log1p(count))


def grid_ours(x, count):
    return lambda: fit_ours(x, count).predict_grid(axes_over(x), tolerance=MAP_TOLERANCE)


def grid_scikit_learn(x, count):
    import sklearn.gaussian_process  # noqa: F401

    def job():
        model = fit_scikit_learn(x, count)
        return [model.predict(part, return_std=True) for part in np.array_split(cells_over(x), 20)]

    return job


def grid_gpboost(x, count):
    import gpboost

    def job():
        model = gpboost.GPModel(gp_coords=x, **VECCHIA)
        model.fit(np.log1p(count) - np.log1p(count).mean())
        return model.predict(gp_coords_pred=cells_over(x), predict_var=True, predict_response=False)

    return job


def counts_ours(x, count, points=None):
    def job():
        observed = gp.Poisson(count, np.ones(len(x)))
        posterior = gp.fit(
            gp.Prior(gp.matern(), 0.3, observed.centre()), x, observed, polish=False
        ).posterior
        if points is None:
            return posterior.predict_grid(axes_over(x), tolerance=MAP_TOLERANCE)
        prediction = posterior.predict(points)
        return prediction.mean, prediction.noisy_variance

    return job


def counts_gpboost(x, count, options, points=None):
    import gpboost

    def job():
        new = cells_over(x) if points is None else points
        model = gpboost.GPModel(gp_coords=x, likelihood="poisson", **VECCHIA | options)
        model.fit(count, X=np.ones((len(x), 1)))
        asked = {"X_pred": np.ones((len(new), 1)), "predict_var": True, "predict_response": False}
        prediction = model.predict(gp_coords_pred=new, **asked)
        return prediction["mu"], prediction["var"]

    return job


def held_out_crps(prepare, x, count, *arguments):
    """In rides, over five folds, for a model that gives the log rate's mean and variance."""
    from sklearn.model_selection import KFold

    from pipeline.demand.distributions import PoissonForecast
    from pipeline.demand.validation import crps

    marks = []
    for train, test in KFold(5, shuffle=True, random_state=0).split(x):
        mean, variance = prepare(x[train], count[train], *arguments, x[test])()
        marks += [*crps(PoissonForecast(mean, variance**0.5, np.ones(len(test))), count[test])]
    return np.mean(marks)


def main():
    heading("The Gaussian process")
    city = apart(stations)
    central = np.argsort(np.hypot(*city[0].T))[:TOWN]
    for data in (city, [column[central] for column in city]):
        work, ours = f"fit and 100,000 cells, {len(data[0]):,} stations", call(grid_ours, *data)
        faster(work, ours, "scikit-learn", call(grid_scikit_learn, *data))
        faster(work, ours, "GPBoost, Vecchia", call(grid_gpboost, *data))

    ours = apart(held_out_crps, counts_ours, *city)
    for options in POISSON_SET_UPS:  # fastest first
        if (theirs := apart(held_out_crps, counts_gpboost, *city, options)) < 1.01 * ours:
            break
    work = f"count model, fit and 100,000 cells (CRPS {ours:.3f})"
    name = f"GPBoost, {options['num_neighbors']} neighbours (CRPS {theirs:.3f})"
    faster(work, call(counts_ours, *city), name, call(counts_gpboost, *city, options))
