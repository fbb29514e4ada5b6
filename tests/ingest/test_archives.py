import csv
import gzip
import io
import zipfile
from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest

from pipeline.errors import DataError
from pipeline.ingest import limits
from pipeline.ingest.trips import Tally
from tests.ingest.made import (
    MORNING,
    A,
    B,
    Dock,
    by_id,
    legacy,
    load,
    modern,
    morning,
    read,
    ride,
    table,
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


PACKINGS = {
    "plain": ({"a.csv": WHOLE}, 0),
    "gzip": ({"a.csv.gz": gzip.compress(WHOLE.encode())}, 0),
    "parquet with float ids": ({"a.parquet": parquet(modern(RIDES), member_casual="category")}, 0),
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
        assert trips.tally == Tally(12 + repeats, 12, set_aside, 0)
        files = {}


def test_a_file_given_twice_and_by_glob_counts_once(tmp_path):
    folder = write(tmp_path / "odd [name]", {"a.csv": WHOLE})
    trips = read([folder / "a.csv", folder, folder / "*.csv"], tmp_path / "cache")
    assert (by_id(trips), trips.tally.rows_read) == (MORNING, 12)


TWINS = [ride("2024-03-19 09:00", number=number) for number in (1, 2)]


def bare(rides):
    header = "started_at,ended_at,start_station_id,end_station_id,end_lat,end_lng"
    return table(header, [(r.start, r.end, r.origin.id, r.to.id, 40.7, -74) for r in rides])


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": legacy(TWINS)},
        {"a.csv": legacy(TWINS[:1] * 2)},
        {"a.csv": modern(TWINS[:1]), "b.csv": modern(TWINS[1:])},
        {"a.zip": zipped({"a_1.csv": legacy(TWINS[:1]), "a_2.csv": legacy(TWINS[1:])})},
        {"a.csv": legacy(TWINS), "b.csv": legacy(TWINS)},
        {"a.csv": bare(TWINS), "b.csv": bare(TWINS[:1]), "c.csv": bare(TWINS)},
        {
            "a.csv": modern(TWINS)
            .replace("0000000000000001", "NULL")
            .replace("0" * 15 + "2", "NULL")
        },
        {"a.csv": modern(TWINS[:1] * 2).replace("0000000000000001", "1.83118E+18")},
        {"a.csv": modern(TWINS).replace("000000000000000", "183117835226556233")},
        {"a.csv": modern(TWINS[:1]), "b.csv": modern([ride("2024-03-19 11:00", number=1)])},
    ],
)
def test_two_real_rides_that_look_alike_count_twice(tmp_path, files):
    assert by_id(load(tmp_path, files))[B.id] == 2


def test_rides_with_the_same_times_in_two_systems_are_two_rides(tmp_path):
    across = Dock("3186", "Grove St PATH", 40.7196, -74.0431)
    jersey = legacy([ride("2024-03-19 09:00", across, across)])
    assert load(tmp_path, {"a.csv": modern(TWINS[:1]), "b.csv": jersey}).tally.rows_kept == 2


@pytest.mark.parametrize("start", ["2026-04-30 23:55", "2026-04-30 23:59:59.8"])
def test_a_seam_repeats_a_ride_id_with_slightly_different_fields(tmp_path, start):
    late = ride(start)
    again = replace(late, start=late.start + timedelta(seconds=1), to=replace(B, lat=40.7533))
    april, may = [*morning("2026-04-30"), late], [again, *morning("2026-05-01")]
    trips = load(tmp_path, {"202604.csv": modern(april), "202605.csv": modern(may)})
    assert trips.tally.set_aside == {"repeated ride": 1}
    assert by_id(trips, "2026-05-01", start=0, end=1)[B.id] == 1


def test_the_seam_between_layouts_leaves_one_ride_and_one_set_of_stations(tmp_path):
    old_a, old_b = replace(A, id="72"), replace(B, id="79", name="Pier Two")
    both = ride("2019-12-31 23:55:01.250", old_a, old_b)
    december = [
        ride("2019-12-31 09:00", old_a, old_b),
        both,
        ride("2019-12-31 23:58", old_b, old_a),
    ]
    january = [replace(both, origin=A, to=B, number=5), *morning("2020-01-01")]
    trips = load(tmp_path, {"201912.csv": legacy(december), "202001.csv": modern(january)})
    assert trips.tally.set_aside == {"repeated ride": 1}
    assert by_id(trips, "2020-01-01", start=0, end=1) == {A.id: 1, B.id: 1, "4001.01": 0}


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
    "too deep": (nested(limits.NESTING + 1), "nests"),
    "long line": (WHOLE.encode() + b"x" * (limits.LINE_BYTES + 1) + b"\n", "line longer"),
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
        load(tmp_path, {"a.gz": pack(b"\n" * (limits.SMALL_BYTES + 1))})


@pytest.mark.parametrize(("limit", "cause"), [("MEMBERS", "files"), ("LABELS", "different values")])
def test_limits_on_members_and_labels(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(DataError, match=f"limit of 1 {cause}"):
        load(tmp_path, {"a.zip": zipped({"a.csv": FIRST, "b.csv": SECOND})})
