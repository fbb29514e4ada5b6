import csv
import gzip
import io
import zipfile

import openpyxl
import pandas as pd
import pytest

from pipeline.errors import DataError
from pipeline.ingest import archives, delimited, parts
from pipeline.ingest.trips import Tally
from tests.ingest.made import (
    MORNING,
    by_id,
    ends,
    legacy,
    load,
    modern,
    morning,
    read,
    write,
    zipped,
)

RIDES = morning()
WHOLE, FIRST, SECOND = legacy(RIDES), legacy(RIDES[:5]), legacy(RIDES[5:])
QUOTED = legacy(RIDES, lambda t: f"{t}.0000", quoting=csv.QUOTE_ALL)
JUNK = {"__MACOSX/y/._a.csv": b"\0\5\x16\7", ".DS_Store": b"\0\1", "y/": "", "README.txt": "Hello"}


def parquet(text, **types):
    rides = pd.read_csv(io.StringIO(text), parse_dates=["started_at", "ended_at"])
    return rides.astype(types).to_parquet()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def cells(text):
    """As a spreadsheet holds them, with times as times and numbers as numbers."""
    rides = pd.read_csv(io.StringIO(text), parse_dates=["starttime", "stoptime"], dtype=IDS)
    return [list(rides.columns), *rides.to_numpy().tolist()]


IDS = {"start station id": str, "end station id": str}
BOOK = workbook(About=[["Rides, March"]], A=[["Title"], [], *cells(FIRST)], B=cells(SECOND))
PACKINGS = {
    "workbook": ({"a.xlsx": BOOK, "budget.xlsx": workbook(A=[["item", "cost"], ["map", 5]])}, 0),
    "workbook in a zip, and its CSV": ({"a.zip": zipped({"a.xlsx": BOOK}), "a.csv": WHOLE}, 12),
    "plain": ({"a.csv": WHOLE}, 0),
    "gzip": ({"a.csv.gz": gzip.compress(WHOLE.encode())}, 0),
    "parquet": ({"a.parquet": parquet(modern(RIDES), member_casual="category")}, 0),
    "parquet in a zip": ({"a.zip": zipped({"a.parquet": parquet(modern(RIDES))})}, 0),
    "stored parts": ({"a.zip": zipped({"a_2.csv": SECOND, "a-part1.csv": FIRST}, 0)}, 0),
    "2017 parts": (
        {"y.zip": zipped({"6_June/a.csv_1.csv": FIRST, "6_June/a.csv_2.csv": SECOND})},
        0,
    ),
    "junk": ({"y.zip": zipped({"y/a.csv": WHOLE} | JUNK), ".hidden.csv": "x", "a.pdf": "x"}, 0),
    "nested": ({"y.zip": zipped({"y/a.zip": zipped({"a_1.csv": FIRST, "a_2.csv": SECOND})})}, 0),
    "zip misnamed as CSV": ({"a.csv": zipped({"a.csv": WHOLE})}, 0),
    "empty parts": ({"a.csv": WHOLE, "b.csv": legacy([]), "c.csv": ""}, 0),
    "doubled": ({"y.zip": zipped({"a.csv": QUOTED, "6/a_1.csv": FIRST, "6/a_2.csv": SECOND})}, 12),
    "tripled": ({"y.zip": zipped({"a.csv": QUOTED, "a_1.csv": WHOLE, "4/a_1.csv": WHOLE})}, 24),
    "zip and its copy": (
        {"a.zip": zipped({"a.csv": WHOLE}), "a/1.csv": FIRST, "a/2.csv": SECOND},
        12,
    ),
    "modern twice": ({"a.csv": modern(RIDES), "b.csv": modern(RIDES[::-1])}, 12),
    "modern rows twice": ({"a.csv": modern(RIDES + RIDES[:2])}, 2),
    "two layouts": ({"a.csv": modern(RIDES), "b.csv": WHOLE}, 12),
    "minutes only": ({"a.csv": legacy(RIDES, lambda t: f"{t:%m/%d/%Y %H:%M}"), "b.csv": WHOLE}, 12),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_packing_counts_each_ride_once(tmp_path, packing):
    files, repeats = PACKINGS[packing]
    for _ in ("cold", "warm"):
        trips = read([write(tmp_path / "in", files)], tmp_path / "cache")
        assert by_id(trips) == MORNING
        set_aside = {"repeated ride": repeats} if repeats else {}
        assert trips.visits()[["departures", "returns"]].sum().tolist() == [12, 12]
        assert trips.tally == Tally(12 + repeats, 12, set_aside, 0)
        files = {}


def test_a_file_given_twice_and_by_glob_counts_once(tmp_path):
    folder = write(tmp_path / "odd [name]", {"a.csv": WHOLE})
    trips = read([folder / "a.csv", folder, folder / "*.csv"], tmp_path / "cache")
    assert (ends(trips), trips.tally.rows_read) == (MORNING, 12)


def nested(depth):
    return zipped({"a.zip": nested(depth - 1)}) if depth else WHOLE.encode()


STORED = zipped({"a.csv": WHOLE}, zipfile.ZIP_STORED)
REFUSED = {
    "cut-off zip": (STORED[:-40], "cut off"),
    "cut-off inner zip": (zipped({"in.zip": STORED[:300]}), "in.zip is cut off"),
    "changed byte": (STORED.replace(b"Wallabout", b"Wallabuot"), "damaged"),
    "cut-off gzip": (gzip.compress(WHOLE.encode())[:-30], "cut off"),
    "cut-off Parquet": (parquet(modern(RIDES))[:-50], "cut off"),
    "only junk": (zipped(JUNK), "no trips"),
    "workbook": (zipped({"[Content_Types].xml": "<a/>"}), "workbook"),
    "error page": (b"<html><body>Access denied</body></html>", "no header"),
    "other table": (b"month,rows\n2024-03,12\n", "no column for started_at"),
    "too deep": (nested(archives.NESTING + 1), "nests"),
    "long line": (WHOLE.encode() + b"x" * (delimited.LINE_BYTES + 1) + b"\n", "line longer"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, case):
    content, cause = REFUSED[case]
    with pytest.raises(DataError, match=cause) as error:
        load(tmp_path, {"given.zip": content})
    assert "given.zip" in str(error.value)
    assert not list((tmp_path / "cache").rglob("*.scratch"))


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"a.csv": data})])
def test_an_archive_that_unpacks_out_of_all_proportion_is_refused(tmp_path, pack):
    with pytest.raises(DataError, match="unpacks past the limit"):
        load(tmp_path, {"a.gz": pack(b"\n" * (archives.SMALL_BYTES + 1))})


@pytest.mark.parametrize(("limit", "cause"), [("MEMBERS", "files"), ("LABELS", "different values")])
def test_limits_on_members_and_labels(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(archives if limit == "MEMBERS" else parts, limit, 1)
    with pytest.raises(DataError, match=f"limit of 1 {cause}"):
        load(tmp_path, {"a.zip": zipped({"a.csv": FIRST, "b.csv": SECOND})})
