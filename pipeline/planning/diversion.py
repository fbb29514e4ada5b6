"""A site's rides, split into those that are new and those that its neighbours lose."""

import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from pipeline.arrays import Floats, Ints
from pipeline.demand.model import DemandModel
from pipeline.demand.sites import beside
from pipeline.planning.calibration import Calibration
from pipeline.planning.walking import Ground, Walking

_SITES_AT_ONCE = 128  # their cells then fit the processor's cache
_SPILLS = 30


class Catchments:
    """Who would ride from each cell, as sites join today's stations one by one.

    A site's `expected` says how thick the would-be riders are around it: just thick enough to give
    it that many rides, were it the only addition.
    """

    def __init__(
        self,
        stations_m: Floats,
        sites_m: Floats,
        expected: Floats,
        walking: Walking,
        water: shapely.Geometry,
    ) -> None:
        self.stations_m, self.sites_m, self.expected = stations_m, sites_m, expected
        self.walking, self.reach_m = walking, walking.reach_m
        self.ground = Ground(np.vstack([stations_m, sites_m]), walking.reach_m, water)
        self.today, self.added = np.zeros(self.ground.size), np.zeros(self.ground.size)  # odds
        for part in _parts(np.arange(len(stations_m))):
            cells, odds = self._odds(stations_m[part])
            np.add.at(self.today, cells.ravel(), odds.ravel())

    def gains(self, rows: Ints) -> Floats:
        """The new rides that each site would bring, given those already placed."""
        return np.concatenate([self._new_by_cell(part)[2].sum(axis=1) for part in _parts(rows)])

    def place(self, row: int, sign: int = 1) -> None:
        """Add a site, or with a sign of -1 take it away again."""
        cells, odds = self._odds(self.sites_m[[row]])
        self.added[cells] += sign * odds

    def open_all(self) -> pd.DataFrame:
        """Place every site in order. `gain` is as each joins; the rest is with all in place."""
        rows, new, gains = np.arange(len(self.sites_m)), np.zeros(self.ground.size), []
        for row in rows:
            cells, odds, new_here = self._new_by_cell(rows[[row]])
            new[cells] += new_here
            self.added[cells] += odds
            gains.append(new_here.sum())
        cells, odds = self._odds(self.sites_m)
        own = new[cells] * odds / np.maximum(self.added[cells], 1e-9)
        # Riders leave each of today's choices in proportion to its odds.
        new, diverted = own.sum(axis=1), (own * self.today[cells]).sum(axis=1)
        split = {"expected": new + diverted, "new_rides": new, "diverted_rides": diverted}
        return pd.DataFrame({**split, "gain": gains})

    def losses(self, diverted: Floats, rides: Floats) -> Floats:
        """What each site (rows) takes from each station (columns), after `open_all`.

        A station gives in proportion to how many of its own riders stand where the site draws
        from, and never more than it has: the excess spills to the others.
        """
        cells, odds = self._odds(self.stations_m)
        chosen = self.ground.riders(cells) * odds / (1 + self.today[cells])
        riders = self._by_cell(cells, chosen * (rides / chosen.sum(axis=1))[:, None])
        cells, odds = self._odds(self.sites_m)
        drawn = self._by_cell(cells, odds / (1 + self.today[cells] + self.added[cells]))
        taken: Floats = (drawn @ riders.T).toarray()
        for _ in range(_SPILLS):
            taken *= (diverted / np.maximum(taken.sum(axis=1), 1e-12))[:, None]
            if not (is_over := taken.sum(axis=0) > rides).any():
                break
            taken[:, is_over] *= (rides / np.maximum(taken.sum(axis=0), 1e-12))[is_over]
        return taken

    def _new_by_cell(self, rows: Ints) -> tuple[Ints, Floats, Floats]:
        cells, odds = self._odds(self.sites_m[rows])
        today, drawn = 1 + self.today[cells], self.ground.riders(cells) * odds
        thickness = self.expected[rows] / (drawn / (today + odds)).sum(axis=1)
        others = today + self.added[cells]  # of these odds, 1 is for not riding
        return cells, odds, thickness[:, None] * drawn / ((others + odds) * others)

    def _odds(self, xy_m: Floats) -> tuple[Ints, Floats]:
        cells, distance_m = self.ground.around(xy_m)
        return cells, self.walking.odds(distance_m)

    def _by_cell(self, cells: Ints, values: Floats) -> sparse.csr_array:
        starts = np.arange(len(cells) + 1) * cells.shape[1]
        shape = len(cells), self.ground.size
        return sparse.csr_array((values.ravel(), cells.ravel(), starts), shape)


def split_rides(
    sites: pd.DataFrame, model: DemandModel, calibration: Calibration, water: shapely.Geometry
) -> pd.DataFrame:
    """Scored sites with `new_rides` and `diverted_rides`, each site as the only addition.

    A net flow is not a number of rides, and is left as it is.
    """
    if model.measure == "net":
        return sites
    network = model.network
    xy_m = network.project(sites)
    distance_m = network.distance_m(xy_m)

    def new_share(walking: Walking) -> Floats:
        share, is_near = np.ones(len(xy_m)), distance_m < 2 * walking.reach_m
        catchments = Catchments(network.xy_m, xy_m[is_near], share[is_near], walking, water)
        share[is_near] = catchments.gains(np.arange(is_near.sum()))
        return share.clip(1e-9, 1 - 1e-9)

    best, *ends = map(new_share, calibration.walkings)
    shares = np.array([best, *ends, best + min(calibration.shortfall, 0.99) * (1 - best)])
    parts = _share_of(sites, "new_rides", shares) | _share_of(sites, "diverted_rides", 1 - shares)
    return beside(sites, pd.DataFrame(parts, sites.index).round(3))


def _share_of(sites: pd.DataFrame, name: str, shares: Floats) -> dict[str, Floats]:
    """`expected` times the first share. Doubt about the two adds in squares, on a log scale."""
    expected, p05, p95 = sites[["expected", "p05", "p95"]].to_numpy(float).T.clip(1e-9)
    centre, p95 = expected * shares[0], np.maximum(p95, expected)

    def factor(rides: Floats, share: Floats) -> Floats:
        return np.asarray(np.exp(np.hypot(np.log(rides / expected), np.log(share / shares[0]))))

    return {
        name: centre,
        f"{name}_p05": centre / factor(p05, shares.min(axis=0)),
        f"{name}_p95": np.minimum(centre * factor(p95, shares.max(axis=0)), p95),
    }


def _parts(rows: Ints) -> list[Ints]:
    return np.array_split(rows, len(rows) // _SITES_AT_ONCE + 1)
