import json

import geopandas
import numpy as np
import pytest
import shapely
from scipy.spatial import KDTree

from pipeline.errors import DataError
from pipeline.geo.grid import Grid
from pipeline.geo.land import load_geography
from pipeline.geo.projection import Projection

UTM = Projection(32618)
LAND = {
    "Times Square": (-73.9855, 40.7580),
    "Roosevelt Island": (-73.9510, 40.7610),
    "Governors Island": (-74.0168, 40.6895),
    "Hoboken": (-74.0324, 40.7440),
    "Fort Lee": (-73.9750, 40.8509),
    "Yonkers": (-73.8800, 40.9400),
    "Hempstead": (-73.6200, 40.7060),
}
WATER = {
    "Hudson at Midtown": (-74.0100, 40.7650),
    "Hudson at Riverdale": (-73.9260, 40.9000),
    "Hudson at Yonkers": (-73.9130, 40.9400),
    "East River": (-73.9680, 40.7300),
    "Upper Bay": (-74.0450, 40.6680),
    "Atlantic": (-73.8000, 40.5000),
}
CITIES = {
    "Chicago": (-87.63, 41.88),
    "Philadelphia": (-75.16, 39.95),
    "Edinburgh": (-3.19, 55.95),
    "Sydney": (151.2, -33.9),
}


def metres(*degrees):
    return UTM.to_metres(*np.array(degrees).T)


@pytest.fixture(scope="module")
def new_york():
    return load_geography(UTM, metres(*LAND.values()))


@pytest.mark.parametrize("name", LAND | WATER)
def test_known_places(new_york, name):
    point = metres((LAND | WATER)[name])
    assert new_york.is_water(point)[0] == (name in WATER)
    assert shapely.contains_xy(new_york.land, point)[0] == (name in LAND)


def test_a_station_in_the_river_gets_a_small_pier():
    station = metres(WATER["East River"])
    geography = load_geography(UTM, station)
    assert geography.is_water(station + np.array([[0, 0], [0, 100]])).tolist() == [False, True]


def test_real_stations_need_no_piers(new_york, real_data):
    feed = json.loads((real_data / "gbfs/station_information-2024-03-19.json").read_text())
    stations = metres(*[(row["lon"], row["lat"]) for row in feed["data"]["stations"]])
    assert not new_york.is_water(stations).any()


@pytest.mark.parametrize("name", CITIES)
def test_another_city_has_no_water_and_names_of_its_own(name):
    longitude, latitude = np.array([CITIES[name]]).T
    projection = Projection.around(longitude, latitude)
    station = projection.to_metres(longitude, latitude)
    geography = load_geography(projection, station)
    assert geography.water.is_empty
    assert (geography.places[0].name, geography.credit) == (name, "")
    assert geography.land.contains(shapely.Point(station[0]))


def painted(centre, offsets_m, reach_m=1000):
    """A function of offsets that says how far inside the painted edge they lie."""
    longitude, latitude = np.array([centre]).T
    projection = Projection.around(longitude, latitude)
    origin_m = projection.to_metres(longitude, latitude)
    stations_m = origin_m + offsets_m
    grid = Grid.covering(projection, (*origin_m[0] - 3000, *origin_m[0] + 3000), 90_000)
    distance_m = KDTree(stations_m).query(grid.centres_m)[0].reshape(grid.shape)
    inside_m = load_geography(projection, stations_m).inside_m(
        grid, stations_m, distance_m, reach_m
    )
    return lambda *offsets: inside_m[grid.cells(origin_m + offsets)]


def test_with_no_shore_only_ground_among_and_beside_the_stations_is_painted():
    square = [(-600, -600), (-600, 600), (600, 600), (600, -600)]
    places = (0, 0), (900, 0), (1100, 0), (1300, 600)
    expected = [1000 - np.hypot(600, 600), 100, -100, -300]
    assert painted(CITIES["Chicago"], square)(*places) == pytest.approx(expected, abs=20)
    assert (painted(LAND["Times Square"], square)(*places) > 0).all()


@pytest.mark.parametrize("offsets_m", [[(0, 0)], [(0, 0)] * 3, [(0, 0), (0, 500), (0, 1000)]])
def test_stations_that_enclose_nothing_still_have_ground_beside_them(offsets_m):
    inside_m = painted(CITIES["Chicago"], offsets_m)((300, 0), (500, 0))
    assert inside_m == pytest.approx([100, -100], abs=20)


def write_land(tmp_path, geometry):
    geopandas.GeoSeries([geometry], crs=4326).to_file(path := tmp_path / "land.geojson")
    return path


def test_a_land_file_replaces_the_shipped_shore(tmp_path):
    path = write_land(tmp_path, shapely.box(-74.02, 40.72, -73.96, 40.77))
    geography = load_geography(UTM, metres(LAND["Times Square"]), path)
    assert geography.is_water(metres(WATER["East River"], LAND["Hoboken"])).tolist() == [
        False,
        True,
    ]
    assert "land.geojson" in geography.credit


@pytest.mark.parametrize(
    ("geometry", "message"),
    [
        (shapely.box(-74.2, 40.5, -74.1, 40.6), "must be the land, not the water"),
        (shapely.LineString([(-74, 40.7), (-73.9, 40.8)]), "no polygons"),
    ],
)
def test_a_land_file_that_is_not_the_land(tmp_path, geometry, message):
    with pytest.raises(DataError, match=message):
        load_geography(UTM, metres(LAND["Times Square"]), write_land(tmp_path, geometry))
