"""A made-up system of sixteen stations, whose reports are quick to make."""

import json
import random
import shutil
import sys
from datetime import date, timedelta

from pipeline.batch.last_run import NOTICE
from pipeline.batch.runner import run_batch
from pipeline.config.loading import load_config

HEADER = (
    "ride_id,rideable_type,started_at,ended_at,start_station_name,start_station_id,"
    "end_station_name,end_station_id,start_lat,start_lng,end_lat,end_lng,member_casual\n"
)
TWO_WINDOWS = {"am": {"start": "08:00", "end": "12:00"}, "pm": {"start": "16:00", "end": "20:00"}}


def days(first, last):
    first, last = date.fromisoformat(first), date.fromisoformat(last)
    return [first + timedelta(n) for n in range((last - first).days + 1)]


def rides_csv(dates, per_hour=40, prefix="S", west=-74.0):
    """Exactly `per_hour` rides end in each of the hours 9 and 17."""
    rows = []
    for day in dates:
        rng = random.Random(f"{day}{prefix}")
        for number, hour in enumerate([9, 17] * per_hour):
            a, b = number // 2 % 16, int(16 * rng.random() ** 2)
            places = (f"{40.72 + n // 4 * 0.004:.4f},{west + n % 4 * 0.005:.4f}" for n in (a, b))
            clock = f"{number // 60:02}:{number % 60:02}"
            rows.append(
                f"{prefix}{day:%Y%m%d}{number},classic_bike,{day} {hour - 1:02}:{clock},"
                f"{day} {hour:02}:{clock},Stop {a},{prefix}{a},Stop {b},{prefix}{b},"
                f"{','.join(places)},member\n"
            )
    return HEADER + "".join(rows)


def outputs(folder):
    """Every file's bytes, less what differs between any two runs: timings and the folder's name."""
    found = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and name not in ("summary.json", ".batch/inventory.parquet"):
            found[name] = path.read_bytes()
            if path.name == "index.html":
                found[name] = NOTICE.sub(b"", found[name])
            if path.name == "manifest.json":
                found[name] = json.loads(found[name]) | {"timings_s": None}
                found[name]["config"]["output"] = None
    return found


def copy_report(source, out, day, rides):
    """A day's report, passed off as another's."""
    (out / ".batch").mkdir(parents=True, exist_ok=True)
    shutil.copytree(source, out / str(day), ignore=shutil.ignore_patterns("report.html"))
    manifest = json.loads((source / "manifest.json").read_text())
    manifest["window"] |= {"dates": [str(day)], "rides": rides}
    (out / str(day) / "manifest.json").write_text(json.dumps(manifest))


def times(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.stat().st_mtime_ns for path in files}


class Town:
    def __init__(self, folder):
        self.folder, self.trips, self.out = folder, folder / "trips", folder / "out"
        self.trips.mkdir()
        self.settings = {
            "trips": "trips",
            "schedule": {"every": "day", "from": "2024-03-01", "to": "2024-03-02"},
            "window": {"start": "08:00", "end": "12:00"},
            "map": {"cells": 400, "dpi": 30},
            "output": "out",
            "cache": "cache",
        }

    def publish(self, first, last, without=(), name=None, **rides):
        dates = [day for day in days(first, last) if day.day not in without]
        path = self.trips / (name or f"{dates[0]:%Y%m}-citibike-tripdata.csv")
        path.write_text(rides_csv(dates, **rides))
        return path

    def schedule(self, first, last=None, every="day", **more):
        self.settings["schedule"] = {"every": every, "from": first, "to": last, **more}

    @property
    def config_file(self):
        (self.folder / "batch.yaml").write_text(json.dumps(self.settings))
        return self.folder / "batch.yaml"

    def run(self, as_of="2024-04-10", out=None, **options):
        return run_batch(
            load_config(self.config_file, out=out), date.fromisoformat(as_of), **options
        )

    def states(self, as_of="2024-04-10", **options):
        return [entry.state for entry in self.run(as_of, **options).entries]

    def plan(self, as_of="2024-04-10"):
        entries = self.run(as_of, dry_run=True).entries
        return {entry.job.folder: entry.detail for entry in entries if entry.state == "planned"}

    def command(self, *options):
        return [sys.executable, "-m", "pipeline", "batch", self.config_file, *map(str, options)]
