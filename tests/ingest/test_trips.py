"""The tables that trips offer, and the sources that they come from."""

import gc
import io
import json
import tempfile
from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from pipeline.errors import ConfigError, DataError
from pipeline.ingest.trips import read_trips
from tests.ingest.made import MORNING, A, B, by_id, legacy, load, modern, morning, read, ride, write

TEXT = modern(morning())
DAY = [date(2024, 3, 19)]


def frame(text=TEXT, **options):
    return pd.read_csv(io.StringIO(text), **options)


FRAMES = {
    "as read": frame,
    "all text": lambda: frame(dtype=object),
    "categories": lambda: frame(dtype="category"),
    "Arrow types": lambda: frame(dtype_backend="pyarrow"),
    "indexed by time": lambda: frame(
        parse_dates=["started_at", "ended_at"], index_col="started_at"
    ),
    "mixed types": lambda: frame().assign(ride_id=[*range(11), "x"], extra=[{"a": object}] * 12),
    "timedeltas": lambda: (
        frame(legacy(morning())).drop(columns="stoptime").assign(tripduration=pd.Timedelta("10min"))
    ),
    "in the system's zone": lambda: frame().assign(
        **{
            time: lambda f, time=time: pd.to_datetime(f[time]).dt.tz_localize("America/New_York")
            for time in ("started_at", "ended_at")
        }
    ),
    "two frames": lambda: [frame()[:8], frame()[4:]],
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_dataframe_needs_no_file_and_leaves_none(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    trips = read_trips(FRAMES[kind]())
    assert by_id(trips) == MORNING
    assert repr(trips).startswith("<Trips: 12 rides, 2024-03-19 to 2024-03-19")
    del trips
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_an_empty_dataframe_holds_no_trips():
    with pytest.raises(DataError, match="no trips in DataFrame"):
        read_trips(frame()[:0])


def test_hours_and_visits_are_plain_counts(tmp_path):
    fixes = [replace(B, lat=lat) for lat in (40.7531, 40.7539, 40.7532, 0)]
    starts = ["23:05", "23:20", "23:45", "23:55"]
    trips = load(
        tmp_path,
        modern(
            [ride(f"2024-03-19 {t}", A, b) for t, b in zip(starts, [*fixes[:3], B], strict=True)]
        ),
    )
    assert trips.hours[["starts", "ends", "same_day"]].to_numpy().tolist() == [[4, 3, 3], [0, 1, 0]]
    assert [f"{trips.hours[end][0]:%H:%M}" for end in ("first", "last")] == ["23:05", "23:55"]
    visits = trips.visits(DAY).drop(columns=["day", "dock"]).to_numpy().tolist()
    assert sorted(visits) == [[0, 3, B.lon, 40.7532, 3], [4, 0, A.lon, A.lat, 4]]


def test_one_id_at_two_places_is_two_docks(tmp_path):
    trips = load(tmp_path, modern([ride("2024-03-19 09:00", A, replace(A, lat=40.8))]))
    assert trips.docks["station_id"].tolist() == [A.id, A.id]


def test_simulated_trips_wait_for_their_days(tmp_path):
    waiting = read_trips("simulated", cache=tmp_path)
    assert waiting.simulated and waiting.rides().empty and not list(tmp_path.iterdir())
    trips = waiting.for_days(DAY)
    assert len(trips.rides(DAY)) > 1000 and trips.station_table["capacity"].notna().all()


def test_simulated_rides_stay_simulated_and_never_mix_with_real_ones(tmp_path):
    renamed = TEXT.replace("\n00000000", "\nSIM")
    trips = load(tmp_path, {"202403-citibike-tripdata.csv": renamed})
    assert (trips.simulated, trips.credit) == (True, "Simulated trips")
    with pytest.raises(ConfigError, match="cannot be mixed"):
        load(tmp_path, {"real.csv": TEXT})
    for real in ("citibike", tmp_path / "in/real.csv"):
        with pytest.raises(ConfigError, match="cannot be mixed"):
            read(["simulated", real], tmp_path / "cache", days=DAY)


def test_inputs_and_credit(tmp_path):
    trips = load(tmp_path, {"JC-202403-citbike-tripdata.csv": TEXT})
    assert trips.inputs[["rows", "size_bytes"]].to_numpy().tolist() == [[12, len(TEXT.encode())]]
    assert set(trips.hours["series"]) == {"citibike-jc"}
    assert (trips.credit, trips.simulated) == ("Citi Bike trip data (Lyft)", False)


@pytest.mark.parametrize("source", ["", "**/*.csv"])
def test_a_folder_yields_no_outputs_cache_or_other_inputs(tmp_path, source):
    manifest = json.dumps({"format_version": 1, "files": ["stations.csv", "hourly.csv"]})
    files = {"a.csv": TEXT, "simulated/v1/2024-03-19-simulated-tripdata.csv": TEXT}
    for folder in (".", "outputs/run", "batch/2024-03-19"):
        files |= {f"{folder}/manifest.json": manifest, f"{folder}/hourly.csv": "hour,rides\n1,2\n"}
        files[f"{folder}/stations.csv"] = "station_id,longitude,latitude\n1,-74,40.7\n"
    files |= {"batch/.batch/ledger.json": "{}", "batch/counts.csv": "a,b\n", "areas.csv": "a,b\n"}
    trips = read([write(tmp_path, files) / source], tmp_path, skip=[tmp_path / "areas.csv"])
    assert trips.inputs["name"].tolist() == ["a.csv"]


def test_sources_that_name_nothing(tmp_path):
    with pytest.raises(ConfigError, match=r"No file or folder matches .*nope\.csv"):
        read([tmp_path / "nope.csv"], tmp_path)
    with pytest.raises(DataError, match="holds no CSV"):
        read([tmp_path], tmp_path)
