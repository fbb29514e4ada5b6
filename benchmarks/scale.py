"""Ten times the stations, cells and sites, through the command line."""

import numpy as np

from benchmarks import inputs
from benchmarks.timing import apart, command, heading, scales

DAY = inputs.day(21)
CACHE = inputs.WORK / "cache"
USUAL = inputs.WORK / "usual.parquet"
TENFOLD = {kind: inputs.WORK / f"simulated-{kind}.parquet" for kind in ("dense", "wide")}


def write_inputs():
    """One day, and ten simulated copies of it: shaken in place (dense) or side by side (wide)."""
    import pandas as pd

    import pipeline

    rng, trips = np.random.default_rng(0), pipeline.read_trips(inputs.FULL_MONTH, cache=CACHE)
    rides, docks = trips.rides([DAY]).query("start_dock >= 0 and end_dock >= 0"), trips.docks
    places = docks.groupby("name")[["longitude", "latitude"]].median()

    def copy(number, offsets):
        moved, late = places + offsets, pd.Timedelta(seconds=number)
        columns = {time: rides[time].to_numpy() + late for time in ("started_at", "ended_at")}
        for end in ("start", "end"):
            name = docks.name[rides[f"{end}_dock"]]
            columns[f"{end}_station_name"] = (name + f" {number}").to_numpy()
            columns[f"{end}_lng"], columns[f"{end}_lat"] = moved.loc[name].to_numpy().T
        return pd.DataFrame(columns).sample(frac=0.8, random_state=rng)

    copy(0, 0).to_parquet(USUAL, index=False)
    offsets = {
        "dense": rng.normal(0, 0.002, (10, len(places), 2)),
        "wide": [(number % 5 * 0.17, number // 5 * 0.25) for number in range(10)],
    }
    for kind, path in TENFOLD.items():
        pd.concat(map(copy, range(10), offsets[kind])).to_parquet(path, index=False)
    for count in (10_000, 100_000):
        sites = rng.uniform((-74.02, 40.64), (-73.86, 40.88), (count, 2)).round(6)
        pd.DataFrame(sites, columns=["lon", "lat"]).to_csv(
            inputs.WORK / f"{count}.csv", index=False
        )


def approximation_error(trips):
    """Patches against the exact posterior, on the 9,000 stations nearest the middle."""
    from pipeline import gp
    from pipeline.demand.model import fit_model
    from pipeline.gp.exact import Solution
    from pipeline.gp.posterior import Posterior

    whole = fit_model(inputs.counts_for(trips, DAY)).posterior
    from_middle = np.hypot(*(whole.data.x - np.median(whole.data.x, axis=0)).T)
    data, rng = whole.data[np.argsort(from_middle)[:9000]], np.random.default_rng(0)
    points = data.x[::3] + rng.uniform(-500, 500, (3000, 2))
    exact = Posterior.exact(Solution(whole.prior, data)).predict(points)
    patched = gp.condition(whole.prior, data.x, data.observations).predict(points)
    errors = np.abs([patched.mean - exact.mean, patched.variance**0.5 - exact.variance**0.5])
    return (
        f"mean {errors[0].mean():.4f} (worst {errors[0].max():.3f}), worst sd {errors[1].max():.4f}"
    )


def timed(name, trips, *arguments, verb="run", **settings):
    """The median run has a warm cache."""
    arguments = (
        "-m",
        "pipeline",
        verb,
        inputs.write_config(name, trips, DAY, **settings),
        *arguments,
    )
    return command(*arguments, "--cache", CACHE)


def main():
    apart(write_inputs)
    heading("Tenfold inputs")
    usual = timed("usual", USUAL)
    for kind, trips in TENFOLD.items():
        scales(f"ten times the stations, {kind}", timed(kind, trips), "a tenth", usual)
    covariates = {"covariates": ["subway", "borough", "spacing", "residents"], "interactions": True}
    for label, model in (("default", {}), ("covariates", {"likelihood": "counts", **covariates})):
        small = timed("cells", USUAL, model=model)
        large = timed("cells", USUAL, model=model, map={"cells": 1_000_000})
        scales(f"1,000,000 cells, {label}", large, "100,000", small)
        few, many = (
            timed("sites", USUAL, inputs.WORK / f"{count}.csv", verb="sites", model=model)
            for count in (10_000, 100_000)
        )
        scales(f"100,000 sites, {label}", many, "10,000", few)
    print(f"\nError of the patches in log units: {apart(approximation_error, TENFOLD['dense'])}.")
