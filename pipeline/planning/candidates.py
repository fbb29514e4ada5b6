"""Where a station might go: the user's sites or else dry land, less those that are ruled out."""

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from pipeline.arrays import Flags, Floats
from pipeline.demand.model import DemandModel
from pipeline.demand.network import Network
from pipeline.demand.sites import capacity_of, score_sites
from pipeline.errors import DataError
from pipeline.geo.land import Geography, among_stations
from pipeline.geo.layers import LayerSource, read_layer, source_name

MOST_CANDIDATES = 200_000
STEP_M = 100
CLEAR_M = 150  # of today's stations: any nearer, and it is the same station made larger
_ASHORE_M = 20
_BLOCK_M = 130
_LIVED_IN = 0.25  # of the residents within a block of the median station
_COUNTED_M = 500  # with no resident this near, a station is off the edge of their layer
_COMPASS = np.array(["N", "NE", "E", "SE", "S", "SW", "W", "NW"])


def dry_land(
    network: Network,
    geography: Geography,
    reach_m: float,
    residents: GeoDataFrame | None,
    has_area: bool = False,
) -> pd.DataFrame:
    """A lattice in and beside the network, on land that a station already stands on.

    Where residents are known, a point needs homes nearby. That keeps sites out of the depths of
    cemeteries, rail yards and airports, which the rides of the streets around say nothing about.
    With no shoreline, homes or area to vouch for it, ground past the last stations may be a lake.
    """
    xy_m = _lattice(network.xy_m, reach_m)
    distance_m = network.distance_m(xy_m)
    xy_m = xy_m[(distance_m >= CLEAR_M) & (distance_m <= reach_m)]
    is_vouched_for = np.full(len(xy_m), has_area or not geography.water.is_empty)
    if residents is not None:
        people = _residents_within(_BLOCK_M, xy_m, residents)
        is_kept = _is_lived_in(xy_m, people, network, residents)
        xy_m, is_vouched_for = xy_m[is_kept], (is_vouched_for | (people > 0))[is_kept]
    if not is_vouched_for.all():
        xy_m = xy_m[is_vouched_for | _inside(among_stations(network.xy_m, reach_m), xy_m)]
    xy_m = xy_m[_is_ashore(xy_m, network, geography)]
    if not len(xy_m):
        raise DataError("No free land is known among these stations. Give --candidates.")
    degrees = network.projection.to_degrees(xy_m).round(6)
    return pd.DataFrame(degrees, columns=["longitude", "latitude"])


def is_counted(network: Network, residents: GeoDataFrame) -> Flags:
    """Which stations the residents' layer reaches. New York's stops at the Hudson."""
    return _residents_within(_COUNTED_M, network.xy_m, residents) > 0


def scored(
    candidates: pd.DataFrame, model: DemandModel, geography: Geography, reach_m: float
) -> pd.DataFrame:
    """The rows of sites.csv, without the user's own columns."""
    if len(candidates) > MOST_CANDIDATES:
        raise DataError(
            f"A plan takes up to {MOST_CANDIDATES:,} candidates, and there are "
            f"{len(candidates):,}. Thin them out: sites {STEP_M} m apart are enough."
        )
    plain = candidates[["longitude", "latitude"]].assign(capacity=capacity_of(candidates))
    return score_sites(model, plain, reach_m=reach_m, geography=geography)


def objections(
    sites: pd.DataFrame, network: Network, within: LayerSource | None, spacing_m: float
) -> pd.Series:
    """Why each scored site may not be chosen; NaN if it may."""
    is_outside = within is not None and ~_is_within(within, network.project(sites), network)
    rules = {
        "outside the area": pd.Series(is_outside, sites.index),
        "in water": sites["in_water"],
        "beyond what the data supports": sites["rank"].isna(),
        f"within {spacing_m:g} m of a station": sites["nearest_station_m"] < spacing_m,
    }
    broken = pd.DataFrame(rules)
    return broken.idxmax(axis=1).where(broken.any(axis=1))


def _is_within(area: LayerSource, xy_m: Floats, network: Network) -> Flags:
    parts = shapely.get_parts(read_layer(area, network.projection).geometry.to_numpy())
    polygons = parts[shapely.get_dimensions(parts) == 2]
    if not len(polygons):
        raise DataError(
            f"{source_name(area)} holds no polygons. Give the area to stay within as one."
        )
    return _inside(shapely.union_all(polygons), xy_m)


def describe_places(xy_m: Floats, network: Network, stations: pd.DataFrame) -> list[str]:
    """Such as "350 m NE of Kent Ave & N 7 St", from the nearest station."""
    distance_m, nearest = network.tree.query(xy_m)
    names = (
        stations["name"].replace("", None).fillna("station " + stations["station_id"].astype(str))
    )
    bearing = np.arctan2(*(xy_m - network.xy_m[nearest]).T)
    points = _COMPASS[np.round(bearing / (np.pi / 4)).astype(int) % 8]
    return [
        f"{round(metres, -1):,.0f} m {point} of {name}"
        for metres, point, name in zip(distance_m, points, names.iloc[nearest], strict=True)
    ]


def _is_ashore(xy_m: Floats, network: Network, geography: Geography) -> Flags:
    islands = shapely.get_parts(geography.land)
    served = shapely.STRtree(shapely.points(network.xy_m)).query(islands, "intersects")[0]
    shapely.prepare(geography.water)
    is_wet = shapely.dwithin(geography.water, shapely.points(xy_m), _ASHORE_M)
    return np.asarray(_inside(shapely.multipolygons(islands[np.unique(served)]), xy_m) & ~is_wet)


def _is_lived_in(xy_m: Floats, people: Floats, network: Network, residents: GeoDataFrame) -> Flags:
    counted = is_counted(network, residents)
    usual = np.median(_residents_within(_BLOCK_M, network.xy_m[counted], residents))
    return np.asarray((people >= _LIVED_IN * usual) | ~counted[network.tree.query(xy_m)[1]])


def _residents_within(distance_m: float, xy_m: Floats, residents: GeoDataFrame) -> Floats:
    homes = KDTree(residents.get_coordinates())
    pairs = KDTree(xy_m).sparse_distance_matrix(homes, distance_m, output_type="ndarray")
    people = residents["residents"].to_numpy()[pairs["j"]]
    return np.asarray(np.bincount(pairs["i"], people, len(xy_m)), float)


def _lattice(stations_m: Floats, reach_m: float) -> Floats:
    """Only about the stations, since a system's towns may lie far apart."""
    side = int(np.ceil(reach_m / STEP_M))  # of a block, in steps
    homes = np.unique(stations_m // (side * STEP_M), axis=0)
    beside = np.mgrid[-1:2, -1:2].reshape(2, -1).T
    within = np.mgrid[:side, :side].reshape(2, -1).T
    blocks = np.unique((homes[:, None] + beside).reshape(-1, 2), axis=0)
    return np.asarray((blocks[:, None] * side + within).reshape(-1, 2) * STEP_M)


def _inside(area: shapely.Geometry, xy_m: Floats) -> Flags:
    shapely.prepare(area)
    return np.asarray(shapely.intersects_xy(area, *xy_m.T))
