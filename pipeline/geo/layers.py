"""Points, lines or polygons with their properties, from a user's file or shipped with us."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import shape

from pipeline.errors import ConfigError, DataError
from pipeline.geo.projection import Projection
from pipeline.progress import log

DATA = Path(__file__).parent / "data"

Geometries = NDArray[np.object_]


@dataclass(frozen=True)
class Layer:
    geometries: Geometries  # shapely, in metres
    properties: tuple[Mapping[str, Any], ...]


def shipped_layer(name: str, projection: Projection) -> Layer:
    """A layer of New York, each feature with a `name`. It is empty in a distant city."""
    features = json.loads((DATA / f"{name}.geojson").read_bytes())["features"]
    geometries = np.array([shape(feature["geometry"]) for feature in features])
    return _nearby(geometries, [feature["properties"] for feature in features], projection)


def read_features(path: Path) -> tuple[Geometries, list[dict[str, Any]]]:
    """The shapes, in degrees, and the properties of any vector file that GDAL reads."""
    frame = _in_degrees(_read_frame(path), path)
    table = frame.drop(columns=frame.geometry.name).astype(object)
    properties = list(table.where(table.notna(), None).to_dict("index").values())
    return shapely.force_2d(frame.geometry.to_numpy()), properties


def read_layer(path: Path, projection: Projection) -> Layer:
    """A user's file, less the features that are far away."""
    geometries, properties = read_features(path)
    layer = _nearby(geometries, properties, projection)
    if layer.properties:
        return layer
    if _is_near(shapely.transform(geometries, np.fliplr), projection).any():
        raise DataError(f"{path} has latitude and longitude swapped. Put longitude (x) first.")
    raise DataError(
        f"Nothing in {path} lies near the stations. "
        "Check that it is of this city and that it names its coordinate system."
    )


def _read_frame(path: Path) -> Any:
    import geopandas
    from pyogrio.errors import DataLayerError, DataSourceError

    if not path.exists():
        raise ConfigError(f"{path} does not exist. Paths in a config are relative to the config.")
    try:
        with warnings.catch_warnings(record=True, action="always") as complaints:
            frame = geopandas.read_file(path, on_invalid="fix")
    except (DataSourceError, DataLayerError, ValueError) as error:
        raise DataError(
            f"{path} cannot be read as a map layer. Save it as GeoJSON, a GeoPackage or a "
            f"shapefile. ({str(error).split(';')[0]})"
        ) from error
    if not isinstance(frame, geopandas.GeoDataFrame):
        frame = geopandas.GeoDataFrame(geometry=[])
    return _with_shapes(frame, path, [str(complaint.message) for complaint in complaints])


def _with_shapes(frame: Any, path: Path, complaints: list[str]) -> Any:
    """GDAL gives a damaged feature no shape and carries on, which would quietly lose an area."""
    blank = (frame.geometry.isna() | frame.geometry.is_empty).to_numpy()
    if blank.any() and complaints:
        raise DataError(
            f"Feature {blank.argmax() + 1} of {path} has a damaged shape. Mend or remove it. "
            f"({complaints[0]})"
        )
    if blank.all():
        raise DataError(
            f"{path} holds no shapes. Give a GeoJSON, GeoPackage or shapefile with some."
        )
    if blank.any():
        log.warning(
            "%s: %d of %d features have no shape and are left out.", path, blank.sum(), len(blank)
        )
    for complaint in complaints[:1]:
        log.warning("%s: %s", path, complaint)
    return frame[~blank].reset_index(drop=True)


def _in_degrees(frame: Any, path: Path) -> Any:
    if frame.crs is not None and frame.crs.is_projected:
        return frame.to_crs(4326)
    if np.abs(frame.total_bounds).max() > 360:
        raise DataError(
            f"{path} is not in degrees and does not name its coordinate system. "
            "Save it in longitude and latitude (EPSG:4326), or keep a shapefile's .prj beside it."
        )
    return frame.to_crs(4326) if frame.crs is not None and frame.crs.is_geographic else frame


def _is_near(degrees: Geometries, projection: Projection) -> Any:
    return shapely.intersects(shapely.envelope(degrees), shapely.box(*projection.region))


def _nearby(degrees: Geometries, properties: list[Any], projection: Projection) -> Layer:
    """The part of the features that the projection can show, in metres."""
    near = np.flatnonzero(_is_near(degrees, projection))
    shapes, region = _repaired(degrees[near]), shapely.box(*projection.region)
    crossing = ~shapely.contains(region, shapely.envelope(shapes))
    shapes[crossing] = shapely.intersection(shapes[crossing], region)
    # A long edge that is straight in degrees bends in metres.
    metres = shapely.transform(
        shapely.segmentize(shapes, 0.05), lambda xy: projection.to_metres(*xy.T)
    )
    kept = ~shapely.is_empty(metres)
    return Layer(_repaired(metres[kept]), tuple(properties[index] for index in near[kept]))


def _repaired(geometries: Geometries) -> Geometries:
    broken = ~shapely.is_valid(geometries)
    repaired = geometries.copy()
    repaired[broken] = shapely.make_valid(
        geometries[broken], method="structure", keep_collapsed=False
    )
    return repaired
