"""Stations that shut for a while, and what their neighbours picked up."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pipeline.arrays import Flags, Floats, Ints
from pipeline.geo.projection import Projection

SHUT = 0.05  # of a station's usual rides
LEAST_RIDES = 25  # usual in a day, for a quiet day to count as a closure
LEAST_DAYS = 3  # of normal service, to say what is usual
# Lengths are for stations as close as New York's, and stretch where they are further apart.
_SPACING_M, _MOST_STRETCH = 220, 2
_NEIGHBOURS_M = 500
_BESIDE_M = 300  # a station this near a closure is not having a usual day
_CONTROLS_M = 700, 1500  # too far to gain from a closure, near enough to share its weather


@dataclass(frozen=True)
class Closure:
    """Nearby stations that were shut together. Rides are totals over the days that it lasted."""

    group: int  # closures of one station are not independent
    days: int
    shut_m: Floats
    lost: Floats  # by each shut station
    open_m: Floats  # the stations around that were running
    is_neighbour: Flags  # which of those are measured
    usual: Floats  # at each neighbour, had nothing shut
    seen: Floats


def find_closures(daily: pd.DataFrame, projection: Projection) -> list[Closure]:
    """`daily` has date, station_id, longitude, latitude and rides, for whole days."""
    if daily.date.nunique() <= LEAST_DAYS:
        return []
    table = daily.groupby(["date", "station_id"]).rides.sum().unstack(fill_value=0)
    places = daily.groupby("station_id")[["longitude", "latitude"]].median().loc[table.columns]
    service = _Service(table.to_numpy(float), projection.to_metres(*places.to_numpy().T))
    spells: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for day, is_closed in enumerate(service.is_closed):
        for cluster in service.clusters(np.flatnonzero(is_closed)):
            spells[cluster].append(day)
    closures = (service.closure(list(shut), days) for shut, days in spells.items())
    return [closure for closure in closures if closure]


class _Service:
    """Which stations ran. Each table has a row for each day and a column for each station."""

    def __init__(self, rides: Floats, xy_m: Floats) -> None:
        self.rides, self.xy_m, self.tree = rides, xy_m, KDTree(xy_m)
        spacing_m = np.median(self.tree.query(xy_m, k=2)[0][:, 1])
        self.stretch = float(np.clip(spacing_m / _SPACING_M, 1, _MOST_STRETCH))
        self.near = self._within(_NEIGHBOURS_M)
        weather = self._weather(rides > 0)
        is_busy = rides / weather > 0.3 * np.quantile(rides / weather, 0.9, axis=0)
        roughly = _usual(rides, weather, is_busy)
        self.is_shut, self.is_running = rides <= SHUT * roughly, rides > roughly / 2
        is_missed = (roughly > LEAST_RIDES) & (is_busy.sum(axis=0) >= LEAST_DAYS)
        self.is_closed = self.is_shut & is_missed
        is_upset = ~self.is_running & is_missed  # also on the day that it shuts or reopens
        is_calm = ~self.is_shut & (is_upset @ self._within(_BESIDE_M) == 0)
        self.is_known = is_calm.sum(axis=0) >= LEAST_DAYS
        self.usual = _usual(rides, self._weather(is_calm), is_calm)

    def clusters(self, stations: Ints) -> list[tuple[int, ...]]:
        count, labels = connected_components(self.near[stations][:, stations], directed=False)
        return [tuple(stations[labels == label].tolist()) for label in range(count)]

    def closure(self, shut: list[int], days: list[int]) -> Closure | None:
        """None if it cannot be measured, as when a station only moved or changed its name."""
        distance_m = KDTree(self.xy_m[shut]).query(self.xy_m)[0] / self.stretch
        is_open = self.is_shut[days].mean(axis=0) < 0.5
        other_days = self.is_shut[self.is_running[:, shut].all(axis=1)]
        is_new = is_open & (other_days.sum(axis=0) > len(other_days) / 2)
        is_measured = self.is_known & self.is_running[days].all(axis=0)
        is_neighbour = is_open & is_measured & (distance_m <= _NEIGHBOURS_M)
        is_replaced = is_new[distance_m < _BESIDE_M].any()
        if is_replaced or not is_neighbour.any() or not self.is_known[shut].all():
            return None
        usual, seen = self.usual[days].sum(axis=0), self.rides[days].sum(axis=0)
        is_around = is_open & (distance_m < 2 * _NEIGHBOURS_M)
        return Closure(
            group=shut[0],
            days=len(days),
            shut_m=self.xy_m[shut],
            lost=(usual - seen)[shut],
            open_m=self.xy_m[is_around],
            is_neighbour=is_neighbour[is_around],
            usual=usual[is_neighbour],
            seen=seen[is_neighbour],
        )

    def _weather(self, counted: Flags) -> Floats:
        """How busy each station's part of town was, by the counted days of its controls."""
        inner, outer = map(self._within, _CONTROLS_M)

        def of_controls(values: Floats) -> Floats:
            """A pinch of the whole system stands in where a station has none."""
            return np.asarray(values @ (outer - inner) + values.mean(axis=1, keepdims=True) + 1e-9)

        rides, system = self.rides * counted, self.rides.sum(axis=1, keepdims=True) + 1e-9
        fair = counted * system * rides.sum(axis=0) / ((system * counted).sum(axis=0) + 1e-9)
        return np.asarray(system * of_controls(rides) / of_controls(fair))

    def _within(self, distance_m: float) -> sparse.csr_array:
        reach_m = distance_m * self.stretch
        pairs = self.tree.sparse_distance_matrix(self.tree, reach_m, output_type="ndarray")
        return sparse.csr_array((np.ones(len(pairs)), (pairs["i"], pairs["j"])))


def _usual(rides: Floats, weather: Floats, counted: Flags) -> Floats:
    """Each station's rides as its counted days suggest, given the weather and the kind of day.

    The kind of day is the main way in which stations depart from their weather together: in
    practice, work against leisure. Each station has its own shrunken slope on it.
    """

    def levelled(shape: Floats) -> Floats:
        total = np.maximum((shape * counted).sum(axis=0), 1e-12)
        return np.asarray(shape * (rides * counted).sum(axis=0) / total)

    plain = levelled(weather)
    odd = np.log((rides + 5) / (plain + 5)) * counted
    trust = np.sqrt(np.minimum(plain.mean(axis=0), 100))
    kind = np.linalg.svd(odd * trust, full_matrices=False)[0][:, :1] * np.sqrt(len(rides))
    centred = kind - (kind * counted).sum(axis=0) / np.maximum(counted.sum(axis=0), 1)
    slope = (centred * odd).sum(axis=0) / ((centred**2 * counted).sum(axis=0) + 2)
    return levelled(plain * np.exp(kind * slope))
