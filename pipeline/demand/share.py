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
from pipeline.arrays import Floats
from pipeline.demand.model import MAP_TOLERANCE
from pipeline.demand.points import LEAST_PLACES
from pipeline.demand.priors import city_beliefs, starting_kernel
from pipeline.demand.series import coarsened, enlarged
from pipeline.geo.grid import Grid

DOUBT = 0.005  # a difference is beyond doubt when the other side has less than this chance
# Most of what differs between two sets of rides is counting noise, which says nothing of these.
_SMALL_DIFFERENCES = {"kernel[0].variance": gp.Belief(0.04, 1.5), "noise": gp.Belief(0.05, 1)}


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
    posterior = _fitted(xy_m, first, first + second, usual)

    coarse = coarsened(grid)
    surface = posterior.predict_grid(coarse.axes_m, tolerance=MAP_TOLERANCE)
    mean, sd = (enlarged(band, coarse, grid) for band in (surface.mean, surface.variance**0.5))
    share, low, high = (expit(logit(overall) + mean + ndtri(q) * sd) for q in (0.5, 0.05, 0.95))
    differs = np.where(np.abs(mean) > -ndtri(DOUBT) * sd, np.sign(mean), 0)
    own = _at_stations(posterior.held_out(), first, second, usual).set_axis(stations.index)
    return ShareMap(overall, share, low, high, mean, differs, own)


def _fitted(xy_m: Floats, first: Floats, total: Floats, usual: Floats) -> gp.Posterior:
    """Fitted about the system's share, then conditioned about the share that this found."""

    def linearised(share: Floats) -> gp.Gaussian:
        information = np.maximum(total * share * (1 - share), 1e-6)
        values = logit(share) - usual + (first - total * share) / information
        return gp.Gaussian(values, 1 / information)

    share = expit(usual) * np.ones(len(first))
    observed = linearised(share)
    beliefs = city_beliefs(xy_m, observed, 1, 0) | _SMALL_DIFFERENCES
    start = gp.Prior(starting_kernel([{}], beliefs), beliefs["noise"].median)
    rough = gp.fit(start, xy_m, observed, beliefs=beliefs).posterior
    found = share + share * (1 - share) * rough.at_training_points().mean
    return gp.condition(rough.prior, xy_m, linearised(found.clip(share / 8, (7 + share) / 8)))


def _at_stations(
    left_out: gp.Prediction, first: Floats, second: Floats, usual: Floats
) -> pd.DataFrame:
    """What the others say of a station, as a beta distribution, updated by its own rides."""
    share = expit(usual + left_out.mean)
    a = first + 1 / (left_out.noisy_variance * (1 - share))
    b = second + 1 / (left_out.noisy_variance * share)
    below = betainc(a, b, expit(usual))
    return pd.DataFrame(
        {
            "share": a / (a + b),
            "low": betaincinv(a, b, 0.05),
            "high": betaincinv(a, b, 0.95),
            "differs": (below < DOUBT).astype(int) - (below > 1 - DOUBT),
        }
    )


_START = gp.Prior(gp.matern(variance=0.02, length_scale=2000), noise=0.03)
# Most of what differs between two days is counting noise, which says nothing of these.
_SMALL_CHANGES = {"kernel[0].variance": gp.Belief(0.01, 1.5), "noise": gp.Belief(0.02, 1)}


def change_band(
    xy_m: Floats, count: Floats, expected: Floats, weight: Floats, dispersion: float, grid: Grid
) -> Floats | None:
    """The log of count over expected; None with too few stations to tell.

    `weight` is the rides expected for each ride in the baseline. The exposure is the window's fair
    part of both periods' rides: the baseline's alone is itself noisy, and would paint every quiet
    district as falling.
    """
    share = weight / (1 + weight)
    fair = share * count + (1 - share) * expected
    rows = np.flatnonzero(fair > 0)
    if len(np.unique(xy_m[rows], axis=0)) < LEAST_PLACES:
        return None
    spread = dispersion * (1 - share[rows])  # the variance of a count, over Poisson's
    observed = gp.Poisson(count[rows] / spread, fair[rows] / spread)
    coarse = coarsened(grid)
    beliefs = city_beliefs(xy_m[rows], observed, 1, 0) | _SMALL_CHANGES
    posterior = gp.fit(_START, xy_m[rows], observed, beliefs=beliefs).posterior
    log_ratio = posterior.predict_grid(coarse.axes_m, tolerance=MAP_TOLERANCE).mean
    # A station's own effect has a mean above one, and the system as a whole has not changed.
    log_ratio -= np.log(np.average(np.exp(posterior.at_training_points().mean), weights=fair[rows]))
    usual = float(np.median(share[rows]))
    part = np.minimum(usual * np.exp(log_ratio), 1 - (1 - usual) / 20)
    return enlarged(np.log(part / (1 - part) * (1 - usual) / usual), coarse, grid)
