import numpy as np
import pandas as pd
import pytest

from pipeline.render.basemap import Frame
from pipeline.render.layers import map_layers
from pipeline.render.site_map import badge_positions, draw_plan, draw_sites
from tests.render.scenes import (
    assert_text_is_on_the_page_and_apart,
    make_scene,
    make_sites,
    words,
)


@pytest.fixture(scope="module")
def scene():
    return make_scene()


def on_map(figure):
    return {text.get_text(): np.array(text.get_position()) for text in figure.axes[0].texts}


def test_the_best_sites_carry_the_users_names_and_unranked_ones_no_number(scene):
    sites = make_sites(scene, 6)
    sites["Site name"] = ["Library", "In the river", "=Pier $1$", None, "Far away", "School"]
    figure = draw_sites(scene, map_layers(scene)["mean"], sites)
    assert "1 5.0 School 2 3.0 Near Pier 1 3 2.0 =Pier $1$ 4 0.0 Library" in words(figure)
    assert "2 not ranked" in words(figure) and "In the river" not in words(figure)
    school_m = scene.surface.grid.projection.to_metres(sites.longitude, sites.latitude)[5]
    assert on_map(figure)["1"] == pytest.approx(school_m)
    assert np.linalg.norm(on_map(figure)["School"] - school_m) < 300


def test_of_many_sites_the_best_are_drawn_and_the_map_says_so(scene):
    figure = draw_sites(scene, map_layers(scene)["mean"], make_sites(scene, 100_000))
    assert "The best 100 of" in words(figure) and "99,999" in words(figure)
    assert sum(len(line.get_xdata()) for line in figure.axes[0].lines) < 300


def test_no_site_may_be_ranked(scene):
    sites = make_sites(scene, 3).assign(rank=pd.array([None] * 3, "Int64"))
    assert "3 not ranked" in words(draw_sites(scene, map_layers(scene)["mean"], sites))


@pytest.mark.parametrize("count", [1, 20, 200])
def test_a_plan_numbers_every_site_and_lists_the_first(scene, count):
    plan = make_sites(scene, count).assign(order=range(1, count + 1), new_residents=1234)
    plan["name"] = "Corner " + plan["order"].astype(str)
    figure = draw_plan(scene, map_layers(scene)["mean"], plan, "residents")
    assert set(map(str, plan["order"])) <= set(on_map(figure))
    assert words(figure).count("1,234 Corner") == min(count, 20)
    if count <= 20:
        assert_text_is_on_the_page_and_apart(figure)


def test_badges_for_coincident_sites_stay_apart_and_inside():
    badges = badge_positions(np.full((10, 2), 0.05), Frame("", (0, 0, 5, 5)), diameter_m=0.17)
    gaps = np.linalg.norm(badges[:, None] - badges, axis=2)[np.triu_indices(10, 1)]
    assert gaps.min() >= 0.17 and badges.min() > 0.085
