"""Where a system's stations are, coarsely: enough to tell its reports from another city's."""

from collections.abc import Set
from pathlib import Path

import pandas as pd

_CELLS_A_DEGREE = 100
_MOST_RIDES = 0.999  # the rest may be strays
_LEAST_STATIONS = 0.1  # a system may have grown tenfold between a report and the trips at hand


def footprint(visits: pd.DataFrame, station_table: pd.DataFrame) -> list[int]:
    """The cells, about 1 km wide, where rides start or, if rides have no positions, stations are.

    Ends do not count, since Jersey City's rides may end in Manhattan.
    """
    places = visits.dropna(subset="longitude")
    if places.empty:
        places = station_table.dropna(subset="longitude").assign(departures=1)
    rides = places["departures"].groupby(_cells(places)).sum().sort_values(ascending=False)
    return sorted(rides.index[rides.cumsum() - rides < _MOST_RIDES * rides.sum()].tolist())


def lies_outside(counts_file: Path, cells: Set[int]) -> bool:
    """Whether a report's stations lie outside a footprint. False without evidence."""
    try:
        stations = pd.read_csv(counts_file, usecols=["longitude", "latitude"])
    except (OSError, ValueError):
        return False
    return bool(cells and _cells(stations).isin(cells).mean() < _LEAST_STATIONS)


def _cells(stations: pd.DataFrame) -> pd.Series:
    column, row = (stations[axis] * _CELLS_A_DEGREE // 1 for axis in ("longitude", "latitude"))
    return (row * 360 * _CELLS_A_DEGREE + column).astype(int)
