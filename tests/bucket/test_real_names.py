"""The names that the operator really uses, made here from their patterns."""

import calendar
import re
from datetime import date
from pathlib import Path

import pytest

from pipeline.ingest.download import fetch_months, list_bucket
from tests.bucket.servers import serving, unzipped, zipped

RECORD = Path(__file__).parents[3] / "shared" / "bucket-names.md"
MONTHS = [date(y, m, 1) for y in range(2013, 2027) for m in range(1, 13)][5:-2]
ODD = {
    "201708": "JC-201708 citibike-tripdata.csv.zip",
    "202207": "JC-202207-citbike-tripdata.csv.zip",
    **{m: f"JC-{m}-citibike-tripdata.zip" for m in ("202510", "202601", "202604", "202610")},
}
KEYS = {
    "citibike": {
        m: f"{m:{'%Y' if m.year < 2024 else '%Y%m'}}-citibike-tripdata.zip" for m in MONTHS
    },
    "citibike-jc": {
        m: ODD.get(f"{m:%Y%m}", f"JC-{m:%Y%m}-citibike-tripdata.csv.zip")
        for m in MONTHS
        if m >= date(2015, 9, 1)
    },
}
RENAMED = [f"{m}-citibike-tripdata.csv.zip" for m in (202401, 202402, 202403, 202404, 202503)]
ALL_KEYS = {*KEYS["citibike"].values(), *KEYS["citibike-jc"].values(), *RENAMED}


def parts(month):
    """The most that the month's CSVs might be called."""
    stem = f"{month:%Y%m}-citibike-tripdata"
    whole = [f"{stem}.csv"] * (month.year in (2013, 2018))
    return whole + [f"{stem}{'.csv' * (month.year == 2017)}_{n}.csv" for n in range(1, 6)]


def members(month):
    year = f"{month.year}-citibike-tripdata"
    if month.year >= 2020:
        return [f"{year}/{month:%Y%m}-citibike-tripdata.zip"]
    folder = f"{year}/{month.month}_{calendar.month_name[month.month]}"
    return [f"{folder if '_' in name else year}/{name}" for name in parts(month)]


def test_every_month_has_exactly_one_key(tmp_path):
    with serving() as server:
        server.files = dict.fromkeys([*ALL_KEYS, "index.html"], b"")
        listing = list_bucket(tmp_path, server.download)
    for series, keys in KEYS.items():
        assert {month: remote.key for month, remote in listing.months(series).items()} == keys


@pytest.mark.parametrize("year", [2013, 2017, 2018, 2019, 2023])
def test_every_member_of_a_year_goes_to_exactly_one_month(tmp_path, year):
    months = [month for month in MONTHS if month.year == year]
    names = [name for month in months for name in members(month)]
    junk = [f"__MACOSX/{Path(name).parent}/._{Path(name).name}" for name in names] + [".DS_Store"]
    with serving() as server:
        server.files = {KEYS["citibike"][months[0]]: zipped(dict.fromkeys(names + junk, b"x"))}
        paths = fetch_months("citibike", months, tmp_path, server.download)
    assert [list(unzipped(path)) for path in paths] == [members(month) for month in months]


@pytest.mark.skipif(not RECORD.exists(), reason="needs the record of the bucket's names")
def test_the_patterns_are_those_on_record():
    names = set(re.findall(r"^    (\S.*)$", RECORD.read_text(), re.MULTILINE))
    assert {name for name in names if name.endswith(".zip")} == ALL_KEYS
    assert names - ALL_KEYS <= {name for month in MONTHS for name in parts(month)}
