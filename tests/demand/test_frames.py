"""Any DataFrame of counts at points can be fitted, predicted and gridded."""

import geopandas
import numpy as np
import pandas as pd
import pytest

from pipeline.demand.model import fit_model
from pipeline.demand.surface import make_surface
from pipeline.demand.validation import validate
from pipeline.errors import ConfigError, DataError
from tests.demand.frames import hill, hill_counts

COUNTS = hill_counts()
POINTS = pd.DataFrame({"longitude": [-73.95, -73.93], "latitude": [40.67, 40.66]}, ["a", "b"])


def as_shapes(table):
    points = geopandas.points_from_xy(table.longitude, table.latitude, crs=4326)
    others = table.drop(columns=["longitude", "latitude"])
    return geopandas.GeoDataFrame(others, geometry=points).to_crs(2263)


@pytest.fixture(scope="module")
def model():
    return fit_model(COUNTS)


@pytest.fixture(scope="module")
def surface(model):
    return make_surface(model, cells=8000)


def test_predictions_keep_the_points_index(model):
    rides = model.predict(POINTS)
    assert list(rides) == ["expected", "p05", "p25", "p50", "p75", "p95"]
    assert list(rides.index) == ["a", "b"]
    assert rides.expected.to_numpy() == pytest.approx(hill(POINTS.to_numpy()), rel=0.25)


@pytest.mark.parametrize(
    "points",
    [
        POINTS.to_numpy(),
        POINTS.to_numpy().tolist(),
        POINTS.set_axis(["Lon", "LAT"], axis=1),
        as_shapes(POINTS),
        as_shapes(POINTS).geometry,
    ],
    ids=["array", "list", "headings", "feet", "series"],
)
def test_points_in_any_form(model, points):
    assert model.predict(points).to_numpy() == pytest.approx(model.predict(POINTS).to_numpy())


@pytest.mark.parametrize(
    "counts",
    [
        as_shapes(COUNTS),
        COUNTS.set_axis(["lng", "lat", "Count"], axis=1),
        COUNTS.convert_dtypes().set_axis([7] * len(COUNTS)),
        COUNTS.astype(str),
    ],
    ids=["feet", "headings", "nullable", "text"],
)
def test_counts_in_any_form(model, counts):
    before = counts.copy()
    rides = fit_model(counts).predict(POINTS)
    pd.testing.assert_frame_equal(rides, model.predict(POINTS), rtol=1e-3)
    assert counts.equals(before)


def spoiled(column, value):
    counts = COUNTS.assign(open_days=1).astype(object)
    counts.loc[2, column] = value
    return counts


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        (COUNTS.to_numpy(), "must be a DataFrame"),
        (COUNTS.drop(columns="count"), "no column for count"),
        (COUNTS[:0], "at least 5 different places"),
        (as_shapes(COUNTS).get_coordinates().assign(count=1), "not in degrees"),
        (spoiled("count", None), "row 3: count is missing"),
        (spoiled("count", "many"), "not a number"),
        (spoiled("count", -1), "row 3: count is negative"),
        (spoiled("latitude", np.nan), "row 3: the position is missing"),
        (spoiled("longitude", 0), "row 3: this is over 1,000 km"),
        (spoiled("open_days", 0), "row 3: open_days must be above zero"),
    ],
    ids=range(10),
)
def test_bad_counts_are_named(counts, message):
    with pytest.raises(DataError, match=message):
        fit_model(counts)


@pytest.mark.parametrize(
    ("points", "message"), [([[40.67, -73.95]], "swapped"), ([[1, 2, 3]], "Give the points as")]
)
def test_bad_points_are_named(model, points, message):
    with pytest.raises(DataError, match=message):
        model.predict(points)


def test_xarray_holds_the_predictions_where_they_belong(model, surface):
    grid = surface.to_xarray()
    east_m, north_m = model.network.project(POINTS)[0]
    cell = grid.sel(x=east_m, y=north_m, method="nearest")
    assert np.expm1(cell["mean"].item()) == pytest.approx(model.predict(POINTS).p50["a"], rel=0.03)
    assert grid["mean"].isnull().any()
    assert (grid.crs, grid["mean"].units) == ("EPSG:32618", "log(1 + rides)")


@pytest.mark.parametrize(("band", "column"), [("mean", "p50"), ("p95", "p95")])
def test_contours_are_in_rides(model, surface, band, column):
    contours = surface.contours([10, 20, 5000], band)
    assert list(contours.rides) == [10, 20]
    along = contours.extract_unique_points().explode()
    rides = model.predict(along)[column]
    assert rides.to_numpy() == pytest.approx(contours.rides[along.index].to_numpy(), rel=0.02)


def test_an_unknown_band_lists_the_known(surface):
    with pytest.raises(ConfigError, match="mean, variance, sample"):
        surface.contours(5, "median")


def test_reprs_are_one_useful_line(model, surface):
    assert "returns at 150 stations" in repr(model)
    assert "EPSG:32618" in repr(surface)
    assert "CRPS" in repr(validate(model))
