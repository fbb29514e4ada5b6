"""What a set of trips holds."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from pipeline.counts.counting import exclusion_reasons
from pipeline.counts.coverage import covered_days, describe_days
from pipeline.counts.identity import identify
from pipeline.counts.station_counts import ExcludedStation
from pipeline.ingest.trips import Input, Tally, Trips


@dataclass(frozen=True)
class Inspection:
    simulated: bool
    inputs: tuple[Input, ...]
    layouts: tuple[str, ...]
    days: tuple[date, ...]  # those covered
    stations: int  # public ones
    excluded: tuple[ExcludedStation, ...]  # with their rides over all days
    tally: Tally

    @property
    def days_label(self) -> str:
        return describe_days(self.days)


def inspect_trips(trips: Trips) -> Inspection:
    days = {number for _, day in trips.shelf.days for number in (day.number, *day.end_days)}
    visits = trips.visits(days)
    places = identify(trips, visits, days)
    reasons = exclusion_reasons(trips, places, visits, days)
    rides = np.bincount(places.of_code[visits["station"]], visits["departures"] + visits["returns"])
    ids, names = places.stations.ids, places.stations.names
    return Inspection(
        simulated=trips.simulated,
        inputs=trips.inputs,
        layouts=tuple(sorted({layout for file in trips.inputs for layout in file.layouts})),
        days=tuple(sorted(covered_days(trips))),
        stations=reasons.count(""),
        excluded=tuple(
            ExcludedStation(ids[n], names[n], reason, int(rides[n]))
            for n, reason in enumerate(reasons)
            if reason
        ),
        tally=trips.tally,
    )
