"""A window set against its baseline: the same hours on other days."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from pipeline.analysis.focus import Focus
from pipeline.analysis.like_days import is_day_off, keeps_us_holidays, like_days
from pipeline.analysis.unusual import FALSE_DISCOVERY_RATE, GROUPING, Period, Verdicts, find_unusual
from pipeline.arrays import Floats
from pipeline.counts.counting import WindowCounts, count_window
from pipeline.counts.coverage import Coverage
from pipeline.counts.window import Window
from pipeline.demand.share import fit_share
from pipeline.demand.surface import Surface
from pipeline.errors import NotCovered
from pipeline.geo.projection import Projection
from pipeline.ingest.labels import name_key
from pipeline.ingest.trips import Trips
from pipeline.progress import log

_SAME_NAME_M = 500  # further than this, the id or name was reused elsewhere
_SAME_SPOT_M = 60


@dataclass(frozen=True, eq=False)
class Comparison:
    """With nothing to compare, `note` says why and there is no table."""

    baseline: Window
    note: str = ""
    table: pd.DataFrame | None = None  # a row for each station of either period, the oddest first
    total_ratio: float | None = None  # all rides a day, over the baseline's
    like_for_like_ratio: float | None = None  # the same, at stations open on every day of both
    like_for_like_stations: int = 0
    citywide_ratio: float | None = None  # the system's like for like, less its flagged stations
    wobble: float | None = None
    change: Floats | None = (
        None  # a band: the log ratio, less the citywide one; NaN without a baseline
    )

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
            "total_ratio": self.total_ratio,
            "like_for_like_ratio": self.like_for_like_ratio,
            "like_for_like_stations": self.like_for_like_stations,
            "citywide_ratio": self.citywide_ratio,
            "wobble": self.wobble,
            "false_discovery_rate": FALSE_DISCOVERY_RATE,
            "flagged": self.flagged,
        }


def compare(
    trips: Trips,
    counts: WindowCounts,
    dates: Sequence[date],
    wanted: int | None,
    surface: Surface | None = None,
    focus: Focus | None = None,
) -> Comparison:
    """Against `wanted` like days, or else against `dates`, which the trips must cover."""
    days, note = _like_days(trips, counts, wanted) if wanted else _given_days(counts, dates)
    comparison = Comparison(replace(counts.window, dates=days, allow_missing_days=0), note)
    if days:
        before = _baseline_counts(trips, comparison.baseline, counts)
        comparison = compare_counts(counts, before, surface, focus, note)
    if comparison.note:
        log.warning("baseline: %s", comparison.note)
    return comparison


def compare_counts(
    counts: WindowCounts,
    baseline: WindowCounts,
    surface: Surface | None = None,
    focus: Focus | None = None,
    note: str = "",
) -> Comparison:
    """Stations are judged against the whole system. Without a surface there is no change map."""
    stations, now, before = _pair(counts, baseline)
    day_weights = _day_weights(counts, baseline.window.dates)
    found = find_unusual(now, before, day_weights)
    if not found:
        why = "The stations that were open throughout have no rides to compare in these hours."
        return Comparison(baseline.window, f"{note} {why}".strip())
    table = _table(stations, now, before, found).assign(baseline=day_weights @ before.count)
    change = _change(table, found, surface) if surface else None
    is_steady = now.is_open.all(axis=0) & before.is_open.all(axis=0)
    inside = focus.holds(table) if focus else np.ones(len(table), bool)
    return Comparison(
        baseline.window,
        note,
        table=_oddest_first(table[inside]),
        total_ratio=_ratio(table[inside]),
        like_for_like_ratio=_ratio(table[inside & is_steady]),
        like_for_like_stations=int((inside & is_steady).sum()),
        citywide_ratio=found.citywide_ratio,
        wobble=found.expectation.wobble,
        change=change,
    )


def _ratio(table: pd.DataFrame) -> float | None:
    count, usual = table[["count", "baseline"]].sum()
    return float(count / usual) if usual else None


def _change(table: pd.DataFrame, found: Verdicts, surface: Surface) -> Floats | None:
    """The window and the baseline as two groups of rides, at the stations that worked in both."""
    grid, both, usual = surface.grid, table[found.comparable], found.expectation[found.comparable]
    pairs = both.assign(first=both["count"], second=usual.mean / usual.weight, odds=usual.weight)
    if not (shares := fit_share(pairs, grid, dispersion=GROUPING)):
        return None
    # Ground has a baseline if one of those is two spacings off, or about as near as any station.
    tree = KDTree(grid.projection.to_metres(*both[["longitude", "latitude"]].to_numpy().T))
    distance_m = tree.query(grid.centres_m)[0].reshape(grid.shape)
    is_known = distance_m - surface.spacing_m <= surface.station_distance_m.clip(surface.spacing_m)
    return np.where(is_known, shares.log_ratio, np.nan)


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
    """Our row for each of theirs that has one: by id, then name, then position alone."""
    epsg = Projection.around(ours["longitude"], ours["latitude"]).epsg
    here, there = (
        own.to_crs(epsg).assign(row=own.index, name=own["name"].map(name_key).replace("", None))
        for own in (ours, theirs)
    )
    pairs = []
    for key in ("station_id", "name"):
        named = there.dropna(subset=key).merge(here, on=key, suffixes=("", "_ours"))
        pairs.append(same := named[named.distance(named["geometry_ours"]) <= _SAME_NAME_M])
        here, there = here.drop(same["row_ours"]), there.drop(same["row"])
    pairs.append(there.sjoin_nearest(here, max_distance=_SAME_SPOT_M, lsuffix=None, rsuffix="ours"))
    return pd.concat(pairs).groupby("row")["row_ours"].first()


def _period(daily: pd.DataFrame, is_net: bool, size: int) -> Period:
    sums = daily.groupby(["date", "station"]).sum()

    def wide(column: str) -> Floats:
        return np.asarray(sums[column].unstack().reindex(columns=range(size), fill_value=0), float)

    activity = wide("returns") + wide("departures")
    count = activity if is_net else wide("count")
    return Period(wide("is_open") > 0, count, activity, wide("day_rides"))


def _table(stations: pd.DataFrame, now: Period, before: Period, found: Verdicts) -> pd.DataFrame:
    count, expected = now.count.sum(axis=0), found.expectation.mean
    return stations.round(6).assign(
        kind=found.kind,
        count=count.astype(int),
        expected=expected,
        difference=count - expected,
        p_value=[float(f"{chance:.3g}") for chance in found.chance],
        open_days=now.is_open.sum(axis=0),
        baseline_open_days=before.is_open.sum(axis=0),
    )


def _oddest_first(table: pd.DataFrame) -> pd.DataFrame:
    oddness = pd.DataFrame({"flagged": table["kind"] != "", "size": table["difference"].abs()})
    order = oddness.sort_values(["flagged", "size"], ascending=False).index
    digits = {"expected": 1, "difference": 1, "baseline": 2}
    return table.loc[order].round(digits).reset_index(drop=True)
