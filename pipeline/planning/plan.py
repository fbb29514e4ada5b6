"""Choose new stations together: the rows of plan.csv and neighbours.csv."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

import pandas as pd
from geopandas import GeoDataFrame, points_from_xy

from pipeline.demand.model import DemandModel
from pipeline.demand.points import Points
from pipeline.demand.sites import beside, read_candidates
from pipeline.errors import ConfigError, DataError
from pipeline.geo.land import Geography
from pipeline.geo.layers import LayerSource
from pipeline.ingest.tables import find_columns
from pipeline.planning.calibration import Calibration
from pipeline.planning.candidates import describe_places, dry_land, is_counted, objections, scored
from pipeline.planning.choosing import Goal, NewlyServed, choose
from pipeline.planning.diversion import Catchments
from pipeline.planning.outcome import plan_outcome

PlanGoal = Literal["rides", "residents"]
MOST_ADDED = 1000
_NAME = {"name": ("name", "site_name", "station_name", "site", "label", "address")}


@dataclass(frozen=True, repr=False)
class Plan:
    """Rides are per day, in the window that the model was fitted to."""

    sites: GeoDataFrame
    neighbours: pd.DataFrame
    goal: PlanGoal
    calibration: Calibration
    candidates: int  # that could have been chosen
    spacing_m: float
    walk_m: float
    cautions: tuple[str, ...]

    @property
    def totals(self) -> dict[str, float]:
        running = self.sites.filter(regex="^total_new_(rides(_p05|_p95)?|residents)$").iloc[-1]
        sums = self.sites[["diverted_rides", "expected"]].sum()
        totals = pd.concat([running, sums]).round(3)
        return {name.removeprefix("total_"): total for name, total in totals.items()}

    @property
    def summary(self) -> str:
        total, count = self.totals, len(self.sites)
        text = (
            f"{count:,} new station{'s' * (count > 1)} would bring {total['new_rides']:,.0f} new "
            f"rides a day in this window (90% interval {total['new_rides_p05']:,.0f} to "
            f"{total['new_rides_p95']:,.0f}), and take {total['diverted_rides']:,.0f} from today's."
        )
        if (people := total.get("new_residents")) is not None:
            text += f" {people:,.0f} more residents would live within {self.walk_m:,.0f} m of one."
        return f"{text} {self.calibration.note}"

    def describe(self) -> dict[str, Any]:
        """For the manifest."""
        counts = {"goal": self.goal, "sites": len(self.sites), "candidates": self.candidates}
        return {**counts, **self.totals, "diversion": self.calibration.describe()}

    def __repr__(self) -> str:
        return f"<Plan: {self.summary}>"


def make_plan(
    model: DemandModel,
    calibration: Calibration,
    geography: Geography,
    *,
    add: int,
    goal: PlanGoal = "rides",
    candidates: Points | None = None,
    include: Points | None = None,
    within: LayerSource | None = None,
    spacing_m: float = 0,
    walk_m: float = 400,
    residents: GeoDataFrame | None = None,
    reach_m: float | None = None,
    seed: int = 0,
) -> Plan:
    """`add` counts the sites in `include`, which no rule binds. `residents` is in metres."""
    network, reach_m = model.network, reach_m or model.network.reach_m
    counted = 0 if residents is None else is_counted(network, residents).mean()
    residents = residents if counted else None
    offered = candidates
    if offered is None:
        offered = dry_land(network, geography, reach_m, residents, has_area=within is not None)
    lists = [read_candidates(each, network) for each in (include, offered) if each is not None]
    fixed = sum(map(len, lists[:-1]))
    _check(model, add, fixed, goal, residents is not None)
    sites = pd.concat(
        [scored(each, model, geography, reach_m) for each in lists], ignore_index=True
    )
    sites["required"] = sites.index < fixed
    left_out = objections(sites[fixed:], network, within, spacing_m).dropna()
    free = sites[fixed:].drop(left_out.index)
    busiest_first = free.sort_values("expected", ascending=False, kind="stable")  # to break ties
    pool = pd.concat([sites[:fixed], busiest_first])
    _require(len(pool), add, f"{_tally(left_out)} Lower it, or allow more sites.")

    aim: Goal
    if goal == "residents":
        aim = NewlyServed(network.xy_m, network.project(pool), residents, walk_m)
    else:
        xy_m, expected = network.project(pool), pool["expected"].to_numpy()
        aim = Catchments(network.xy_m, xy_m, expected, calibration.best, geography.water)
    chosen = pool.iloc[choose(aim, add, range(fixed), spacing_m)]
    _require(len(chosen), add, "No more were found that stand apart. Lower it, or --spacing.")

    gains, neighbours = plan_outcome(chosen, model, calibration, geography.water, seed)
    if residents is not None:
        people = NewlyServed(network.xy_m, network.project(chosen), residents, walk_m).in_turn()
        gains = gains.assign(new_residents=people, total_new_residents=people.cumsum())
    theirs = pd.concat([_named(each) for each in lists], ignore_index=True).loc[chosen.index]
    table = _table(chosen, gains, theirs, model)
    cautions = list(_doubts(table, chosen, goal, counted))
    if candidates is not None and len(left_out):
        cautions.append(_tally(left_out))
    if candidates is None and within is None and geography.water.is_empty:
        cautions.append(
            "No shoreline is known here, so sites are kept among today's stations and homes, where "
            "one may still fall in a river. To look further, set map.land or give --within."
        )
    return Plan(table, neighbours, goal, calibration, len(pool), spacing_m, walk_m, tuple(cautions))


def _check(model: DemandModel, add: int, fixed: int, goal: str, has_residents: bool) -> None:
    if not 1 <= add <= MOST_ADDED:
        raise ConfigError(f"--add must be from 1 to {MOST_ADDED:,}.")
    if fixed > add:
        raise ConfigError(f"--add counts the {fixed:,} sites that must be included. Raise it.")
    if goal not in get_args(PlanGoal):
        raise ConfigError(f"--goal is rides or residents, not {goal!r}.")
    if model.measure == "net":
        raise ConfigError(
            "A plan counts rides, not net flow. Set measure to returns or departures."
        )
    if goal == "residents" and not has_residents:
        raise ConfigError(
            "--goal residents needs to know where people live, and only New York City is built "
            "in. Set `residents` to a layer of census blocks with their population."
        )


def _require(found: int, add: int, advice: str) -> None:
    if found < add:
        raise DataError(f"--add is {add:,}, but only {found:,} can be chosen. {advice.strip()}")


def _tally(left_out: pd.Series) -> str:
    counts = ", ".join(f"{count:,} {why}" for why, count in left_out.value_counts().items())
    return counts and f"Candidates left out: {counts}."


def _named(candidates: pd.DataFrame) -> pd.DataFrame:
    """The user's own columns, with `name` however they spelled it."""
    theirs = candidates.drop(columns=["longitude", "latitude"])
    headings = find_columns(list(map(str, theirs.columns)), _NAME)
    return theirs.rename(columns={theirs.columns[at]: "name" for at in headings.values()})


def _table(
    chosen: pd.DataFrame, gains: pd.DataFrame, theirs: pd.DataFrame, model: DemandModel
) -> GeoDataFrame:
    chosen, theirs = chosen.reset_index(drop=True), theirs.reset_index(drop=True)
    places = describe_places(model.network.project(chosen), model.network, model.stations)
    names = theirs.get("name", pd.Series("", theirs.index)).fillna("").astype(str)
    ours = chosen[["longitude", "latitude"]].join(gains)
    ours = ours.join(chosen[["required", "nearest_station", "nearest_station_m"]])
    ours.insert(0, "name", names.where(names != "", pd.Series(places)))
    ours.insert(0, "order", ours.index + 1)
    table = beside(theirs.drop(columns="name", errors="ignore"), ours)
    table = table[[*ours.columns, *table.columns.drop(ours.columns)]]
    return GeoDataFrame(table, geometry=points_from_xy(ours.longitude, ours.latitude, crs=4326))


def _doubts(
    table: pd.DataFrame, chosen: pd.DataFrame, goal: PlanGoal, counted: float
) -> Iterator[str]:
    if unranked := int(chosen["rank"].isna().sum()):
        yield (
            f"Required sites in water or beyond what the data supports: {unranked:,}. "
            "Their rides are a guess."
        )
    if goal != "residents":
        return
    if idle := len(table.query("new_residents == 0 and not required")):
        yield f"Sites that reach no further residents, since no candidate does: {idle:,}."
    if counted < 0.97:
        yield (
            f"No residents are known around {1 - counted:.0%} of the stations, so that part of "
            "the network gets no sites. If people live there, set `residents` to a fuller layer."
        )
