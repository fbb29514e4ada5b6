"""One count's share of two, as a smooth map: a group of riders, or a window against its baseline.

A station's rides split binomially, with log odds of its own `odds` + y(x) + a station effect.
The counts enter through their linear approximation about the share (quasi-likelihood), which needs
no logarithm of a count, so stations with one ride or none are in no way special.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv, expit, logit, ndtri

from pipeline import gp
from pipeline.arrays import Floats, Ints
from pipeline.demand.model import MAP_TOLERANCE
from pipeline.demand.points import LEAST_PLACES
from pipeline.demand.priors import city_beliefs, starting_kernel
from pipeline.demand.series import coarsened, enlarged
from pipeline.geo.grid import Grid

DOUBT = 0.005  # a difference is beyond doubt when the other side has less than this chance
_MOST_POOLS = 1200  # at a quarter of this, Central Park is lost among its neighbours
# Most of what differs between two sets of rides is counting noise, which says nothing of these.
_SMALL_DIFFERENCES = {
    "kernel[0].variance": gp.Belief(0.04, 1.5),
    "kernel[1].variance": gp.Belief(0.02, 1.5),
    "noise": gp.Belief(0.03, 1),
}


@dataclass(frozen=True, repr=False, eq=False)
class ShareMap:
    """Bands describe the surface; `stations` allows for each one's own rides and effect too."""

    overall: float
    share: Floats
    low: Floats  # with `high`, the 90% interval
    high: Floats
    log_ratio: Floats  # the log of the odds over the system's
    differs: Floats  # 1 above the system's share beyond doubt, -1 below it, else 0
    stations: pd.DataFrame  # share, low, high, differs


def fit_share(stations: pd.DataFrame, grid: Grid, *, dispersion: float = 2.0) -> ShareMap | None:
    """From `longitude`, `latitude`, `first` and `second`; None if there is too little to tell.

    An optional `odds` is the first over second that each station would show if it were like the
    system. Counts vary `dispersion` times as much as binomial ones, since people ride together.
    """
    xy_m = grid.projection.to_metres(*stations[["longitude", "latitude"]].to_numpy(float).T)
    first, second = stations[["first", "second"]].to_numpy(float).T / dispersion
    places = len(np.unique(xy_m[first + second > 0], axis=0))
    if places < LEAST_PLACES or not (first.any() and second.any()):
        return None
    overall = float(first.sum() / (first + second).sum())
    usual = np.log(stations["odds"].to_numpy(float)) if "odds" in stations else logit(overall)
    posterior, pools = _fitted(xy_m, first, first + second, usual)

    coarse = coarsened(grid)
    surface = posterior.predict_grid(coarse.axes_m, tolerance=MAP_TOLERANCE)
    mean, sd = (enlarged(band, coarse, grid) for band in (surface.mean, surface.variance**0.5))
    share, low, high = (expit(logit(overall) + mean + ndtri(q) * sd) for q in (0.5, 0.05, 0.95))
    differs = np.where(np.abs(mean) > -ndtri(DOUBT) * sd, np.sign(mean), 0)
    others = posterior.held_out()
    own = _at_stations(others.mean[pools], others.noisy_variance[pools], first, second, usual)
    return ShareMap(overall, share, low, high, mean, differs, own.set_axis(stations.index))


def _fitted(xy_m: Floats, first: Floats, total: Floats, usual: Floats) -> tuple[gp.Posterior, Ints]:
    """Fitted about the system's share, then conditioned about the share that this found.

    Shares vary slowly, so a large system's close stations are pooled. Also gives each one's pool.
    """

    def pooled(share: Floats) -> tuple[Floats, gp.Gaussian, Floats]:
        information = np.maximum(total * share * (1 - share), 1e-6)
        values = logit(share) - usual + (first - total * share) / information
        known = np.bincount(pools, information)
        *centre_m, mean = (np.bincount(pools, information * x) / known for x in (*xy_m.T, values))
        stations = known**2 / np.bincount(pools, information**2)  # whose effects average out
        return np.column_stack(centre_m), gp.Gaussian(mean, 1 / known), stations

    share, pools = expit(usual) * np.ones(len(first)), _pools(xy_m)
    x, observed, weights = pooled(share)
    beliefs = city_beliefs(xy_m, gp.Gaussian(share), 2, 0) | _SMALL_DIFFERENCES
    start = gp.Prior(starting_kernel([{}, {}], beliefs), beliefs["noise"].median)
    rough = gp.fit(start, x, observed, weights=weights, beliefs=beliefs, polish=False).posterior
    found = share + share * (1 - share) * rough.at_training_points().mean[pools]
    x, observed, weights = pooled(found.clip(share / 8, (7 + share) / 8))
    return gp.condition(rough.prior, x, observed, weights=weights), pools


def _pools(xy_m: Floats) -> Ints:
    """Each station's square, among the smallest squares that number at most `_MOST_POOLS`."""
    side_m = 50.0
    while True:
        squares, pools = np.unique(xy_m // side_m @ (1, 1j), return_inverse=True)
        if len(squares) <= _MOST_POOLS:
            return pools
        side_m *= 1.05


def _at_stations(
    mean: Floats, variance: Floats, first: Floats, second: Floats, usual: Floats
) -> pd.DataFrame:
    """What the others say of a station, as a beta distribution, updated by its own rides."""
    share = expit(usual + mean)
    a = first + 1 / (variance * (1 - share))
    b = second + 1 / (variance * share)
    below = betainc(a, b, expit(usual))
    return pd.DataFrame(
        {
            "share": a / (a + b),
            "low": betaincinv(a, b, 0.05),
            "high": betaincinv(a, b, 0.95),
            "differs": (below < DOUBT).astype(int) - (below > 1 - DOUBT),
        }
    )
