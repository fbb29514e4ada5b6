import calendar
import csv
import re
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from pipeline.errors import ConfigError, DataError
from pipeline.ingest import delimited
from tests.ingest.made import (
    LEGACY,
    MORNING,
    NONE,
    A,
    B,
    C,
    by_id,
    count,
    end_times,
    ends,
    legacy,
    load,
    modern,
    morning,
    ride,
    table,
)

RIDES = morning()
CLEAN = modern(RIDES)
HEADER, BODY = CLEAN.split("\n", 1)
STATIONS = table("station_id,name,lat,lon", [(d.id, d.name, d.lat, d.lon) for d in (A, B, C)])
SEMICOLONS = modern(RIDES, delimiter=";")

SAVED = {
    "quoted": modern(RIDES, quoting=csv.QUOTE_ALL),
    "semicolons": SEMICOLONS,
    "decimal commas": re.sub(r"(\d)\.(\d)", r"\1,\2", SEMICOLONS),
    "tabs": modern(RIDES, delimiter="\t"),
    "separator hint": "sep=;\n" + SEMICOLONS,
    "titles": "Trips, March 2024\n\nExported by: Zoë\n" + CLEAN,
    "upper case": HEADER.upper().replace("_", " ") + "\n" + BODY.replace("member", "MEMBER"),
    "spaces": modern(RIDES, delimiter="|").replace("|", " | "),
    "space before quotes": modern(RIDES, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "empty rows": CLEAN.replace("member\n", "member\n\n,,,,,,,,,,,,\n  \n"),
    "trailing commas": HEADER + "\n" + BODY.replace("\n", ",,\n"),
    "trailing comma in the header": HEADER + ",\n" + BODY,
    "stray column": "".join(f"Unnamed: 0,{line}\n" for line in CLEAN.splitlines()),
    "note over two lines": HEADER + ",note\n" + BODY.replace("\n", ',"wet,\nwindy"\n'),
    "open quote in a note": HEADER + ",note\n" + BODY.replace("\n", ",x\n").replace(",x", ',"x', 1),
    "two files end to end": modern(RIDES[:5]) + modern(RIDES[5:]),
    "footer": CLEAN + "\n,,,\n",
    "no last newline": CLEAN.rstrip(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title case": legacy(RIDES).replace(LEGACY, LEGACY.title().replace("time", " Time")),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
}


@pytest.fixture(params=["one block", "many blocks"])
def block_sizes(request, monkeypatch):
    if request.param == "many blocks":
        monkeypatch.setattr(delimited, "HEAD_BYTES", 1000)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 700)


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(tmp_path, block_sizes, way):
    trips = load(tmp_path, SAVED[way])
    stations = count(trips).stations
    assert by_id(trips, riders=("member",)) == MORNING
    assert stations["name"].tolist() == [C.name, A.name, B.name]
    assert stations["latitude"].tolist() == pytest.approx([C.lat, A.lat, B.lat], abs=1e-7)
    assert (trips.tally.rows_read, trips.tally.set_aside) == (12, {})


def test_an_accent_first_met_deep_in_a_windows_file(tmp_path):
    rides = [ride("2024-03-19 09:00", B, C, number=n + 1) for n in range(1500)]
    trips = load(tmp_path, modern([*rides, ride("2024-03-19 10:00")]).encode("cp1252"))
    assert A.name in set(trips.docks["name"])


SPELLINGS = [
    "{t:%Y-%m-%dT%H:%M:%S}",
    "{t}.2690",
    "{t}.533",
    "{t}.1234567",
    "{t},5",
    "{t:%Y/%m/%d %H:%M}",
    "{t.month}/{t.day}/{t.year} {t:%H:%M:%S}",
    "{t.month}/{t.day}/{t:%y} {t.hour}:{t:%M}",
    "{t:%m/%d/%Y %I:%M:%S %p}",
    "{t:%d/%m/%Y %H:%M}",
    "{t:%d.%m.%Y %H:%M:%S}",
    "{t:%d-%b-%y %H:%M}",
    "{t:%B %d, %Y %I:%M%p}",
    "{t:%a, %d %b %Y %H:%M:%S}",
    "{t:%Y%m%d %H:%M}",
    "{t:%d.%m.%Y %H.%M}",
    "{serial}",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_time_spellings(tmp_path, spelling):
    def spell(t):
        return spelling.format(t=t, serial=(t - datetime(1899, 12, 30)) / timedelta(days=1))

    rides = [ride(f"2024-03-19 {time}") for time in ("00:05", "09:30", "12:05", "23:15")]
    times = end_times(load(tmp_path, legacy(rides, spell)))
    assert [time[:16] for time in times] == [f"{one.end:%Y-%m-%d %H:%M}" for one in rides]


def day_first(t):
    return f"{t:%d/%m/%Y %H:%M}"


def test_one_late_date_settles_the_order_of_the_whole_file(tmp_path, block_sizes):
    trips = load(tmp_path, legacy([*morning("2024-03-04"), ride("2024-03-13 09:00")], day_first))
    assert by_id(trips, "2024-03-04") == MORNING


def test_ambiguous_dates_need_a_setting_or_a_month_in_the_name(tmp_path):
    text = legacy(morning("2024-03-04"), day_first)
    with pytest.raises(DataError, match=r"trips\.csv are ambiguous.*`date_order`"):
        load(tmp_path, text)
    assert by_id(load(tmp_path, text, date_order="day-first"), "2024-03-04") == MORNING
    assert by_id(load(tmp_path, text, date_order="month-first"), "2024-04-03") == MORNING
    assert by_id(load(tmp_path / "named", {"202403-trips.csv": text}), "2024-03-04") == MORNING


def test_a_file_that_mixes_orders_is_refused(tmp_path):
    text = legacy(RIDES, lambda t: day_first(t) if t.hour < 10 else f"{t:%m/%d/%Y %H:%M}")
    with pytest.raises(DataError, match="mixes day-first"):
        load(tmp_path, text)


def test_dates_without_times_are_refused(tmp_path):
    with pytest.raises(DataError, match="no times of day"):
        load(tmp_path, legacy(RIDES, datetime.date))


@pytest.mark.parametrize(
    "spell",
    [
        lambda t: f"{t + timedelta(hours=4)}+00:00",
        lambda t: f"{t + timedelta(hours=4):%Y-%m-%dT%H:%M:%S}Z",
        lambda t: f"{t + timedelta(hours=9.5)} +0530",
        lambda t: f"{t}-04",
        lambda t: calendar.timegm(t.timetuple()) + 4 * 3600,
        lambda t: (calendar.timegm(t.timetuple()) + 4 * 3600) * 1000,
    ],
)
def test_times_with_an_offset_need_a_zone_and_convert_to_it(tmp_path, spell):
    with pytest.raises(ConfigError, match="`timezone`"):
        load(tmp_path, modern(RIDES, spell))
    assert by_id(load(tmp_path, modern(RIDES, spell), timezone="America/Montreal")) == MORNING


def test_a_negative_duration_at_the_autumn_change_is_still_a_return(tmp_path):
    trips = load(tmp_path, modern([ride("2024-11-03 01:55", minutes=-50)]))
    assert end_times(trips) == ["2024-11-03 01:05:00"]


@pytest.mark.parametrize(
    ("durations", "seconds"),
    [
        *(((f"1{mark}935", "438"), [438, 1935]) for mark in ",.\xa0"),
        (("400.285", "61.500"), [61.5, 400.285]),
        (("1,935", "438,5"), [1.935, 438.5]),
    ],
)
def test_thousands_marks_and_decimals_in_durations(tmp_path, durations, seconds):
    rows = [("2024-03-19 08:00", duration, A.id, "6,140.05") for duration in durations]
    text = table("start_ts,duration,start_station,end_station", rows)
    rides = load(tmp_path, text).rides()
    lengths = (rides["ended_at"] - rides["started_at"]).dt.total_seconds()
    assert sorted(lengths) == pytest.approx(seconds)


def test_a_duration_runs_across_the_spring_change(tmp_path):
    text = f"start_ts,duration,start_station,end_station\n2024-03-10 01:55:00,600,{A.id},{B.id}\n"
    trips = load(tmp_path, {"a.csv": text, "s.csv": STATIONS}, timezone="America/New_York")
    assert end_times(trips) == ["2024-03-10 03:05:00"]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_few_bad_rows_are_tallied_and_spare_their_neighbours(tmp_path, block_sizes, quoting):
    lines = modern(RIDES, quoting=quoting).splitlines()
    bad = [lines[1][:40], lines[2].replace("03-19", "02-30"), lines[3] + ",extra"]
    text = "\n".join([*lines[:4], bad[0], *lines[4:8], *bad[1:], lines[1][:70], *lines[8:]])
    trips = load(tmp_path, text)
    assert by_id(trips) == MORNING
    assert trips.tally.set_aside == {"unreadable time": 1, "wrong number of cells": 3}
    assert (trips.tally.rows_read, trips.tally.rows_kept) == (16, 12)


def test_many_bad_rows_stop_the_run(tmp_path):
    text = modern(morning(rides=400), lambda t: f"{t:%M:%S}.3" if t.hour == 9 else t)
    with pytest.raises(DataError, match=r"trips\.csv: 1\d\d of the 400 .*unreadable time.*\d\.3"):
        load(tmp_path, text)


@pytest.mark.parametrize("missing", ["", "NULL", "\\N"])
def test_dockless_rides_are_tallied_but_are_not_bad(tmp_path, missing):
    nowhere = replace(NONE, id=missing, name=missing, lat=missing, lon=missing)
    dockless = [ride(f"2024-03-19 09:{minute}", to=nowhere) for minute in range(10, 40)]
    trips = load(tmp_path, modern(RIDES + dockless))
    assert (trips.tally.rows_kept, trips.tally.dockless, trips.tally.set_aside) == (42, 30, {})
    assert (by_id(trips), count(trips).dockless) == (MORNING, 30)
    assert count(trips, measure="departures").dockless == 0


def test_the_ambiguous_example_reads_two_ways(tmp_path):
    text = legacy([*morning("2017-01-01"), ride("2017-01-02 09:00")], day_first)
    with pytest.raises(DataError, match=r"02/01/2017 .* 2017-02-01.* 2017-01-02"):
        load(tmp_path, text)


@pytest.mark.parametrize("blank", ["", "NULL", "1970-01-01 00:00:00"])
def test_a_ride_with_no_end_is_a_departure(tmp_path, blank):
    unended = "".join(
        f"F{n},,2024-03-19 09:0{n}:00,{blank},{C.name},{C.id},,,{C.lat},{C.lon},,,member\n"
        for n in range(9)
    )
    trips = load(tmp_path, CLEAN + unended)
    assert (trips.tally.set_aside, by_id(trips)) == ({}, MORNING)
    assert by_id(trips, measure="departures")[C.id] == 3 + 9


@pytest.mark.parametrize("encoding", ["cp949", "euc-kr"])
def test_a_code_page_is_named_and_leaves_unicode_files_alone(tmp_path, encoding):
    text = CLEAN.replace(A.name, "망원역 1번출구 앞").replace("started_at", "대여일시")
    files = {"a.csv": text.encode("cp949"), "s.csv": STATIONS}
    trips = load(tmp_path, files, encoding=encoding, columns={"started_at": "대여일시"})
    assert ends(trips, "name")["망원역 1번출구 앞"] == 3
    assert A.name in set(trips.station_table["name"])
    with pytest.raises(DataError, match="`encoding`"):
        load(tmp_path, {}, columns={"started_at": "대여일시"})


CITIES = [(40.75, -73.99), (41.88, -87.63), (37.77, -122.42), (51.51, -0.12), (60.17, 24.94)]
CITIES += [
    (-23.55, -46.63),
    (-34.6, -58.38),
    (37.55, 126.99),
    (48.86, 2.35),
    (59.91, 10.75),
    (-33.87, 151.21),
]


@pytest.mark.parametrize(("lat", "lon"), CITIES)
def test_exchanged_positions_are_refused(tmp_path, lat, lon):
    dock = replace(A, lat=lat, lon=lon)
    text = modern([ride("2024-03-19 09:00", dock, dock)])
    assert load(tmp_path, text).docks["latitude"].tolist() == [lat]
    with pytest.raises(DataError, match=r"exchanged in trips\.csv"):
        load(tmp_path, text.replace("end_lat,end_lng", "end_lng,end_lat"))
