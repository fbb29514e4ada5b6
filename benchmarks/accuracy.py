"""Held-out accuracy on real windows. Every model is fitted afresh on each fold's training stations.

Covariates and constants were chosen on 3-8 and 16 March 2024, which are not among these windows.
"""

import warnings
from typing import NamedTuple

import numpy as np
from joblib import Memory
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.model_selection import KFold

from benchmarks import inputs
from pipeline.config.loading import load_config
from pipeline.demand.distributions import LOG, NormalForecast
from pipeline.demand.model import fit_model
from pipeline.demand.network import Network
from pipeline.demand.validation import covered, crps

FOLDS = 10
WINDOWS = [
    ("New York, weekday", inputs.MARCH_2024, "2024-03-11", "08:00", "12:00"),
    ("New York, weekday", inputs.MARCH_2024, "2024-03-19", "08:00", "12:00"),
    ("New York, weekday", inputs.MARCH_2024, "2024-03-21", "16:00", "20:00"),
    ("New York, weekend", inputs.MARCH_2024, "2024-03-24", "12:00", "16:00"),
    ("New York, rain", inputs.MARCH_2024, "2024-03-23", "08:00", "12:00"),
    ("New York, night", inputs.MARCH_2024, "2024-03-20", "22:00", "02:00"),
    ("New York, weekday", inputs.JUNE_2017, "2017-06-09", "08:00", "12:00"),
    ("New York, weekend", inputs.JUNE_2017, "2017-06-04", "12:00", "16:00"),
    ("New York, night", inputs.JUNE_2017, "2017-06-04", "01:00", "05:00"),
    ("Jersey City, weekday", inputs.JERSEY_CITY_2021, "2021-06-30", "08:00", "12:00"),
    ("Jersey City, weekend", inputs.JERSEY_CITY_2021, "2021-06-12", "12:00", "16:00"),
    ("Jersey City, weekday", inputs.JERSEY_CITY_2017, "2017-11-14", "16:00", "20:00"),
    ("Chicago, weekday", inputs.CHICAGO, "2020-04-07", "15:00", "19:00"),
    ("Chicago, weekend", inputs.CHICAGO, "2020-04-26", "12:00", "18:00"),
]


class Marks(NamedTuple):
    """One entry for each held-out station."""

    crps: np.ndarray
    covered: np.ndarray
    expected: np.ndarray
    observed: np.ndarray
    third: np.ndarray  # 0 to 2, by expected rides within its window


@Memory(inputs.WORK / "peer-fits", verbose=0).cache  # by its arguments; they take 20 minutes in all
def scikit_learn(x, t, new):
    kernel = ConstantKernel() * Matern(nu=1.5) + WhiteKernel(0.3)
    with warnings.catch_warnings(action="ignore"):
        model = GaussianProcessRegressor(kernel, normalize_y=True).fit(x, t)
    return model.predict(new, return_std=True)


def peer(counts, train, test):
    xy_km = Network.of(counts).xy_m / 1000
    mean, sd = scikit_learn(xy_km[train], np.log1p(counts["count"].to_numpy()[train]), xy_km[test])
    return NormalForecast(mean, sd, np.ones(len(test)), LOG)


def ours(settings):
    def forecast(counts, train, test):
        model = fit_model(counts, **settings, training=train)
        features = model.covariates.features(model.network.stations)[test]
        return model.forecast(model.posterior.predict(model.network.xy_m[test], features))

    return forecast


def cross_validate(counts, forecaster):
    observed = counts["count"].to_numpy(float)
    marks = np.empty((3, len(observed)))
    for train, test in KFold(FOLDS, shuffle=True, random_state=0).split(observed):
        forecast = forecaster(counts, train, test)
        seen = observed[test]
        marks[:, test] = crps(forecast, seen), covered(forecast, seen), forecast.expected()
    return Marks(*marks, observed, np.argsort(np.argsort(marks[2])) * 3 // len(observed))


def change(marks, peers):
    """CRPS against the peer's, with a paired bootstrap interval over stations."""
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(marks.crps), size=len(marks.crps)) for _ in range(2000))
    ratios = [marks.crps[rows].sum() / peers.crps[rows].sum() - 1 for rows in draws]
    low, high = np.quantile(ratios, [0.025, 0.975])
    return f"{marks.crps.sum() / peers.crps.sum() - 1:+.1%} ({low:+.1%} to {high:+.1%})"


def pooled(results, name):
    return Marks(*map(np.concatenate, zip(*(result[name] for result in results), strict=True)))


def main():
    siting = load_config(inputs.ROOT / "configs/siting.yaml", trips="simulated").model
    models = {
        "peer": peer,
        "default": ours({}),
        "counts": ours({"likelihood": "counts"}),
    }
    print("\n### Accuracy\n")
    print("| Window | Stations | Peer's CRPS | default | counts | siting |\n|" + "---|" * 6)
    results = []
    for label, trips, date, start, end in WINDOWS:
        has_feed = trips == inputs.MARCH_2024
        counts = inputs.counts_for(
            trips, date, start, end, stations=inputs.STATION_FEED if has_feed else None
        )
        tried = models | ({"siting": ours(siting.model_dump())} if has_feed else {})
        results.append(marks := {name: cross_validate(counts, f) for name, f in tried.items()})
        changes = [
            change(marks[name], marks["peer"]) if name in marks else ""
            for name in ("default", "counts", "siting")
        ]
        cells = (
            f"{label}, {date} {start}–{end}",
            len(counts),
            f"{marks['peer'].crps.mean():.3f}",
        )
        print("|", " | ".join(map(str, (*cells, *changes))), "|", flush=True)

    print(
        "\n| Model | Windows | CRPS | Against the peer | 90% interval holds | quietest third "
        "| busiest third | Expected / observed |\n|" + "---|" * 8
    )
    for name in (*models, "siting"):
        own = [result for result in results if name in result]
        marks = pooled(own, name)
        shares = (marks.covered, *(marks.covered[marks.third == third] for third in (0, 2)))
        against = "" if name == "peer" else change(marks, pooled(own, "peer"))
        print(
            f"| {name} | {len(own)} | {marks.crps.mean():.3f} | {against} |",
            *(f"{share.mean():.1%} |" for share in shares),
            f"{marks.expected.sum() / marks.observed.sum():.3f} |",
        )
