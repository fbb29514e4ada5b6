"""Many small maps of the same stations, for little more than the price of one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline import gp
from pipeline.arrays import Floats
from pipeline.demand.model import MAP_TOLERANCE, DemandModel
from pipeline.demand.network import Places
from pipeline.demand.priors import city_beliefs
from pipeline.geo.grid import Grid

_COARSE_CELLS = 15_000


def mean_bands(
    model: DemandModel, counts: pd.DataFrame, days: pd.DataFrame, grid: Grid
) -> dict[str, Floats]:
    """A band for each column of `counts`, all from one factorisation.

    That needs the same noise in each, so hyperparameters are fitted to a middling column, and
    counts are taken as normal on the model's scale whatever its likelihood.
    """
    data, prior, family = model.posterior.data, model.posterior.prior, model.family
    exposure = days.to_numpy(float)
    values = family.scale.from_rides(counts.to_numpy(float) / exposure)
    typical = np.argsort(counts.abs().sum().to_numpy(), kind="stable")[counts.shape[1] // 2]
    observed, levels = gp.Gaussian(values[:, typical]), values.mean(axis=0)
    if model.is_fitted:
        least_noise = family.scale.counting_variance(observed.values, exposure[:, typical]).mean()
        beliefs = city_beliefs(data.x, observed, len(prior.kernel.terms), least_noise)
        start = replace(prior, mean=observed.centre())
        posterior = gp.fit(
            start, data.x, observed, data.features, weights=data.weights, beliefs=beliefs
        ).posterior
    else:
        levels = np.full_like(levels, prior.mean)
        posterior = gp.condition(prior, data.x, observed, data.features, weights=data.weights)
    coarse = coarsened(grid)
    features = model.covariates.features(Places(model.network, coarse.centres_m, "cells"))
    cells = model.to_inputs(coarse.centres_m)
    means = levels + posterior.means(values - levels, cells, features, tolerance=MAP_TOLERANCE)
    bands = map(family.from_normal, means.T, np.median(exposure, axis=0))
    return dict(zip(counts.columns, (enlarged(band, coarse, grid) for band in bands), strict=True))


def coarsened(grid: Grid) -> Grid:
    return Grid.covering(
        grid.projection, grid.bounds_m, min(_COARSE_CELLS, int(np.prod(grid.shape)))
    )


def enlarged(values: Floats, coarse: Grid, fine: Grid) -> Floats:
    """Bilinear, from a value for each coarse cell to a band of the fine grid."""
    (east, north), (fine_east, fine_north) = coarse.axes_m, fine.axes_m
    rows = np.array([np.interp(fine_east, east, row) for row in values.reshape(coarse.shape)])
    return np.array([np.interp(-fine_north, -north, column) for column in rows.T]).T
