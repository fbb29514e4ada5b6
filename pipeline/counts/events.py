"""The returns and departures that fall in a window, read a few days at a time."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from math import ceil

import numpy as np
import pandas as pd

from pipeline.arrays import Flags, Ints
from pipeline.counts.labels import OTHER, classify, types_of
from pipeline.counts.stations import Places
from pipeline.counts.window import DAY, HOUR, Window, days_touched
from pipeline.errors import DataError
from pipeline.ingest.times import DAY_MS, HOUR_MS
from pipeline.ingest.trips import Trips

_DAYS_AT_ONCE = 7
_ENDS = {1: ("ended_at", "end_dock"), -1: ("started_at", "start_dock")}


def window_events(
    trips: Trips, window: Window, places: Places, ride_types: Mapping[str, str]
) -> tuple[pd.DataFrame, Ints]:
    """The window's events at every place, and places x hours x (returns, departures).

    Events that a filter could neither choose nor rule out, for a blank type, are `unclassed`.
    """
    hourly, pieces = np.zeros((2, (len(places.table) + 1) * 24), np.int64), []
    filters = {"rider": window.riders, "bike": window.bikes}
    filters = {field: wanted for field, wanted in filters.items() if wanted}
    # The hours of a window past midnight are those of its own night, not of the night before.
    day_start = min(max(ceil(window.end / HOUR) - 24, 0), window.start // HOUR) * HOUR
    for first in range(0, len(window.dates), _DAYS_AT_ONCE):
        part = replace(window, dates=window.dates[first : first + _DAYS_AT_ONCE])
        rides = trips.rides(sorted(days_touched(part)))
        types = pd.DataFrame({f: classify(rides[f], f, ride_types) for f in ("rider", "bike")})
        for field in filters:
            _require_given(rides[field], field)
        chosen, possible = _filter(types, filters)
        for totals, (change, (time, dock)) in zip(hourly, _ENDS.items(), strict=True):
            place = places.of_dock[rides[dock]]
            rows, _, since_ms = _locate(rides[time], part, day_start, day_start + DAY)
            cells = place[rows] * 24 + since_ms // HOUR_MS % 24
            totals += np.bincount(cells[chosen[rows]], minlength=len(totals))
            rows, day, since_ms = _locate(rides[time], part, window.start, window.end)
            for field in filters:
                _require_known(rides[field].iloc[rows], types[field].iloc[rows], field)
            events = types.iloc[rows].assign(
                station=place[rows].astype(np.int32),
                day=(first + day).astype(np.int32),
                time=since_ms.view("timedelta64[ms]"),
                change=np.int8(change),
                unclassed=~chosen[rows],
            )
            pieces.append(events[possible[rows]] if filters else events)
    return pd.concat(pieces, ignore_index=True), hourly.T.reshape(-1, 24, 2)


def _locate(
    times: pd.Series, window: Window, start: timedelta, end: timedelta
) -> tuple[Ints, Ints, Ints]:
    """The rows between these hours of some date, its index, and milliseconds since midnight."""
    moments = times.to_numpy("datetime64[ms]").view(np.int64)
    first, last = np.array([start, end], "timedelta64[ms]").view(np.int64)
    dates = (moments - first) // DAY_MS  # the hours span a day at most
    since = moments - dates * DAY_MS
    rows = np.flatnonzero(since < last)
    day = pd.Index(np.array(window.dates, "datetime64[D]").view(np.int64)).get_indexer(dates[rows])
    rows, day = rows[day >= 0], day[day >= 0]
    return rows, day, since[rows]


def _filter(types: pd.DataFrame, filters: Mapping[str, tuple[str, ...]]) -> tuple[Flags, Flags]:
    """The rides that the filters choose, and those that they might but for a blank type."""
    chosen, possible = np.ones((2, len(types)), bool)
    for field, wanted in filters.items():
        is_wanted = types[field].isin(wanted).to_numpy()
        chosen &= is_wanted
        possible &= is_wanted | types[field].isna().to_numpy()
    return chosen, possible


def _require_given(words: pd.Series, field: str) -> None:
    if words.isna().mean() > 0.5:
        raise DataError(
            f"These trips do not give the {field} type ({', '.join(types_of(field))}) "
            f"of most rides. Remove `window.{field}s`, or set `columns.{field}`."
        )


def _require_known(words: pd.Series, types: pd.Series, field: str) -> None:
    unknown = words[words.notna().to_numpy() & types.isna().to_numpy()].value_counts()
    if unknown := [f'"{word}"' for word in unknown.index[unknown > 0]]:
        raise DataError(
            f"`window.{field}s` cannot class the {field} type {', '.join(unknown[:12])}. "
            f"Say which of {', '.join(types_of(field))} or {OTHER} each word means, as in "
            f"`ride_types: {{{unknown[0]}: {types_of(field)[0]}}}`."
        )
