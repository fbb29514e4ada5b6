import json

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import DataError
from pipeline.ingest.station_table import parse_stations, read_stations
from pipeline.ingest.tables import numbers, read_table
from pipeline.text import read_text
from tests.ingest.test_archives import workbook

POSITION = {"longitude": ("longitude", "lon"), "latitude": ("latitude", "lat")}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "sites.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "sites.csv", POSITION)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_table_keeps_its_text_and_lines(tmp_path, encoding):
    text = 'Sites; 2024\r\n\r\nNote;LAT; Lon ;;\r\n"Café;\nx";40,5;-73,25;;\r\n;;\r\n007;41\r\n'
    table = read(tmp_path, text, encoding)
    assert table.columns.tolist() == ["Note", "LAT", "Lon"]
    assert table.to_numpy().tolist() == [["Café;\nx", "40,5", "-73,25"], ["007", "41", ""]]
    assert table.index.tolist() == [4, 7]
    np.testing.assert_array_equal(numbers(table, "longitude"), [-73.25, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,lat\nA,40\n", "no column for longitude.*name, lat"),
        ("", "no column for longitude"),
        ("lon,lat\n-74,40\nwest,40\n", "line 3: lon is 'west'"),
        ("lon,lat\n-73,9,40,7\n", "line 2: 4 cells under 2"),
        ("lon,lat,LAT\n1,2,3\n", "two columns"),
        ('lon,lat,note\n1,2,"open\n3,4,x\n', "line 2: a quotation mark"),
    ],
)
def test_errors_name_the_cause(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        numbers(read(tmp_path, text), "longitude")


def test_text_past_its_limit_or_absent_is_refused(tmp_path):
    (tmp_path / "big").write_text("x" * 11)
    with pytest.raises(DataError, match="limit of 10 bytes"):
        read_text(tmp_path / "big", 10)
    with pytest.raises(DataError, match="Cannot read"):
        read_text(tmp_path / "absent")


def test_a_workbooks_table_is_on_the_sheet_with_its_headings(tmp_path):
    rows = [["Sites"], [], ["id", "Lat", "Lon"], [7.0, 40.5, -73.25]]
    (tmp_path / "a.xlsx").write_bytes(workbook(About=[["a", "b"]], Sites=rows))
    table = read_table(tmp_path / "a.xlsx", POSITION)
    assert table.to_dict("index") == {4: {"id": "7", "Lat": "40.5", "Lon": "-73.25"}}


def test_a_dataframe_is_a_table_and_is_left_as_it_was():
    given = pd.DataFrame({"Lon": [-74.0, None], "LAT": [40, 41]}, index=["a", "b"])
    np.testing.assert_array_equal(numbers(read_table(given, POSITION), "longitude"), [-74, np.nan])
    assert (given.attrs, given.index.tolist()) == ({}, ["a", "b"])


def feed(*entries):
    return parse_stations(json.dumps({"data": {"stations": entries}}).encode(), "feed")


def test_gbfs_3_gives_names_as_translations():
    entry = {"station_id": "u", "name": [{"text": "Pier 2", "language": "en"}], "lat": 1, "lon": 2}
    stations = feed(entry, entry | {"station_id": 308, "name": []})
    assert stations[["station_id", "name"]].to_numpy().tolist() == [["u", "Pier 2"], ["308", ""]]
    with pytest.raises(DataError, match="not a GBFS station_information"):
        feed({"num_bikes_available": 3})


@pytest.mark.parametrize("bad", [None, "", "n/a", "west", 0, 4e6, [], {"a": 1}, True, float("nan")])
def test_one_bad_entry_does_not_lose_the_rest(bad):
    good = {"station_id": "1", "lat": 40.7, "lon": -74, "capacity": 12}
    stations = feed(good, good | {"lat": bad}, good | {"capacity": "many"}, None, {})
    assert stations["latitude"].notna().tolist() == [True, False, True, False]
    assert stations["capacity"].notna().tolist() == [True, True, False, False]
    position, capacity = stations.attrs["notes"]
    assert "position for 2 of its 4" in position and "'many' in row 3" in capacity


def test_one_row_with_a_stray_comma_does_not_lose_the_rest():
    text = "id,name,lat,lon\n1,A,40.7,(74.5)\n2,Pier 2, North,40.8,-74\n3,C,\uff14\uff10.9,74.25-\n"
    stations = parse_stations(text.encode(), "a.csv")
    assert stations.dropna(subset="latitude")["longitude"].tolist() == [-74.5, -74.25]
    assert "in row 3" in stations.attrs["notes"][0]


def test_a_station_table_keeps_every_column_that_might_identify():
    text = "_id,Id,Name,Total Docks,x,y\n24,007,Pier 2,0,24.9,60.2\n25,8,Kamppi,9,east,60.2\n"
    stations = parse_stations(text.encode(), "a.csv")
    assert stations[["_id", "Id", "name"]].iloc[0].tolist() == ["24", "007", "Pier 2"]
    np.testing.assert_array_equal(
        stations[["longitude", "capacity"]], [[24.9, np.nan], [np.nan, 9]]
    )


@pytest.mark.parametrize(
    ("x", "y", "message"), [(40.7, -74, "exchanged"), (583_000, 4_507_000, "in degrees")]
)
def test_a_station_table_with_no_good_position_is_refused(x, y, message):
    with pytest.raises(DataError, match=message):
        read_stations(pd.DataFrame({"id": [1], "x": [x], "y": [y]}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "title: Café",
        "trips: données/été.csv\n",
        "a: Zürich – 8°\n",
        "x\x1b[1m,é\x1b[0m",
        "a: b\n",
        "",
    ],
)
def test_short_texts_decode(tmp_path, text, encoding):
    (tmp_path / "short").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "short") == text
