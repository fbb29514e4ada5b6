"""A report about one part of the city."""

import geopandas
import numpy as np
import pytest
import shapely

from pipeline.errors import ConfigError, DataError
from pipeline.geo.layers import DATA
from pipeline.run import analyse
from tests.analysis import city

DISC = shapely.Point(city.CENTRE).buffer(0.018)
HALVES = geopandas.GeoDataFrame(
    {"name": ["West", "East", "Far"], "people": [1000, 2000, 3000]},
    geometry=[
        shapely.box(-73.96, 40.66, -73.92, 40.74),
        shapely.box(-73.92, 40.66, -73.86, 40.74),
        shapely.box(-73.85, 40.66, -73.84, 40.74),
    ],
    crs=4326,
)


@pytest.fixture(scope="module")
def rides():
    return city.rides(city.stations(100))


def returns_in(rides, shape, day=city.DAY):
    own = rides[rides.ended_at.between(f"{day} 06:00", f"{day} 18:00", "left")]
    return own[geopandas.points_from_xy(own.end_lng, own.end_lat).within(shape)]


def test_every_table_is_about_the_focus_and_the_model_is_not(rides, tmp_path):
    geopandas.GeoSeries([DISC], crs=4326).to_crs(2263).to_file(file := tmp_path / "Old_town.gpkg")
    extras = {
        "areas": HALVES,
        "baseline": {"like_days": 1},
        "compare": {"riders": ["casual", "member"]},
    }
    result = analyse(city.config(rides, tmp_path, focus=file, **extras))
    own, tables = returns_in(rides, DISC), result.tables
    for name in ("stations", "rebalancing", "comparison", "groups"):
        assert set(tables[name].station_id) == set(own.end_station_id), name
    hourly, groups = tables["hourly"], tables["groups"]
    assert len(own) == tables["stations"]["count"].sum() == hourly.returns[hourly.in_window].sum()
    assert len(own) == (groups.casual + groups.member).sum()
    assert dict(tables["areas"][["area", "count"]].to_numpy()) == {
        "West": (own.end_lng < -73.92).sum(),
        "East": (own.end_lng > -73.92).sum(),
    }
    before = returns_in(rides, DISC, city.DAYS[-2])
    assert result.comparison.total_ratio == pytest.approx(len(own) / len(before))
    assert f"{len(own):,}" in result.headline and "Old town" in result.headline
    whole = analyse(city.config(rides, tmp_path)).stations.set_index("station_id")
    assert np.allclose(result.stations.expected, whole.expected[result.stations.station_id])
    mapped = result.surface.grid.bounds_m
    assert mapped[3] - mapped[1] == pytest.approx(0.036 * 111_000, rel=0.15)


def test_a_borough_in_any_letter_case(rides, tmp_path):
    boroughs = geopandas.read_parquet(DATA / "borough.parquet").set_index("name")
    expected = len(returns_in(rides, boroughs.geometry["Queens"]))
    stations = analyse(city.config(rides, tmp_path, focus="queens")).stations
    assert 0 < len(stations) < 100 and stations["count"].sum() == expected


def test_a_name_in_areas_keeps_its_residents_and_a_cut_area_does_not(rides, tmp_path):
    areas = {"file": HALVES, "residents": "people"}
    table = analyse(city.config(rides, tmp_path, focus=" west", areas=areas)).tables["areas"]
    expected = len(returns_in(rides, HALVES.geometry[0]))
    assert table[["area", "count", "residents"]].to_numpy().tolist() == [["West", expected, 1000]]
    disc = geopandas.GeoDataFrame(geometry=[DISC], crs=4326)
    table = analyse(city.config(rides, tmp_path, focus=disc, areas=areas)).tables["areas"]
    assert table.residents.isna().all()


@pytest.mark.parametrize(
    ("focus", "error", "message"),
    [
        ("Brookyln", ConfigError, "focus: 'Brookyln'.*Did you mean 'Brooklyn'"),
        ("Far", DataError, "no open station lies in Far"),
        (HALVES.set_geometry(HALVES.boundary), DataError, "focus.*holds no polygons"),
    ],
)
def test_a_focus_that_cannot_be_used_says_why(rides, focus, error, message, tmp_path):
    with pytest.raises(error, match=message):
        analyse(city.config(rides, tmp_path, focus=focus, areas=HALVES))
