"""Whether the map itself is right: against the simulator's known surface, and across like days.

Held-out scores cannot see a fit that mistakes noise for structure. These can.
"""

from datetime import date, timedelta

import numpy as np
from scipy.special import ndtri

from benchmarks import inputs
from pipeline.demand.model import fit_model
from pipeline.ingest.simulator.truth import true_rate

DAYTIME = (8, 12), (7, 10), (12, 16), (16, 19), (10, 14)
SIMULATED = [
    (date(2019, 1, 6) + timedelta(12 * n), *((0, 4) if n % 6 == 3 else DAYTIME[n % 5]))
    for n in range(30)
]
OTHER = inputs.SHARED / "data/other-cities"
LIKE_DAYS = {
    "Jersey City": (inputs.JERSEY_CITY_2017, "2017-11", (7, 8, 9, 10, 14, 15), "00:00", "24:00"),
    "Jersey City, peak": (
        inputs.JERSEY_CITY_2017,
        "2017-11",
        (7, 8, 9, 10, 14, 15),
        "07:00",
        "10:00",
    ),
    "Edinburgh": (
        OTHER / "edinburgh-201906.csv",
        "2019-06",
        (17, 18, 19, 20, 21),
        "06:00",
        "22:00",
    ),
    "Chicago": (inputs.CHICAGO, "2020-04", (20, 21, 22, 27, 28), "12:00", "19:00"),
    "Bay Area": (
        OTHER / "201801-fordgobike-tripdata.csv.zip",
        "2018-01",
        (16, 17, 23, 25, 30, 31),
        "07:00",
        "10:00",
    ),
    "New York 2017": (inputs.JUNE_2017, "2017-06", (5, 9), "08:00", "12:00"),
}


def against_truth(day, start, end, likelihood):
    """The surface's root-mean-square error at the stations, and the share in its 90% band."""
    counts = inputs.counts_for("simulated", day, f"{start}:00", f"{end}:00")
    model, hours = (
        fit_model(counts, likelihood=likelihood),
        (timedelta(hours=start), timedelta(hours=end)),
    )
    rate = true_rate(counts.longitude.to_numpy(), counts.latitude.to_numpy(), day, *hours)
    fitted = model.posterior.at_training_points()
    mean, variance = model.family.to_scale(fitted.mean), fitted.variance
    # With counts, the variance is that of the log rate.
    off = np.log(np.expm1(mean) / rate) if likelihood == "counts" else mean - np.log1p(rate)
    error = np.sqrt(np.mean((mean - np.log1p(rate)) ** 2))
    return error, np.mean(np.abs(off) < ndtri(0.95) * np.sqrt(variance))


def across_days(days, likelihood):
    """The hubs' wobble, the next day's share in the interval, and the median sd's range."""
    shared = sorted(set.intersection(*({*counts.station_id} for counts in days)))
    table = []
    for counts in days:
        model, rows = (
            fit_model(counts, likelihood=likelihood),
            [*map(list(counts.station_id).index, shared)],
        )
        fitted = model.posterior.at_training_points()
        low, high = map(model.forecast(fitted).quantile, (0.05, 0.95))
        typical = np.expm1(model.family.to_scale(fitted.mean))
        table.append(np.array([counts["count"], typical, low, high, fitted.variance**0.5])[:, rows])
    count, typical, low, high, sd = np.moveaxis(table, 1, 0)
    level = count.sum(axis=1, keepdims=True) / count.sum(axis=1).mean()
    hubs = np.argsort(count.sum(axis=0))[-5:]
    mapped, counted = (np.log1p(x / level)[:, hubs].std(axis=0).mean() for x in (typical, count))
    following = count[1:] / level[1:] * level[:-1]
    held = np.mean((low[:-1] <= following) & (following <= high[:-1]))
    medians = np.median(sd, axis=1)
    return mapped / counted, held, medians.max() / medians.min()


def like_days(system):
    trips, month, days, start, end = LIKE_DAYS[system]
    zone = {"timezone": "Europe/London"} if system == "Edinburgh" else {}
    return [inputs.counts_for(trips, f"{month}-{day:02}", start, end, **zone) for day in days]


def main():
    models = {"default": "log-normal", "counts": "counts"}
    print("\n### Against the simulated surface\n")
    print(
        "| Model | Error by day: mean | worst | at night: mean | 90% band holds |\n|" + "---|" * 5
    )
    by_day = np.array([start > 0 for _, start, _ in SIMULATED])
    for name, likelihood in models.items():
        error, held = np.array([against_truth(*window, likelihood) for window in SIMULATED]).T
        figures = error[by_day].mean(), error[by_day].max(), error[~by_day].mean()
        print(f"| {name} |", *(f"{figure:.3f} |" for figure in figures), f"{held.mean():.0%} |")
    print("\n### Across like days\n")
    print(
        "| System | Model | Hubs' wobble | Next day in p05–p95 | Median sd varies |\n|" + "---|" * 5
    )
    for system in LIKE_DAYS:
        days = like_days(system)
        for name, likelihood in models.items():
            wobble, held, swing = across_days(days, likelihood)
            print(f"| {system} | {name} | {wobble:.2f}x | {held:.0%} | {swing:.2f}x |", flush=True)
