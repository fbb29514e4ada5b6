"""The Gaussian process on real stations, beside other libraries. Positions are in kilometres."""

import numpy as np

from benchmarks import inputs
from benchmarks.timing import apart, call, faster, heading

CITY = inputs.MARCH_2024, "2024-03-21"
TOWN = inputs.JUNE_2017, "2017-06-05"
VECCHIA = {"cov_function": "matern", "cov_fct_shape": 1.5, "gp_approx": "vecchia"}
# On counts, GPBoost's iterative solver is far slower than these, and its Matérn 3/2 less accurate.
POISSON_SET_UPS = [
    {"cov_fct_shape": 0.5, "num_neighbors": neighbours, "matrix_inversion_method": "cholesky"}
    for neighbours in (2, 3, 5, 10)
]


def stations(trips, date):
    from pipeline.demand.network import Network

    counts = inputs.counts_for(trips, date)
    xy_km = Network.of(counts.stations).xy_m / 1000
    return xy_km - xy_km.mean(axis=0), counts.count * 1.0


def axes_over(x, shape=(250, 400)):
    return list(map(np.linspace, x.min(axis=0), x.max(axis=0), shape))


def cells_over(x, shape=(250, 400)):
    return np.stack(np.meshgrid(*axes_over(x, shape)), axis=-1).reshape(-1, 2)


def fit_ours(x, count):
    from pipeline import gp

    t = np.log1p(count)
    return gp.fit(
        gp.Prior(gp.matern(t.var()), 0.3 * t.var(), t.mean()), x, gp.Gaussian(t)
    ).posterior


def fit_scikit_learn(x, count):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    kernel = ConstantKernel() * Matern(nu=1.5) + WhiteKernel(0.3)
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(x, np.log1p(count))


def grid_ours(x, count):
    import pipeline.gp  # noqa: F401

    return lambda: fit_ours(x, count).predict_grid(axes_over(x))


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


def sample_ours(x, count):
    posterior = fit_ours(x, count)
    return lambda: posterior.predict_grid(axes_over(x), samples=1)


def sample_scikit_learn(x, count):
    model = fit_scikit_learn(x, count)
    return lambda: model.sample_y(cells_over(x, (40, 63)))


def sample_gstools(x, count):
    import gstools

    prior = fit_ours(x, count).prior
    (term,) = prior.kernel.terms
    # GSTools scales distance by the root of nu, where we use the root of 2 nu.
    length = term.length_scale / 2**0.5
    model = gstools.Matern(dim=2, var=term.variance, len_scale=length, nu=1.5, nugget=prior.noise)
    kriging = gstools.krige.Simple(model, x.T, np.log1p(count), mean=prior.mean)
    return lambda: gstools.CondSRF(kriging).structured(axes_over(x, (40, 63)), seed=0)


def counts_ours(x, count, points=None):
    from pipeline import gp

    def job():
        observed = gp.Poisson(count, np.ones(len(x)))
        posterior = gp.fit(gp.Prior(gp.matern(), 0.3, observed.centre()), x, observed).posterior
        if points is None:
            return posterior.predict_grid(axes_over(x))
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

    from pipeline.demand.forecast import PoissonForecast
    from pipeline.demand.scores import crps

    marks = []
    for train, test in KFold(5, shuffle=True, random_state=0).split(x):
        mean, variance = prepare(x[train], count[train], *arguments, x[test])()
        marks += [*crps(PoissonForecast(mean, variance**0.5, np.ones(len(test))), count[test])]
    return np.mean(marks)


def main():
    heading("The Gaussian process")
    city, town = apart(stations, *CITY), apart(stations, *TOWN)
    for data, targets in ((city, ("20x", "4x")), (town, ("3x", "3x"))):
        work = f"fit and 100,000 cells, {len(data[0]):,} stations"
        ours = call(grid_ours, *data)
        faster(work, ours, "scikit-learn", call(grid_scikit_learn, *data), targets[0])
        faster(work, ours, "GPBoost, Vecchia", call(grid_gpboost, *data), targets[1])
    work, ours = "one sample on 100,000 cells", call(sample_ours, *city)
    for name, peer in (("GSTools", sample_gstools), ("scikit-learn", sample_scikit_learn)):
        faster(work, ours, f"{name}, on 2,520 cells", call(peer, *city), "10x")

    ours = apart(held_out_crps, counts_ours, *city)
    for options in POISSON_SET_UPS:  # fastest first
        if (theirs := apart(held_out_crps, counts_gpboost, *city, options)) < 1.01 * ours:
            break
    work = f"count model, fit and 100,000 cells (CRPS {ours:.3f})"
    name = f"GPBoost, {options['num_neighbors']} neighbours (CRPS {theirs:.3f})"
    faster(work, call(counts_ours, *city), name, call(counts_gpboost, *city, options), "2x")
