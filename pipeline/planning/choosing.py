"""Choose a set of sites: the best one at a time, then exchanges while they help."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from geopandas import GeoDataFrame
from scipy import sparse
from scipy.spatial import KDTree

from pipeline.arrays import Floats, Ints

_ROUNDS = 8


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
        choice.add(row)
    greedy, total = choice.fill(count - len(required))
    exchanged = list(greedy)
    for _ in range(_ROUNDS):
        before, exchanged = exchanged, [choice.exchange(row) for row in exchanged]
        if exchanged == before:
            break
    for row in exchanged:
        choice.remove(row)
    ordered, better = choice.fill(count - len(required), among=exchanged)
    return [*required, *(ordered if better > total else greedy)]


class _Choice:
    """The sites placed so far, and what each other one would add to them."""

    def __init__(self, goal: Goal, spacing_m: float) -> None:
        self.goal, self.spacing_m, self.tree = goal, spacing_m, KDTree(goal.sites_m)
        self.gains = goal.gains(np.arange(len(goal.sites_m)))
        self.crowding = np.zeros(len(self.gains), int)  # placed sites that rule each one out

    def add(self, row: int) -> None:
        self._place(row, 1)

    def remove(self, row: int) -> None:
        self._place(row, -1)

    def fill(self, count: int, among: list[int] | None = None) -> tuple[list[int], float]:
        """Add the best, `count` times over. Returns them and their total gain."""
        added: list[int] = []
        total = 0.0
        while len(added) < count and (best := self._best(among)) is not None:
            added.append(best)
            total += self.gains[best]
            self.add(best)
        return added, total

    def exchange(self, row: int) -> int:
        """Put the best site in this one's place, which may be itself."""
        gains, crowding = self.gains.copy(), self.crowding.copy()
        self.remove(row)
        best = self._best()
        if best is not None and self.gains[best] > self.gains[row] * (1 + 1e-6):
            self.add(best)
            return best
        self.goal.place(row)
        self.gains, self.crowding = gains, crowding
        return row

    def _best(self, among: list[int] | None = None) -> int | None:
        rows = np.arange(len(self.gains)) if among is None else np.sort(np.array(among, int))
        free = rows[self.crowding[rows] == 0]
        return int(free[self.gains[free].argmax()]) if len(free) else None

    def _place(self, row: int, sign: int) -> None:
        self.goal.place(row, sign)
        self.crowding[self._within(row, max(self.spacing_m - 1e-6, 0))] += sign
        affected = self._within(row, 2 * self.goal.reach_m)
        self.gains[affected] = self.goal.gains(affected)

    def _within(self, row: int, distance_m: float) -> Ints:
        return np.array(self.tree.query_ball_point(self.goal.sites_m[row], distance_m))
