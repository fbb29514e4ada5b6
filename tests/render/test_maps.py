from dataclasses import replace
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.text import Text

from pipeline.render import maps, multiples, site_map
from pipeline.render.clusters import split_into_frames
from pipeline.render.diagnostics import coverage, draw_diagnostics
from pipeline.render.images import rasterise
from pipeline.render.labels import badge_positions
from pipeline.render.page import map_size
from pipeline.render.panel import GROUND, WATER
from pipeline.render.sheet import Box
from pipeline.render.subjects import MAPS, describe_map
from tests.render.scenes import CHICAGO, REACH_M, SCATTERED_M, colours_at, make_scene, words


def colour_scale(scene, name):
    return describe_map(scene, name).panel.colours


def diagnostics(scene):
    count, steps = scene.counts.count * 1.0, np.linspace(0.1, 0.9, len(scene.counts.stations))
    variogram = SimpleNamespace(distance_m=steps * 3000, empirical=steps, fitted=steps)
    checks = SimpleNamespace(
        predicted=count * 0.9, observed=count, residual=steps, pit=steps, variogram=variogram
    )
    return draw_diagnostics(scene, checks)


def sites(scene, count=30):
    xy_m = scene.stations_m[0] + np.random.default_rng(0).normal(0, 900, (count, 2))
    return site_map.draw_sites(scene, xy_m, np.arange(count) * 1.0, np.arange(count) % 3 == 0)


FIGURES = {
    **{name: lambda scene, name=name: maps.draw_map(scene, name) for name in [*MAPS, "p90"]},
    "chance": lambda scene: maps.draw_chance(scene, 10),
    "change": lambda scene: maps.draw_change(scene, scene.surface.bands["mean"] / 5, "last week"),
    "overview": multiples.draw_overview,
    "hourly": lambda scene: multiples.draw_hourly(
        scene, dict.fromkeys("abcde", scene.surface.bands["mean"])
    ),
    "sites": sites,
    "diagnostics": diagnostics,
}
SCENES = {
    "net": {"measure": "net", "days": 3},
    "flat": {"rise": 0.0, "offsets_m": SCATTERED_M[:1]},
    "strip": {"centre": CHICAGO, "offsets_m": SCATTERED_M * (15, 0)},
    "textbook": {"masked": False, "colour_range": (2, 9)},
}


@pytest.fixture(scope="module")
def scene():
    return make_scene()


def share_coloured(scene, name, where, expected):
    """Stars and names cover a few of the cells."""
    pixels = colours_at(
        maps.draw_map(scene, name), scene, scene.surface.grid.centres_m[where.ravel()]
    )
    return np.mean(np.abs(pixels - expected).max(axis=1) <= 4)


def assert_text_is_on_the_page_and_apart(figure):
    boxes = [text.get_window_extent() for text in figure.findobj(Text) if text.get_text()]
    for index, box in enumerate(boxes):
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
        assert not box.padded(-3).count_overlaps([other.padded(-3) for other in boxes[:index]])


@pytest.mark.parametrize("name", FIGURES)
def test_every_figure_says_when_and_whether_simulated(scene, name):
    title = r"Rides at $1 \frac or $2 in Łódź, " + "a long title " * 9
    figure = FIGURES[name](replace(scene, simulated=True, title=title, notes=("Assumes 25 docks",)))
    for phrase in ("Simulated trips", "19 March 2024", "08:00–12:00", "Assumes 25 docks", r"\frac"):
        assert phrase in words(figure)
    stamp = (np.asarray(rasterise(figure)) == (194, 26, 26)).all(axis=2)
    assert stamp.sum() > 2000
    assert_text_is_on_the_page_and_apart(figure)
    assert "simulated" not in words(FIGURES[name](scene)).lower()


@pytest.mark.parametrize("case", SCENES)
@pytest.mark.filterwarnings("error")
def test_awkward_scenes_give_tidy_figures(case):
    scene = make_scene(**SCENES[case])
    for draw in FIGURES.values():
        assert_text_is_on_the_page_and_apart(draw(scene))


@pytest.mark.parametrize("name", ["mean", "variance", "sample"])
def test_each_place_has_the_colour_that_the_legend_gives_its_value(scene, name):
    surface, scale = scene.surface, colour_scale(scene, name)
    level = np.interp(surface.bands[name][surface.shown], (scale.low, scale.high), (0, 255))
    assert (
        share_coloured(scene, name, surface.shown, scale.colours[level.round().astype(int)]) > 0.92
    )


def test_water_and_far_ground_are_left_unpainted(scene):
    surface = scene.surface
    water = scene.geography.is_water(surface.grid.centres_m).reshape(surface.grid.shape)
    near = surface.station_distance_m < REACH_M
    assert share_coloured(scene, "mean", water & near, np.multiply(to_rgb(WATER), 255)) > 0.85
    assert share_coloured(scene, "mean", ~water & ~near, np.multiply(to_rgb(GROUND), 255)) > 0.9


def test_the_textbook_form_paints_the_water():
    scene = make_scene(masked=False, rise=0.0)
    water = scene.geography.is_water(scene.surface.grid.centres_m)
    assert share_coloured(scene, "mean", water, colour_scale(scene, "mean").colours[0]) > 0.85


def test_another_city_shows_no_water():
    pixels = np.asarray(rasterise(maps.draw_map(make_scene(CHICAGO), "mean")))
    assert not (pixels == np.multiply(to_rgb(WATER), 255).round()).all(axis=2).any()


def test_stars_stand_on_the_stations():
    scene = make_scene(CHICAGO)
    pixels = colours_at(maps.draw_map(scene, "variance"), scene, scene.stations_m)
    assert np.mean(pixels.min(axis=1) > 240) > 0.9


def test_mean_and_sample_share_a_scale_clipped_at_zero(scene):
    scale = colour_scale(scene, "mean")
    assert scale == colour_scale(scene, "sample")
    assert scale.low == 0 > scene.surface.bands["mean"][scene.surface.shown].min()
    assert scale.high >= np.nanquantile(scene.surface.masked("sample"), 0.998)


def test_net_is_centred_on_zero_and_worded_per_day():
    scale = colour_scale(make_scene(measure="net", days=3), "mean")
    assert scale.low == -scale.high
    assert scale.title == "Typical net returns per station per day"


def test_the_scale_bar_is_true(scene):
    (bar,) = maps.draw_map(scene, "mean").findobj(lambda artist: artist.get_gid() == "scale bar")
    west, _, east, _ = scene.surface.grid.bounds_m
    inches = np.nanmax(bar.get_xdata()) - np.nanmin(bar.get_xdata())
    assert inches / scene.view(*map_size(scene)).box.width * (east - west) == pytest.approx(500)


def test_far_apart_towns_get_a_frame_each_and_lose_nothing():
    towns = np.vstack([SCATTERED_M + shift for shift in [(0, 0), (14_000, 0), (40_000, -50_000)]])
    scene = make_scene(CHICAGO, towns)
    frames = split_into_frames(scene, describe_map(scene, "mean").panel, map_size(scene))
    views = [frame.scene.view(*frame.size) for frame in frames]
    assert [view.holds(view.stations).sum() for view in views] == [25, 25, 25]
    assert sum(view.surface.shown.sum() for view in views) == scene.surface.shown.sum()
    assert [view.metres_per_inch for view in views] == pytest.approx([views[0].metres_per_inch] * 3)
    assert "framed separately" in words(maps.draw_map(scene, "mean"))


def test_of_many_sites_the_best_are_drawn_and_the_map_says_so(scene):
    figure = sites(scene, 100_000)
    assert "The best 1,000 of" in words(figure)
    assert "99,999.0" in words(figure)
    assert sum(len(line.get_xdata()) for line in figure.findobj(Line2D)) < 1200


def test_badges_for_coincident_sites_stay_apart_and_inside():
    badges = badge_positions(np.full((10, 2), 0.05), Box(0, 0, 5, 5), diameter=0.17)
    gaps = np.linalg.norm(badges[:, None] - badges, axis=2)[np.triu_indices(10, 1)]
    assert gaps.min() >= 0.17 and badges.min() > 0.085


def test_coverage_counts_central_intervals():
    pit = np.array([0.01, 0.1, 0.4, 0.5, 0.97])
    assert coverage(pit, np.array([0.5, 0.9, 1])).tolist() == [0.4, 0.6, 1]


def test_drawing_leaves_matplotlib_as_it_was(scene):
    before = matplotlib.rcParams.copy()
    rasterise(multiples.draw_overview(scene))
    assert dict.items(matplotlib.rcParams) == dict.items(before)
