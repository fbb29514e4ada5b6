"""A fitted model on a grid: where the map lies, and the surface over it."""

from collections.abc import Sequence

import numpy as np

from pipeline.arrays import Floats
from pipeline.demand.model import MAP_TOLERANCE, DemandModel
from pipeline.demand.network import Network, Places
from pipeline.demand.surface import Surface
from pipeline.errors import ConfigError
from pipeline.geo.grid import Bounds, Grid
from pipeline.geo.land import Geography
from pipeline.gp.posterior import grid_points

INTERVAL = (0.05, 0.95)
_STRIP_VALUES = 12_000_000  # cells times features held at once


def default_reach_m(network: Network) -> float:
    """How far from a station the model still speaks: two station spacings, within reason."""
    return float(np.clip(round(2 * network.spacing_m, -2), 700, 1500))


def grid_for(network: Network, extent: Bounds | None, reach_m: float, cells: int) -> Grid:
    """Over `extent`, in degrees, or else over every station's reach."""
    if extent is None:
        margin_m = reach_m + 0.02 * np.ptp(network.xy_m, axis=0).max()
        low, high = network.xy_m.min(axis=0) - margin_m, network.xy_m.max(axis=0) + margin_m
    else:
        west, south, east, north = extent
        corners = np.array([[west, west, east, east], [south, north, south, north]])
        corners_m = network.projection.to_metres(*corners)
        low, high = corners_m.min(axis=0), corners_m.max(axis=0)
        longitude, latitude = network.projection.to_degrees(network.xy_m).T
        if not (
            (west < longitude) & (longitude < east) & (south < latitude) & (latitude < north)
        ).any():
            around = [longitude.min(), latitude.min(), longitude.max(), latitude.max()]
            raise ConfigError(
                "map.extent holds no station. Write [west, south, east, north]; "
                f"the stations span {np.round(around, 3).tolist()}."
            )
    return Grid.covering(network.projection, (*low, *high), cells)


def make_surface(
    model: DemandModel,
    grid: Grid,
    geography: Geography | None,
    reach_m: float,
    *,
    seed: int = 0,
    quantiles: Sequence[float] = (),
    threshold: float | None = None,
) -> Surface:
    """Without `geography`, nothing is masked."""
    east_m, north_m = grid.axes_m
    columns = 8 + model.posterior.data.features.shape[1]
    strips = np.array_split(north_m, len(east_m) * len(north_m) * columns // _STRIP_VALUES + 1)
    parts = [
        _bands(model, (east_m, rows), seed, quantiles, threshold) for rows in strips if rows.size
    ]
    bands = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    centres_m = grid.centres_m
    distance_m = model.network.distance_m(centres_m)
    shown = np.ones(len(distance_m), bool)
    if geography is not None:
        shown = distance_m <= reach_m
        shown[shown] = ~geography.is_water(centres_m[shown])
    return Surface(
        grid,
        model.family.scale,
        {name: band.reshape(grid.shape) for name, band in bands.items()},
        shown.reshape(grid.shape),
        distance_m.reshape(grid.shape),
        reach_m,
    )


def _bands(
    model: DemandModel,
    axes_m: tuple[Floats, Floats],
    seed: int,
    quantiles: Sequence[float],
    threshold: float | None,
) -> dict[str, Floats]:
    """A seed gives the same draw of the surface wherever it is read, so strips join up."""
    cells = Places(model.network, grid_points(axes_m), "cells")
    if model.settings.theta:  # its axes are not the grid's
        prediction = model.predict(cells, samples=1, seed=seed)
    else:
        features = model.covariates.features(cells)
        prediction = model.posterior.predict_grid(
            axes_m, features, samples=1, seed=seed, tolerance=MAP_TOLERANCE
        )
    forecast, to_scale = model.forecast(prediction), model.family.to_scale
    return {
        "mean": to_scale(prediction.mean),
        "variance": prediction.variance,
        "sample": to_scale(prediction.samples[0]),
        **{quantile_name(q): forecast.quantile(q) for q in sorted({*INTERVAL, *quantiles})},
        **({} if threshold is None else {"chance": forecast.chance_above(threshold)}),
    }


def quantile_name(level: float) -> str:
    return f"p{round(100 * level):02}"
