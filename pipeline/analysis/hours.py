"""Rides through the day."""

from dataclasses import replace
from datetime import timedelta
from math import ceil

import numpy as np
import pandas as pd

from pipeline.arrays import Floats
from pipeline.counts.counting import WindowCounts
from pipeline.counts.window import Window
from pipeline.demand.model import DemandModel
from pipeline.demand.series import mean_bands
from pipeline.demand.surface import Surface

HOUR = timedelta(hours=1)


def hourly_table(counts: WindowCounts) -> pd.DataFrame:
    """Totals for 24 clock hours in order: the date's own, or up to the end of a night's window."""
    hours = _hours(counts.window)
    clock = np.roll(range(24), -max(max(hours) - 23, 0))
    totals = counts.hourly.groupby("hour")[["returns", "departures"]].sum()
    table = totals.reindex(clock, fill_value=0).reset_index()
    return table.assign(
        hour=table["hour"].map("{:02}:00".format),
        days=len(counts.window.dates),
        in_window=table["hour"].isin([number % 24 for number in hours]),
    )


def hourly_bands(counts: WindowCounts, model: DemandModel, surface: Surface) -> dict[str, Floats]:
    """A mean band for each clock hour of the window. Part of an hour is scaled to a whole one."""
    events, stations, hours = counts.events, counts.stations, _hours(counts.window)
    rides = measured(counts).groupby([events["station"], events["time"] // HOUR]).sum()
    table = rides.unstack(fill_value=0).reindex(stations.index, columns=[*hours], fill_value=0)
    exposure = pd.DataFrame(
        {n: stations["open_days"] * ((hour.end - hour.start) / HOUR) for n, hour in hours.items()}
    )
    bands = mean_bands(model, table, exposure, surface.grid, surface.shown_reach_m)
    return dict(zip(map(_label, hours.values()), bands.values(), strict=True))


def measured(counts: WindowCounts) -> pd.Series:
    """What each event adds to the measure."""
    change = counts.events["change"].astype(int)
    if counts.measure == "net":
        return change
    return (change == (1 if counts.measure == "returns" else -1)).astype(int)


def _hours(window: Window) -> dict[int, Window]:
    """The window's part of each hour since midnight."""
    return {
        n: replace(window, start=max(n * HOUR, window.start), end=min((n + 1) * HOUR, window.end))
        for n in range(window.start // HOUR, ceil(window.end / HOUR))
    }


def _label(hour: Window) -> str:
    days = timedelta(hour.start.days)
    return replace(hour, start=hour.start - days, end=hour.end - days).hours_label
