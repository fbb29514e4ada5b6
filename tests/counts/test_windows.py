from datetime import date, datetime, timedelta

import pytest

from pipeline.counts.coverage import Coverage
from pipeline.counts.window import days_needed
from pipeline.errors import DataError, NotCovered
from tests.ingest.made import (
    MORNING,
    A,
    B,
    C,
    Dock,
    by_id,
    count,
    legacy,
    load,
    modern,
    morning,
    ride,
    window,
)


def march(*days):
    return [f"2024-03-{day:02}" for day in days]


def mornings(*days):
    return [one for day in march(*days) for one in morning(day)]


@pytest.mark.parametrize(
    ("days", "label"),
    [
        (["2019-06-30"], "Sunday 30 June 2019"),
        (march(1, 2, 3), "1–3 March 2024"),
        (march(1, 4, 5, 6, 7, 8), "Weekdays, 1–8 March 2024"),
        (march(2, 3, 9), "Weekends, 2–9 March 2024"),
        (march(4, 8, 11), "Mon, Fri, 4–11 March 2024"),
        (march(4, 18), "2 days, 4–18 March 2024"),
        (["2023-12-26", "2024-01-02"], "Tuesdays, 26 December 2023 – 2 January 2024"),
    ],
)
def test_date_labels(days, label):
    assert window(*days).date_label == label


def test_hours_labels():
    labels = [window(start=a, end=b).hours_label for a, b in ((8, 12), (0, 24), (22.5, 26))]
    assert labels == ["08:00–12:00", "00:00–24:00", "22:30–02:00"]


@pytest.mark.parametrize(
    ("day", "start", "end", "first", "last"),
    [
        (19, 0, 24, "03-16", "03-22"),
        (31, 8, 12, "03-28", "03-31"),
        (1, 8, 12, "03-01", "03-04"),
        (1, 0, 6, "02-27", "03-04"),
        (31, 20, 24, "03-28", "04-03"),
        (31, 22, 26, "03-28", "04-03"),
    ],
)
def test_the_neighbouring_month_is_needed_only_near_midnight(day, start, end, first, last):
    days = days_needed(window(*march(day), start=start, end=end))
    assert (f"{days[0]:%m-%d}", f"{days[-1]:%m-%d}") == (first, last)


def test_returns_go_by_end_time_and_departures_by_start_with_the_end_left_out(tmp_path):
    starts = ("07:49:59.999", "07:50", "11:49:59.999", "11:50", "12:00")
    rides = [ride(f"2024-03-19 {time}", number=n + 1) for n, time in enumerate(starts)]
    trips = load(tmp_path, modern([*rides, ride("2024-03-09 09:00", minutes=10 * 1440)]))
    assert by_id(trips) == {A.id: 0, B.id: 3}
    assert by_id(trips, measure="departures") == {A.id: 2, B.id: 0}
    assert by_id(trips, measure="net") == {A.id: -2, B.id: 3}
    counts = count(trips)
    assert counts.daily.day_rides.tolist() == [5, 6]
    hourly = counts.hourly.groupby("hour").sum()
    assert hourly.returns[7:13].tolist() == [1, 1, 1, 0, 1, 2]
    assert hourly.departures[7:13].tolist() == [2, 0, 0, 0, 2, 1]


def test_past_midnight(tmp_path):
    late = Dock("7000.01", "Night St")
    rides = [ride("2024-03-19 23:55"), ride("2024-03-20 01:00", to=late), ride("2024-03-20 02:00")]
    trips = load(tmp_path, modern(morning() + rides))
    assert by_id(trips, start=22, end=26) == {A.id: 0, B.id: 1, C.id: 0, late.id: 1}
    assert count(trips, start=22, end=26).events.time.max() == timedelta(hours=25, minutes=10)
    with pytest.raises(NotCovered, match="do not cover 2024-03-21"):
        count(trips, "2024-03-20", start=22, end=26)


def test_chosen_days_of_a_range(tmp_path):
    counts = count(
        load(tmp_path, modern(mornings(18, 19, 20) + morning("2024-03-22", 4))), *march(18, 22)
    )
    assert counts.daily.returns.tolist() == [3, 3, 6, 1, 1, 2]


def test_filters_choose_rides_but_not_which_stations_are_open(tmp_path):
    rides = [*morning(), ride("2024-03-19 09:00", rider="casual", bike="electric_bike")]
    trips = load(tmp_path, modern(rides))
    assert by_id(trips, riders=("casual",)) == {A.id: 0, B.id: 1, C.id: 0}
    assert by_id(trips, bikes=("classic", "docked")) == MORNING
    assert not count(trips, riders=("casual",), bikes=("classic",)).stations["count"].any()
    old = load(tmp_path, legacy(rides))
    assert by_id(old, riders=("member",)) == MORNING
    with pytest.raises(DataError, match="do not give the bike type"):
        count(old, bikes=("electric",))


def test_spill_over_does_not_cover_a_day(tmp_path):
    spill = [ride("2024-03-17 23:55"), ride("2024-03-19 23:55", minutes=600)]
    trips = load(tmp_path, modern(mornings(18, 19, 21) + spill))
    assert Coverage(trips.hours).days == {date(2024, 3, day) for day in (18, 19, 21)}
    for days in (march(17), march(20), march(19, 20, 21)):
        with pytest.raises(NotCovered, match="cover 2024-03-18 to 2024-03-19, 2024-03-21"):
            count(trips, *days)


def test_hours_past_the_point_where_a_file_stops_are_not_zeros(tmp_path):
    rides = [ride(datetime(2024, 3, 18) + timedelta(minutes=10 * n)) for n in range(144 + 78)]
    trips = load(tmp_path, modern(rides))
    assert Coverage(trips.hours).days == {date(2024, 3, 18)}
    assert by_id(trips)[B.id] == 24
    with pytest.raises(NotCovered, match="not cover 13:00–24:00 on 2024-03-19"):
        count(trips, start=12, end=18)


def test_one_system_does_not_fill_the_others_gap(tmp_path):
    grove = Dock("JC005", "Grove St PATH", 40.7196, -74.0431)
    jersey = [ride(f"{day} 09:00", grove, grove) for day in march(18, 19, 20)]
    files = {"202403-citibike-tripdata.csv": modern(mornings(18, 20))}
    trips = load(tmp_path, files | {"JC-202403-citibike-tripdata.csv": modern(jersey)})
    assert Coverage(trips.hours).days == {date(2024, 3, 18), date(2024, 3, 20)}


def test_a_missing_neighbouring_month_blocks_only_what_it_would_change(tmp_path):
    trips = load(tmp_path, modern(mornings(1, 31)))
    assert by_id(trips, "2024-03-01") == by_id(trips, "2024-03-31", start=6, end=24) == MORNING
    with pytest.raises(NotCovered, match="file for 2024-02"):
        count(trips, "2024-03-01", start=0, end=1)
    with pytest.raises(NotCovered, match="file for 2024-04"):
        count(trips, "2024-03-31", start=23, end=24, measure="departures")
    cut_by_end = load(tmp_path, modern([ride("2024-02-29 23:55"), *mornings(1)]))
    assert by_id(cut_by_end, "2024-03-01", start=0, end=1)[B.id] == 1


@pytest.mark.parametrize(
    ("day", "ridden", "is_open"),
    [
        (19, [19], True),
        (19, [16, 22], True),
        (19, [15, 20], False),
        (19, [18], False),
        (19, [20, 21], False),
        (31, [28], True),
        (31, [27], False),
        (1, [4], True),
    ],
)
def test_an_open_station_is_a_zero_and_a_closed_one_is_absent(tmp_path, day, ridden, is_open):
    quiet = Dock("7000.01", "Quiet St")
    rides = [ride(f"{one} 15:00", quiet) for one in march(*ridden)]
    rides += [ride("2024-04-01 15:00", quiet), *mornings(*range(1, 32))]
    counts = by_id(load(tmp_path, modern(rides)), *march(day))
    assert counts == MORNING | ({quiet.id: 0} if is_open else {})
