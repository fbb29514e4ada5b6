"""A map layer as covariate columns: access to points, nearness to shapes, or a shape's class."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from pipeline.arrays import Floats, Ints
from pipeline.demand.network import Network, Places
from pipeline.errors import ConfigError

Columns = Callable[[Places], dict[str, Floats]]
MOST_CLASSES = 300
_NEAREST_POINTS = 6


def layer_columns(
    layer: GeoDataFrame, label: str, key: str | None, reach_m: float, network: Network
) -> Columns:
    """`key` names the property that weighs points or classes shapes."""
    if layer.empty:
        raise ConfigError(f"model.covariates: {label} covers New York only. Give your own layer.")
    shapes = layer.geometry.to_numpy()
    values = _property(layer, label, key) if key else None
    if (shapely.get_dimensions(shapes) == 0).all():
        xy_m, feature = shapely.get_coordinates(shapes, return_index=True)
        weights = np.ones(len(xy_m)) if values is None else _weights(values, label, key)[feature]
        return partial(_access, KDTree(xy_m), weights, reach_m)
    if values is None:
        return partial(_nearness, shapes, reach_m)
    labels = np.array([*map(str, values.astype(object).where(values.notna(), None)), ""])
    classes = sorted(set(labels[_nearest(shapes, network.xy_m, reach_m)]) - {""})
    if len(classes) > MOST_CLASSES:
        raise ConfigError(
            f"model.covariates: {key} takes {len(classes)} values in {label}; the limit is "
            f"{MOST_CLASSES}. Set property to a coarser one."
        )
    return partial(_classes, shapes, labels, classes, reach_m)


def _property(layer: GeoDataFrame, label: str, key: str) -> pd.Series:
    names = {str(name).casefold(): name for name in layer.columns.drop(layer.geometry.name)}
    if key.casefold() not in names:
        raise ConfigError(
            f"model.covariates: {label} has no property {key!r}. "
            f"It has: {', '.join(names.values())}."
        )
    return pd.Series(layer[names[key.casefold()]])


def _weights(values: pd.Series, label: str, key: str | None) -> Floats:
    try:
        weights = np.nan_to_num(np.array(values, float))
    except (TypeError, ValueError):
        weights = np.zeros(1)
    if weights.min() < 0 or not weights.any():
        raise ConfigError(
            f"model.covariates: {key} weighs the points of {label}, so it must be a number of "
            "zero or more. Choose another property, or none."
        )
    return np.asarray(weights / np.median(weights[weights > 0]))


def _access(points: KDTree, weights: Floats, reach_m: float, places: Places) -> dict[str, Floats]:
    """The stations round a point share its riders, the closest taking most."""

    def pull(xy_m: Floats) -> tuple[Floats, Floats, Ints]:
        distance_m, rows = points.query(xy_m, k=list(range(1, 1 + min(_NEAREST_POINTS, points.n))))
        return distance_m[:, 0], np.exp(-2 * distance_m / reach_m), rows

    _, station_pull, station_rows = pull(places.network.xy_m)
    claimed = np.bincount(station_rows.ravel(), station_pull.ravel(), points.n) + 0.03
    nearest_m, own_pull, rows = pull(places.xy_m)
    share = own_pull / (claimed[rows] + (places.kind != "stations") * own_pull)
    return {
        "log distance": np.log(reach_m / 3 + nearest_m),
        "nearness": np.exp(-nearest_m / reach_m),
        "share": np.log1p((share * weights[rows]).sum(axis=1)),
    }


def _nearness(shapes: np.ndarray, reach_m: float, places: Places) -> dict[str, Floats]:
    """1 inside a shape, fading outside it."""
    nearness = np.zeros(len(places.xy_m))
    (rows, _), distance_m = shapely.STRtree(shapes).query_nearest(
        shapely.points(places.xy_m), 5 * reach_m, return_distance=True, all_matches=False
    )
    nearness[rows] = np.exp(-distance_m / reach_m)
    return {"nearness": nearness}


def _classes(
    shapes: np.ndarray, labels: np.ndarray, classes: list[str], reach_m: float, places: Places
) -> dict[str, Floats]:
    found = labels[_nearest(shapes, places.xy_m, reach_m)]
    return {name: (found == name).astype(np.float32) for name in classes}


def _nearest(shapes: np.ndarray, xy_m: Floats, reach_m: float) -> Ints:
    """The shape that holds each point, else one within reach (for piers), else -1."""
    found, points = np.full(len(xy_m), -1), shapely.STRtree(shapely.points(xy_m))
    for candidates in (shapely.buffer(shapely.simplify(shapes, reach_m / 10), reach_m), shapes):
        shape, point = points.query(candidates, predicate="intersects")
        found[point] = shape
    return found
