"""Rides through the day."""

from dataclasses import replace
from datetime import timedelta
from math import ceil

import numpy as np

from pipeline.arrays import Floats, Ints
from pipeline.counts.station_counts import StationCounts
from pipeline.counts.window import Window
from pipeline.demand.model import DemandModel
from pipeline.demand.series import mean_bands
from pipeline.demand.tables import Columns
from pipeline.geo.grid import Grid

HOUR = timedelta(hours=1)


def hourly_table(counts: StationCounts) -> Columns:
    """Totals for each clock hour of the window's dates, inside the window or not."""
    inside = {hour.start // HOUR % 24 for hour in _hours(counts.window)}
    return {
        "hour": [f"{hour:02}:00" for hour in range(24)],
        "returns": counts.hourly_returns,
        "departures": counts.hourly_departures,
        "days": [len(counts.window.dates)] * 24,
        "in_window": [hour in inside for hour in range(24)],
    }


def hourly_bands(counts: StationCounts, model: DemandModel, grid: Grid) -> dict[str, Floats]:
    """A mean band for each clock hour of the window. Part of an hour is scaled to a whole one."""
    hours = _hours(counts.window)
    rides = np.array([_count(counts, hour) for hour in hours], float)
    exposure = np.outer([(hour.end - hour.start) / HOUR for hour in hours], counts.open_days)
    bands = mean_bands(model, rides, exposure, grid)
    return {_label(hour): band for hour, band in zip(hours, bands, strict=True)}


def _hours(window: Window) -> list[Window]:
    return [
        replace(window, start=max(n * HOUR, window.start), end=min((n + 1) * HOUR, window.end))
        for n in range(window.start // HOUR, ceil(window.end / HOUR))
    ]


def _label(hour: Window) -> str:
    days = timedelta(hour.start.days)
    return replace(hour, start=hour.start - days, end=hour.end - days).hours_label


def _count(counts: StationCounts, hour: Window) -> Ints:
    events = counts.events
    inside = (events.seconds >= hour.start.total_seconds()) & (
        events.seconds < hour.end.total_seconds()
    )
    returns, departures = (
        np.bincount(events.station[inside & (events.change == change)], None, len(counts.stations))
        for change in (1, -1)
    )
    by_measure = {"returns": returns, "departures": departures, "net": returns - departures}
    return by_measure[counts.measure]
