"""A made-up city in Brooklyn and Queens, with a known rate at each station."""

import numpy as np
import pandas as pd

from pipeline.geo.projection import Projection

PROJECTION = Projection(32618)
DAYS = [f"2024-05-{day:02}" for day in (13, 14, 15, 16, 17)]  # Monday to Friday
DAY = DAYS[-1]
CENTRE = (-73.92, 40.70)


def stations(count=240, seed=0):
    rng = np.random.default_rng(seed)
    degrees = rng.uniform((-73.95, 40.67), (-73.87, 40.73), (count, 2)).round(6)
    return pd.DataFrame(degrees, columns=["lng", "lat"]).assign(
        station_id=[f"S{n:03}" for n in range(count)],
        station_name=[f"Dock {n}" for n in range(count)],
        rate=rng.lognormal(3.6, 0.5, count),  # rides that end there in a whole day
    )


def distance_m(xy_m, point=CENTRE):
    return np.hypot(*(xy_m - PROJECTION.to_metres(*point)).T)


def near(docks, radius_m, point=CENTRE):
    return distance_m(PROJECTION.to_metres(docks.lng, docks.lat), point) < radius_m


def rides(docks, days=DAYS, seed=0):
    """At any minute of the day. A station's `casual`, if given, is that share of its returns."""
    rng, frames = np.random.default_rng(seed), []
    for day in days:
        ends = docks.loc[docks.index.repeat(rng.poisson(docks.rate))].reset_index(drop=True)
        starts = ends.sample(frac=1, random_state=rng, ignore_index=True)
        start = pd.Timestamp(day) + pd.to_timedelta(rng.integers(0, 1435, len(ends)), "min")
        is_casual = rng.random(len(ends)) < ends.get("casual", 0.25)
        place = ["station_id", "station_name", "lng", "lat"]
        frames.append(
            pd.concat(
                [starts[place].add_prefix("start_"), ends[place].add_prefix("end_")], axis=1
            ).assign(
                ride_id=[f"{day}-{seed}-{n}" for n in range(len(ends))],
                started_at=start,
                ended_at=start + pd.Timedelta(minutes=4),
                member_casual=np.where(is_casual, "casual", "member"),
                rideable_type=rng.choice(["classic_bike", "electric_bike"], len(ends)),
            )
        )
    return pd.concat(frames, ignore_index=True)


def events(rides):
    """Each return (+1) and departure (-1)."""
    return pd.concat(
        pd.DataFrame(
            {"station": rides[f"{end}_station_id"], "at": rides[f"{end}ed_at"], "change": change}
        )
        for end, change in (("end", 1), ("start", -1))
    )


def config(rides, folder, window=None, **others):
    return {
        "trips": rides,
        "window": window or {"date": DAY, "start": "06:00", "end": "18:00"},
        "cache": folder / "cache",
        "output": folder / "out",
        "map": {"cells": 3000, "dpi": 50},
        **others,
    }
