import geopandas
import numpy as np
import pytest
import shapely

from pipeline.demand.covariates import best_setup
from pipeline.demand.model import fit_model
from pipeline.demand.residents import load_residents
from pipeline.demand.validation import validate
from pipeline.errors import ConfigError
from pipeline.geo.layers import shipped_layer
from pipeline.geo.projection import Projection
from tests.demand.frames import every_likelihood, frame
from tests.towns import hill, scatter

DEGREES = scatter(200)
CHOSEN = np.arange(200) % 5 == 0
DOCKS = np.random.default_rng(2).integers(10, 80, 200)


def planted(tmp_path, kind):
    """A factor on each station's rate, and the covariate that explains it."""
    if kind == "capacity":
        return DOCKS / 40, {"name": "capacity"}
    shapes = shapely.points(DEGREES[CHOSEN])
    if kind != "points":
        shapes = shapely.buffer(shapes, 2e-4, cap_style="square")
    file = tmp_path / "layer.geojson"
    geopandas.GeoDataFrame(geometry=shapes, crs=4326).assign(Use="park").to_file(file)
    key = "use" if kind == "classes" else None
    return 1 + 3 * CHOSEN, {"file": file, "reach_m": 40, "property": key}


def crps(model):
    return validate(model).scores["leave_one_out"]["gp"].crps


@every_likelihood
@pytest.mark.parametrize("kind", ["capacity", "points", "polygons", "classes"])
def test_a_planted_effect_is_found(tmp_path, likelihood, kind):
    factor, covariate = planted(tmp_path, kind)
    counts = frame(DEGREES, np.random.default_rng(0).poisson(hill(DEGREES) * factor), docks=DOCKS)
    model = fit_model(counts, likelihood=likelihood, covariates=[covariate])
    assert crps(model) < 0.8 * crps(fit_model(counts, likelihood=likelihood))
    assert any("docks" in note for note in model.notes) == (kind == "capacity")


def test_new_yorks_layers_are_refused_in_another_city():
    with pytest.raises(ConfigError, match="New York only"):
        fit_model(frame(scatter(20) - (13.7, -1.2), range(20)), covariates=[{"name": "subway"}])


def squares(side):
    """A square for each cell of a lattice over the town."""
    west, south = np.meshgrid(np.arange(-73.99, -73.91, side), np.arange(40.64, 40.7, side))
    boxes = shapely.box(west, south, west + side, south + side).ravel()
    return geopandas.GeoDataFrame(geometry=boxes, crs=4326)


def assert_explains(factor, covariate):
    counts = frame(DEGREES, np.random.default_rng(0).poisson(hill(DEGREES) * factor))
    model = fit_model(counts, covariates=[covariate])
    assert crps(model) < 0.85 * crps(fit_model(counts))
    return model.describe()["covariate_effects"]


def test_polygons_with_a_weight_from_geoparquet(tmp_path):
    tracts = squares(0.003)
    tracts["jobs"] = np.random.default_rng(0).lognormal(6, 1, len(tracts)).round()
    tracts.to_crs(2263).to_parquet(tmp_path / "tracts.parquet")
    _, own = tracts.sindex.query(shapely.points(DEGREES), predicate="within")
    covariate = {"file": tmp_path / "tracts.parquet", "property": "jobs", "reach_m": 50}
    effects = assert_explains((tracts.jobs.to_numpy()[own] / 400) ** 0.7, covariate)
    assert max(effects, key=effects.get) == "tracts: within 50 m"


def test_lines_of_one_class_matter_and_those_of_another_do_not():
    lines = shapely.linestrings(DEGREES[:, None] + [[-3e-4, 0], [3e-4, 0]])
    streets = geopandas.GeoDataFrame(geometry=lines, crs=4326)
    streets["class"] = np.where(CHOSEN, "greenway", np.where(np.arange(200) % 2, "lane", None))
    effects = assert_explains(1 + 3 * CHOSEN, {"file": streets, "property": "class"})
    assert max(effects, key=effects.get).endswith("greenway: nearness")


@pytest.mark.parametrize(
    ("values", "kind", "are_classes"),
    [(3, None, True), (40, None, False), (40, "class", True), (3, "weight", False)],
)
def test_a_few_small_whole_numbers_are_codes_unless_told(values, kind, are_classes):
    zones = squares(0.01)
    zones["zone"] = np.arange(len(zones)) % values
    covariate = {"file": zones, "property": "zone", "kind": kind}
    names = fit_model(frame(DEGREES, DOCKS), covariates=[covariate]).covariates.names
    assert any("within" in name for name in names) != are_classes


def test_a_layer_that_misses_the_stations_is_named(caplog):
    far = geopandas.GeoDataFrame(geometry=[shapely.box(-73, 41, -72.9, 41.1)], crs=4326)
    fit_model(frame(DEGREES, DOCKS), covariates=[{"file": far}])
    assert "adds nothing" in caplog.text


def test_the_best_setup_uses_what_there_is():
    def names(counts):
        return {one["name"] for one in best_setup(counts)["covariates"]}

    assert names(frame(DEGREES - (13.7, -1.2), 1)) == {"spacing"}
    assert names(frame(DEGREES, 1)) == {"spacing", "subway", "borough", "residents"}
    assert "capacity" in names(frame(DEGREES, 1, capacity=DOCKS))


def test_the_shipped_residents_match_the_2020_census():
    projection = Projection(32618)
    blocks, boroughs = load_residents(None, projection), shipped_layer("borough", projection)
    totals = blocks.sjoin(boroughs).groupby("name").residents.sum()
    assert blocks.residents.sum() == 8_804_190
    assert totals["Manhattan"] == pytest.approx(1_694_251, rel=0.01)
    assert totals["Brooklyn"] == pytest.approx(2_736_074, rel=0.01)
    assert load_residents(None, Projection(32630)) is None


def test_the_users_residents_are_spread_over_their_polygons():
    tracts = squares(0.02).assign(Population=lambda table: 1000 * table.index)
    tracts.loc[1, "geometry"] = tracts.geometry[1].centroid.buffer(1e-5).boundary.buffer(1e-7)
    people = load_residents(tracts, Projection(32618)).to_crs(4326)
    assert people.residents.sum() == pytest.approx(tracts.Population.sum())
    west, south, east, north = tracts.geometry[5].bounds
    half = people.cx[west : (west + east) / 2, south:north]
    assert half.residents.sum() == pytest.approx(2500, rel=0.06)
    with pytest.raises(ConfigError, match="it has name"):
        load_residents(squares(0.02).assign(name="a"), Projection(32618))


def test_every_real_layer_can_be_used(real_data):
    keys = {"jobs": "jobs", "subway_riders": "riders", "bike": "facilitycl", "parks": "type"}
    for file in (real_data / "nyc-layers").iterdir():
        key = next((key for start, key in keys.items() if file.name.startswith(start)), None)
        model = fit_model(frame(DEGREES, DOCKS), covariates=[{"file": file, "property": key}])
        assert model.covariates.at_stations.std(axis=0).any()
