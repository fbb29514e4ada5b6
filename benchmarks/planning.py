"""Diversion on held-out closures and in simulated towns, and plans beside spopt and a run."""

import time

import numpy as np
import pandas as pd
import shapely
from scipy.spatial.distance import cdist

from benchmarks import inputs, timing
from pipeline.counts.inspection import daily_rides
from pipeline.demand.network import Network
from pipeline.demand.residents import load_residents
from pipeline.geo.land import load_geography
from pipeline.ingest.trips import read_trips
from pipeline.planning.calibration import WALKINGS, calibrate, predicted_gains
from pipeline.planning.candidates import dry_land
from pipeline.planning.choosing import NewlyServed, choose
from pipeline.planning.closures import find_closures
from pipeline.planning.diversion import Catchments
from tests.planning.walkers import PROJECTION, Town

TOWNS = {
    "our model, 175 m walk, stations 350 m apart": Town(175),
    "our model, 300 m walk, 350 m apart": Town(300),
    "our model, 400 m walk, 500 m apart": Town(400, 500),
    "nearest station, limit about 150 m, 300 m apart": Town(150, 300, logit=False),
    "nearest station, limit about 250 m, 350 m apart": Town(250, logit=False),
    "nearest station, limit about 400 m, 600 m apart": Town(400, 600, logit=False),
}
WALK_M, FOLDS = 400, 10


def main():
    timing.heading("Plans")
    whole_plans()  # first, since a command's peak memory is at least this process's
    daily = daily_rides(read_trips(inputs.MARCH_2024, cache=inputs.WORK / "cache"))
    stations = daily.groupby("station_id")[["longitude", "latitude"]].median()
    network = Network.of(stations.assign(capacity=np.nan))
    geography = load_geography(network.projection, network.xy_m)
    covering(network, geography)
    held_out(find_closures(daily, network.projection), geography.water)
    simulated()


def held_out(closures, water):
    """Each closure is predicted from the walking fitted to the other nine tenths."""
    fold = pd.factorize(np.array([closure.group for closure in closures]))[0] % FOLDS
    fits = [
        calibrate([c for c, f in zip(closures, fold, strict=True) if f != k], water)
        for k in range(FOLDS)
    ]
    rows = pd.concat(
        pd.DataFrame(
            {
                "group": closure.group,
                "distance_m": cdist(closure.open_m[closure.is_neighbour], closure.shut_m).min(
                    axis=1
                ),
                "seen": closure.seen - closure.usual,
                "predicted": gains[WALKINGS.index(fits[k].best)],
            }
        )
        for closure, gains, k in zip(closures, predicted_gains(closures, water), fold, strict=True)
    )
    lost = pd.Series([c.lost.sum() for c in closures]).groupby([c.group for c in closures]).sum()
    ours, none = (rows.seen - rows.predicted).abs().mean(), rows.seen.abs().mean()
    print(f"\n### Held-out closures\n\n{len(lost)} closures, {len(rows)} neighbours:")
    print(
        f"mean error {ours:.1f}, against {none:.1f} with no diversion: {1 - ours / none:.0%} less."
    )
    print(f"Fitted to all of them: {calibrate(closures, water).describe()}")
    print("\n| Lost rides picked up within | Predicted | Seen (90% interval) |\n|---|---|---|")
    resampled = np.random.default_rng(0).integers(len(lost), size=(2000, len(lost)))
    for reach_m in (150, 250, 350, 500):
        near = (
            rows[rows.distance_m <= reach_m]
            .groupby("group")
            .sum()
            .reindex(lost.index, fill_value=0)
        )
        shares = near.seen.to_numpy()[resampled].sum(axis=1) / lost.to_numpy()[resampled].sum(
            axis=1
        )
        low, high = np.quantile(shares, [0.05, 0.95])
        seen = f"{near.seen.sum() / lost.sum():.0%} ({low:.0%} to {high:.0%})"
        print(f"| {reach_m} m | {near.predicted.sum() / lost.sum():.0%} | {seen} |")


def simulated():
    print("\n### Simulated towns\n\nThe mean diverted share at 30 sites, from 24 closures.")
    print("\n| Riders | True | Estimated, in three months |\n|---|---|---|")
    dry = shapely.Polygon()
    for name, town in TOWNS.items():
        sites_m, shares = town.sites_m(), []
        for seed in range(3):
            walking = calibrate(find_closures(town.daily(24, seed=seed), PROJECTION), dry).best
            catchments = Catchments(town.stations_m, sites_m, np.ones(30), walking, dry)
            shares.append(f"{1 - catchments.gains(np.arange(30)).mean():.0%}")
        print(f"| {name} | {town.diverted_share(sites_m).mean():.0%} |", ", ".join(shares), "|")


def covering(network, geography):
    """Both start from positions. spopt is given only the unserved blocks that a site can reach."""
    import pulp
    from spopt.locate import MCLP

    residents = load_residents(None, network.projection)
    homes_m = residents.get_coordinates().to_numpy()
    land_m = network.project(dry_land(network, geography, 1500, residents))
    sites_m = np.random.default_rng(0).permutation(land_m)[:2000]
    for count in (20, 100):
        started = time.perf_counter()
        rows = choose(NewlyServed(network.xy_m, sites_m, residents, WALK_M), count)
        between = time.perf_counter()
        unserved = np.flatnonzero(network.distance_m(homes_m) > WALK_M)
        distance_m = cdist(homes_m[unserved], sites_m)
        in_reach = distance_m.min(axis=1) <= WALK_M
        distance_m, people = (
            distance_m[in_reach],
            residents.residents.to_numpy()[unserved[in_reach]],
        )
        problem = MCLP.from_cost_matrix(distance_m, people, WALK_M, count)
        problem.solve(pulp.PULP_CBC_CMD(msg=False), results=False)
        ours_s, theirs_s = between - started, time.perf_counter() - between
        ours, best = (
            people[distance_m[:, rows].min(axis=1) <= WALK_M].sum(),
            problem.problem.objective.value(),
        )
        timing.row(
            f"{count} of 2,000 candidates, for residents",
            f"{ours:,.0f} in {ours_s:.2g} s",
            f"spopt: {best:,.0f} in {theirs_s:.3g} s",
            f"{1 - ours / best:.2%} fewer, {theirs_s / ours_s:,.0f}x faster",
        )


def whole_plans():
    config = inputs.write_config("plan", inputs.MARCH_2024, "2024-03-19")
    timing.command("-m", "pipeline", "run", config, repeats=1)  # fills the cache
    run = timing.command("-m", "pipeline", "run", config)
    for count in 20, 200:
        plan = timing.command("-m", "pipeline", "plan", config, "--add", count)
        timing.scales(f"{count} sites from all of New York", plan, "a run", run)
