import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor

from pipeline import gp
from pipeline.gp import posterior as posterior_module
from pipeline.gp.posterior import GRID_TOLERANCE, grid_points
from tests.gp.cases import KERNELS, reference, reference_kernel, scattered

every_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)


@every_kernel
@pytest.mark.parametrize("dimensions", [1, 2, 5])
def test_predictions_and_likelihood_match_scikit_learn(kernel, dimensions):
    (x, t), (new, _) = scattered(150, dimensions), scattered(40, dimensions, seed=1)
    prior = gp.Prior(kernel, noise=0.05, mean=0.4)
    ours, theirs = gp.condition(prior, x, gp.Gaussian(t)), reference(prior, x, t)
    prediction, (mean, sd) = ours.predict(new), theirs.predict(new, return_std=True)
    assert prediction.mean == pytest.approx(mean + 0.4, abs=1e-8)
    assert prediction.noisy_variance == pytest.approx(sd**2, abs=1e-8)
    assert prediction.variance == pytest.approx(sd**2 - 0.05, abs=1e-8)
    assert ours.log_likelihood == pytest.approx(theirs.log_marginal_likelihood(), abs=1e-8)


@every_kernel
@pytest.mark.parametrize("noise", [0.01, 0.3])
@pytest.mark.parametrize("shape", [(9000,), (150, 130), (25, 20, 22)], ids=["1d", "2d", "3d"])
def test_grids_stay_close_to_the_exact_posterior(kernel, noise, shape):
    x, t = scattered(700, len(shape))
    posterior = gp.condition(gp.Prior(kernel, noise), x, gp.Gaussian(t))
    axes = [np.linspace(-1, 5, cells) for cells in shape]
    fast = posterior.predict_grid(axes, samples=1, seed=3)
    exact = posterior.predict(grid_points(axes)[::7], samples=1, seed=3)
    assert np.abs(fast.mean[::7] - exact.mean).max() < 4e-4
    assert np.abs(fast.variance[::7] - exact.variance).max() < 4e-4
    assert np.abs(fast.samples[:, ::7] - exact.samples).max() < 0.005


@every_kernel
@pytest.mark.parametrize(("noise", "scale"), [(0.3, 1), (1e-5, 1), (0.3, 1e6)])
def test_a_loose_tolerance_holds_whichever_precision_it_allows(kernel, noise, scale):
    """Single precision would miss it with little noise, or with values far beyond the prior's."""
    x, t = scattered(700)
    posterior = gp.condition(gp.Prior(kernel, noise), x, gp.Gaussian(scale * t))
    axes = [np.linspace(-1, 5, 120)] * 2
    fast = posterior.predict_grid(axes, tolerance=0.02)
    exact = posterior.predict(grid_points(axes)[::7])
    assert np.abs(fast.mean[::7] - exact.mean).max() < 0.02
    assert np.abs(fast.variance[::7] - exact.variance).max() < 0.02


def test_many_points_in_one_place_or_on_one_line():
    x, t = scattered(300)
    posterior = gp.condition(gp.Prior(KERNELS["sum"], 0.1), x, gp.Gaussian(t))
    points = np.vstack([np.full((3000, 2), 1.0), np.c_[np.linspace(0, 4, 3000), np.full(3000, 2)]])
    fast = posterior.predict(points, tolerance=GRID_TOLERANCE)
    assert fast.mean == pytest.approx(posterior.predict(points).mean, abs=0.005)


@every_kernel
def test_samples_have_the_posterior_covariance(kernel):
    x, t = scattered(25)
    points = np.array([[1, 1], [1.05, 1], [1.4, 1.2], [3, 3], [6, 6], [6.3, 6]])
    prior, draws = gp.Prior(kernel, 0.05), 1500
    samples = gp.condition(prior, x, gp.Gaussian(t)).predict(points, samples=draws).samples
    mean, covariance = reference(prior, x, t).predict(points, return_cov=True)
    covariance -= 0.05 * np.eye(len(points))
    sd = np.sqrt(covariance.diagonal())
    assert np.abs((samples.mean(axis=0) - mean) / sd).max() < 4 / np.sqrt(draws)
    assert np.abs((np.cov(samples.T) - covariance) / np.outer(sd, sd)).max() < 5 / np.sqrt(draws)


def test_one_sample_is_as_rough_as_the_prior_far_from_the_data():
    kernel = gp.matern(1.0, 6000) + gp.matern(0.15, 350)
    posterior = gp.condition(gp.Prior(kernel, 0.3), [[-1e6, -1e6]], gp.Gaussian([0.0]))
    axis = np.arange(300) * 60.0
    field = posterior.predict_grid([axis, axis], samples=1).samples.reshape(300, 300)
    for lag in (1, 5):
        semivariance = kernel.variance - kernel.at(np.array(60.0 * lag))
        for differences in (field[lag:] - field[:-lag], field[:, lag:] - field[:, :-lag]):
            assert np.mean(differences**2) / 2 == pytest.approx(semivariance, rel=0.25)


def test_a_seed_fixes_the_sample():
    x, t = scattered(30)
    posterior = gp.condition(gp.Prior(KERNELS["sum"], 0.1), x, gp.Gaussian(t))
    first, again, other = (posterior.predict(x, samples=1, seed=s).samples for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("groups", [np.arange(40), np.arange(40) % 3], ids=["one", "thirds"])
def test_held_out_predictions_equal_refits(groups):
    x, t = scattered(40)
    prior = gp.Prior(KERNELS["sum"], 0.1)
    held_out = gp.condition(prior, x, gp.Gaussian(t)).held_out(groups)
    for group in set(groups):
        out = groups == group
        mean, sd = reference(prior, x[~out], t[~out]).predict(x[out], return_std=True)
        assert held_out.mean[out] == pytest.approx(mean, abs=1e-8)
        assert held_out.noisy_variance[out] == pytest.approx(sd**2, abs=1e-8)


def test_features_act_as_a_linear_kernel():
    rng = np.random.default_rng(0)
    (x, t), (new, _) = scattered(80), scattered(2000, seed=1)
    z, new_z = rng.normal(size=(80, 3)), rng.normal(size=(2000, 3))
    posterior = gp.condition(gp.Prior(KERNELS["sum"], 0.1), x, gp.Gaussian(t), z)
    k = reference_kernel(KERNELS["sum"])
    inverse, cross = np.linalg.inv(k(x) + z @ z.T + 0.1 * np.eye(80)), k(new, x) + new_z @ z.T
    variance = k.diag(new) + (new_z**2).sum(axis=1) - ((cross @ inverse) * cross).sum(axis=1)
    for tolerance, error in ((0, 1e-8), (GRID_TOLERANCE, 0.003)):
        prediction = posterior.predict(new, new_z, tolerance=tolerance)
        assert prediction.mean == pytest.approx(cross @ inverse @ t, abs=error)
        assert prediction.variance == pytest.approx(variance, abs=error)
    assert posterior.feature_weights == pytest.approx(z.T @ inverse @ t)
    at_points = posterior.at_training_points()
    assert at_points.mean == pytest.approx(posterior.predict(x, z).mean)
    assert at_points.variance == pytest.approx(posterior.predict(x, z).variance)


def test_patches_stay_close_to_the_exact_posterior(monkeypatch):
    (x, t), (new, _) = scattered(2800, size=8), scattered(500, seed=1, size=8)
    prior = gp.Prior(gp.matern(1.0, 2.0) + gp.matern(0.1, 0.2), 0.1)
    exact = gp.condition(prior, x, gp.Gaussian(t))
    monkeypatch.setattr(posterior_module, "EXACT_POINTS", 1000)
    patched = gp.condition(prior, x, gp.Gaussian(t))
    assert len(patched.patches) > 1
    assert patched.log_likelihood is None
    for ask in (lambda p: p.predict(new, samples=1), lambda p: p.held_out()):
        ours, truth = ask(patched), ask(exact)
        assert ours.mean == pytest.approx(truth.mean, abs=0.01)
        assert ours.samples == pytest.approx(truth.samples, abs=0.01)
        assert np.sqrt(ours.variance) == pytest.approx(np.sqrt(truth.variance), abs=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: gp.condition(p, [0, 1], gp.Gaussian([1.0])), "one observation for each"),
        (lambda p: gp.condition(p, [0, np.nan], gp.Gaussian([1, 2])), "finite"),
        (lambda p: gp.condition(p, [0, 1], gp.Gaussian([1, np.inf])), "finite"),
        (lambda p: gp.condition(p, [0], gp.Gaussian([1])).predict([[0, 1]]), "dimensions"),
        (lambda p: gp.condition(p, [0], gp.Gaussian([1])).predict([0], samples=10**9), "samples"),
        (lambda p: gp.fit(p, [1, 1], gp.Gaussian([1, 2])), "distinct"),
        (lambda _: gp.condition(gp.Prior(gp.rbf(), 1e-20), [0, 0], gp.Gaussian([1, 2])), "noise"),
        (lambda _: gp.matern(nu=2), "unknown kernel"),
        (lambda _: gp.rbf(length_scale=0), "positive"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(gp.Prior(gp.rbf(), 0.1))


def test_joint_covariance_and_other_columns_match_scikit_learn():
    (x, t), (new, _) = scattered(80), scattered(30, seed=1)
    prior = gp.Prior(KERNELS["sum"], 0.1)
    posterior = gp.condition(prior, x, gp.Gaussian(t))
    mean, covariance = reference(prior, x, t).predict(new, return_cov=True)
    assert posterior.covariance(new)[0] == pytest.approx(mean)
    assert posterior.covariance(new)[1] == pytest.approx(covariance - 0.1 * np.eye(30), abs=1e-8)
    columns = np.c_[t**2, x[:, 0]]
    assert posterior.means(columns, new) == pytest.approx(reference(prior, x, columns).predict(new))


def test_known_variances_match_scikit_learns_alpha():
    (x, t), variances = scattered(50), np.linspace(0, 1, 50)
    ours = gp.condition(gp.Prior(KERNELS["sum"], 0.1), x, gp.Gaussian(t, variances))
    kernel = reference_kernel(KERNELS["sum"])
    theirs = GaussianProcessRegressor(kernel, alpha=0.1 + variances, optimizer=None).fit(x, t)
    assert ours.predict(x).mean == pytest.approx(theirs.predict(x))
