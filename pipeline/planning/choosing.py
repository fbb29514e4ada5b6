"""Choose a set of sites: the best one at a time, then exchanges while they help."""

from collections.abc import Sequence
from itertools import product
from typing import Protocol

import numpy as np
from geopandas import GeoDataFrame
from scipy import sparse
from scipy.spatial import KDTree

from pipeline.arrays import Floats, Ints

_ROUNDS = 8
_SHAKES, _SHAKEN = 2, 3  # times for each site, and sites at a time
_BETTER = 1e-6


class Goal(Protocol):
    """Something to maximise, on which sites over twice `reach_m` apart do not meet."""

    sites_m: Floats
    reach_m: float

    def gains(self, rows: Ints) -> Floats: ...

    def place(self, row: int, sign: int = 1) -> None: ...


class NewlyServed:
    """The goal of bringing residents within a walk of a station for the first time."""

    def __init__(
        self, stations_m: Floats, sites_m: Floats, residents: GeoDataFrame, walk_m: float
    ) -> None:
        self.sites_m, self.reach_m = sites_m, walk_m
        homes_m, people = residents.get_coordinates().to_numpy(), residents["residents"].to_numpy()
        is_unserved = KDTree(stations_m).query(homes_m, distance_upper_bound=2 * walk_m)[0] > walk_m
        self._people = people[is_unserved]
        pairs = KDTree(sites_m).sparse_distance_matrix(
            KDTree(homes_m[is_unserved]), walk_m, output_type="ndarray"
        )
        self._serves = sparse.csr_array(
            (np.ones(len(pairs)), (pairs["i"], pairs["j"])), (len(sites_m), len(self._people))
        )
        self._servers = np.zeros(len(self._people), int)

    def gains(self, rows: Ints) -> Floats:
        return np.asarray(self._serves[rows] @ (self._people * (self._servers == 0)))

    def place(self, row: int, sign: int = 1) -> None:
        first, last = self._serves.indptr[row : row + 2]
        self._servers[self._serves.indices[first:last]] += sign

    def in_turn(self) -> Ints:
        """Place every site in order, and count the residents that each adds."""
        gains = []
        for row in range(len(self.sites_m)):
            gains.append(self.gains(np.array([row]))[0])
            self.place(row)
        return np.diff(np.cumsum(gains).round(), prepend=0).astype(int)


def choose(goal: Goal, count: int, required: Sequence[int] = (), spacing_m: float = 0) -> list[int]:
    """Rows of up to `count` sites: the required, then in order of gain. Ties go to earlier rows.

    There are fewer only if no more can stand `spacing_m` apart.
    """
    choice = _Choice(goal, spacing_m)
    for row in required:
        choice.place(row)
    choice.total = 0
    greedy, greedy_total = choice.fill(count - len(required)), choice.total
    rows = choice.settle(greedy)
    if isinstance(goal, NewlyServed):  # its edges are sharp, so single exchanges get stuck
        for turn in range(_SHAKES * len(rows)):
            rows = choice.shake(rows, rows[turn % len(rows)])
        rows = choice.settle(rows)
    for row in rows:
        choice.place(row, -1)
    choice.total = 0
    ordered = choice.fill(len(rows), among=rows)
    return [*required, *(ordered if choice.total > greedy_total else greedy)]


class _Choice:
    """The sites placed so far, and what each other one would add to them."""

    def __init__(self, goal: Goal, spacing_m: float) -> None:
        self.goal, self.spacing_m, self.tree = goal, spacing_m, KDTree(goal.sites_m)
        self.gains, self.total = goal.gains(np.arange(len(goal.sites_m))), 0.0
        self.crowding = np.zeros(len(self.gains), int)  # placed sites that rule each one out

    def place(self, row: int, sign: int = 1) -> None:
        """Add a site, or with a sign of -1 take it away."""
        as_it_joins = self.gains[row]
        self.goal.place(row, sign)
        self.crowding[self._within(row, max(self.spacing_m - 1e-6, 0))] += sign
        affected = self._within(row, 2 * self.goal.reach_m)
        self.gains[affected] = self.goal.gains(affected)
        self.total += as_it_joins if sign > 0 else -self.gains[row]

    def fill(self, count: int, among: list[int] | None = None) -> list[int]:
        """Add the best, `count` times over."""
        added: list[int] = []
        while len(added) < count and (best := self._best(among)) is not None:
            added.append(best)
            self.place(best)
        return added

    def settle(self, rows: list[int]) -> list[int]:
        """Exchange these sites for better ones, one at a time, until none moves."""
        for _ in range(_ROUNDS):
            before, rows = rows, [self._exchange(row) for row in rows]
            if rows == before:
                break
        return rows

    def shake(self, rows: list[int], row: int) -> list[int]:
        """Choose again for a site and its nearest fellows, first without it, if that is better."""
        apart_m = np.hypot(*(self.goal.sites_m[rows] - self.goal.sites_m[row]).T)
        old, total = [rows[at] for at in apart_m.argsort()[:_SHAKEN]], self.total
        for each in old:
            self.place(each, -1)
        barred = self._within(row, self.goal.reach_m / 2)
        self.crowding[barred] += 1
        new = self.fill(len(old))
        self.crowding[barred] -= 1
        new = self.settle(new)
        if len(new) == len(old) and self.total > total * (1 + _BETTER):
            return [dict(zip(old, new, strict=True)).get(each, each) for each in rows]
        for each, sign in (*product(new, [-1]), *product(old, [1])):
            self.place(each, sign)
        return rows

    def _exchange(self, row: int) -> int:
        before = self.gains.copy(), self.crowding.copy(), self.total
        self.place(row, -1)
        best = self._best()
        if best is not None and self.gains[best] > self.gains[row] * (1 + _BETTER):
            self.place(best)
            return best
        self.goal.place(row)
        self.gains, self.crowding, self.total = before
        return row

    def _best(self, among: list[int] | None = None) -> int | None:
        rows = np.arange(len(self.gains)) if among is None else np.sort(np.array(among, int))
        free = rows[self.crowding[rows] == 0]
        return int(free[self.gains[free].argmax()]) if len(free) else None

    def _within(self, row: int, distance_m: float) -> Ints:
        return np.array(self.tree.query_ball_point(self.goal.sites_m[row], distance_m))
