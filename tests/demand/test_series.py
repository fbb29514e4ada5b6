import numpy as np
import pandas as pd
import pytest

from pipeline.demand.model import fit_model
from pipeline.demand.series import mean_bands
from pipeline.demand.surface import make_surface
from tests.demand.frames import cell_degrees, every_likelihood, frame
from tests.towns import hill, scatter

DEGREES = scatter(400)
LEVELS = {"night": 0.1, "noon": 1, "peak": 4}
RIDES = pd.DataFrame(
    np.random.default_rng(0).poisson(np.outer(hill(DEGREES), [*LEVELS.values()])), columns=[*LEVELS]
)


@every_likelihood
def test_each_band_is_close_to_a_map_fitted_to_it_alone(likelihood):
    model = fit_model(frame(DEGREES, RIDES.sum(axis=1)), likelihood=likelihood)
    surface = make_surface(model, cells=1500)
    bands = mean_bands(model, RIDES, RIDES * 0 + 1, surface.grid, surface.shown_reach_m)
    inside = (np.abs(cell_degrees(surface) - (-73.95, 40.67)) < (0.03, 0.02)).all(axis=1)
    for name, band in bands.items():
        alone = make_surface(
            fit_model(frame(DEGREES, RIDES[name]), likelihood=likelihood), cells=1500
        )
        errors = (band - alone.bands["mean"]).ravel()[inside]
        assert errors.mean() == pytest.approx(0, abs=0.04)
        assert errors.std() < 0.08
