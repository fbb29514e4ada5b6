"""A map layer as covariate columns: what lies near a place, and how much of it."""

from collections.abc import Callable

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
_LINE_CLASSES = 12  # the longest; the rest count as one
_CODES = 20  # whole numbers with up to this many values are codes for classes
_NEAREST_POINTS = 6
_MARGIN_M = 5000  # of a layer, round the stations
_MOST_POINTS = 2_000_000  # in a lattice, or along a layer's lines


def layer_columns(
    layer: GeoDataFrame,
    label: str,
    network: Network,
    reach_m: float,
    key: str | None = None,
    kind: str | None = None,
) -> Columns:
    """`key` names a property, and `kind` says if it is a "weight" or a "class"."""
    shapes = layer.geometry.to_numpy()
    dimensions = shapely.get_dimensions(shapes).max()
    values = property_of(layer, label, key) if key else None
    if values is None:
        if dimensions == 0:
            return _access(shapes, np.ones(len(shapes)), network, reach_m)
        return (_lines if dimensions == 1 else _areas)(shapes, network, reach_m)
    if kind == "weight" or (kind is None and (dimensions == 0 or _is_quantity(values))):
        weights = as_weights(values, label)
        around = density(shapes, weights, network, (reach_m, 3 * reach_m))
        if dimensions > 0:
            return around
        return _joined({"": _access(shapes, weights, network, reach_m), "weight ": around})
    labels = values.astype(str).where(values.notna(), "").to_numpy(str)
    if dimensions == 1:
        return _line_classes(shapes, labels, network, reach_m)
    return _area_classes(shapes, labels, network, reach_m, f"{key} of {label}")


def property_of(layer: GeoDataFrame, label: str, key: str) -> pd.Series:
    names = {str(name).casefold(): name for name in layer.columns.drop("geometry")}
    if key.casefold() not in names:
        known = ", ".join(map(str, names.values())) or "none"
        raise ConfigError(f"{label} has no property {key!r}. It has: {known}.")
    return pd.Series(layer[names[key.casefold()]])


def as_weights(values: pd.Series, label: str) -> Floats:
    given = values.notna() & (values.astype(str).str.strip() != "")
    weights = pd.to_numeric(values, errors="coerce").where(given, 0).to_numpy(float, na_value=-1)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ConfigError(
            f"{values.name} weighs the features of {label}, so it must be a number of zero or "
            "more. Choose another property."
        )
    return np.asarray(weights)


def weighted_points(shapes: np.ndarray, weights: Floats, step_m: float) -> tuple[Floats, Floats]:
    """Each shape's weight, shared evenly among points about `step_m` apart on it."""
    is_area = shapely.get_dimensions(shapes) == 2
    inside_m, area = _lattice(shapes[is_area], step_m)
    area = np.flatnonzero(is_area)[area]
    others = np.setdiff1d(np.arange(len(shapes)), area)  # with areas too thin for the lattice
    along_m, other = _outline(shapes[others], step_m)
    owner = np.append(area, others[other])
    return np.vstack([inside_m, along_m]), weights[owner] / np.bincount(owner)[owner]


def density(
    shapes: np.ndarray, weights: Floats, network: Network, scales_m: tuple[float, ...]
) -> Columns:
    """The log of the weight round a place, blurred over each scale."""
    from scipy.ndimage import gaussian_filter, map_coordinates

    low, high = _surroundings_m(network)
    near = shapely.intersects(shapely.box(*low, *high), shapely.envelope(shapes))
    xy_m, shares = weighted_points(shapes[near], weights[near], min(scales_m) / 2)

    def blurred(scale_m: float) -> Columns:
        cell_m = max(scale_m / 2.5, np.sqrt(np.prod(high - low) / _MOST_POINTS))
        size = np.ceil((high - low) / cell_m).astype(int)
        cells = ((xy_m - low) // cell_m).astype(int)
        kept = ((cells >= 0) & (cells < size)).all(axis=1)
        sums = np.bincount(np.ravel_multi_index(cells[kept].T, size), shares[kept], size.prod())
        image = gaussian_filter(sums.reshape(size).astype(np.float32), scale_m / cell_m)

        def at(points_m: Floats) -> Floats:
            return np.asarray(map_coordinates(image, (points_m - low).T / cell_m - 0.5, order=1))

        little = 0.15 * float(at(network.xy_m).mean()) or 1.0
        return lambda places: {f"{scale_m:g} m": np.log1p(at(places.xy_m) / little)}

    parts = [blurred(scale_m) for scale_m in scales_m]
    return lambda places: {
        f"within {name}": values for part in parts for name, values in part(places).items()
    }


def _is_quantity(values: pd.Series) -> bool:
    numbers = pd.to_numeric(values.dropna(), errors="coerce").astype(float)
    is_code = (numbers % 1 == 0).all() and numbers.nunique() <= _CODES and numbers.max() < 100
    return bool(numbers.notna().all() and not is_code and numbers.min() >= 0)


def _joined(parts: dict[str, Columns]) -> Columns:
    """Each part's columns, under its prefix."""
    return lambda places: {
        prefix + name: values
        for prefix, part in parts.items()
        for name, values in part(places).items()
    }


def _access(shapes: np.ndarray, weights: Floats, network: Network, reach_m: float) -> Columns:
    """The stations round a point share its riders, the closest taking most."""
    xy_m, feature = shapely.get_coordinates(shapes, return_index=True)
    points, weights = KDTree(xy_m), weights[feature] / np.median(weights[weights > 0])

    def pull(xy_m: Floats) -> tuple[Floats, Floats, Ints]:
        distance_m, rows = points.query(xy_m, k=list(range(1, 1 + min(_NEAREST_POINTS, points.n))))
        return distance_m[:, 0], np.exp(-2 * distance_m / reach_m), rows

    _, station_pull, station_rows = pull(network.xy_m)
    claimed = np.bincount(station_rows.ravel(), station_pull.ravel(), points.n) + 0.03

    def columns(places: Places) -> dict[str, Floats]:
        nearest_m, own_pull, rows = pull(places.xy_m)
        share = own_pull / (claimed[rows] + (places.kind != "stations") * own_pull)
        return {
            "log distance": np.log(reach_m / 3 + nearest_m),
            "nearness": np.exp(-nearest_m / reach_m),
            "share": np.log1p((share * weights[rows]).sum(axis=1)),
        }

    return columns


def _areas(shapes: np.ndarray, network: Network, reach_m: float) -> Columns:
    cover = density(shapes, shapely.area(shapes), network, (reach_m, 3 * reach_m))
    return _joined({"": _nearness(shapes, reach_m), "area ": cover})


def _lines(shapes: np.ndarray, network: Network, reach_m: float) -> Columns:
    """Standing on a street or a route matters at a much finer scale than having many about."""
    length = density(shapes, shapely.length(shapes), network, (reach_m,))
    return _joined({"": _nearness(shapes, reach_m / 6), "length ": length})


def _nearness(shapes: np.ndarray, fade_m: float) -> Columns:
    """1 on or inside a shape, fading outside it."""
    outline = KDTree(_outline(shapes, min(fade_m / 2, 20))[0], balanced_tree=False)
    areas = shapes[shapely.get_dimensions(shapes) == 2]

    def columns(places: Places) -> dict[str, Floats]:
        distance_m = np.asarray(outline.query(places.xy_m, distance_upper_bound=5 * fade_m)[0])
        if len(areas):
            distance_m[_holding(places.xy_m, areas) >= 0] = 0
        return {"nearness": np.exp(-distance_m / fade_m)}

    return columns


def _line_classes(
    shapes: np.ndarray, labels: np.ndarray, network: Network, reach_m: float
) -> Columns:
    longest = pd.Series(shapely.length(shapes)).groupby(labels).sum().nlargest(_LINE_CLASSES)
    labels = np.where(np.isin(labels, longest.index.drop("", errors="ignore")), labels, "other")
    return _joined(
        {
            f"{name}: ": _lines(shapes[labels == name], network, reach_m)
            for name in np.unique(labels)
        }
    )


def _area_classes(
    shapes: np.ndarray, labels: np.ndarray, network: Network, reach_m: float, what: str
) -> Columns:
    """The class of the shape that holds a place, else of one within reach (for piers)."""
    widened = shapely.buffer(shapely.simplify(shapes, reach_m / 10), reach_m)
    labels = np.append(labels, "")

    def found(xy_m: Floats) -> np.ndarray:
        return np.asarray(labels[_holding(xy_m, widened, shapes)])

    classes = sorted({*found(network.xy_m).tolist()} - {""})
    if len(classes) > MOST_CLASSES:
        raise ConfigError(
            f"model.covariates: {what} takes {len(classes)} values; the limit is {MOST_CLASSES}. "
            "Set property to a coarser one."
        )

    def columns(places: Places) -> dict[str, Floats]:
        here = found(places.xy_m)
        return {name: (here == name).astype(np.float32) for name in classes}

    return columns


def _holding(xy_m: Floats, *layers: np.ndarray) -> Ints:
    """The row of the shape that holds each point, in the last layer that has one; else -1."""
    found, points = np.full(len(xy_m), -1), shapely.STRtree(shapely.points(xy_m))
    for shapes in layers:
        shape, point = points.query(shapes, predicate="intersects")
        found[point] = shape
    return found


def _surroundings_m(network: Network) -> tuple[Floats, Floats]:
    return network.xy_m.min(axis=0) - _MARGIN_M, network.xy_m.max(axis=0) + _MARGIN_M


def _outline(shapes: np.ndarray, step_m: float) -> tuple[Floats, Ints]:
    """Points along the shapes, and the row of each one's shape."""
    step_m = max(step_m, shapely.length(shapes).sum() / _MOST_POINTS)
    xy_m, rows = shapely.get_coordinates(shapely.segmentize(shapes, step_m), return_index=True)
    return xy_m, rows


def _lattice(areas: np.ndarray, step_m: float) -> tuple[Floats, Ints]:
    """Evenly spaced points inside the areas, and the row of each one's area."""
    bounds = shapely.bounds(areas)
    low, size_m = bounds[:, :2], bounds[:, 2:] - bounds[:, :2]
    step_m = max(step_m, np.sqrt(size_m.prod(axis=1).sum() / _MOST_POINTS))
    steps = np.ceil(size_m / step_m).astype(int)
    counts = steps.prod(axis=1)
    rows = np.repeat(np.arange(len(areas)), counts)
    place = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    cells = np.column_stack(np.divmod(place, steps[rows, 1]))
    xy_m = low[rows] + (cells + 0.5) * (size_m / steps)[rows]
    shapely.prepare(areas)
    inside = shapely.contains_xy(areas[rows], xy_m[:, 0], xy_m[:, 1])
    return xy_m[inside], rows[inside]
