import re
from dataclasses import replace

import geopandas
import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib_scalebar.scalebar import ScaleBar

from pipeline.errors import ConfigError
from pipeline.render import lettering
from pipeline.render.basemap import GROUND, WATER
from pipeline.render.diagnostics import coverage
from pipeline.render.figures import figure_makers
from pipeline.render.layers import map_layers
from pipeline.render.maps import plot_surface
from pipeline.render.site_map import draw_sites
from tests.render.scenes import (
    CHICAGO,
    REACH_M,
    SCATTERED_M,
    assert_text_is_on_the_page_and_apart,
    colours_at,
    draw,
    make_scene,
    make_sites,
    make_validation,
    pixels,
    words,
)

# Under numpy before 2.4, pyproj trips this itself whenever it is given an array of one point.
ONE_POINT_IN_PYPROJ = "ignore:Conversion of an array:DeprecationWarning:pyproj"


def colour_scale(scene, name):
    return map_layers(scene)[name].colours


def makers(scene):
    mean = scene.surface.bands["mean"]
    layers = map_layers(scene, change=mean / 5, baseline="last week")
    extras = {"quantiles": ["p90"], "hourly": dict.fromkeys("abcde", mean)}
    figures = figure_makers(scene, layers, make_validation(scene), **extras)
    return figures | {"sites": lambda: draw_sites(scene, layers["mean"], make_sites(scene))}


LAYOUTS = ["variance", "overview", "hourly", "diagnostics", "sites"]
SCENES = {
    "net": {"measure": "net", "days": 3},
    "flat": {"rise": 0.0, "offsets_m": SCATTERED_M / 50},
    "strip": {"centre": CHICAGO, "offsets_m": SCATTERED_M * (15, 0)},
    "textbook": {"mask": False, "colour_range": (2, 9)},
}


@pytest.fixture(scope="module")
def scene():
    return make_scene()


def share_coloured(scene, name, where, expected):
    """Stars and names cover a few of the cells."""
    drawn = colours_at(draw(scene, name).axes[0], scene.surface.grid.centres_m[where.ravel()])
    return np.mean(np.abs(drawn - expected).max(axis=1) <= 4)


@pytest.mark.parametrize("name", [*LAYOUTS, "mean", "p90", "chance", "change"])
def test_every_figure_says_when_and_whether_simulated(scene, name):
    title = r"Rides at $1 \frac or $2 in Łódź, " + "a long title " * 9
    noted = replace(scene.surface, notes=("Assumes 25 docks",))
    figure = makers(replace(scene, surface=noted, simulated=True, title=title))[name]()
    for phrase in ("Simulated trips", "19 March 2024", "08:00–12:00", "Assumes 25 docks", r"\frac"):
        assert phrase in words(figure)
    stamp = (pixels(figure) == (194, 26, 26)).all(axis=2)
    assert stamp.sum() > 2000
    assert_text_is_on_the_page_and_apart(figure)
    assert not re.search("simulated|posterior", words(makers(scene)[name]()).lower())


@pytest.mark.parametrize("case", SCENES)
@pytest.mark.filterwarnings("error", ONE_POINT_IN_PYPROJ)
def test_awkward_scenes_give_tidy_figures(case):
    figures = makers(make_scene(**SCENES[case]))
    for name in LAYOUTS:
        assert_text_is_on_the_page_and_apart(figures[name]())


@pytest.mark.parametrize("name", ["mean", "variance", "sample"])
def test_each_place_has_the_colour_that_the_legend_gives_its_value(scene, name):
    surface, scale = scene.surface, colour_scale(scene, name)
    level = np.interp(surface.bands[name][surface.shown], (scale.low, scale.high), (0, 255))
    assert (
        share_coloured(scene, name, surface.shown, scale.colours[level.round().astype(int)]) > 0.9
    )


def test_water_and_far_ground_are_left_unpainted(scene):
    surface = scene.surface
    water = scene.surface.geography.is_water(surface.grid.centres_m).reshape(surface.grid.shape)
    near = surface.station_distance_m < REACH_M
    assert share_coloured(scene, "mean", water & near, np.multiply(to_rgb(WATER), 255)) > 0.85
    assert share_coloured(scene, "mean", ~water & ~near, np.multiply(to_rgb(GROUND), 255)) > 0.9


def test_the_textbook_form_paints_the_water():
    scene = make_scene(mask=False, rise=0.0)
    water = scene.surface.geography.is_water(scene.surface.grid.centres_m)
    assert share_coloured(scene, "mean", water, colour_scale(scene, "mean").colours[0]) > 0.85


def test_another_city_shows_no_water():
    drawn = pixels(draw(make_scene(CHICAGO)))
    assert not (drawn == np.multiply(to_rgb(WATER), 255).round()).all(axis=2).any()


def test_stars_stand_on_the_stations():
    scene = make_scene(CHICAGO)
    drawn = colours_at(draw(scene, "variance").axes[0], scene.stations_m)
    assert np.mean(drawn.min(axis=1) > 240) > 0.9


def test_mean_and_sample_share_a_scale_clipped_at_zero(scene):
    scale = colour_scale(scene, "mean")
    assert scale == colour_scale(scene, "sample")
    assert scale.low == 0 > scene.surface.bands["mean"][scene.surface.shown].min()
    assert scale.high >= np.nanmax(scene.surface.masked("mean"))


@pytest.mark.parametrize(("sample", "top"), [(8.0, 8), (1000.0, 10)])
def test_the_sample_stretches_the_scale_no_further_than_the_busiest_station(sample, top):
    scene = make_scene(measure="net", rise=0.0)
    assert scene.surface.stations["rate"].max() == 10
    bands = {**scene.surface.bands, "sample": np.full(scene.surface.grid.shape, np.arcsinh(sample))}
    scale = colour_scale(replace(scene, surface=replace(scene.surface, bands=bands)), "mean")
    assert np.sinh(scale.high) == pytest.approx(top)


def test_net_is_centred_on_zero_and_names_its_hours():
    scale = colour_scale(make_scene(measure="net", days=3), "mean")
    assert scale.low == -scale.high
    assert scale.title == "Typical net returns per station in these 4 hours"


def test_the_scale_bar_is_true(scene):
    ax = draw(scene).axes[0]
    (bar,) = ax.findobj(ScaleBar)
    drawn, box = pixels(ax.figure)[::-1], bar.info.window_extent
    inked = (drawn[int(box.y0) : int(box.y1), int(box.x0) : int(box.x1)] < 110).all(axis=2)
    length_m = inked.sum(axis=1).max() * np.ptp(ax.get_xlim()) / ax.bbox.width
    assert (length_m, bar.info.scale_text) == (pytest.approx(500, rel=0.02), "500 m")


def test_geopandas_draws_in_the_right_place_on_top(scene):
    for ax in (draw(scene).axes[0], plot_surface(scene.surface, ax=Figure().subplots())):
        points = geopandas.GeoSeries.from_xy([-73.99, -73.975], [40.75, 40.745], crs=4326)
        points, limits = points.to_crs(scene.surface.crs), ax.axis()
        points.buffer(90).plot(ax=ax, color="#00ff00")
        assert colours_at(ax, points.get_coordinates().to_numpy()).tolist() == [[0, 255, 0]] * 2
        assert ax.axis() == limits


def test_plotting_an_unknown_band_lists_the_known_ones(scene):
    with pytest.raises(ConfigError, match="mean, variance, sample"):
        plot_surface(scene.surface, "median")


@pytest.mark.filterwarnings("error", ONE_POINT_IN_PYPROJ)
def test_a_name_that_no_font_can_draw_is_left_off(caplog):
    if lettering._font_file("\U00014400", "Regular"):
        pytest.skip("a font has even this script")
    lettering._warn_of_missing_font.cache_clear()
    hieroglyph = "\U00014400"  # Anatolian
    figure = draw(make_scene(CHICAGO, names=hieroglyph + " Dock {}", title=hieroglyph))
    pixels(figure)
    assert hieroglyph not in words(figure) and "Dock" not in words(figure)
    assert caplog.text.count("no installed font") == 1


def test_a_symbol_that_no_font_has_does_not_cost_the_words_around_it():
    assert lettering.printable("Morning \u0378\x1b peak\n2024") == "Morning peak 2024"


def test_arabic_runs_from_right_to_left():
    def inked_heights(text):
        figure = Figure((2, 1))
        figure.text(0.1, 0.4, text, **lettering.HEADING.of(text))
        columns = (pixels(figure) < 128).all(axis=2).sum(axis=0)
        return columns[columns > 0]

    heights = inked_heights("ا د")  # a tall stroke, and then a low hook
    assert heights[-3:].max() > 1.3 * heights[:-4].max()


def test_far_apart_towns_get_a_frame_each_and_lose_nothing():
    towns = np.vstack([SCATTERED_M + shift for shift in [(0, 0), (14_000, 0), (40_000, -50_000)]])
    scene = make_scene(CHICAGO, towns)
    figure = draw(scene)
    maps, frames = figure.axes[:3], scene.basemap.frames
    assert [frame.holds(scene.stations_m).sum() for frame in frames] == [25, 25, 25]
    painted = scene.surface.grid.centres_m[scene.surface.shown.ravel()]
    assert sum(frame.holds(painted).sum() for frame in frames) == len(painted)
    scales = [np.ptp(ax.get_xlim()) / ax.bbox.width for ax in maps]
    assert scales == pytest.approx([scales[0]] * 3)
    assert "framed separately" in words(figure)


def test_coverage_counts_central_intervals():
    pit = np.array([0.01, 0.1, 0.4, 0.5, 0.97])
    assert coverage(pit, np.array([0.5, 0.9, 1])).tolist() == [0.4, 0.6, 1]


def test_drawing_leaves_matplotlib_as_it_was(scene):
    before = matplotlib.rcParams.copy()
    pixels(makers(scene)["overview"]())
    assert dict.items(matplotlib.rcParams) == dict.items(before)
