"""How far riders alone drain or fill each station within the window."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta

import numpy as np

from pipeline.arrays import Ints
from pipeline.counts.station_counts import StationCounts
from pipeline.demand.tables import Columns

_MS_BITS = 28  # a window ends within 48 hours of its date's midnight


@dataclass(frozen=True)
class _Peaks:
    """Stations x dates: the most that a running total reaches, and when it first does."""

    bikes: Ints
    clock_ms: Ints


def rebalancing_table(counts: StationCounts) -> Columns:
    """Each date starts from zero, so a peak is the worst date's. Largest swing first."""
    stations, days = counts.stations, counts.open_days
    cell, clock_ms, balance = _running_balances(counts)
    shape = len(stations), len(counts.window.dates)
    deficit, surplus = (_peaks(cell, clock_ms, sign * balance, shape) for sign in (-1, 1))
    returns, departures = counts.daily_returns.sum(axis=0), counts.daily_departures.sum(axis=0)
    swing = (deficit.bikes + surplus.bikes).max(axis=1)
    table: Columns = {
        "station_id": stations.ids,
        "name": stations.names,
        "returns": returns,
        "departures": departures,
        "net": returns - departures,
        "swing": swing,
        "capacity": [int(docks) if docks > 0 else None for docks in stations.capacity],
    }
    for name, peaks in (("deficit", deficit), ("surplus", surplus)):
        table[name] = peaks.bikes.max(axis=1)
        table[f"{name}_at"] = _moments(peaks, counts)
        table[f"{name}_daily_mean"] = (peaks.bikes.sum(axis=1) / days).round(2)
        table[f"{name}_over_capacity"] = (table[name] / stations.capacity).round(3)
    order = np.argsort(-swing, kind="stable")
    return {name: np.asarray(column, object)[order].tolist() for name, column in table.items()}


def _running_balances(counts: StationCounts) -> tuple[Ints, Ints, Ints]:
    """Returns less departures so far, after each moment at each station and date."""
    events = counts.events
    cell = events.station.astype(np.int64) * len(counts.window.dates) + events.day
    moment = (cell << _MS_BITS) + np.rint(events.seconds * 1000).astype(np.int64)
    keys = np.sort(2 * moment + (events.change > 0))
    moment, change = keys >> 1, 2 * (keys & 1) - 1
    cell, total = moment >> _MS_BITS, np.cumsum(change)
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    balance = total - np.repeat((total - change)[starts], np.diff(starts, append=len(cell)))
    # Events that share a time have no known order, so they count together.
    last = np.flatnonzero(np.diff(moment, append=-1))
    return cell[last], moment[last] % (1 << _MS_BITS), balance[last]


def _peaks(cell: Ints, clock_ms: Ints, balance: Ints, shape: tuple[int, int]) -> _Peaks:
    bikes, first_ms = (
        np.zeros(shape[0] * shape[1], int),
        np.full(shape[0] * shape[1], 1 << _MS_BITS),
    )
    np.maximum.at(bikes, cell, balance)
    at_peak = balance == bikes[cell]
    np.minimum.at(first_ms, cell[at_peak], clock_ms[at_peak])
    return _Peaks(bikes.reshape(shape), first_ms.reshape(shape))


def _moments(peaks: _Peaks, counts: StationCounts) -> list[str | None]:
    midnights = [datetime.combine(day, time()) for day in counts.window.dates]
    worst = peaks.bikes.argmax(axis=1)
    clock_ms = peaks.clock_ms[np.arange(len(worst)), worst]
    return [
        (midnights[day] + timedelta(milliseconds=ms)).isoformat(" ", "minutes") if bikes else None
        for day, ms, bikes in zip(
            worst.tolist(), clock_ms.tolist(), peaks.bikes.max(axis=1).tolist(), strict=True
        )
    ]
