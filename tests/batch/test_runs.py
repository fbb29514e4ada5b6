import errno
import json
import shutil
import subprocess

import pandas as pd
import pytest

from pipeline.batch import plan, tasks
from pipeline.errors import TryLater
from pipeline.publish import exclusive
from pipeline.run import run
from tests.batch.town import TWO_WINDOWS, days, outputs, rides_csv, times
from tests.bucket.servers import serving, zipped

HEAVY = {"scipy", "matplotlib", "rasterio", "jinja2"}
BOTH = ["2024-03-01", "2024-03-02"]


def test_reports_counts_latest_and_summary(town):
    rides = pd.read_csv(town.publish("2024-03-01", "2024-03-09"), parse_dates=["ended_at"])
    town.settings["windows"] = TWO_WINDOWS
    assert town.states() == ["made"] * 4

    table = pd.read_csv(town.out / "counts.csv").set_index(["period", "window", "station_id"])
    rides = rides[rides.ended_at < "2024-03-03"]
    window = rides.ended_at.dt.hour.map({9: "am", 17: "pm"})
    plain = rides.groupby([rides.ended_at.dt.strftime("%Y-%m-%d"), window, "end_station_id"]).size()
    assert len(table) == 4 * 16 and table["count"][table["count"] > 0].to_dict() == plain.to_dict()
    assert outputs(town.out / "latest") == outputs(town.out / "2024-03-02")
    summary = json.loads((town.out / "summary.json").read_text())
    assert [(p["folder"], p["rides"]) for p in summary["periods"]][-1] == ("2024-03-02/pm", 40)

    run(town.config_file, date="2024-03-01", out=town.folder / "alone")
    alone, batched = outputs(town.folder / "alone"), outputs(town.out / "2024-03-01/am")
    assert alone["stations.csv"] == batched["stations.csv"]


def test_a_second_run_changes_nothing_and_loads_nothing_heavy(town):
    town.publish("2024-03-01", "2024-03-09", without=[2])
    assert town.states() == ["made", "gap"]
    before = times(town.out)
    shutil.rmtree(town.folder / "cache")
    python, *command = town.command()
    second = subprocess.run([python, "-X", "importtime", *command], capture_output=True, text=True)
    assert second.returncode == 0 and "1 up to date, 1 in gaps" in second.stdout
    loaded = {line.split()[-1] for line in second.stderr.splitlines()}
    assert "pydantic" in loaded and not loaded & HEAVY
    changed = {name for name, _ in times(town.out).items() ^ before.items()}
    assert changed == {"summary.json", "index.html"}  # both tell of the last run
    assert not (town.out / "2024-03-02").exists()


def test_what_makes_a_report_stale_and_what_does_not(town, monkeypatch):
    march = town.publish("2024-03-01", "2024-03-31")
    town.schedule("2024-03-31", "2024-03-31")
    town.run()
    march.touch()
    town.publish("2024-04-01", "2024-04-09")
    town.settings |= {"cache": "elsewhere", "seed": 0, "download": {"retries": 1}}
    town.schedule("2024-03-30", "2024-04-01", overdue_days=3)
    assert town.plan() == {"2024-03-30": "new", "2024-04-01": "new"}

    town.schedule("2024-03-31", "2024-03-31")
    (town.out / "2024-03-31/mean.png").unlink()
    assert town.plan() == {"2024-03-31": "mean.png missing"}
    town.publish("2024-03-01", "2024-03-31", per_hour=41)
    assert town.plan() == {"2024-03-31": "inputs changed"}
    town.settings["seed"] = 1
    monkeypatch.setattr(plan, "RESULTS_VERSION", 0)
    assert town.plan() == {"2024-03-31": "results version and config and inputs changed"}
    assert [entry.report.rides for entry in town.run().entries] == [41]


def test_a_file_that_the_config_names_counts_by_its_content(town):
    town.publish("2024-03-01", "2024-03-03")
    town.schedule("2024-03-01", "2024-03-01")
    table, text = town.folder / "docks.csv", "station_id,latitude,longitude,capacity\nS0,40.72,-74,"
    table.write_text(text + "20\n")
    town.settings["stations"] = "docks.csv"
    town.run()
    table.write_text(text + "20\n")
    assert town.plan() == {}
    table.write_text(text + "30\n")
    assert town.plan() == {"2024-03-01": "config changed"}


def test_reports_outlive_their_trips_and_their_schedule(town):
    march = town.publish("2024-03-01", "2024-03-09")
    town.run()
    before = outputs(town.out)
    assert town.states("2024-03-02") == ["current"] * 2 and outputs(town.out) == before
    march.unlink()
    summary = town.run("2025-01-01")
    assert summary.exit_status == 0 and summary.counts["current"] == 2
    assert outputs(town.out)["counts.csv"] == before["counts.csv"]


def test_another_citys_reports_are_not_current(town):
    march = town.publish("2024-03-01", "2024-03-09")
    town.schedule("2024-03-01", "2024-03-01")
    town.run()
    before = outputs(town.out / "2024-03-01")
    march.unlink()
    town.publish("2024-04-01", "2024-04-09", prefix="renumbered")
    assert town.states() == ["current"]

    town.publish("2024-04-01", "2024-04-09", west=-74.06)  # across the river
    assert town.states() == ["gap"]
    assert pd.read_csv(town.out / "counts.csv").empty and outputs(town.out / "latest") == {}
    assert "2024-03-01/" not in (town.out / "index.html").read_text()
    assert outputs(town.out / "2024-03-01") == before
    town.publish("2024-03-01", "2024-03-09", west=-74.06)
    assert town.plan() == {"2024-03-01": "the trips are of another place"}


def test_a_period_is_read_from_its_own_files_and_the_rest_of_their_set(town):
    for part, (first, last) in enumerate([(1, 9), (10, 19), (20, 29)], 1):
        name = f"202403-citibike-tripdata_{part}.csv"
        town.publish(f"2024-03-{first:02}", f"2024-03-{last:02}", name=name)
    town.schedule("2024-03-25", "2024-03-25")
    assert town.states() == ["made"]
    (town.trips / "202403-citibike-tripdata_2.csv").unlink()
    (entry,) = town.run().entries
    assert (entry.state, entry.exit_status) == ("failed", 65) and "lacks part 2" in entry.detail


def test_with_a_focus_the_counts_are_its_own_and_stand_for_no_other(town):
    march = town.publish("2024-03-01", "2024-03-09")
    ring = [[-74.001, 40.719], [-73.992, 40.719], [-73.992, 40.74], [-74.001, 40.74]]
    shape = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
    (town.folder / "West.geojson").write_text(json.dumps(shape))
    town.schedule("2024-03-01", "2024-03-01")
    town.settings["focus"] = "West.geojson"
    (entry,) = town.run().entries
    table = pd.read_csv(town.out / "counts.csv")
    assert (len(table), table["count"].sum()) == (8, entry.report.rides)
    assert "<h1>Bike returns in West," in (town.out / "index.html").read_text()
    assert town.states() == ["current"]
    march.unlink()
    del town.settings["focus"]
    assert town.states() == ["waiting"]


def test_a_simulated_report_never_stands_in_for_a_real_one(town):
    town.schedule("2024-03-01", "2024-03-01")
    town.settings["trips"] = "simulated"
    assert town.states() == ["made"]
    assert "Simulated trips" in (town.out / "index.html").read_text()
    assert set(pd.read_csv(town.out / "counts.csv").source) == {"Simulated trips"}
    town.settings["trips"] = "trips"
    assert town.states() == ["waiting"]
    assert pd.read_csv(town.out / "counts.csv").empty
    town.publish("2024-03-01", "2024-03-09")
    assert town.plan() == {"2024-03-01": "config changed"}


def test_a_week_that_may_lack_a_day_says_so(town):
    town.publish("2024-03-01", "2024-03-12", without=[6])
    town.schedule("2024-03-04", "2024-03-04", "week", allow_missing_days=1)
    summary = town.run()
    (entry,) = summary.entries
    assert (entry.report.rides, entry.report.missing_days) == (6 * 40, ["2024-03-06"])
    assert any("Caution: 2024-03-04" in line and "03-06" in line for line in summary.lines())
    assert "Gap of 1 day" in (town.out / "index.html").read_text()


def test_a_night_that_needs_the_month_before_is_a_gap(town, monkeypatch):
    town.publish("2024-03-01", "2024-03-09")
    town.schedule("2024-03-01", "2024-03-01")
    town.settings["window"] = {"start": "00:00", "end": "01:00"}
    monkeypatch.delattr(tasks, "make")
    assert town.states() == ["gap"]


def test_a_file_that_stops_at_noon_is_waited_for(town):
    march = town.publish("2024-03-01", "2024-03-02")
    rows = march.read_text().splitlines(keepends=True)
    march.write_text("".join(row for row in rows if "2024-03-02 17" not in row))
    town.settings["window"] = TWO_WINDOWS["pm"]
    assert town.states() == ["made", "waiting"]


def test_a_broken_month_fails_alone(town):
    town.publish("2024-03-01", "2024-03-31")
    (town.trips / "202404-citibike-tripdata.zip").write_bytes(b"PK\3\4 cut off")
    town.schedule("2024-03-31", "2024-04-01")
    summary = town.run()
    assert [entry.state for entry in summary.entries] == ["made", "failed"]
    assert summary.exit_status == 65
    for text in "".join(summary.lines()), (town.out / "index.html").read_text():
        assert "Failed" in text and "202404-citibike-tripdata.zip" in text


def test_a_full_disk_leaves_the_earlier_report_and_the_next_run_finishes(town, monkeypatch):
    town.publish("2024-03-01", "2024-03-09")
    town.schedule("2024-03-01", "2024-03-01")
    town.run()
    before = outputs(town.out / "2024-03-01")
    town.settings["seed"] = 1
    town.schedule(*BOTH)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(tasks, "draw_thumbnail", full)
        summary = town.run()
    assert summary.exit_status == 1 and "No space left" in "".join(summary.lines())
    assert outputs(town.out / "2024-03-01") == before and not (town.out / "2024-03-02").exists()
    assert town.states() == ["made"] * 2


def test_overlapping_runs_exclude_each_other(town):
    town.run()
    with exclusive(town.out / ".batch.lock"), pytest.raises(TryLater, match="Another run"):
        town.run()


def test_a_bucket_that_publishes_republishes_and_goes_down(town):
    def month(first, last, **rides):
        name = f"{first[:4]}{first[5:7]}-citibike-tripdata"
        return {f"{name}.zip": zipped({f"{name}.csv": rides_csv(days(first, last), **rides)})}

    town.schedule("2024-03-30", "2024-04-01")
    with serving() as server:
        town.settings |= {
            "trips": "citibike",
            "download": {"url": server.download.url, "retries": 0},
        }
        server.files = month("2024-02-01", "2024-02-29") | month("2024-03-01", "2024-03-30")
        assert town.plan() and server.sent == 0
        assert town.states() == ["made", "gap", "waiting"]
        assert server.sent == len(server.files["202403-citibike-tripdata.zip"])
    offline = town.run()
    assert offline.exit_status == 75 and "network is down" in "".join(offline.lines())

    files = server.files | month("2024-04-01", "2024-04-30")
    with serving() as server:
        town.settings["download"]["url"], server.files = server.download.url, files
        assert town.states() == ["current", "gap", "made"]
        server.files |= month("2024-03-01", "2024-03-31")
        assert town.states() == ["made", "made", "current"]
