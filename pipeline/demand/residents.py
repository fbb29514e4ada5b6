"""Where people live: New York's blocks, or the user's own layer."""

from geopandas import GeoDataFrame, points_from_xy

from pipeline.demand.layer_columns import as_weights, property_of, weighted_points
from pipeline.errors import ConfigError
from pipeline.geo.layers import LayerSource, read_layer, shipped_layer, source_name
from pipeline.geo.projection import Projection

_HEADINGS = ("residents", "population", "pop")
_STEP_M = 80


def load_residents(
    source: LayerSource | None, projection: Projection, column: str | None = None
) -> GeoDataFrame | None:
    """Points in metres, with `residents`. Without a source: New York's, or None far from it."""
    if source is None:
        blocks = shipped_layer("residents", projection)
        return blocks if len(blocks) else None
    layer, label = read_layer(source, projection), source_name(source)
    headings = [str(name) for name in layer.columns.drop("geometry")]
    usual = [name for name in headings if name.casefold() in _HEADINGS]
    if not (key := column or next(iter(usual), None)):
        raise ConfigError(
            f"{label} has no property called {' or '.join(_HEADINGS)}. "
            f"Name the one that counts people: it has {', '.join(headings) or 'none'}."
        )
    people = as_weights(property_of(layer, label, key), label)
    xy_m, residents = weighted_points(layer.geometry.to_numpy(), people, _STEP_M)
    points = points_from_xy(*xy_m.T, crs=projection.epsg)
    return GeoDataFrame({"residents": residents}, geometry=points)
