"""Many small maps of the same stations, for little more than the price of one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline import gp
from pipeline.arrays import Floats
from pipeline.demand.model import DemandModel
from pipeline.demand.network import Places
from pipeline.demand.priors import city_beliefs
from pipeline.geo.grid import Grid

_COARSE_CELLS = 15_000


def mean_bands(
    model: DemandModel, counts: pd.DataFrame, days: pd.DataFrame, grid: Grid
) -> dict[str, Floats]:
    """A band for each column of `counts`. Hyperparameters are fitted once, to a middling one."""
    rides, exposure = counts.to_numpy(float).T, days.to_numpy(float).T
    data, prior = model.posterior.data, model.posterior.prior
    observed = list(map(model.family.observe, rides, exposure))
    guesses = [one.first_guess().values for one in observed]
    typical = int(np.argsort(np.abs(rides).sum(axis=1), kind="stable")[len(rides) // 2])
    priors = [prior] * len(rides)
    if model.is_fitted:
        least_noise = model.family.least_noise(guesses[typical], exposure[typical]).mean()
        beliefs = city_beliefs(data.x, observed[typical], len(prior.kernel.terms), least_noise)
        start = replace(prior, mean=float(guesses[typical].mean()))
        prior = gp.fit(
            start, data.x, observed[typical], data.features, weights=data.weights, beliefs=beliefs
        ).posterior.prior
        priors = [replace(prior, mean=float(guess.mean())) for guess in guesses]
    coarse = coarsened(grid)
    cells = Places(model.network, coarse.centres_m, "cells")
    posteriors = (
        gp.condition(own, data.x, one, data.features, weights=data.weights)
        for own, one in zip(priors, observed, strict=True)
    )
    means = (replace(model, posterior=posterior).process_at(cells).mean for posterior in posteriors)
    bands = (enlarged(model.family.to_scale(mean), coarse, grid) for mean in means)
    return dict(zip(counts.columns, bands, strict=True))


def coarsened(grid: Grid) -> Grid:
    return Grid.covering(
        grid.projection, grid.bounds_m, min(_COARSE_CELLS, int(np.prod(grid.shape)))
    )


def enlarged(values: Floats, coarse: Grid, fine: Grid) -> Floats:
    """Bilinear, from a value for each coarse cell to a band of the fine grid."""
    (east, north), (fine_east, fine_north) = coarse.axes_m, fine.axes_m
    rows = np.array([np.interp(fine_east, east, row) for row in values.reshape(coarse.shape)])
    return np.array([np.interp(-fine_north, -north, column) for column in rows.T]).T
