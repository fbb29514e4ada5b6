import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoDataFrame, points_from_xy
from scipy.spatial.distance import cdist, pdist

from pipeline.demand.model import fit_model
from pipeline.demand.sites import score_sites
from pipeline.errors import ConfigError, DataError
from pipeline.geo.land import load_geography
from pipeline.planning.calibration import NEW_YORK
from pipeline.planning.diversion import split_rides
from pipeline.planning.plan import make_plan
from tests.planning.walkers import CORNER_M, PROJECTION, in_degrees, lattice

# A town 3 km square, busier to the east, with a hole in its network and a lake in the west.
HOLE_M, LAKE_M = CORNER_M + np.array([[2100, 1500], [750, 1500]])
LAKE = shapely.Point(LAKE_M).buffer(420)
STATIONS_M = np.array(
    [xy for xy in lattice(12, 250, shake=0.2) if cdist([xy], [HOLE_M, LAKE_M]).min() > 480]
)


def layer(*shapes):
    return GeoDataFrame(geometry=list(shapes), crs=PROJECTION.epsg)


def points(*offsets_m, **columns):
    return in_degrees(CORNER_M + np.array(offsets_m)).assign(**columns)


def metres(sites):
    return PROJECTION.to_metres(sites.longitude, sites.latitude)


@pytest.fixture(scope="module")
def model():
    east_m, north_m = (STATIONS_M - CORNER_M).T
    rate = 20 + 80 * np.exp(-((east_m - 2100) ** 2 + (north_m - 1500) ** 2) / 900**2)
    count = np.random.default_rng(0).poisson(rate)
    return fit_model(
        in_degrees(STATIONS_M).assign(count=count, name=[f"S{n}" for n in range(len(count))])
    )


@pytest.fixture(scope="module")
def geography():
    return load_geography(PROJECTION, STATIONS_M, layer(LAKE.envelope.buffer(3e4) - LAKE))


@pytest.fixture(scope="module")
def plan(model, geography):
    return lambda **options: make_plan(model, NEW_YORK, geography, **options)


def test_the_hole_is_filled_first_and_the_lake_never(plan):
    sites = plan(add=25).sites
    xy_m = metres(sites)
    assert sites.order.tolist() == list(range(1, 26))
    assert np.hypot(*(xy_m[0] - HOLE_M)) < 200
    assert not shapely.contains_xy(LAKE, *xy_m.T).any()
    assert pdist(xy_m).min() > 200  # with no least spacing asked for
    assert (np.diff(sites.gain) <= 0).all()
    assert sites.name.str.fullmatch(r"\d+ m [NSEW]+ of S\d+").all()


def test_with_no_shoreline_sites_stay_among_the_stations(model):
    unknown, hull = (
        load_geography(PROJECTION, STATIONS_M),
        shapely.MultiPoint(STATIONS_M).convex_hull,
    )
    made = make_plan(model, NEW_YORK, unknown, add=10)
    assert (
        shapely.contains_xy(hull, *metres(made.sites).T).all() and "shoreline" in made.cautions[0]
    )
    freed = make_plan(model, NEW_YORK, unknown, add=10, within=layer(hull.buffer(900)))
    assert not shapely.contains_xy(hull, *metres(freed.sites).T).all()


def test_the_books_balance(plan):
    made = plan(add=12)
    sites, neighbours, total = made.sites, made.neighbours, made.totals
    assert sites.expected.to_numpy() == pytest.approx(
        sites.new_rides + sites.diverted_rides, abs=0.002
    )
    assert sites.new_rides.sum() == pytest.approx(total["new_rides"], abs=0.02)
    assert neighbours.rides_lost.sum() == pytest.approx(sites.diverted_rides.sum(), abs=0.1)
    assert (neighbours.rides_lost <= neighbours.rides).all()
    assert total["new_rides_p05"] < total["new_rides"] < total["new_rides_p95"]
    # Sites do not all have bad luck together, but they do share some.
    widths = sites.new_rides_p95 - sites.new_rides_p05
    assert np.hypot.reduce(widths) < total["new_rides_p95"] - total["new_rides_p05"] < widths.sum()


def test_a_plan_of_one_agrees_with_sites(plan, model, geography):
    site = points([2300, 1500])
    scored = split_rides(score_sites(model, site), model, NEW_YORK, geography.water).iloc[0]
    planned = plan(add=1, candidates=site).sites.iloc[0]
    for name in "expected", "new_rides", "diverted_rides":
        assert planned[name] == pytest.approx(scored[name], abs=0.01)
    for name in "new_rides_p05", "new_rides_p95", "diverted_rides_p05", "diverted_rides_p95":
        assert planned[name] == pytest.approx(scored[name], rel=0.25)


def test_infill_is_mostly_diverted_and_a_far_site_is_all_new(model, geography):
    offered = points([2000, 500], [2100, 1500], [9000, 9000], LAKE_M - CORNER_M, new_rides="mine")
    sites = split_rides(score_sites(model, offered), model, NEW_YORK, geography.water)
    share = sites.new_rides / sites.expected
    assert share[0] < 0.15 and 0.3 < share[1] < 0.9 and sites.diverted_rides[2] == 0
    assert sites.new_rides_p95[0] > NEW_YORK.shortfall * sites.diverted_rides[0]
    assert (sites.input_new_rides == "mine").all() and sites.new_rides.notna().all()
    for name in "new_rides", "diverted_rides":
        assert sites[name].between(sites[f"{name}_p05"], sites[f"{name}_p95"]).all()


def test_candidates_keep_their_names_and_the_unfit_are_named(plan):
    offered = points(
        LAKE_M - CORNER_M, [2000, 500], [9000, 9000], [2100, 1500], [2100, 1500],
        Name=["lake", "infill", "far", "hole", "twin"], order=list("abcde"),
    )  # fmt: skip
    made = plan(add=2, candidates=offered)
    assert made.sites[["name", "input_order"]].values.tolist() == [["hole", "d"], ["infill", "b"]]
    assert "1 in water" in made.cautions[0] and "1 beyond" in made.cautions[0]
    with pytest.raises(DataError, match=r"only 3 can be chosen.*1 in water"):
        plan(add=4, candidates=offered)


def test_required_sites_spacing_and_an_area(plan):
    north = shapely.box(*CORNER_M + np.array([-900, 1400]), *CORNER_M + 4000)
    required = points([2000, 500], [2100, 1500], name=["pledged", "hole"])
    sites = plan(add=8, include=required, within=layer(north), spacing_m=450).sites
    assert sites.name[sites.required].tolist() == ["pledged", "hole"]
    free_m = metres(sites)[2:]
    assert shapely.intersects_xy(north, *free_m.T).all()
    assert min(pdist(metres(sites)).min(), cdist(free_m, STATIONS_M).min()) >= 449.9


def test_residents_are_counted_once(plan):
    homes_m = CORNER_M + np.array([[-450, 300], [-450, 900], [1500, 3550], [1500, 300]])
    homes = GeoDataFrame({"residents": [500, 300, 700, 9000]}, geometry=points_from_xy(*homes_m.T))
    offered = points([-400, 600], [-400, 300], [1500, 3400], [1500, 300])
    made = plan(add=3, goal="residents", residents=homes, candidates=offered)
    assert made.sites.new_residents.tolist() == [800, 700, 0]
    assert made.totals["new_residents"] == 1500 and "no further residents" in made.cautions[0]
    with pytest.raises(ConfigError, match="Set `residents`"):  # those of the city across the river
        plan(add=1, goal="residents", residents=homes.set_geometry(homes.translate(9000)))


def test_nothing_is_built_where_nobody_lives(plan):
    homes_m = lattice(40, 80)
    people = np.where(np.hypot(*(homes_m - HOLE_M).T) < 450, 0, 50)
    homes = GeoDataFrame({"residents": people}, geometry=points_from_xy(*homes_m.T))
    assert cdist(metres(plan(add=5, residents=homes).sites), [HOLE_M]).min() > 320


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"add": 0}, ConfigError, "--add"),
        ({"add": 1, "goal": "residents"}, ConfigError, "Set `residents`"),
        ({"add": 1, "include": points([0, 0], [500, 0])}, ConfigError, "2 sites"),
        ({"add": 40, "spacing_m": 650}, DataError, "--spacing"),
        ({"add": 1, "within": layer(shapely.Point(HOLE_M))}, DataError, "no polygons"),
        ({"add": 1, "within": layer(LAKE.centroid.buffer(50))}, DataError, "outside the area"),
        ({"add": 1, "candidates": pd.DataFrame({"lon": [], "lat": []})}, DataError, "0 candidates"),
    ],
)
def test_what_cannot_be_planned_says_why(plan, options, error, words):
    with pytest.raises(error, match=words):
        plan(**options)
