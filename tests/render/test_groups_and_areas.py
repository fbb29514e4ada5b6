from types import SimpleNamespace

import geopandas
import numpy as np
import pytest
import shapely
from matplotlib.colors import to_rgb
from scipy.special import expit, logit

from pipeline.render.colours import UNKNOWN
from pipeline.render.figures import draw_map, figure_makers
from pipeline.render.layers import map_layers
from tests.render.scenes import (
    CHICAGO,
    assert_text_is_on_the_page_and_apart,
    colours_at,
    make_scene,
    words,
)


@pytest.fixture(scope="module")
def scene():
    return make_scene(CHICAGO)


def test_share_is_neutral_at_the_systems_and_its_legend_is_true(scene):
    mean = scene.surface.bands["mean"]
    groups = SimpleNamespace(
        share=expit(mean / 2 - 2),
        system_share=0.2,
        differs=1.0 * (mean > 1.5),
        labels=("casual riders", "members"),
        means={"casual riders": mean / 2, "members": mean},
    )
    layers = map_layers(scene, groups=groups)
    colours = layers["share"].colours
    assert colours.labels[colours.ticks.index(0)] == "20%" and colours.low == -colours.high
    percents = [float(label.strip("%")) for label in colours.labels]
    assert percents == pytest.approx(100 * expit(colours.ticks + logit(0.2)), abs=0.5)
    assert layers["first_group"].colours == layers["second_group"].colours

    figure = figure_makers(scene, layers, None)["share"]()
    assert_text_is_on_the_page_and_apart(figure)
    (outline,) = figure.axes[0].patches
    assert mean[scene.surface.grid.cells(outline.get_path().vertices)].min() == pytest.approx(
        1.5, abs=0.05
    )


@pytest.mark.parametrize("residents", [2000, np.nan])
def test_each_area_has_its_legends_colour_and_an_unknown_one_is_grey(scene, residents):
    corners_m = scene.stations_m.min(axis=0) + np.array([(0, 0), (3000, 0), (6000, 0)])
    shapes = [*(shapely.box(*xy, *xy + 3000) for xy in corners_m), None]
    rates, shares = [1, 40, np.nan, 3], [0.1, 0.9, 0.5, np.nan]
    table = geopandas.GeoDataFrame(
        {"area": ["West", "Middle", "East", "Outside"], "residents": residents}
        | dict.fromkeys(["rides_per_1000_residents", "per_station_day"], rates)
        | dict.fromkeys(["residents_within_walk", "share_within_walk"], shares),
        geometry=shapes,
        crs=scene.surface.crs,
    )
    layers = map_layers(scene, areas=table.to_crs(4326), walk_m=300)
    figure = figure_makers(scene, layers, None)["areas"]()
    colours = layers["use"].colours
    expected = [
        *colours.colours[colours.levels(np.log1p(rates[:2]))],
        np.multiply(to_rgb(UNKNOWN), 255),
    ]
    np.testing.assert_allclose(
        colours_at(figure.axes[0], corners_m + np.array([300, 2700])), expected, atol=3
    )
    assert ("per 1,000 residents" in words(figure)) == (residents > 0)
    assert "within 300 m" in words(figure) and "Middle" in words(figure)
    assert_text_is_on_the_page_and_apart(figure)


def test_ground_with_no_baseline_is_not_shown_as_no_change(scene):
    surface = scene.surface
    change = np.where(surface.bands["mean"] > 1, np.nan, 0)
    figure = draw_map(scene, map_layers(scene, change=change)["change"])
    unknown_m = surface.grid.centres_m[(surface.shown & np.isnan(change)).ravel()]
    assert np.median(colours_at(figure.axes[0], unknown_m), axis=0) == pytest.approx(
        np.multiply(to_rgb(UNKNOWN), 255), abs=1
    )
    assert "No baseline" in words(figure)
