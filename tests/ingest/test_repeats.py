"""Which rows are one ride, and which only look alike."""

from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from pipeline.ingest import store
from tests.ingest.made import A, B, Dock, ends, legacy, load, modern, morning, ride, table, zipped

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
    assert ends(load(tmp_path, files))[B.id] == 2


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
    assert len(trips.rides([date(2026, 5, 1)])) == 13
    assert trips.visits([date(2026, 5, 1)])["returns"].sum() == 13


def test_the_seam_between_layouts_leaves_one_ride(tmp_path):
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
    assert trips.visits([date(2020, 1, 1)])["returns"].sum() == 14
    assert (trips.visits()[["departures", "returns"]] >= 0).all(axis=None)


def busy(seed, rides=600, days=1, stations=4):
    """In order of time, and dense enough for rides of two such sets to look alike."""
    rng = np.random.default_rng(seed)
    docks = [Dock(f"{n:03}", f"Dock {n}", 40.7 + n / 100) for n in range(1, stations + 1)]
    seconds = np.sort(rng.integers(0, 7200, rides) + 86_400 * rng.integers(0, days, rides))
    starts = [datetime(2024, 3, 19, 23) + timedelta(seconds=int(s)) for s in seconds]
    return [ride(s, *rng.choice(docks, 2), minutes=int(rng.integers(3, 40))) for s in starts]


def with_ids(ids, rides, spell=str):
    header = "ride_id,started_at,ended_at,start_station_id,end_station_id"
    rows = zip(ids, rides, strict=False)
    return table(header, [(n, spell(r.start), spell(r.end), r.origin.id, r.to.id) for n, r in rows])


def to_the_minute(time):
    return f"{time:%Y-%m-%d %H:%M}"


def test_ids_that_differ_only_in_case_are_two_rides(tmp_path):
    ids = [f"{word}{n}" for n in range(300) for word in ("aB", "Ab")]
    assert load(tmp_path, with_ids(ids, busy(1))).tally.rows_kept == 600


@pytest.mark.parametrize("ids", [range(1, 999), range(5000, 9999), [f"R{n}" for n in range(999)]])
@pytest.mark.parametrize("in_zip", [False, True])
def test_files_that_each_number_their_rows_lose_none(tmp_path, ids, in_zip):
    files = {f"{name}.csv": with_ids(ids, busy(seed)) for seed, name in enumerate("abc")}
    assert load(tmp_path, {"a.zip": zipped(files)} if in_zip else files).tally.rows_kept == 1800


def test_overlapping_exports_that_each_number_their_rows_count_once(tmp_path):
    rides = busy(1)
    files = {"a.csv": rides[:400], "b.csv": rides[250:]}
    trips = load(tmp_path, {name: with_ids(range(1, 999), own) for name, own in files.items()})
    assert (trips.tally.rows_kept, trips.tally.set_aside) == (600, {"repeated ride": 150})


def test_chance_likenesses_between_two_tables_are_not_repeats(tmp_path):
    halves = [with_ids([""] * 600, busy(seed), to_the_minute) for seed in (1, 2)]
    assert len(set(halves[0].split("\n")) & set(halves[1].split("\n"))) > 3
    assert load(tmp_path, {"a.csv": halves[0], "b.csv": halves[1]}).tally.rows_kept == 1200


@pytest.mark.parametrize("ids", [[""] * 600, [f"00{n}" for n in range(7000, 7600)]])
@pytest.mark.parametrize("rounding_s", [0, 30])
def test_a_copy_saved_by_a_spreadsheet_counts_once(tmp_path, ids, rounding_s):
    def spell(time):
        return to_the_minute(time + timedelta(seconds=rounding_s))

    copy = with_ids([n.lstrip("0") for n in ids], busy(1), spell).replace(",00", ",")
    trips = load(tmp_path, {"a.csv": copy, "b.csv": with_ids(ids, busy(1))})
    assert sorted(trips.rides()["started_at"]) == [one.start for one in busy(1)]


@pytest.mark.parametrize("stretch_rows", [50, 500, 5000])
def test_overlapping_files_give_the_tables_of_a_plain_count(tmp_path, monkeypatch, stretch_rows):
    monkeypatch.setattr(store, "STRETCH_ROWS", stretch_rows)
    rides = [replace(one, number=n + 1) for n, one in enumerate(busy(1, 900, days=4))]
    files = {"a.csv": rides[:500], "b.csv": rides[300:][::-1], "c.csv": rides[::3]}
    load(tmp_path, {name: modern(own) for name, own in files.items()})
    trips, day = load(tmp_path, {}), date(2024, 3, 21)
    touching = [one.start for one in rides if day in (one.start.date(), one.end.date())]
    assert sorted(trips.rides([day])["started_at"]) == touching
    visits = trips.visits([day]).join(trips.docks["station_id"], on="dock")
    returns = pd.Series([one.to.id for one in rides if one.end.date() == day]).value_counts()
    assert visits.groupby("station_id")["returns"].sum().to_dict() == returns.to_dict()
    assert trips.tally.rows_kept == 900
