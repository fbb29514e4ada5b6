import json

import geopandas
import numpy as np
import pytest
import shapely

from pipeline.errors import ConfigError, DataError
from pipeline.geo.layers import read_layer, shipped_layer
from pipeline.geo.projection import Projection

UTM = Projection(32618)
SQUARE = shapely.box(585_000, 4_510_000, 586_000, 4_511_000)


def square(crs):
    frame = geopandas.GeoDataFrame({"name": ["Café"], "n": [3]}, geometry=[SQUARE], crs=UTM.epsg)
    return frame.to_crs(crs)


def geojson(tmp_path, *geometries):
    features = [
        {"type": "Feature", "properties": {"row": row}, "geometry": g and g.__geo_interface__}
        for row, g in enumerate(geometries)
    ]
    path = tmp_path / "layer.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.parametrize("crs", [4326, 2263, 3857])
@pytest.mark.parametrize("suffix", ["geojson", "shp", "gpkg", "shp.zip"])
def test_any_format_and_coordinate_system(tmp_path, suffix, crs):
    square(crs).to_file(path := tmp_path / f"layer.{suffix}")
    layer = read_layer(path, UTM)
    assert layer.drop(columns="geometry").to_dict("records") == [{"name": "Café", "n": 3}]
    assert layer.crs.to_epsg() == UTM.epsg
    assert shapely.hausdorff_distance(layer.geometry[0], SQUARE) < 2


@pytest.mark.parametrize("crs", [4326, 2263])
def test_geoparquet_and_frames_in_memory(tmp_path, crs):
    frame = square(crs).rename_geometry("shape").set_axis([7])
    frame.to_parquet(path := tmp_path / "layer.parquet")
    for source in (path, str(path), frame):
        layer = read_layer(source, UTM)
        assert layer["name"][0] == "Café"
        assert shapely.hausdorff_distance(layer.geometry[0], SQUARE) < 0.01
    assert frame.crs.to_epsg() == crs


def test_a_bow_tie_is_repaired_and_keeps_both_halves(tmp_path):
    corners = np.array(square(4326).geometry[0].exterior.coords)
    (shape,) = read_layer(geojson(tmp_path, shapely.Polygon(corners[[0, 2, 1, 3]])), UTM).geometry
    assert shape.is_valid
    assert shape.area == pytest.approx(SQUARE.area / 2, rel=1e-3)


def test_empty_and_far_features_are_left_out(tmp_path):
    path = geojson(tmp_path, None, shapely.Point(15, 0), shapely.Point(-74, 40.7, 12))
    assert read_layer(path, UTM)["row"].to_dict() == {0: 2}


def test_a_damaged_feature_is_not_quietly_dropped(tmp_path, caplog):
    path = geojson(tmp_path, shapely.Point(-73.9, 40.7), shapely.Point(-74, 40.7))
    text = path.read_text()
    path.write_text("Pont".join(text.rsplit("Point", 1)))
    with pytest.raises(DataError, match=r"Feature 2 .* damaged"):
        read_layer(path, UTM)
    path.write_text(text.replace("-74.0", "null"))  # GDAL reads this as a feature with no shape
    assert len(read_layer(path, UTM).geometry) == 1
    assert "1 of 2 features have no shape" in caplog.text


def test_a_continent_is_cut_to_what_the_projection_can_show(tmp_path):
    (shape,) = read_layer(geojson(tmp_path, shapely.box(-170, 10, 20, 70)), UTM).geometry
    assert shape.is_valid and shape.contains(SQUARE)


@pytest.mark.parametrize(
    ("geometry", "message"),
    [
        (shapely.Point(40.7, -74), "latitude and longitude swapped"),
        (shapely.Point(2.3, 48.9), "near the stations"),
        (SQUARE, "not in degrees"),
        (None, "no shapes"),
    ],
)
def test_misplaced_shapes(tmp_path, geometry, message):
    with pytest.raises(DataError, match=message):
        read_layer(geojson(tmp_path, geometry), UTM)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.geojson", ""),
        ("a.parquet", "PAR1"),
        ("a.geojson", '{"type": "Feat'),
        ("a.csv", "a,b\n1,2\n"),
    ],
)
def test_files_that_are_no_layer(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=name):
        read_layer(path, UTM)


def test_a_missing_file(tmp_path):
    with pytest.raises(ConfigError, match="does not exist"):
        read_layer(tmp_path / "none.geojson", UTM)


def test_boroughs_have_their_published_land_areas():
    layer = shipped_layer("borough", UTM)
    km2 = (layer.set_index("name").area / 1e6).to_dict()
    census = {"Manhattan": 59, "Bronx": 109, "Brooklyn": 183, "Queens": 281, "Staten Island": 151}
    assert km2 == pytest.approx(census, rel=0.03)


def test_the_subway_stops_at_times_square():
    layer = shipped_layer("subway", UTM)
    here = shapely.points(UTM.to_metres(np.array([-73.9870]), np.array([40.7553])))
    assert "Times Sq" in layer["name"][layer.distance(here[0]).argmin()]


@pytest.mark.parametrize("name", ["borough", "subway", "water", "residents"])
def test_shipped_layers_are_of_new_york_alone(name):
    assert len(shipped_layer(name, UTM)) > 0
    assert len(shipped_layer(name, Projection(32630)).geometry) == 0
