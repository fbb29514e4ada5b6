"""Real March 2024 mornings, with changes planted in the rides themselves."""

from datetime import date, timedelta

import pandas as pd

from pipeline.analysis.comparison import compare
from pipeline.counts.counting import count_window
from pipeline.counts.window import Window
from pipeline.ingest.trips import read_trips
from pipeline.run import analyse

_HEADINGS = {
    "datetime_start": "started_at",
    "datetime_end": "ended_at",
    "rider_type": "member_casual",
    **{
        f"{theirs}_{end}": f"{end}_{ours}"
        for theirs, ours in (("station", "station_name"), ("lon", "lng"), ("lat", "lat"))
        for end in ("start", "end")
    },
}


def read_rides(real_data):
    rides = pd.read_parquet(real_data / "nyc-2024-03", columns=list(_HEADINGS))
    return rides.rename(columns=_HEADINGS)


def in_morning(times, day):
    return times.between(f"{day} 08:00", f"{day} 12:00", inclusive="left")


def with_outage(rides, day, names):
    """No ride starts or ends there that morning."""
    ends = (
        rides[f"{end}_station_name"].isin(names) & in_morning(rides[f"{end}ed_at"], day)
        for end in ("start", "end")
    )
    return rides[~(next(ends) | next(ends))]


def with_surge(rides, day, names, times=3):
    arriving = rides[rides.end_station_name.isin(names) & in_morning(rides.ended_at, day)]
    earlier = (arriving.started_at - pd.Timedelta(seconds=n) for n in range(1, times))
    return pd.concat([rides, *(arriving.assign(started_at=start) for start in earlier)])


def thinned(rides, day):
    """Half of that day's rides, at random."""
    that_day = rides[rides.started_at.dt.normalize() == day]
    return rides.drop(that_day.sample(frac=0.5, random_state=0).index)


def comparer(rides):
    """A function from a day to its morning's comparison with five like days."""
    trips = read_trips(rides)

    def on(day, surface=None):
        window = Window((date.fromisoformat(day),), timedelta(hours=8), timedelta(hours=12))
        counts = count_window(trips, window, "returns")
        return compare(trips, counts, (), 5, surface)

    return on


def marked_as_different(rides, day, seed=None):
    """The share of a morning's map where casual riders stand out; a seed shuffles the labels."""
    rides = rides[rides.started_at.dt.normalize() == day]
    if seed is not None:
        labels = rides.member_casual.sample(frac=1, random_state=seed)
        rides = rides.assign(member_casual=labels.to_numpy())
    window = {"date": day, "start": "08:00", "end": "12:00"}
    config = {"window": window, "compare": {"riders": ["casual", "member"]}, "map": {"cells": 9000}}
    result = analyse(config, trips=rides)
    return (result.groups.differs[result.surface.shown] != 0).mean()


def flags(comparison):
    return {station["name"]: station["kind"] for station in comparison.flagged}
