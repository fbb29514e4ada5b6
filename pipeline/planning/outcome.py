"""What a set of sites would bring together, and which stations would lose rides to it."""

import numpy as np
import pandas as pd
import shapely

from pipeline.arrays import Floats
from pipeline.demand.model import DemandModel
from pipeline.planning.calibration import Calibration
from pipeline.planning.diversion import Catchments

_DRAWS = 2400
_WITH_INTERVALS = "expected", "new_rides", "diverted_rides", "total_new_rides"


def plan_outcome(
    sites: pd.DataFrame,
    model: DemandModel,
    calibration: Calibration,
    water: shapely.Geometry,
    seed: int,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rides of scored `sites`, opened in their order, and the rows of neighbours.csv."""
    xy_m, alone = model.network.project(sites), sites["expected"].to_numpy()
    catchments = [
        Catchments(model.network.xy_m, xy_m, alone, walking, water)
        for walking in calibration.walkings
    ]
    best, least, most = (each.open_all() for each in catchments)
    splits = [best, _at_least(least, best, calibration.shortfall), most]
    draws = model.sample_rides(xy_m, sites["capacity"].to_numpy(), draws=_DRAWS, seed=seed)
    rides = _with_intervals(splits, draws / np.maximum(alone, 1e-9)).assign(expected_alone=alone)
    had = model.stations["rate"].to_numpy(float)
    taken = catchments[0].losses(rides["diverted_rides"].to_numpy(), had)
    return rides.round(3), _neighbours(model.stations, taken)


def _at_least(least: pd.DataFrame, best: pd.DataFrame, shortfall: float) -> pd.DataFrame:
    """The least diversion that either the shortest walk or the shortfall allows."""
    spared = shortfall * best["diverted_rides"]
    floor = best[["new_rides", "gain"]].add(spared, axis=0)
    raised = least.assign(**np.maximum(least[floor.columns], floor))
    return raised.assign(diverted_rides=(raised["expected"] - raised["new_rides"]).clip(0))


def _with_intervals(splits: list[pd.DataFrame], luck: Floats) -> pd.DataFrame:
    """`luck` is each site's rides over its expected, in joint draws."""
    # A sixth of the draws take each end of the walking interval, as a three-point normal has it.
    walking = np.resize([0, 0, 0, 0, 1, 2], len(luck))
    draws = {name: luck * np.array([each[name] for each in splits])[walking] for name in splits[0]}
    draws["total_new_rides"] = draws["gain"].cumsum(axis=1)
    rides = splits[0].assign(total_new_rides=splits[0]["gain"].cumsum())
    for name in _WITH_INTERVALS:
        rides[[f"{name}_p05", f"{name}_p95"]] = np.quantile(draws[name], [0.05, 0.95], axis=0).T
    return rides


def _neighbours(stations: pd.DataFrame, taken: Floats) -> pd.DataFrame:
    lost = taken.sum(axis=0)
    table = stations[["station_id", "name", "longitude", "latitude"]].assign(
        rides=stations["rate"].round(3),
        rides_lost=lost.round(3),
        share_lost=(lost / stations["rate"]).round(3),
        most_to=taken.argmax(axis=0) + 1,
    )
    losers = table[table["rides_lost"] > 0]
    return losers.sort_values("rides_lost", ascending=False, kind="stable", ignore_index=True)
