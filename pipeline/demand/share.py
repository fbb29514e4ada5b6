"""Where rides rose or fell against a baseline, as a smooth surface."""

import numpy as np

from pipeline import gp
from pipeline.arrays import Floats
from pipeline.demand.model import MAP_TOLERANCE
from pipeline.demand.points import LEAST_PLACES
from pipeline.demand.priors import city_beliefs
from pipeline.demand.series import coarsened, enlarged
from pipeline.geo.grid import Grid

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
