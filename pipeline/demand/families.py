"""How counts reach the Gaussian process, and how its predictions return to rides."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pipeline.arrays import Floats
from pipeline.demand.forecast import Forecast, NormalForecast, PoissonForecast
from pipeline.demand.scale import ASINH, LOG, Scale
from pipeline.gp.likelihoods import Gaussian, Observations, Poisson


@dataclass(frozen=True)
class Family:
    scale: Scale
    observe: Callable[[Floats, Floats], Observations]  # from counts and open days
    forecast: Callable[[Floats, Floats, Floats], Forecast]  # from mean, sd and open days
    least_noise: Callable[[Floats, Floats], Floats]  # a variance, from the level and open days
    to_scale: Callable[[Floats], Floats] = np.asarray  # from the process's own units
    # What a station would show, on the scale, given the noisy process there and its open days.
    draw: Callable[[Floats, Floats, np.random.Generator], Floats] = lambda t, *_: t


def normal_on(scale: Scale) -> Family:
    return Family(
        scale,
        lambda count, days: Gaussian(scale.from_rides(count / days)),
        partial(NormalForecast, scale=scale),
        scale.counting_variance,
    )


NET = normal_on(ASINH)
LIKELIHOODS = {
    "log-normal": normal_on(LOG),
    "counts": Family(
        LOG,
        Poisson,
        PoissonForecast,
        least_noise=lambda level, _: np.full_like(level, 0.005),  # Poisson's own comes on top
        to_scale=lambda t: np.logaddexp(0, t),
        draw=lambda t, days, rng: np.log1p(rng.poisson(days * np.exp(np.minimum(t, 20))) / days),
    ),
}
