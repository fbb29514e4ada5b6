"""Which periods are due, waited for or gaps. Dry runs only, so nothing is drawn."""

from contextlib import nullcontext
from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from pipeline.batch.schedule import FIRST_DAY, Schedule
from pipeline.counts.window import DAY, Window
from pipeline.errors import ConfigError, NotCovered
from tests.batch.town import TWO_WINDOWS

DATES = st.dates(date(2023, 11, 1), date(2024, 4, 1))


@pytest.mark.parametrize("every", FIRST_DAY)
@given(first=DATES, as_of=DATES)
def test_periods_are_those_of_pandas_that_have_ended(every, first, as_of):
    schedule = Schedule(every, first, None, {"": lambda days: Window(tuple(days), 0 * DAY, DAY)})
    periods = pd.period_range(first, as_of, freq=every[0].upper())
    spans = [(p.start_time.date(), p.end_time.date()) for p in periods]
    jobs = schedule.due(as_of)
    assert [(j.period, j.window.dates[-1]) for j in jobs] == [s for s in spans if s[1] < as_of]


def test_each_window_has_its_own_days_and_a_night_ends_the_next_day(town):
    town.publish("2024-03-01", "2024-03-31")
    town.schedule("2024-03-01")
    town.settings["windows"] = {
        "work": {"start": "08:00", "end": "12:00", "days": "weekdays"},
        "night": {"start": "22:00", "end": "02:00"},
    }
    assert list(town.plan("2024-03-04")) == [
        "2024-03-01/work",
        "2024-03-01/night",
        "2024-03-02/night",
    ]
    assert not town.out.exists()


def test_a_hole_is_a_gap_and_the_end_of_the_data_is_waited_for(town):
    town.publish("2024-03-01", "2024-03-24", without=[12])
    town.schedule("2024-03-06", "2024-03-31", "week")
    assert town.states(dry_run=True) == ["planned", "gap", "planned", "waiting"]
    town.publish("2024-04-01", "2024-04-02")
    assert town.states(dry_run=True) == ["planned", "gap", "planned", "gap"]


@pytest.mark.parametrize(
    ("as_of", "state", "status"), [("2024-05-05", "waiting", 0), ("2024-05-06", "overdue", 75)]
)
def test_lateness_counts_from_the_end_of_the_month(town, as_of, state, status):
    summary = town.run(as_of)
    assert (summary.counts[state], summary.exit_status) == (2, status)
    assert f"{state.capitalize()}: 2024-03-01 to 2024-03-02" in "".join(summary.lines())


def test_one_series_waits_for_the_other(town):
    town.publish("2024-03-01", "2024-03-31")
    for month in "34":
        name = f"JC-20240{month}-citibike-tripdata.csv"
        town.publish(f"2024-0{month}-01", f"2024-0{month}-30", name=name, prefix="JC")
    town.schedule("2024-03-30", "2024-04-01")
    assert town.states(dry_run=True) == ["planned", "gap", "waiting"]


@pytest.mark.parametrize("name", ["export-20240405.csv", "citibike-export-20240603.csv"])
def test_a_date_in_a_files_name_is_not_believed(town, name):
    town.publish("2024-03-01", "2024-03-09", name=name)
    assert town.plan() == {"2024-03-01": "new", "2024-03-02": "new"}


def test_a_file_that_runs_past_the_month_in_its_name_is_used_whole(town):
    town.publish("2024-03-25", "2024-04-05", name="202404-citibike-tripdata.csv")
    town.schedule("2024-03-31", "2024-04-01")
    assert list(town.plan()) == ["2024-03-31", "2024-04-01"]


def test_hours_cut_from_the_middle_are_gaps_for_run_and_batch_alike(town):
    march = town.publish("2024-03-01", "2024-03-20")
    cut = ("2024-03-11 17", "2024-03-12 09", "2024-03-12 17", "2024-03-13 09")
    rows = march.read_text().splitlines(keepends=True)
    march.write_text("".join(row for row in rows if not any(hour in row for hour in cut)))
    town.schedule("2024-03-10", "2024-03-14")
    town.settings["windows"] = TWO_WINDOWS
    entries = town.run(dry_run=True).entries
    assert {entry.state for entry in entries[3:7]} == {"gap"}
    assert {entry.state for entry in entries[:2] + entries[-2:]} == {"planned"}
    assert "24:00 on 2024-03-11" in entries[3].detail

    trips = pipeline.read_trips(march)
    for entry in entries:
        with pytest.raises(NotCovered) if entry.state == "gap" else nullcontext():
            pipeline.count(trips, date=entry.job.period, **TWO_WINDOWS[entry.job.name])


@pytest.mark.parametrize("section", ["schedule", "window"])
def test_a_month_that_starts_with_a_shutdown_is_made_if_its_days_are_allowed(town, section):
    town.publish("2024-02-01", "2024-02-29", without=range(1, 7))
    town.schedule("2024-02-01", "2024-02-01", "month")
    town.settings["window"] = {}
    (entry,) = town.run(dry_run=True).entries
    assert entry.state == "gap" and "2024-02-01 to 2024-02-06" in entry.detail
    town.settings[section]["allow_missing_days"] = 7
    assert town.plan() == {"2024-02-01": "new"}


def test_days_that_the_window_leaves_out_are_not_due(town):
    town.publish("2024-03-01", "2024-03-09")
    town.settings["window"]["except"] = "2024-03-01"
    assert town.plan() == {"2024-03-02": "new"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"schedule": None, "window": {"date": "2024-03-01"}}, "needs a schedule"),
        ({"trips": ["simulated", "trips"]}, "cannot be mixed"),
        ({"windows": TWO_WINDOWS | {"AM": {}}}, "differ only in case"),
    ],
)
def test_configs_that_batch_refuses(town, settings, message):
    town.settings |= settings
    with pytest.raises(ConfigError, match=message):
        town.run()


def test_a_users_own_index_is_not_overwritten(town):
    town.out.mkdir()
    (town.out / "index.html").write_text("mine")
    with pytest.raises(ConfigError, match=r"index\.html"):
        town.run()
    assert [path.read_text() for path in town.out.iterdir()] == ["mine"]
