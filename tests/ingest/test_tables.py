import json

import numpy as np
import pytest
from pipeline.ingest.text import read_text

from pipeline.errors import DataError
from pipeline.ingest.station_table import parse_stations
from pipeline.ingest.tables import read_table

POSITION = {"longitude": ("longitude", "lon"), "latitude": ("latitude", "lat")}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "sites.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "sites.csv", POSITION)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_table_keeps_its_text_and_lines(tmp_path, encoding):
    text = 'Sites; 2024\r\n\r\nNote;LAT; Lon ;;\r\n"Café;\nx";40,5;-73,25;;\r\n;;\r\n007;41\r\n'
    table = read(tmp_path, text, encoding)
    assert table.header == ("Note", "LAT", "Lon")
    assert table.rows == (("Café;\nx", "40,5", "-73,25"), ("007", "41", ""))
    assert table.lines == (4, 7)
    np.testing.assert_array_equal(table.numbers("longitude"), [-73.25, np.nan])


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
        read(tmp_path, text).numbers("longitude")


def test_text_past_its_limit_or_absent_is_refused(tmp_path):
    (tmp_path / "big").write_text("x" * 11)
    with pytest.raises(DataError, match="limit of 10 bytes"):
        read_text(tmp_path / "big", 10)
    with pytest.raises(DataError, match="Cannot read"):
        read_text(tmp_path / "absent")


def test_gbfs_3_gives_names_as_translations():
    entry = {"station_id": "u", "name": [{"text": "Pier 2", "language": "en"}], "lat": 1, "lon": 2}
    (station,) = parse_stations(json.dumps({"data": {"stations": [entry]}}), "feed")
    assert station[:5] == ("", "u", "Pier 2", 2, 1)
    with pytest.raises(DataError, match="not a GBFS station_information"):
        parse_stations('{"data": {"stations": [{"num_bikes_available": 3}]}}', "status.json")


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
