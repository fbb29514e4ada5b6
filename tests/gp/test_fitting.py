from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import minimize
from threadpoolctl import threadpool_info, threadpool_limits

from pipeline import gp
from pipeline.gp.data import Data
from pipeline.gp.exact import Solution
from pipeline.gp.fitting import gradient_and_information
from tests.gp.cases import KERNELS, reference, scattered

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
every_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)


@every_kernel
def test_gradient_matches_scikit_learn(kernel):
    x, t = scattered(300)
    prior = gp.Prior(kernel, 0.1)
    gradient, _ = gradient_and_information(Solution(prior, Data.checked(x, gp.Gaussian(t), None)))
    _, expected = reference(prior, x, t).log_marginal_likelihood(prior.log_parameters, True)
    assert gradient == pytest.approx(expected, abs=0.01)


@every_kernel
@pytest.mark.parametrize("count", [12, 90, 450])
def test_the_fit_reaches_scikit_learns_likelihood(kernel, count):
    """Three terms have several maxima, and which one a climb finds is luck, so two are used."""
    x, t = scattered(count, seed=count)
    prior = gp.Prior(gp.Kernel(kernel.terms[:2]), 0.2, t.mean())
    ours = gp.fit(prior, x, gp.Gaussian(t)).posterior
    assert ours.log_likelihood > reference(prior, x, t, fitted=True).log_marginal_likelihood() - 0.1
    assert ours.log_likelihood == pytest.approx(
        reference(ours.prior, x, t).log_marginal_likelihood()
    )


def test_equal_values_give_a_flat_answer_and_name_the_bounds():
    x, _ = scattered(30)
    fitted = gp.fit(gp.Prior(gp.matern(), 0.1, mean=2.0), x, gp.Gaussian(np.full(30, 2.0)))
    assert fitted.posterior.predict([[9, 9]]).mean == pytest.approx(2)
    assert "noise" in fitted.on_bound


def test_coincident_points_are_averaged():
    x, t = (
        np.repeat(np.arange(10.0), 20),
        np.repeat(np.arange(10.0) % 3, 20) + np.tile([-1, 1], 100),
    )
    fitted = gp.fit(gp.Prior(gp.matern(), 0.1, mean=1.0), x, gp.Gaussian(t))
    assert fitted.posterior.predict(np.arange(10)).mean == pytest.approx(
        np.arange(10) % 3, abs=0.15
    )
    assert fitted.posterior.prior.noise == pytest.approx(1, abs=0.1)


def test_a_fit_in_blocks_escapes_a_lower_maximum():
    """The data has waves of two lengths, and a single climb from this start ends 2.4 too low."""
    x, t = scattered(450, seed=6)
    prior = gp.Prior(KERNELS["matern52"], 0.2, t.mean())
    theirs = reference(prior, x, t, fitted=True).log_marginal_likelihood()
    assert gp.fit(prior, x, gp.Gaussian(t)).posterior.log_likelihood > theirs - 0.1


def test_beliefs_give_the_highest_posterior_density():
    x, t = scattered(60)
    start, observed = gp.Prior(gp.matern(), 0.2, t.mean()), gp.Gaussian(t)
    beliefs = {"noise": gp.Belief(2, 0.2), "kernel[0].length_scale": gp.Belief(most=0.5)}
    fitted = gp.fit(start, x, observed, beliefs=beliefs)
    theirs = reference(start, x, t)
    best = minimize(
        lambda logs: (logs[2] - np.log(2)) ** 2 / 0.08 - theirs.log_marginal_likelihood(logs),
        np.log([1, 0.4, 1]),
        bounds=[(None, None), (None, np.log(0.5)), (None, None)],
    )
    assert fitted.posterior.prior.log_parameters == pytest.approx(best.x, abs=0.05)
    assert fitted.on_bound == ("kernel[0].length_scale",)


def test_a_weight_counts_as_that_many_copies():
    x, t = scattered(40)
    prior, copies = gp.Prior(gp.matern(), 0.2), np.arange(40) % 3 + 1
    weighed = gp.condition(prior, x, gp.Gaussian(t), weights=copies).predict(x)
    mean = reference(prior, x.repeat(copies, axis=0), t.repeat(copies)).predict(x)
    assert weighed.mean == pytest.approx(mean)


def test_fits_side_by_side_give_blas_its_threads_back():
    def fit(count):
        x, t = scattered(count)
        return gp.fit(gp.Prior(gp.matern(), 0.2), x, gp.Gaussian(t))

    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fit, (100, 200, 250, 300)))
        assert threadpool_info() == before


def test_an_unpolished_fit_ends_near_the_maximum():
    x, t = scattered(1100)
    start, observed = gp.Prior(gp.matern(), 0.2, t.mean()), gp.Gaussian(t)
    rough, best = (gp.fit(start, x, observed, polish=p).posterior for p in (False, True))
    assert rough.log_likelihood == pytest.approx(best.log_likelihood, abs=0.5)
