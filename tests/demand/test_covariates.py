import geopandas
import numpy as np
import pytest
import shapely

from pipeline.demand.model import fit_model
from pipeline.demand.validation import validate
from pipeline.errors import ConfigError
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
