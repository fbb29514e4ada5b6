import json
from datetime import date, timedelta

import geopandas
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from pipeline.geo.layers import DATA
from pipeline.ingest.simulator import simulated_files, simulated_stations, simulated_stations_file
from pipeline.ingest.simulator.network import APPEAL_SD
from pipeline.ingest.simulator.truth import true_rate

THURSDAY, SUNDAY = date(2019, 6, 27), date(2019, 6, 30)
MORNING = timedelta(hours=8), timedelta(hours=12)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def read(day, cache):
    return pd.read_csv(simulated_files([day], cache)[0], parse_dates=["started_at", "ended_at"])


def morning_returns(rides):
    counts = rides[rides.ended_at.dt.hour.between(8, 11)].end_station_id.value_counts()
    return counts.reindex(simulated_stations().station_id, fill_value=0).to_numpy()


def test_the_default_morning_has_the_real_ones_size(cache):
    rides = read(SUNDAY, cache)
    assert rides.end_station_id.nunique() == 790
    assert morning_returns(rides).sum() == pytest.approx(10_700, rel=0.03)


def test_rides_are_sound_and_say_they_are_simulated(cache):
    rides = read(SUNDAY, cache)
    assert "simulated" in simulated_files([SUNDAY], cache)[0].name
    assert rides.ride_id.is_unique and rides.ride_id.str.startswith("SIM").all()
    assert rides.end_station_name.str.startswith("Simulated ").all()
    assert rides.end_station_name.nunique() == 790
    assert (rides.ended_at.dt.date == SUNDAY).all()
    minutes = (rides.ended_at - rides.started_at).dt.total_seconds() / 60
    assert minutes.min() > 0 and 8 < minutes.median() < 16


def test_a_day_is_the_same_in_any_company_and_is_written_once(cache, tmp_path):
    (alone,) = simulated_files([SUNDAY], cache)
    written = alone.stat().st_mtime_ns
    assert simulated_files([SUNDAY, THURSDAY], tmp_path)[1].read_bytes() == alone.read_bytes()
    assert simulated_files([SUNDAY], cache)[0].stat().st_mtime_ns == written


def test_weekdays_have_rush_hours_and_weekends_an_afternoon(cache):
    weekday, weekend = (np.bincount(read(d, cache).ended_at.dt.hour) for d in (THURSDAY, SUNDAY))
    assert min(weekday[8], weekday[17]) > 1.8 * weekday[11]
    assert 12 <= weekend.argmax() <= 17


@pytest.mark.parametrize("day", [THURSDAY, SUNDAY])
def test_counts_are_poisson_about_the_true_surface_times_appeal(cache, day):
    stations = simulated_stations()
    expected = true_rate(stations.longitude, stations.latitude, day, *MORNING) * stations.appeal
    residuals = (morning_returns(read(day, cache)) - expected) / np.sqrt(expected)
    assert abs(residuals.mean()) < 0.12 and 0.9 < residuals.std() < 1.1
    assert np.log(stations.appeal).std() == pytest.approx(APPEAL_SD, rel=0.1)


def test_the_true_rate_runs_past_midnight():
    def rate(day, start, end):
        place = np.array([-73.99]), np.array([40.73])
        return true_rate(*place, day, timedelta(hours=start), timedelta(hours=end))

    monday = SUNDAY + timedelta(days=1)
    assert rate(SUNDAY, 22.5, 26) == pytest.approx(rate(SUNDAY, 22.5, 24) + rate(monday, 0, 2))


def test_stations_stand_apart_on_land_in_three_boroughs(cache):
    feed = pd.DataFrame(json.loads(simulated_stations_file(cache).read_text())["data"]["stations"])
    points = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy(feed.lon, feed.lat), crs=4326)
    boroughs = points.sjoin(geopandas.read_parquet(DATA / "borough.parquet"))["name"]
    assert len(boroughs) == 790 and set(boroughs) == {"Manhattan", "Brooklyn", "Queens"}
    assert pdist(points.to_crs(32618).get_coordinates()).min() > 60
    assert set(feed.short_name) == set(read(SUNDAY, cache).end_station_id)
    assert feed.capacity.between(10, 80).all()
