"""Counts on real files against a plain pandas count."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from pipeline.counts.inspection import inspect_trips
from pipeline.errors import DataError, NotCovered
from tests.ingest.made import by_id, count, read

RENAMED = {"starttime": "startedat", "stoptime": "endedat", "endtime": "endedat"}
DAYS = {
    "eras/201307-citibike-tripdata.csv": "2013-07-16",
    "eras/201409-citibike-tripdata.csv": "2014-09-02",
    "eras/201501-citibike-tripdata.csv": "2015-01-05",
    "eras/201610-citibike-tripdata.csv": "2016-10-31",
    "eras/201704-citibike-tripdata.csv": "2017-04-01",
    "eras/201808-citibike-tripdata.csv": "2018-08-16",
    "eras/201906-citibike-tripdata.csv": "2019-06-30",
    "eras/202306-sample.csv": "2023-06-30",
    "eras/202409-sample.csv": "2024-09-06",
    "jersey-city/JC-201703-citibike-tripdata.csv": "2017-03-12",
    "jersey-city/JC-201711-citibike-tripdata.csv": "2017-11-05",
    "jersey-city/JC-202011-citibike-tripdata.csv": "2020-11-01",
    "jersey-city/JC-202101-citibike-tripdata.csv.zip": "2021-01-31",
    "jersey-city/JC-202102-citibike-tripdata.csv.zip": "2021-02-24",
    "jersey-city/JC-202103-citibike-tripdata.csv.zip": "2021-03-14",
    "jersey-city/JC-202106-citibike-tripdata.csv.zip": "2021-06-30",
    "resaved/201807-spreadsheet-cr.csv": "2018-07-11",
    "resaved/JC-201711-spreadsheet.csv": "2017-11-02",
    "other-cities/201801-fordgobike-tripdata.csv.zip": "2018-01-16",
    "other-cities/202004-divvy-tripdata.zip": "2020-04-26",
    "other-cities/edinburgh-201906.csv": "2019-06-30",
}


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def pandas_rides(path):
    def wanted(heading):
        return heading.lower().endswith(("time", "_at", "station id", "station_id"))

    files = [path]
    if path.suffix == ".zip":
        archive = zipfile.ZipFile(path)
        files = [archive.open(name) for name in archive.namelist() if "MACOSX" not in name]
    rides = pd.concat(pd.read_csv(file, dtype=str, usecols=wanted) for file in files)
    rides.columns = rides.columns.str.lower().str.replace(r"[ _]", "", regex=True)
    return rides.rename(columns=RENAMED)


def assert_equal_to_pandas(path, day, cache):
    zone = "Europe/London" if "edinburgh" in path.name else None
    trips, rides = read([path], cache, timezone=zone), pandas_rides(path)
    assert trips.tally.rows_read == trips.tally.rows_kept == len(rides)
    for measure, end in (("returns", "end"), ("departures", "start")):
        codes, spelled = pd.factorize(rides[f"{end}edat"])
        times = pd.Series(pd.to_datetime(spelled, format="mixed")[codes], rides.index)
        times = times.dt.tz_convert(zone).dt.tz_localize(None) if zone else times
        ids = rides[f"{end}stationid"][times.between(f"{day} 08:00", f"{day} 12:00", "left")]
        ids = ids.str.replace(r"\.0+$", "", regex=True).str.replace(
            r"(\.\d)$", r"\g<1>0", regex=True
        )
        counts = count(trips, day, measure=measure)
        left_out = ids.isin(counts.excluded.station_id)
        ours = {key: n for key, n in counts.stations[["station_id", "count"]].values if n}
        assert ours and ours == ids[~left_out].value_counts().to_dict()
        assert left_out.mean() < 0.02
        assert counts.dockless == ids.isna().sum()


@pytest.mark.parametrize("name", DAYS)
def test_every_real_file(real_data, cache, name):
    assert_equal_to_pandas(real_data / name, DAYS[name], cache)


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("202403-citibike-tripdata.zip", "2024-03-19"),
        ("201706-citibike-tripdata.csv", "2017-06-09"),
    ],
)
def test_operator_files(operator_files, cache, name, day):
    assert_equal_to_pandas(operator_files / name, day, cache)


def test_the_gap_in_march_is_refused_and_the_rainy_day_maps(operator_files, real_data, cache):
    feed = real_data / "gbfs/station_information-2024-03-19.json"
    trips = read([operator_files / "202403-citibike-tripdata.zip"], cache, stations=feed)
    for day in ("2024-03-12", "2024-03-25"):
        with pytest.raises(NotCovered, match="2024-03-01 to 2024-03-11, 2024-03-16 to 2024-03-24"):
            count(trips, day)
    rainy = count(trips, "2024-03-23")
    assert len(rainy.stations) > 2000 and rainy.stations["count"].any()
    assert np.isfinite(rainy.stations.capacity).mean() > 0.95


def test_the_folder_of_parquet_days(real_data, cache):
    folder = real_data / "nyc-2024-03"
    rides = pd.concat(pd.read_parquet(folder / f"trips-2024-03-{day}.parquet") for day in (18, 19))
    rides = rides[rides.datetime_end.between("2024-03-19 08:00", "2024-03-19 12:00", "left")]
    rides = rides[(rides.bike_type == "electric") & ~rides.station_end.str.startswith("Morgan L")]
    columns = {"started_at": "datetime_start", "end_station_name": "station_end"}
    ours = by_id(read([folder / "*-1[6-9].parquet"], cache, columns=columns), bikes=("electric",))
    assert {key: n for key, n in ours.items() if n} == rides.station_end.value_counts().to_dict()


def test_the_folder_with_durations_and_a_station_table(real_data, operator_files, cache):
    sources = real_data / "nyc-2017", operator_files / "201706-citibike-tripdata.csv"
    direct, laid_out = (by_id(read([source], cache), "2017-06-09") for source in sources)
    assert direct == laid_out


def test_a_spreadsheet_copy_beside_its_original_counts_once(real_data, cache):
    original = real_data / "jersey-city/JC-201711-citibike-tripdata.csv"
    both = read([real_data / "resaved/JC-201711-spreadsheet.csv", original], cache)
    assert both.tally.set_aside == {"repeated ride": 23_582}
    assert by_id(both, "2017-11-02") == by_id(read([original], cache), "2017-11-02")


def test_manhattan_stays_off_jersey_citys_map_and_san_jose_on_the_bays(real_data, cache):
    for path in (real_data / "jersey-city").iterdir():
        trips = read([path], cache)
        days = map(str, inspect_trips(trips).days)
        assert count(trips, *days).stations.longitude.max() < -74.02
    bay = read([real_data / "other-cities/201801-fordgobike-tripdata.csv.zip"], cache)
    assert (count(bay, "2018-01-16").stations.latitude < 37.4).sum() > 30


def test_the_first_hour_of_july_in_a_file_cut_in_utc_is_not_a_day(real_data, cache):
    path = real_data / "other-cities/edinburgh-201906.csv"
    with pytest.raises(NotCovered, match="2019-06-01 to 2019-06-30"):
        count(read([path], cache, timezone="Europe/London"), "2019-07-01")


def test_a_zip_of_mac_metadata_holds_no_trips(real_data, cache):
    with pytest.raises(DataError, match=r"no trips in no-trips-inside\.zip"):
        read([real_data / "resaved/no-trips-inside.zip"], cache)
