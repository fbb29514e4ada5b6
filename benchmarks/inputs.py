"""What the benchmarks run on: a month of rides for speed, and real rides for accuracy."""

import json
import os
import re
import shutil
import tempfile
import zipfile
from datetime import date
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = Path(os.environ.get("BENCHMARK_WORK", Path(tempfile.gettempdir()) / "bikeshare-benchmarks"))

SIMULATED_MONTH = WORK / "202406-simulated-tripdata.zip"
FULL_MONTH = Path(os.environ.get("BENCHMARK_MONTH", SIMULATED_MONTH)).resolve()

SHARED = Path(os.environ.get("BENCHMARK_DATA", ROOT.parent / "shared"))
MARCH_2024 = WORK / "202403-citibike-tripdata.zip"
JUNE_2017 = WORK / "201706-citibike-tripdata.csv"
JERSEY_CITY_2021 = SHARED / "data/jersey-city/JC-202106-citibike-tripdata.csv.zip"
JERSEY_CITY_2017 = SHARED / "data/jersey-city/JC-201711-citibike-tripdata.csv"
CHICAGO = SHARED / "data/other-cities/202004-divvy-tripdata.zip"
STATION_FEED = SHARED / "data/gbfs/station_information-2024-03-19.json"


def day(number):
    """Of the month, which its file's name gives."""
    year, month = re.search(r"(20\d\d)-?(\d\d)", FULL_MONTH.name).groups()
    return date(int(year), int(month), number)


def write_simulated_month():
    """Three simulated networks on top of each other: about New York's stations and rides."""
    import numpy as np
    import pandas as pd

    from pipeline.ingest.simulator import simulated_rides, simulated_stations

    rng, ids = np.random.default_rng(0), simulated_stations().station_id
    moves = [pd.DataFrame(rng.normal(0, 0.001, (len(ids), 2)), ids) for _ in range(3)]

    def copy(number, n):
        """The rides of the same weekday, `n` weeks later, at stations that stand a little aside."""
        weeks = pd.Timedelta(weeks=n)
        rides = simulated_rides(day(number) + weeks)
        rides[["started_at", "ended_at"]] -= weeks
        for end in ("start", "end"):
            move = moves[n].loc[rides[f"{end}_station_id"]].to_numpy()
            rides[[f"{end}_lng", f"{end}_lat"]] = (
                rides[[f"{end}_lng", f"{end}_lat"]] + move
            ).round(6)
            rides[[f"{end}_station_id", f"{end}_station_name"]] += f"-{n}"
        return rides.assign(ride_id=rides.ride_id + str(n))

    rides = pd.concat(copy(number, n) for number in range(1, 31) for n in range(3))
    rides = rides.sample(frac=1, random_state=rng)
    with zipfile.ZipFile(draft := WORK / "draft", "w") as archive:
        for part, first in enumerate(range(0, len(rides), 1_000_000), 1):
            text = rides.iloc[first : first + 1_000_000].to_csv(index=False)
            archive.writestr(f"{SIMULATED_MONTH.stem}_{part}.csv", text)
    draft.rename(SIMULATED_MONTH)


def counts_for(*arguments, **settings):
    """As `pipeline.count` gives them."""
    return window_counts(*arguments, **settings).stations


def window_counts(trips, date, start="08:00", end="12:00", **settings):
    from pipeline.config.loading import load_config
    from pipeline.days import dated_window, days_read
    from pipeline.fitted import trips_of
    from pipeline.stages import count_as_set

    window = {"date": date, "start": start, "end": end}
    config = load_config({"trips": trips, "window": window, "cache": WORK / "cache", **settings})
    window = dated_window(config.window)
    return count_as_set(config, trips_of(config, days_read(config, window)), window)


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
