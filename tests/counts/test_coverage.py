from datetime import date, datetime

import pandas as pd
import pytest

from pipeline.counts.coverage import Coverage
from pipeline.errors import NotCovered
from tests.counts.systems import DAY, count, cut, in_window, rides, trips_of

WEEK = rides(a_day=1500)
DATES = [f"2024-05-{day:02}" for day in range(6, 13)]


def whole_days(table):
    return sorted(day.day for day in Coverage(trips_of(table).hours).days)


@pytest.mark.parametrize("by", ["started_at", "ended_at"])
def test_hours_cut_from_the_middle_are_named(by):
    table = cut(WEEK, "2024-05-08 18:00", "2024-05-10 10:00", by)
    with pytest.raises(NotCovered, match=r"2024-05-09\..*18:00–24:00 on 2024-05-08.*00:00–10:00"):
        count(table, *DATES, start=6, end=22)
    assert whole_days(table) == [6, 7, 11, 12]
    assert count(table, "2024-05-08").stations["count"].sum() == len(in_window(WEEK, "2024-05-08"))


def test_one_hour_is_enough_to_refuse():
    with pytest.raises(NotCovered, match=f"09:00–10:00 on {DAY}"):
        count(cut(WEEK, f"{DAY} 09:00", f"{DAY} 10:00"))


def test_the_same_hours_cut_from_several_days_running():
    table = rides(days=14, a_day=1500)
    table = table[~(table.started_at.dt.day.between(8, 12) & (table.started_at.dt.hour < 13))]
    assert whole_days(table) == [6, 7, *range(13, 20)]


def test_a_lone_day_that_stops_or_starts_in_daylight():
    day = rides(first=DAY, days=1, a_day=300)
    morning = cut(day, f"{DAY} 10:00", "2025")
    with pytest.raises(NotCovered, match="10:00–24:00"):
        count(morning, end=18)
    assert count(morning, end=10).stations["count"].any()
    assert Coverage(trips_of(morning).hours).ends == datetime(2024, 5, 9, 10)
    with pytest.raises(NotCovered, match="00:00–14:00"):
        count(cut(day, DAY, f"{DAY} 14:00"), end=18)


@pytest.mark.parametrize("left", [1, 8])
def test_a_few_rides_do_not_cover_a_day(left):
    table = rides()
    few = table[table.started_at.dt.day == 9].head(left)
    with pytest.raises(NotCovered, match=f"do not cover {DAY}"):
        count(pd.concat([cut(table, DAY, "2024-05-10"), few]))


def test_the_first_hours_of_a_day_serve_the_night_before():
    table = cut(rides(a_day=4000), "2024-05-10 02:00", "2025")
    assert count(table, start=22, end=26).stations["count"].any()
    with pytest.raises(NotCovered, match="02:00–24:00 on 2024-05-10"):
        count(table, start=22, end=28)


@pytest.mark.parametrize("days", [1, 7])
@pytest.mark.parametrize("closed", [("00:30", "05:00"), ("22:00", "06:00")])
def test_a_system_may_close_for_the_night(days, closed):
    table = rides(days=days, a_day=8000).set_index("started_at", drop=False)
    table = table.between_time(*closed[::-1]).reset_index(drop=True)
    assert len(whole_days(table)) == days


def test_rain_rounded_times_and_the_clock_change_are_no_gaps():
    wet = WEEK[(WEEK.started_at.dt.day != 9) | (WEEK.index % 12 == 0)]
    rounded = WEEK.assign(**{end: WEEK[end].dt.floor("h") for end in ("started_at", "ended_at")})
    assert len(whole_days(wet)) == len(whole_days(rounded)) == 7
    spring = rides(first="2024-03-09", days=5, a_day=60_000)
    for by in ("started_at", "ended_at"):
        for day in (10, 11):
            spring = cut(spring, f"2024-03-{day} 02:00", f"2024-03-{day} 03:00", by)
    assert whole_days(spring) == [9, 10, 12, 13]  # the 10th is the Sunday


def test_rides_that_cross_midnight_from_a_missing_day():
    busy = rides(a_day=6000)
    by_start, by_end = (cut(busy, "2024", DAY, by) for by in ("started_at", "ended_at"))
    for end in (0.5, 3):
        with pytest.raises(NotCovered, match="file for 2024-05-08"):
            count(by_start, start=0, end=end)
    assert "file for 2024-05-08" in count(by_start, start=0, end=20).cautions[0]
    assert not count(by_start, start=0, end=0.5, measure="departures").cautions
    first_hour = busy.ended_at.between(DAY, f"{DAY} 01:00", "left").sum()
    assert count(by_end, start=0, end=1).stations["count"].sum() == first_hour


def test_missing_days_are_left_out_and_named_if_allowed():
    table = cut(WEEK, "2024-05-08 09:00", "2024-05-10")
    with pytest.raises(NotCovered, match="allow_missing_days: 2"):
        count(table, *DATES, allow_missing_days=1)
    counts = count(table, *DATES, allow_missing_days=2)
    assert counts.missing_days == (date(2024, 5, 8), date(2024, 5, 9))
    assert "2024-05-08 to 2024-05-09" in counts.cautions[0]
    assert set(counts.stations.open_days) == {5}
    plain = sum(len(in_window(table, day)) for day in DATES[:2] + DATES[4:])
    assert counts.stations["count"].sum() == plain
    with pytest.raises(NotCovered):
        count(table, DAY, allow_missing_days=5)


def test_daytime_hours_that_no_day_holds_are_pointed_out():
    mornings = WEEK[WEEK.started_at.dt.hour.between(6, 9)]
    assert "from 11:00 to 18:00" in count(mornings, start=7, end=18).cautions[0]


@pytest.mark.parametrize(
    ("day", "ridden", "is_open"),
    [(16, [17], True), (11, [9], True), (17, [11, 18], True), (17, [18], False), (16, [11], False)],
)
def test_a_gap_does_not_close_an_idle_station(day, ridden, is_open):
    table = cut(rides(first="2024-05-06", days=16), "2024-05-12", "2024-05-16")
    is_there = (table.start_station_id == "7") | (table.end_station_id == "7")
    by_day = table.started_at.dt.day.isin(ridden) & table.ended_at.dt.day.isin(ridden)
    found = count(table[~is_there | by_day], f"2024-05-{day}").stations.set_index("station_id")
    assert found["count"].get("7") == (0 if is_open else None)


def test_the_hours_of_a_night_are_that_nights():
    hourly = count(WEEK, start=22, end=26).hourly.groupby("hour").returns.sum()
    night = WEEK.ended_at[WEEK.ended_at.between(f"{DAY} 02:00", "2024-05-10 02:00", "left")]
    assert hourly.to_dict() == night.dt.hour.value_counts().to_dict()
