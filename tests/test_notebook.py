"""The stages on plain DataFrames, with no config."""

import json

import contextily
import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from matplotlib.figure import Figure

import pipeline
from pipeline.errors import ConfigError
from pipeline.run import run
from tests.towns import DAY, hill_town

MORNING = {"date": DAY, "start": "8:00", "end": "12:00"}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return hill_town(tmp_path_factory.mktemp("town"), 60)


@pytest.fixture
def rides(town):
    return pd.read_csv(town["trips"], parse_dates=["started_at", "ended_at"])


def test_counts_of_a_frame_equal_a_plain_count_and_leave_no_files(rides, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    plain = rides[rides.ended_at.dt.hour.between(8, 11)].end_station_id.value_counts()
    for trips in (rides, pipeline.read_trips(rides)):
        counts = pipeline.count(trips, **MORNING).set_index("station_id")
        assert counts["count"].to_dict() == plain.reindex(counts.index, fill_value=0).to_dict()
        assert len(counts) == 60 and counts.crs == "EPSG:4326"
    assert not list(tmp_path.iterdir())


def test_the_stages_give_what_a_run_gives(town, rides):
    result = pipeline.analyse(town)
    counts = pipeline.count(rides, **MORNING)
    model = pipeline.fit(pd.DataFrame(counts[["longitude", "latitude", "count"]]))
    mean = model.surface(cells=3000).to_xarray()["mean"].to_numpy()
    assert mean == pytest.approx(result.surface.masked("mean"), nan_ok=True)
    for points in (counts, counts[["longitude", "latitude"]].to_numpy()):
        assert model.predict(points).p50.to_numpy() == pytest.approx(result.stations.p50, abs=0.01)


def test_a_run_takes_frames_and_gives_frames(town, rides, tmp_path):
    result = run(town | {"trips": rides}, out=tmp_path / "run")
    assert result.stations.equals(pipeline.analyse(rides, cache=tmp_path, **MORNING).stations)
    assert all(isinstance(table, pd.DataFrame) for table in result.tables.values())
    assert "60 stations" in repr(result) and "rebalancing" in repr(result)
    manifest = json.loads((tmp_path / "run/manifest.json").read_text())
    assert manifest["config"]["trips"] == [f"a DataFrame of {len(rides):,} rows"]

    places = pd.DataFrame({"lon": [-73.95, -73.975], "lat": [40.67, 40.655]})
    scored = pipeline.run_sites(town, places, trips=rides, out=tmp_path / "sites")
    assert list(scored.sites["rank"]) == [1, 2]
    assert scored.stations.equals(result.stations)


def test_other_libraries_draw_in_the_right_place(town, tmp_path):
    result = pipeline.analyse(town)
    ax, crs = result.figures["mean"].axes[0], result.surface.crs
    west, south, east, north = result.surface.grid.bounds_m
    assert ax.axis() == pytest.approx((west, east, south, north))
    centre = geopandas.GeoSeries.from_xy([-73.95], [40.67], crs=4326).to_crs(crs)
    centre.plot(ax=ax)
    assert ax.collections[-1].get_offsets()[0].tolist() == [centre.x[0], centre.y[0]]

    transform = rasterio.transform.from_bounds(-74.1, 40.6, -73.8, 40.8, 60, 40)
    profile = {"width": 60, "height": 40, "count": 3, "dtype": "uint8", "transform": transform}
    with rasterio.open(tmp_path / "base.tif", "w", crs=4326, **profile) as raster:
        raster.write(np.full((3, 40, 60), 200, np.uint8))
    ax = result.surface.plot(ax=Figure().subplots())
    contextily.add_basemap(ax, crs=crs, source=str(tmp_path / "base.tif"))
    assert ax.images[-1].get_extent() == pytest.approx((west, east, south, north), abs=800)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rides: pipeline.count(rides), "give a date"),
        (lambda rides: pipeline.count(rides, date=DAY, strat="8:00"), "Rename it to start"),
        (lambda rides: pipeline.read_trips(rides, timezone="Mars"), "read_trips: timezone"),
        (lambda rides: pipeline.fit(rides, likelihood="gamma"), "fit: likelihood.*counts"),
        (lambda r: pipeline.fit(pipeline.count(r, date=DAY)).surface(cells=10**9), "cells"),
    ],
)
def test_bad_keywords_are_named(rides, call, message):
    with pytest.raises(ConfigError, match=message):
        call(rides)


def test_dates_may_come_from_pandas(rides):
    days = pd.date_range(DAY, periods=2)
    counts = pipeline.count(rides, dates=days, except_=days[1], start="8:00", end="12:00")
    assert counts.equals(pipeline.count(rides, **MORNING))
