"""A made-up corner of Brooklyn with everything that a report can show, and how to read its page."""

import re

import geopandas
import numpy as np
import pandas as pd
import shapely

from pipeline.run import run
from tests import towns

HOSTILE = ["</script><img src=x onerror=alert(1)>", "=1+1", "$\\frac{ & $", "Café <!-- {{ 7*7 }}"]
CORNERS = ["W 17 St & 8 Ave", "W 14 St & 7 Ave", "W 7 St & 14 Ave", "W 21 St & 6 Ave", "Pier 4"]
PIER, CLOSED, OPENED = 8, 20, 21
DAYS = ["2024-05-01", "2024-05-08", "2024-05-15"]
HALVES = {"Westside": (-73.99, 40.64, -73.95, 40.70), "Eastside": (-73.95, 40.64, -73.91, 40.70)}


def rides(degrees):
    """Rides in the window follow the hill, and casual riders keep to its west."""
    rng, rows = np.random.default_rng(0), np.arange(len(degrees))
    names = np.array([*HOSTILE, *CORNERS, *(f"Dock {n}" for n in rows[9:])])
    days = []
    for day in DAYS:
        is_open = rows != (CLOSED if day == DAYS[-1] else OPENED)
        returns = rng.poisson(towns.hill(degrees))
        returns[:9], returns[[CLOSED, OPENED]] = range(99, 90, -1), 60
        ends = np.repeat(rows, (returns + 6) * is_open)
        hours = np.concatenate([[0, 4, 13, 17, 20, 23, *[9] * n] for n in returns[is_open]])
        starts = rng.choice(rows[is_open], len(ends))
        started = pd.Timestamp(day) + pd.to_timedelta(
            60 * hours + rng.uniform(0, 45, len(ends)), "m"
        )
        is_casual = rng.random(len(ends)) < np.where(degrees[ends, 0] < -73.95, 0.6, 0.1)
        table = {
            "started_at": started.round("s"),
            "ended_at": started.round("s") + pd.Timedelta("10m"),
        }
        for side, at in (("start", starts), ("end", ends)):
            table |= {
                f"{side}_station_id": [f"S{n}" for n in at],
                f"{side}_station_name": names[at],
                f"{side}_lng": degrees[at, 0],
                f"{side}_lat": degrees[at, 1],
            }
        days.append(
            pd.DataFrame(table).assign(member_casual=np.where(is_casual, "casual", "member"))
        )
    return pd.concat(days, ignore_index=True)


def brooklyn():
    degrees = towns.scatter(120)
    degrees[PIER] = -74.0045, 40.6985  # in the East River
    return degrees


def areas(folder):
    boxes = [shapely.box(*bounds) for bounds in HALVES.values()]
    geopandas.GeoDataFrame({"name": [*HALVES]}, geometry=boxes, crs=4326).to_file(
        folder / "a.geojson"
    )
    return str(folder / "a.geojson")


def written(folder, trips=None, look=None, **settings):
    """Runs the last morning, and returns the folder of outputs."""
    (rides(brooklyn()) if trips is None else trips).to_csv(folder / "trips.csv", index=False)
    config = {
        "trips": str(folder / "trips.csv"),
        "window": {"date": DAYS[-1], "start": "08:00", "end": "12:00"},
        "map": {"cells": 3000, "dpi": 50, **(look or {})},
    }
    run(config | settings, out=folder / "out", cache=folder / "cache")
    return folder / "out"


def read(out, name, index="station_id"):
    return pd.read_csv(out / f"{name}.csv", dtype={index: str}).set_index(index)


def numbers(text):
    """Those in a text, leaving out the 90 of "90% interval"."""
    found = re.findall(r"-?\d[\d,]*\.?\d*", text.replace("90% interval", ""))
    return [float(number.replace(",", "")) for number in found]


# Finds each station by its id, as a reader would, and gives the readout's lines by their ids.
LOOK_UP = """(ids) => ids.map((id) => {
  const box = document.getElementById("search");
  box.value = id;
  box.dispatchEvent(new Event("input"));
  box.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  const lines = [...document.querySelectorAll("#readout > :not([hidden])")];
  return Object.fromEntries(lines.map((line) => [line.id || line.localName, line.textContent]));
})"""


def assert_reads_its_rows(said, stations):
    assert len(said) == len(stations) > 0
    for lines, (_, row) in zip(said, stations.iterrows(), strict=True):
        assert lines["h3"] == row["name"].removeprefix("'")
        assert numbers(lines["count"]) == [row["count"]]
        wanted = row[["p50", "p05", "p95"]].to_numpy(float)
        half_a_digit = np.where(abs(wanted) < 99.95, 0.05, 0.5) + 1e-9
        assert (abs(numbers(lines["typical"]) - wanted) <= half_a_digit).all(), lines
