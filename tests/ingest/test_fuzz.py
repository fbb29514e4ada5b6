"""Damaged input gives rides or a clear error, and never a traceback or a lost line."""

import gzip
from contextlib import suppress
from datetime import datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.errors import PipelineError
from pipeline.ingest.station_table import parse_stations
from pipeline.ingest.times import read_times
from tests.ingest.made import legacy, load, modern, morning, zipped
from tests.ingest.test_archives import BOOK, parquet

TEXT = modern(morning(rides=60))
SEEDS = {
    "modern": TEXT.encode(),
    "slashes": legacy(morning(), lambda t: f"{t:%m/%d/%y %H:%M}", delimiter=";").encode("utf-16"),
    "zip": zipped({"a.zip": zipped({"a.csv": TEXT})}, 0),
    "gzip": gzip.compress(TEXT.encode(), mtime=0),
    "workbook": BOOK,
    "parquet": parquet(TEXT),
}
PIECES = st.sampled_from([b'"', b",", b"\n", b"\r", b"\0", b"\xff", b"9" * 30, b"e9", b" ", b""])
EDITS = st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 9), PIECES), max_size=5)


def edited(data, edits):
    for where, removed, piece in edits:
        at = where * 7919 % len(data)
        data = data[:at] + piece + data[at + removed :]
    return data


@pytest.mark.parametrize("seed", SEEDS)
@settings(max_examples=20)
@given(edits=EDITS)
def test_damage_is_tallied_or_refused(tmp_path_factory, seed, edits):
    with suppress(PipelineError):
        trips = load(tmp_path_factory.mktemp("fuzz"), edited(SEEDS[seed], edits))
        tally = trips.tally
        assert tally.rows_read == tally.rows_kept + sum(tally.set_aside.values())
        assert trips.visits()["departures"].sum() <= len(trips.rides()) == tally.rows_kept


@given(edits=EDITS)
def test_an_edit_costs_no_more_than_the_rows_it_touches(tmp_path_factory, edits):
    header, body = TEXT.encode().split(b"\n", 1)
    trips = load(tmp_path_factory.mktemp("fuzz"), header + b"\n" + edited(body, edits))
    assert trips.tally.rows_kept >= 60 - 2 * len(edits)


@given(st.lists(st.datetimes(datetime(2000, 1, 1), datetime(2099, 12, 31)), min_size=1))
def test_slash_times_equal_the_standard_librarys(times):
    texts = [f"{t.day}/{t.month}/{t.year} {t.hour % 12 or 12}:{t:%M:%S.%f %p}" for t in times]
    expected = [t.replace(microsecond=t.microsecond // 1000 * 1000) for t in times]
    assert read_times(pa.array(texts), "day-first")[0].tolist() == expected


@given(st.lists(st.tuples(*[st.integers(0, top) for top in (14, 33, 25, 61)]), min_size=1))
def test_times_that_do_not_exist_are_not_rolled_over(fields):
    texts = [f"{month}/{day}/2023 {hour}:{minute:02}" for month, day, hour, minute in fields]
    for field, time in zip(
        fields, read_times(pa.array(texts), "month-first")[0].tolist(), strict=True
    ):
        expected = None
        with suppress(ValueError):
            expected = datetime(2023, *field)
        assert time == expected


@pytest.mark.parametrize(
    "seed",
    [
        b'station_id,name,lat,lon,capacity\n1,"A, B",40.7,-74.0,12\n2,C,40.8,-73.9,\n',
        b'{"data": {"stations": [{"station_id": "1", "lat": 40.7, "lon": -74, "capacity": 3}]}}',
    ],
)
@given(edits=EDITS)
def test_damaged_station_files(seed, edits):
    with suppress(PipelineError):
        stations = parse_stations(edited(seed, edits), "stations")
        assert not (stations["latitude"].abs() > 90).any()
