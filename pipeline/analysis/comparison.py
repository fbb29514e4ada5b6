"""A window set against its baseline: the same hours on other days."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from pipeline.analysis.like_days import is_day_off, keeps_us_holidays, like_days
from pipeline.analysis.unusual import FALSE_DISCOVERY_RATE, GROUPING, Period, Verdicts, find_unusual
from pipeline.arrays import Floats
from pipeline.counts.counting import WindowCounts, count_window
from pipeline.counts.coverage import Coverage
from pipeline.counts.window import Window
from pipeline.demand.share import change_band
from pipeline.errors import NotCovered
from pipeline.geo.grid import Grid
from pipeline.geo.projection import Projection
from pipeline.ingest.trips import Trips
from pipeline.progress import log

_SAME_ID_M = 500  # further than this, the id was reused elsewhere
_SAME_SPOT_M = 60


@dataclass(frozen=True)
class Comparison:
    """With nothing to compare, `note` says why and there is no table."""

    baseline: Window
    note: str = ""
    table: pd.DataFrame | None = None  # a row for each station of either period, the oddest first
    citywide_ratio: float | None = None
    wobble: float | None = None
    change: Floats | None = None  # a band: the log ratio, less the citywide one

    @property
    def flagged(self) -> list[dict[str, Any]]:
        if self.table is None:
            return []
        rows = self.table[self.table["kind"] != ""]
        return list(rows[["station_id", "name", "kind", "count", "expected"]].to_dict("records"))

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
    trips: Trips, counts: WindowCounts, dates: Sequence[date], wanted: int | None, grid: Grid | None
) -> Comparison:
    """Against `wanted` like days, or else against `dates`, which the trips must cover."""
    days, note = _like_days(trips, counts, wanted) if wanted else _given_days(counts, dates)
    comparison = Comparison(replace(counts.window, dates=days), note)
    if days:
        before = _baseline_counts(trips, comparison.baseline, counts)
        comparison = compare_counts(counts, before, grid, note)
    if comparison.note:
        log.warning("baseline: %s", comparison.note)
    return comparison


def compare_counts(
    counts: WindowCounts, baseline: WindowCounts, grid: Grid | None, note: str = ""
) -> Comparison:
    """Without a grid there is no change map."""
    stations, now, before = _pair(counts, baseline)
    found = find_unusual(now, before, _day_weights(counts, baseline.window.dates))
    if not found:
        why = "The stations that were open throughout have no rides to compare in these hours."
        return Comparison(baseline.window, f"{note} {why}".strip())
    count, rows, change = now.count.sum(axis=0), found.comparable, None
    if grid:
        xy_m = grid.projection.to_metres(*stations[["longitude", "latitude"]].to_numpy()[rows].T)
        usual = found.expectation[rows]
        change = change_band(xy_m, count[rows], usual.mean, usual.weight, GROUPING, grid)
    table = _table(stations, now, before, found)
    ratio, wobble = found.citywide_ratio, found.expectation.wobble
    return Comparison(baseline.window, note, table, ratio, wobble, change)


def _like_days(trips: Trips, counts: WindowCounts, wanted: int) -> tuple[tuple[date, ...], str]:
    window, coverage = counts.window, Coverage(trips.hours)
    us_holidays = keeps_us_holidays(counts.stations)

    def is_covered(day: date) -> bool:
        return not coverage.gaps(replace(window, dates=(day,)), counts.measure)

    days = like_days(window.dates, wanted, us_holidays, is_covered)
    asked = wanted * len({is_day_off(day, us_holidays) for day in window.dates})
    note = f"The trips cover {len(days)} of the {asked} like days asked for."
    return days, note if len(days) < asked else ""


def _given_days(counts: WindowCounts, dates: Sequence[date]) -> tuple[tuple[date, ...], str]:
    own = {*dates} & {*counts.window.dates}
    note = "The window's own dates are left out of the baseline."
    return tuple(sorted({*dates} - own)), note if own else ""


def _baseline_counts(trips: Trips, baseline: Window, counts: WindowCounts) -> WindowCounts:
    try:
        return count_window(trips, baseline, counts.measure, counts.choices)
    except NotCovered as error:
        message = str(error).replace("Change the window", "Change these dates")
        raise NotCovered(f"baseline.dates: {message}") from None


def _day_weights(counts: WindowCounts, days: Sequence[date]) -> Floats:
    """Gives the baseline the window's mix of working days and days off, if it has both."""
    us_holidays = keeps_us_holidays(counts.stations)
    ours, theirs = (
        [is_day_off(d, us_holidays) for d in own] for own in (counts.window.dates, days)
    )
    if {*ours} != {*theirs}:
        return np.full(len(theirs), len(ours) / len(theirs))
    return np.array([ours.count(kind) / theirs.count(kind) for kind in theirs])


def _pair(now: WindowCounts, before: WindowCounts) -> tuple[pd.DataFrame, Period, Period]:
    """The window's stations in their order, and then those that only the baseline has."""
    rows = _rows_in(now.stations, before.stations)
    gone = before.stations.drop(rows.index)
    rows = pd.concat([rows, pd.Series(len(now.stations) + np.arange(len(gone)), gone.index)])
    stations = pd.concat([now.stations, gone], ignore_index=True)
    moved = before.daily.assign(station=before.daily["station"].map(rows))
    ours, theirs = (_period(own, now.measure == "net", len(stations)) for own in (now.daily, moved))
    return pd.DataFrame(stations[["station_id", "name", "longitude", "latitude"]]), ours, theirs


def _rows_in(ours: GeoDataFrame, theirs: GeoDataFrame) -> pd.Series:
    """Our row for each of theirs that has one: by id, or by position if it was renumbered."""
    epsg = Projection.around(ours["longitude"], ours["latitude"]).epsg
    here, there = (
        own[["station_id", "geometry"]].to_crs(epsg).assign(row=own.index) for own in (ours, theirs)
    )
    named = there.merge(here, on="station_id", suffixes=("", "_ours"))
    same = named[named.distance(named["geometry_ours"]) <= _SAME_ID_M]
    free, lost = here.drop(same["row_ours"]), there.drop(same["row"])
    near = lost.sjoin_nearest(free, max_distance=_SAME_SPOT_M, lsuffix=None, rsuffix="ours")
    return pd.concat([same, near]).groupby("row")["row_ours"].first()


def _period(daily: pd.DataFrame, is_net: bool, size: int) -> Period:
    sums = daily.groupby(["date", "station"]).sum()

    def wide(column: str) -> Floats:
        return np.asarray(sums[column].unstack().reindex(columns=range(size), fill_value=0), float)

    activity = wide("returns") + wide("departures")
    count = activity if is_net else wide("count")
    return Period(wide("is_open") > 0, count, activity, wide("day_rides"))


def _table(stations: pd.DataFrame, now: Period, before: Period, found: Verdicts) -> pd.DataFrame:
    count, expected = now.count.sum(axis=0), found.expectation.mean
    table = stations.round(6).assign(
        kind=found.kind,
        count=count.astype(int),
        expected=expected.round(1),
        difference=(count - expected).round(1),
        p_value=[float(f"{chance:.3g}") for chance in found.chance],
        open_days=now.is_open.sum(axis=0),
        baseline_open_days=before.is_open.sum(axis=0),
    )
    oddness = pd.DataFrame({"flagged": table["kind"] != "", "size": abs(count - expected)})
    order = oddness.sort_values(["flagged", "size"], ascending=False).index
    return table.loc[order].reset_index(drop=True)
