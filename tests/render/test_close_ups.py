"""Neighbourhoods, overlays, other cities and paper."""

from dataclasses import replace
from types import SimpleNamespace

import geopandas
import numpy as np
import pytest
import shapely

from pipeline.errors import ConfigError
from pipeline.render.figures import draw_overview
from pipeline.render.layers import map_layers
from pipeline.render.overlays import BORDERS, STREETS, read_overlays
from tests.render.scenes import (
    CHICAGO,
    SCATTERED_M,
    assert_text_is_on_the_page_and_apart,
    colours_at,
    draw,
    make_scene,
    texts,
    words,
)

BAY = {"San Francisco": (0, 0), "Oakland": (13_100, 3_300), "San Jose": (46_700, -48_000)}


@pytest.fixture(scope="module")
def scene():
    return make_scene(names="Dock {}", extent=(-74.0, 40.733, -73.972, 40.757))


@pytest.fixture(scope="module")
def centre_m(scene):
    return np.reshape(scene.surface.grid.bounds_m, (2, 2)).mean(axis=0)


def overlay(scene, shapes, labels=None, **settings):
    frame = geopandas.GeoDataFrame({"Name": labels}, range(len(shapes)), geometry=shapes)
    source = frame.set_crs(scene.surface.crs).to_crs(4326)
    return read_overlays([{"file": source, **settings}], scene.surface.grid)


def test_a_close_up_names_stations_and_subway_stops_beside_their_marks(scene):
    figure = draw(scene)
    written = {text.get_text(): text.get_position() for text in figure.axes[0].texts}
    docks = [name for name in written if name.startswith("Dock")]
    assert len(docks) >= 8 and "34 St-Herald Sq" in written
    for name in docks:
        assert np.linalg.norm(scene.stations_m[int(name[5:])] - written[name]) < 120
    assert "Subway stop" in words(figure) and "MTA" in words(figure)
    assert_text_is_on_the_page_and_apart(figure)


def test_a_whole_city_leaves_them_out():
    assert "Subway" not in words(draw(make_scene(offsets_m=SCATTERED_M * 5)))


def test_totals_say_whose_they_are(scene, centre_m):
    stations = scene.surface.stations
    assert scene.totals.startswith(
        f"Citywide, not only this map: {stations['count'].sum()} returns"
    )
    shape = shapely.Point(centre_m).buffer(900)
    inside = stations.within(shape).to_numpy()
    focused = replace(scene, focus=SimpleNamespace(name="Nomad", shape=shape, inside=inside))
    figure = draw(focused)
    assert (
        f"{stations['count'][inside].sum()} returns at {inside.sum()} stations in Nomad"
        in words(figure)
    )
    edge_m = shapely.get_coordinates(shape)
    assert np.median(colours_at(figure.axes[0], edge_m).max(axis=1)) < 70


def test_overlays_are_drawn_and_labelled_where_they_lie(scene, centre_m):
    line = shapely.LineString(centre_m + np.array([(-900, -900), (0, -450), (900, 0)]))
    halves = [shapely.LineString(line.coords[:2]), shapely.LineString(line.coords[1:])]
    point = shapely.Point(centre_m + np.array([300, 700]))
    overlays = (
        *overlay(scene, halves, ["Green$way$"] * 2, label="name", colour="lime", width=3),
        *overlay(scene, [point], [7], label="Name", name="Schools"),
    )
    figure = draw(replace(scene, overlays=overlays))
    along_m = shapely.get_coordinates(line.segmentize(20))
    assert (colours_at(figure.axes[0], along_m) == (0, 255, 0)).all(axis=1).mean() > 0.7
    written = {text.get_text(): text for text in texts(figure)}
    assert written["Green$way$"].get_rotation() == pytest.approx(
        np.degrees(np.arctan(0.5)), abs=0.1
    )
    assert line.distance(shapely.Point(written["Green$way$"].get_position())) < 1
    assert point.distance(shapely.Point(written["7"].get_position())) < 60
    assert "Schools" in written


def test_default_styles_suit_what_the_shapes_are(scene, centre_m):
    east, north = centre_m
    steps = np.arange(-1500, 1500, 80)
    streets = [
        shapely.LineString([(east + x, north - 1500), (east + x, north + 1500)]).segmentize(200)
        for x in steps
    ]
    districts = [
        shapely.box(east + x, north - 1500, east + x + 80, north + 1500).segmentize(200)
        for x in steps
    ]
    assert overlay(scene, streets)[0].colour == STREETS != overlay(scene, streets[::12])[0].colour
    (borders,), (parks,) = overlay(scene, districts), overlay(scene, districts[::12])
    assert (borders.colour, borders.is_filled, parks.is_filled) == (BORDERS, False, True)


def test_an_overlay_of_mixed_shapes_or_off_the_map_still_draws(scene, centre_m, caplog):
    point = shapely.Point(centre_m)
    mixed = shapely.GeometryCollection([point.buffer(200), shapely.MultiPoint([point])])
    far = shapely.Point(centre_m + 9000)
    overlays = (
        *overlay(scene, [mixed, point], ["Square", None], label="Name"),
        *overlay(scene, [far]),
    )
    assert "Square" in words(draw(replace(scene, overlays=overlays)))
    assert "nothing in the GeoDataFrame lies on the map" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"label": "title"}, "It has Name"), ({"colour": "tael"}, "not a colour")],
)
def test_a_mistaken_overlay_setting_names_the_fix(scene, centre_m, settings, message):
    with pytest.raises(ConfigError, match=message):
        overlay(scene, [shapely.Point(centre_m)], ["a"], **settings)


def test_each_town_has_its_name_on_every_map():
    scene = make_scene(
        (-122.42, 37.775), np.vstack([SCATTERED_M + shift for shift in BAY.values()])
    )
    figure = draw_overview(scene, map_layers(scene))
    assert [words(figure).count(town) for town in BAY] == [4, 4, 4]
    assert "GeoNames" in words(figure) and sorted(scene.system.split(", ")) == sorted(BAY)


def test_a_town_that_we_do_not_know_is_named_by_its_busiest_station():
    scene = make_scene((-110, 47), np.vstack([SCATTERED_M, SCATTERED_M + 30_000]), names="Dock {}")
    busiest = scene.surface.stations["count"].idxmax()
    assert f"Around Dock {busiest}" in [frame.name for frame in scene.basemap.frames]


def test_only_a_map_with_no_shore_has_advice(scene):
    assert "tiles" in make_scene(CHICAGO).advice and not scene.advice


@pytest.mark.parametrize(("page", "millimetres"), [("a4", [210, 297]), ("letter", [215.9, 279.4])])
def test_paper(scene, page, millimetres):
    scene = replace(scene, page=page)
    for figure in (draw(scene), draw_overview(scene, map_layers(scene))):
        assert sorted(figure.get_size_inches() * 25.4) == pytest.approx(millimetres)
        assert_text_is_on_the_page_and_apart(figure)
        ax = figure.axes[0]
        assert ax.bbox.width / ax.bbox.height == pytest.approx(
            np.ptp(ax.get_xlim()) / np.ptp(ax.get_ylim())
        )
