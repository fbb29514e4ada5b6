"""The user's own lines, polygons and points, to draw over the surface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from matplotlib.colors import is_color_like, to_hex

from pipeline.errors import ConfigError
from pipeline.geo.grid import Grid
from pipeline.geo.layers import LayerSource, read_layer, source_name
from pipeline.progress import log

POINTS, LINES, POLYGONS = 0, 1, 2  # shapely's dimensions
# None of these is in the palette of rides. Overlays of one dimension take them in turn.
COLOURS = {
    POINTS: ("#19d3c5", "#b8e62e", "#7fb2ff"),
    LINES: ("#00a6c8", "#1fa35b", "#2457e6"),
    POLYGONS: ("#5fd47a", "#4f8fd6", "#8a8f96"),
}
STREETS, BORDERS = "#ffffff", "#39424c"
SQUARE_M = 500.0
DENSE_M = 9000  # of line in a square kilometre, which only a street network reaches
TILING = 0.6  # polygons that cover this share of the ground about them would hide it if filled


@dataclass(frozen=True, eq=False)
class Overlay:
    name: str
    features: GeoDataFrame  # `label` and single shapes, in the map's metres
    colour: str
    width: float  # of lines, in points
    is_filled: bool = False

    @property
    def dimension(self) -> int:
        return _dimension(self.features)

    def shapes(self, dimension: int) -> GeoDataFrame:
        return self.features[shapely.get_dimensions(self.features.geometry.array) == dimension]

    def names(self) -> pd.DataFrame:
        """Where labels may go, largest first. A line offers several spots along its length."""
        spots = []
        for dimension in (POINTS, POLYGONS):
            shapes = self.shapes(dimension).query("label != ''")
            shapes = shapes.iloc[np.argsort(-shapes.area.to_numpy(), kind="stable")]
            kind = "overlay" if dimension == POINTS else "area"
            spots.append(_spots(shapes["label"], kind, shapes.representative_point().array, 0))
        lines = self.shapes(LINES).query("label != ''")
        return pd.concat([*spots, _along(lines)] if len(lines) else spots, ignore_index=True)


def read_overlays(overlays: Sequence[Mapping[str, Any]], grid: Grid) -> tuple[Overlay, ...]:
    """Each has a `file`, and may have `label`, `name`, `colour` and `width`."""
    palettes = {dimension: cycle(colours) for dimension, colours in COLOURS.items()}
    read = []
    for settings in overlays:
        source = settings["file"]
        features = _features(source, settings.get("label"), grid)
        dimension, ground_m2 = (
            _dimension(features),
            min(_ground_m2(features), shapely.box(*grid.bounds_m).area),
        )
        if dimension == LINES and features.length.sum() > DENSE_M * ground_m2 / 1e6:
            colour, width = STREETS, 0.5
        elif dimension == POLYGONS and features.area.sum() > TILING * ground_m2:
            colour, width = BORDERS, 0.7
        else:
            colour, width = next(palettes[dimension]), 1.1 if dimension == LINES else 0.5
        is_filled, colour = colour != BORDERS, settings.get("colour") or colour
        if not is_color_like(colour):
            raise ConfigError(
                f"map.overlays: {colour!r} is not a colour. Give a name, such as teal, or a code "
                'in quotes, such as "#00a6c8".'
            )
        stem = "Overlay" if isinstance(source, GeoDataFrame) else Path(source).stem
        name = settings.get("name") or stem.replace("_", " ").capitalize()
        width = settings.get("width") or width
        read.append(Overlay(name, features, to_hex(colour), width, is_filled))
    return tuple(read)


def _features(source: LayerSource, label: str | None, grid: Grid) -> GeoDataFrame:
    layer = read_layer(source, grid.projection, grid.bounds_m)
    columns = {str(column).casefold(): column for column in layer.columns.drop("geometry")}
    if label and label.casefold() not in columns:
        raise ConfigError(
            f"map.overlays: {source_name(source)} has no property {label!r} to label with. "
            f"It has {', '.join(map(str, columns.values())) or 'none'}."
        )
    labels = layer[columns[label.casefold()]].convert_dtypes().astype("string") if label else ""
    features = layer[["geometry"]].assign(label=labels).fillna({"label": ""})
    features = features.clip(grid.bounds_m, sort=True).explode().explode(ignore_index=True)
    if features.empty:
        log.warning("map.overlays: nothing in %s lies on the map.", source_name(source))
    return features


def _dimension(features: GeoDataFrame) -> int:
    """That of most of the shapes."""
    return int(np.bincount(shapely.get_dimensions(features.geometry.array), minlength=1).argmax())


def _ground_m2(features: GeoDataFrame) -> float:
    """The area of the squares that the lines, or the polygons' edges, pass through."""
    xy_m = shapely.get_coordinates(shapely.segmentize(features.geometry.array, SQUARE_M))
    return SQUARE_M**2 * len(pd.unique(xy_m // SQUARE_M @ (1, 1e5)))


def _along(lines: GeoDataFrame) -> pd.DataFrame:
    """Files cut a street at every corner, so pieces of one name are joined first."""
    lines = lines.sort_values("label", kind="stable")
    codes, labels = pd.factorize(lines["label"])
    joined = shapely.line_merge(shapely.multilinestrings(lines.geometry.array, indices=codes))
    parts, owners = shapely.get_parts(joined, return_index=True)
    longest = np.lexsort((-shapely.length(parts), -shapely.length(joined)[owners]))[:1000]
    parts, owners = np.repeat(parts[longest], 3), np.repeat(owners[longest], 3)
    shares = np.tile((0.5, 0.25, 0.75), len(longest))
    before, at, after = (
        shapely.line_interpolate_point(parts, shares + step, normalized=True)
        for step in (-0.1, 0, 0.1)
    )
    east, north = (shapely.get_coordinates(after) - shapely.get_coordinates(before)).T
    upright = (np.degrees(np.arctan2(north, east)) + 90) % 180 - 90
    return _spots(labels[owners], "line", at, upright)


def _spots(labels: Any, kind: str, points: Any, angle: Any) -> pd.DataFrame:
    east_m, north_m = shapely.get_coordinates(points).T
    place = {"east_m": east_m, "north_m": north_m, "angle": angle}
    return pd.DataFrame({"text": np.asarray(labels, object), "kind": kind, **place})
