"""Small made-up systems whose counts are known, as trip files and configs."""

import csv
import json
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from pipeline.cli.commands import main

HEADER = [
    "ride_id",
    "rideable_type",
    "started_at",
    "ended_at",
    "start_station_name",
    "start_station_id",
    "end_station_name",
    "end_station_id",
    "start_lat",
    "start_lng",
    "end_lat",
    "end_lng",
    "member_casual",
]
DAY = "2024-05-15"


def scatter(count, seed=0):
    """Longitudes and latitudes in Brooklyn."""
    return np.random.default_rng(seed).uniform((-73.98, 40.65), (-73.92, 40.69), (count, 2))


def hill(degrees):
    """The true rate: 40 at the centre of town, and 2 at its edge."""
    return 2 * 20 ** np.exp(-(((degrees - (-73.95, 40.67)) / (0.02, 0.015)) ** 2).sum(axis=1))


def write_trips(path, degrees, returns, names=None):
    """`returns` end at each station at 09:00. Evening and early rides keep them all open."""
    names = names or [f"Dock {n}" for n in range(len(degrees))]
    rides = [(n, 9) for n, count in enumerate(returns) for _ in range(count)]
    rides += [(n, hour) for n in range(len(degrees)) for hour in (1, 6, 13, 17, 20, 23)]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        for number, (end, hour) in enumerate(rides):
            start = number % len(degrees)
            times = f"{DAY} {hour:02}:00:00", f"{DAY} {hour:02}:10:00"
            stations = names[start], f"S{start}", names[end], f"S{end}"
            positions = *degrees[start][::-1], *degrees[end][::-1]
            writer.writerow(
                [f"{number:016X}", "classic_bike", *times, *stations, *positions, "member"]
            )
    return path


def settings(folder, degrees, returns, names=None, **others):
    return {
        "trips": str(write_trips(folder / "trips.csv", degrees, returns, names)),
        "window": {"date": DAY, "start": "08:00", "end": "12:00"},
        "output": str(folder / "out"),
        "cache": str(folder / "cache"),
        "map": {"cells": 3000, "dpi": 50},
        **others,
    }


def hill_town(folder, stations=150, **others):
    degrees, rng = scatter(stations), np.random.default_rng(1)
    returns = rng.poisson(hill(degrees) * rng.lognormal(0, 0.2, stations))
    return settings(folder, degrees, returns, **others)


def command(name, config, *arguments):
    """Run a command on a config given as a dict."""
    path = Path(config["cache"]).with_name("job.yaml")
    path.write_text(json.dumps(config, indent=1))
    return CliRunner().invoke(main, [name, str(path), *map(str, arguments)], catch_exceptions=False)
