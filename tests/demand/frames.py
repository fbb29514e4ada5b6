"""Counts at points, as a notebook would hold them."""

import numpy as np
import pandas as pd
import pytest

from pipeline.demand.distributions import LIKELIHOODS
from tests.towns import hill, scatter

every_likelihood = pytest.mark.parametrize("likelihood", LIKELIHOODS)


def frame(degrees, count, **columns):
    return pd.DataFrame(degrees, columns=["longitude", "latitude"]).assign(count=count, **columns)


def hill_counts(stations=150):
    degrees, rng = scatter(stations), np.random.default_rng(1)
    return frame(degrees, rng.poisson(hill(degrees) * rng.lognormal(0, 0.2, stations)))


def cell_degrees(surface):
    return surface.grid.projection.to_degrees(surface.grid.centres_m)
