"""A window set against its baseline: the same hours on other days."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from pipeline.analysis.like_days import is_day_off, like_days
from pipeline.analysis.pairing import pair
from pipeline.analysis.surprise import FALSE_DISCOVERY_RATE, GROUPING
from pipeline.analysis.unusual import Findings, find_unusual
from pipeline.arrays import Floats
from pipeline.counts.counting import count_stations
from pipeline.counts.coverage import require_coverage
from pipeline.counts.station_counts import StationCounts, Stations
from pipeline.counts.window import Window
from pipeline.demand.change import change_band
from pipeline.demand.tables import Columns
from pipeline.errors import NotCovered
from pipeline.geo.grid import Grid
from pipeline.ingest.trips import Trips
from pipeline.progress import log


@dataclass(frozen=True)
class Comparison:
    """With nothing to compare, `note` says why and there is no table."""

    baseline: Window
    note: str = ""
    table: Columns | None = None  # a row for each station of either period, the oddest first
    citywide_ratio: float | None = None
    wobble: float | None = None
    change: Floats | None = None  # a band: the log ratio, less the citywide one

    @property
    def flagged(self) -> list[dict[str, Any]]:
        table, fields = self.table or {}, ("station_id", "name", "kind", "count", "expected")
        rows = (row for row, kind in enumerate(table.get("kind", ())) if kind)
        return [{field: table[field][row] for field in fields} for row in rows]

    def describe(self) -> dict[str, Any]:
        """For the manifest."""
        return {
            "dates": [day.isoformat() for day in self.baseline.dates],
            "note": self.note,
            "citywide_ratio": self.citywide_ratio,
            "wobble": self.wobble,
            "false_discovery_rate": FALSE_DISCOVERY_RATE,
            "flagged": self.flagged,
        }


def compare(
    trips: Trips, counts: StationCounts, dates: Sequence[date], wanted: int | None, grid: Grid
) -> Comparison:
    """Against `wanted` like days, or else against `dates`, which the trips must cover."""
    window, us_holidays = counts.window, _keeps_us_holidays(counts.stations)
    if wanted:
        days = like_days(window.dates, wanted, us_holidays, lambda d: _covers(trips, counts, d))
        asked = wanted * len({is_day_off(day, us_holidays) for day in window.dates})
        note = f"The trips cover {len(days)} of the {asked} like days asked for." * (
            len(days) < asked
        )
    else:
        days = tuple(sorted({*dates} - {*window.dates}))
        note = "The window's own dates are left out of the baseline." * (len(days) < len({*dates}))
    comparison = Comparison(replace(window, dates=days), note)
    if days:
        before = _baseline_counts(trips, comparison.baseline, counts)
        comparison = compare_counts(counts, before, grid, note)
    if comparison.note:
        log.warning("baseline: %s", comparison.note)
    return comparison


def compare_counts(
    counts: StationCounts, baseline: StationCounts, grid: Grid | None, note: str = ""
) -> Comparison:
    """Without a grid there is no change map."""
    stations, now, before = pair(counts, baseline)
    found = find_unusual(now, before, _day_weights(counts, baseline.window.dates))
    if not found:
        why = "The stations that were open throughout have no rides to compare in these hours."
        return Comparison(baseline.window, f"{note} {why}".strip())
    count, rows, change = now.count.sum(axis=0), found.comparable, None
    if grid:
        xy_m = grid.projection.to_metres(stations.longitude, stations.latitude)[rows]
        usual = found.expectation[rows]
        change = change_band(xy_m, count[rows], usual.mean, usual.weight, GROUPING, grid)
    open_days = now.is_open.sum(axis=0), before.is_open.sum(axis=0)
    table = _table(stations, count, found, *open_days)
    ratio, wobble = found.citywide_ratio, found.expectation.wobble
    return Comparison(baseline.window, note, table, ratio, wobble, change)


def _covers(trips: Trips, counts: StationCounts, day: date) -> bool:
    try:
        require_coverage(trips, replace(counts.window, dates=(day,)), counts.measure)
    except NotCovered:
        return False
    return True


def _baseline_counts(trips: Trips, baseline: Window, counts: StationCounts) -> StationCounts:
    try:
        return count_stations(trips, baseline, counts.measure)
    except NotCovered as error:
        message = str(error).replace("Change the window", "Change these dates")
        raise NotCovered(f"baseline.dates: {message}") from None


def _keeps_us_holidays(stations: Stations) -> bool:
    """The contiguous states, roughly: Toronto, Montreal and Vancouver fall outside."""
    longitude, latitude = np.median(stations.longitude), np.median(stations.latitude)
    return bool(-125 < longitude < -66 and 25.72 < latitude < (43.3 if longitude > -81 else 49))


def _day_weights(counts: StationCounts, days: Sequence[date]) -> Floats:
    """Gives the baseline the window's mix of working days and days off, if it has both."""
    us_holidays = _keeps_us_holidays(counts.stations)
    ours, theirs = (
        [is_day_off(d, us_holidays) for d in own] for own in (counts.window.dates, days)
    )
    if {*ours} != {*theirs}:
        return np.full(len(theirs), len(ours) / len(theirs))
    return np.array([ours.count(kind) / theirs.count(kind) for kind in theirs])


def _table(
    stations: Stations, count: Floats, found: Findings, days: Floats, baseline_days: Floats
) -> Columns:
    expected = found.expectation.mean
    table: Columns = {
        "station_id": stations.ids,
        "name": stations.names,
        "longitude": stations.longitude.astype(float).round(6),
        "latitude": stations.latitude.astype(float).round(6),
        "kind": found.kind,
        "count": count.astype(int),
        "expected": expected.round(1),
        "difference": (count - expected).round(1),
        "p_value": [float(f"{chance:.3g}") for chance in found.chance],
        "open_days": days,
        "baseline_open_days": baseline_days,
    }
    order = np.lexsort((-np.abs(count - expected), np.array(found.kind) == ""))
    return {name: np.asarray(column, object)[order].tolist() for name, column in table.items()}
