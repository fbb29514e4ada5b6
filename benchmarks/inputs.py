"""The real rides that benchmarks run on. They are kept outside the repository."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("BENCHMARK_DATA", ROOT.parent / "shared"))
WORK = Path(os.environ.get("BENCHMARK_WORK", Path(tempfile.gettempdir()) / "bikeshare-benchmarks"))

FULL_MONTH = WORK / "202406-citibike-tripdata.zip"
MARCH_2024 = WORK / "202403-citibike-tripdata.zip"
JUNE_2017 = WORK / "201706-citibike-tripdata.csv"
JERSEY_CITY_2021 = SHARED / "data/jersey-city/JC-202106-citibike-tripdata.csv.zip"
JERSEY_CITY_2017 = SHARED / "data/jersey-city/JC-201711-citibike-tripdata.csv"
CHICAGO = SHARED / "data/other-cities/202004-divvy-tripdata.zip"
STATION_FEED = SHARED / "data/gbfs/station_information-2024-03-19.json"
NOTEBOOK = SHARED / "tools/notebook_baseline.py"


def prepare():
    if not SHARED.is_dir():
        sys.exit(f"The benchmarks need the real rides in {SHARED}. Set BENCHMARK_DATA.")
    if not FULL_MONTH.exists():
        writer = SHARED / "tools/operator_files.py"
        subprocess.run([sys.executable, writer, WORK, "--full-size"], check=True)


def counts_for(trips, date, start="08:00", end="12:00", **settings):
    from pipeline.config.loading import load_config
    from pipeline.counts.counting import count_stations
    from pipeline.ingest.sources import find_files
    from pipeline.ingest.trips import load_trips

    window = {"date": date, "start": start, "end": end}
    config = load_config({"trips": trips, "window": window, "cache": WORK / "cache", **settings})
    days = config.days_needed(config.only_window())
    files = find_files(config.trips, days, config.cache, config.bucket)
    rides = load_trips(files, config.reading, config.cache)
    return count_stations(rides, config.only_window(), config.measure)


def write_config(name, trips, date, **settings):
    """A config for 08:00 to 12:00, with a cache and an output folder of its own."""
    config = {
        "trips": trips,
        "window": {"date": date, "start": "08:00", "end": "12:00"},
        "output": f"{name}/out",
        "cache": f"{name}/cache",
        **settings,
    }
    path = WORK / f"{name}.yaml"
    path.write_text(json.dumps(config, default=str))
    return path


def clear(name):
    shutil.rmtree(WORK / name, ignore_errors=True)
