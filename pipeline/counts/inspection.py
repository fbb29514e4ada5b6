"""What a set of trips holds, apart from any one window."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

import pandas as pd

from pipeline.counts.coverage import Coverage
from pipeline.counts.exclusions import reasons
from pipeline.counts.stations import Places, identify
from pipeline.counts.window import NO_CHOICES, Choices, describe_days
from pipeline.ingest.trips import Trips


@dataclass(frozen=True)
class Inspection:
    days: tuple[date, ...]  # those covered in full
    stations: int  # public ones
    excluded: pd.DataFrame  # station_id, name, reason, and rides over all days

    @property
    def days_label(self) -> str:
        return describe_days(self.days)


def inspect_trips(trips: Trips, choices: Choices = NO_CHOICES) -> Inspection:
    table = _judged(trips, trips.visits(), choices).table
    table = table.assign(rides=table["departures"] + table["returns"])
    excluded = table.loc[table["reason"] != "", ["station_id", "name", "reason", "rides"]]
    days = tuple(sorted(Coverage(trips.hours).days))
    return Inspection(days, len(table) - len(excluded), excluded.reset_index(drop=True))


def daily_rides(
    trips: Trips, days: Iterable[date] | None = None, choices: Choices = NO_CHOICES
) -> pd.DataFrame:
    """Departures plus returns of each public station on each day covered in full; no row for 0."""
    covered = Coverage(trips.hours).days
    visits = trips.visits(sorted(covered if days is None else covered.intersection(days)))
    places = _judged(trips, visits, choices)
    rides = (
        places.rides_by_day(visits).rename_axis("date").melt(value_name="rides", ignore_index=False)
    )
    public = places.table.loc[places.table["reason"] == "", ["station_id", "longitude", "latitude"]]
    rides = rides[rides["rides"] > 0].reset_index().join(public, on="variable", how="inner")
    return rides[["date", *public, "rides"]].reset_index(drop=True)


def _judged(trips: Trips, visits: pd.DataFrame, choices: Choices) -> Places:
    places = identify(trips, visits, visits["day"].unique())
    table = places.totals(visits)
    return replace(places, table=table.assign(reason=reasons(table, lambda: table, choices)))
