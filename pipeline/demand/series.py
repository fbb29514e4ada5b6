"""Many small maps of the same stations, for little more than the price of one."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import affine_transform

from pipeline import gp
from pipeline.arrays import Floats, Ints
from pipeline.demand.model import DemandModel
from pipeline.demand.network import Places
from pipeline.demand.priors import city_beliefs
from pipeline.geo.grid import Grid

_FEW_POINTS = 320  # enough to fit hyperparameters to, in a tenth of a second
_COARSE_CELLS = 15_000
_CLUSTER = 10


def mean_bands(
    model: DemandModel,
    counts: pd.DataFrame,
    days: pd.DataFrame,
    grid: Grid,
    reach_m: float = np.inf,
) -> dict[str, Floats]:
    """A band for each column of `counts`, all from one factorisation.

    That needs the same noise in each, so hyperparameters are fitted to a middling column, and
    counts are taken as normal on the model's scale whatever its likelihood. Ground past `reach_m`
    from every station, which the caller will mask, is left at the mean.
    """
    data, prior, family = model.posterior.data, model.posterior.prior, model.family
    exposure = days.to_numpy(float)
    values = family.scale.from_rides(counts.to_numpy(float) / exposure)
    typical = np.argsort(counts.abs().sum().to_numpy(), kind="stable")[counts.shape[1] // 2]
    observed, levels = gp.Gaussian(values[:, typical]), values.mean(axis=0)
    if model.is_fitted:
        least_noise = family.scale.counting_variance(observed.values, exposure[:, typical]).mean()
        beliefs = city_beliefs(data.x, observed, len(prior.kernel.terms), least_noise)
        start, rows = replace(prior, mean=observed.centre()), _clusters(data.x)
        sample = data.x[rows], observed[rows], data.features[rows]
        prior = gp.fit(start, *sample, weights=data.weights[rows], beliefs=beliefs).posterior.prior
    else:
        levels = np.full_like(levels, prior.mean)
    posterior = gp.condition(prior, data.x, observed, data.features, weights=data.weights)
    coarse = coarsened(grid)
    near = model.network.distance_m(coarse.centres_m) < reach_m + 2 * coarse.cell_m
    cells = Places(model.network, coarse.centres_m[near], "cells")
    inputs, features = model.to_inputs(cells.xy_m), model.covariates.features(cells)
    means = np.tile(levels, (len(near), 1))
    means[near] += posterior.means(values - levels, inputs, features)
    bands = map(family.from_normal, means.T, np.median(exposure, axis=0))
    return dict(zip(counts.columns, (enlarged(band, coarse, grid) for band in bands), strict=True))


def _clusters(x: Floats) -> Ints:
    """At most `_FEW_POINTS` rows, in clusters all over the city, to show short and long scales."""
    groups = gp.compact_groups(x, _CLUSTER)
    wanted = _FEW_POINTS // max(map(len, groups)) if len(x) > _FEW_POINTS else len(groups)
    return np.concatenate([groups[n] for n in np.linspace(0, len(groups) - 1, wanted).astype(int)])


def coarsened(grid: Grid) -> Grid:
    return Grid.covering(
        grid.projection, grid.bounds_m, min(_COARSE_CELLS, int(np.prod(grid.shape)))
    )


def enlarged(values: Floats, coarse: Grid, fine: Grid) -> Floats:
    """Bilinear, from a value for each coarse cell to a band of the fine grid."""
    step, image = fine.cell_m / coarse.cell_m, values.reshape(coarse.shape)
    return np.asarray(
        affine_transform(
            image, step * np.eye(2), (step - 1) / 2, fine.shape, order=1, mode="nearest"
        )
    )
