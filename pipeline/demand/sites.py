"""Candidate sites, scored by the model: the rows of sites.csv."""

import pandas as pd

from pipeline.demand.model import DemandModel
from pipeline.demand.points import Points, capacity_of, read_candidates
from pipeline.geo.land import Geography, load_geography

__all__ = ["beside", "capacity_of", "read_candidates", "score_sites"]


def score_sites(
    model: DemandModel,
    candidates: Points,
    *,
    reach_m: float | None = None,
    threshold: float | None = None,
    geography: Geography | None = None,
) -> pd.DataFrame:
    """The candidates' columns, then ours. Each is scored as the only station added to today's."""
    network, theirs = model.network, read_candidates(candidates, model.network)
    if threshold is None:
        threshold = round(float(model.stations["rate"].median()), 3)
    xy_m = network.project(theirs)
    forecast = model.forecast_at(xy_m, capacity_of(theirs))
    summary = forecast.summary()
    distance_m, nearest = network.tree.query(xy_m)
    extrapolated = distance_m > (reach_m or network.reach_m)
    in_water = (geography or load_geography(network.projection, network.xy_m)).is_water(xy_m)
    names = model.stations["name"].astype(object)
    ranked = summary["expected"].mask(extrapolated | in_water)
    ours = summary.round(3).assign(
        threshold=float(threshold),
        chance=forecast.chance_above(threshold).round(4),
        rank=ranked.rank(method="first", ascending=False).astype("Int64"),
        nearest_station=names.where(names != "", model.stations["station_id"]).to_numpy()[nearest],
        nearest_station_m=distance_m.round(1),
        extrapolated=extrapolated,
        in_water=in_water,
    )
    return beside(theirs, ours)


def beside(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """The user's columns and then ours. One of theirs whose name is taken becomes `input_name`."""
    headings: list[str] = []
    for heading in map(str, theirs.columns):
        while heading in (*headings, *ours.columns, "source", "geometry"):
            heading = f"input_{heading}"
        headings.append(heading)
    return pd.concat([theirs.set_axis(headings, axis=1), ours], axis=1)
