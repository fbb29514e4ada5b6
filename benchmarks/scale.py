"""Ten times the stations, cells and sites, through the command line."""

import numpy as np

from benchmarks import inputs
from benchmarks.timing import apart, command, heading, scales

DAY = "2024-03-21"
TENFOLD = {
    "dense": inputs.WORK / "simulated-dense.parquet",
    "wide": inputs.WORK / "simulated-wide.parquet",
}


def write_inputs():
    """Ten simulated copies of one real day: shaken in place (dense), or set side by side (wide)."""
    import pandas as pd

    rng = np.random.default_rng(0)
    day = pd.read_parquet(inputs.SHARED / f"data/nyc-2024-03/trips-{DAY}.parquet")
    names = pd.concat([day.station_start, day.station_end]).unique()

    def copy(number, kind):
        offsets = rng.normal(0, 0.002, (len(names), 2))
        if kind == "wide":
            offsets = offsets * 0 + (number % 5 * 0.17, number // 5 * 0.25)
        moves = pd.DataFrame(offsets, names)
        late = pd.Timedelta(seconds=number)
        columns = {"started_at": day.datetime_start + late, "ended_at": day.datetime_end + late}
        for end in ("start", "end"):
            name = day[f"station_{end}"]
            columns[f"{end}_station_name"] = name + f" {number}"
            columns[f"{end}_lng"] = day[f"lon_{end}"] + name.map(moves[0])
            columns[f"{end}_lat"] = day[f"lat_{end}"] + name.map(moves[1])
        return pd.DataFrame(columns).sample(frac=0.8, random_state=rng)

    for kind, path in TENFOLD.items():
        pd.concat(copy(number, kind) for number in range(10)).to_parquet(path, index=False)
    for count in (10_000, 100_000):
        sites = rng.uniform((-74.02, 40.64), (-73.86, 40.88), (count, 2)).round(6)
        pd.DataFrame(sites, columns=["lon", "lat"]).to_csv(
            inputs.WORK / f"{count}.csv", index=False
        )


def approximation_error(trips):
    """Patches against the exact posterior, on the 9,000 stations nearest the middle."""
    from pipeline import gp
    from pipeline.demand.model import fit_model
    from pipeline.demand.settings import ModelSettings
    from pipeline.gp.posterior import Posterior
    from pipeline.gp.solution import Solution

    whole = fit_model(inputs.counts_for(trips, DAY), ModelSettings()).posterior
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
    return command(*arguments, "--cache", inputs.WORK / "cache")


def main():
    from pipeline.config.loading import load_config

    apart(write_inputs)
    heading("Tenfold inputs")
    real, big = inputs.MARCH_2024, {"cells": 1_000_000}
    usual = timed("usual", real)
    for kind, trips in TENFOLD.items():
        scales(
            f"21,000 simulated stations, {kind}", timed(kind, trips), "2,100", usual, "30x, 4 GB"
        )
    siting = load_config(inputs.ROOT / "configs/siting.yaml", trips="simulated").model
    siting = {"model": siting.model_dump(exclude_unset=True), "stations": inputs.STATION_FEED}
    for label, settings in (("default", {}), ("siting", siting)):
        small, large = timed("cells", real, **settings), timed("cells", real, map=big, **settings)
        scales(f"1,000,000 cells, {label}", large, "100,000", small, "10x, 1.5 GB")
        few, many = (
            timed("sites", real, inputs.WORK / f"{count}.csv", verb="sites", **settings)
            for count in (10_000, 100_000)
        )
        scales(f"100,000 sites, {label}", many, "10,000", few, "10x, 1.5 GB")
    for kind, trips in TENFOLD.items():
        print(f"\nError of the patches in log units, {kind}: {apart(approximation_error, trips)}.")
