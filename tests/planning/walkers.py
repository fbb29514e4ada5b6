"""A simulated town in which every rider's walk is played out, so that true shares are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from pipeline.geo.projection import Projection

PROJECTION = Projection(32616)
CORNER_M = np.array([440_000, 4_630_000])


def lattice(side, step_m, seed=0, shake=0.35):
    points = np.indices((side, side)).reshape(2, -1).T + 0.5
    return CORNER_M + step_m * (
        points + np.random.default_rng(seed).uniform(-shake, shake, points.shape)
    )


def in_degrees(xy_m):
    return pd.DataFrame(PROJECTION.to_degrees(xy_m), columns=["longitude", "latitude"])


@dataclass(frozen=True)
class Town:
    """`logit` riders follow our model. Others go to the nearest station, if within their limit."""

    walk_m: float
    step_m: float = 350
    logit: bool = True
    side: int = 12

    @property
    def stations_m(self):
        return lattice(self.side, self.step_m)

    def riders(self, count, rng):
        """Thicker in some parts than in others, and some beyond the last station."""
        xy_m = rng.uniform(-600, self.side * self.step_m + 600, (count, 2))
        thickness = 0.65 + 0.35 * np.sin(xy_m[:, 0] / 500) * np.cos(xy_m[:, 1] / 700)
        return CORNER_M + xy_m[rng.random(count) < thickness]

    def choices(self, riders_m, stations_m, seed):
        """Each rider's station, or -1. A seed gives a rider the same tastes in any network."""
        rng = np.random.default_rng(seed)
        distance_m, near = KDTree(stations_m).query(riders_m, k=8 if self.logit else [1])
        if self.logit:
            tastes = 60 * rng.gumbel(size=(len(riders_m), 1 + 61))
            distance_m = distance_m - np.take_along_axis(tastes, 1 + near % 61, axis=1)
            limit_m = self.walk_m - tastes[:, 0]
        else:
            limit_m = self.walk_m * rng.lognormal(0, 0.35, len(riders_m))
        best = distance_m.argmin(axis=1)
        rows = np.arange(len(best))
        return np.where(distance_m[rows, best] < limit_m, near[rows, best], -1)

    def daily(self, closures, days=28, riders=30_000, seed=0):
        """Rides by day and station, with `closures` stations each shut for four days."""
        rng, stations_m = np.random.default_rng(seed), self.stations_m
        is_open = np.ones((days, len(stations_m)), bool)
        for station in rng.choice(len(stations_m), closures, replace=False):
            is_open[(first := rng.integers(days - 3)) : first + 4, station] = False
        frames = []
        for day, running in zip(pd.date_range("2024-05-01", periods=days), is_open, strict=True):
            out = self.riders(int(riders * rng.uniform(0.6, 1.2)), rng)
            chosen = self.choices(out, stations_m[running], rng)
            rides = np.bincount(chosen[chosen >= 0], minlength=running.sum())
            ids = np.flatnonzero(running)
            frames.append(
                in_degrees(stations_m[running]).assign(date=day, station_id=ids, rides=rides)
            )
        return pd.concat(frames, ignore_index=True)

    def diverted_share(self, sites_m, riders=150_000):
        """Of the rides at each site, were it the only addition, the share that rode before."""
        everyone, stations_m, shares = (
            self.riders(riders, np.random.default_rng(1)),
            self.stations_m,
            [],
        )
        for site_m in sites_m:
            near = everyone[np.hypot(*(everyone - site_m).T) < self.walk_m + 500]
            before = self.choices(near, stations_m, 2)
            after = self.choices(near, np.vstack([stations_m, site_m]), 2)
            shares.append((before[after == len(stations_m)] >= 0).mean())
        return np.array(shares)

    def sites_m(self, count=30):
        return CORNER_M + np.random.default_rng(3).uniform(
            -200, self.side * self.step_m + 200, (count, 2)
        )
