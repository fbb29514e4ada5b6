"""Held-out accuracy on real windows. Every model is fitted afresh on each fold's training stations.

Covariates and constants were chosen on 3-8 and 16 March 2024, which are not among these windows.
"""

import warnings
from typing import NamedTuple

import numpy as np
from joblib import Memory
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.model_selection import KFold

from benchmarks import inputs
from pipeline import gp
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
DAYTIME = WINDOWS[:5]  # of those that have a station feed
LAYERS = {
    "jobs_tracts_2019": "jobs",
    "subway_riders_2023": "riders",
    "subway_entrances": None,
    "parks": None,
    "bike_routes_2021": "facilitycl",
    "streets_osm": "class",
}


class Marks(NamedTuple):
    """One entry for each held-out station."""

    crps: np.ndarray
    covered: np.ndarray
    expected: np.ndarray
    observed: np.ndarray
    third: np.ndarray  # 0 to 2, by expected rides within its window


@Memory(inputs.WORK / "peer-fits", verbose=0).cache  # by its arguments
def scikit_learn(x, t, new):
    """On many stations its optimiser starts at the optimum, which saves nine tenths of its time."""
    kernel, options = ConstantKernel() * Matern(nu=1.5) + WhiteKernel(0.3), {}
    if len(x) > 1000:
        start, standard = gp.Prior(gp.matern(1, 1), 0.3), gp.Gaussian((t - t.mean()) / t.std())
        kernel.theta = gp.fit(start, x, standard).posterior.prior.log_parameters
        options = {"optimizer": climb}
    with warnings.catch_warnings(action="ignore"):
        model = GaussianProcessRegressor(kernel, normalize_y=True, **options).fit(x, t)
    return model.predict(new, return_std=True)


def climb(objective, start, bounds):
    """Its own L-BFGS-B, stopped once a tenth's change in any parameter is worth under 0.05."""
    top = minimize(objective, start, jac=True, bounds=bounds, options={"gtol": 0.5})
    return top.x, top.fun


def setups():
    siting = load_config(inputs.ROOT / "configs/siting.yaml", trips="simulated").model.model_dump()
    folder = inputs.SHARED / "data/nyc-layers"
    layers = [{"file": folder / f"{name}.parquet", "property": key} for name, key in LAYERS.items()]
    return {"siting": siting, "layers": siting | {"covariates": [*siting["covariates"], *layers]}}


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
    models = {
        "peer": peer,
        "default": ours({}),
        "counts": ours({"likelihood": "counts"}),
    }
    print("\n### Accuracy\n")
    print(
        "| Window | Stations | Peer's CRPS | default | counts | siting | layers |\n|" + "---|" * 7
    )
    results = []
    for label, trips, date, start, end in WINDOWS:
        has_feed = trips == inputs.MARCH_2024
        counts = inputs.counts_for(
            trips, date, start, end, stations=inputs.STATION_FEED if has_feed else None
        )
        tried = models | {name: ours(setup) for name, setup in setups().items() if has_feed}
        results.append(marks := {name: cross_validate(counts, f) for name, f in tried.items()})
        changes = [
            change(marks[name], marks["peer"]) if name in marks else ""
            for name in ("default", "counts", "siting", "layers")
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
    pools = [(name, name, results) for name in (*models, *setups())]
    pools += [(f"{name}, by day", name, results[: len(DAYTIME)]) for name in setups()]
    for label, name, windows in pools:
        own = [result for result in windows if name in result]
        marks = pooled(own, name)
        shares = (marks.covered, *(marks.covered[marks.third == third] for third in (0, 2)))
        against = "" if name == "peer" else change(marks, pooled(own, "peer"))
        print(
            f"| {label} | {len(own)} | {marks.crps.mean():.3f} | {against} |",
            *(f"{share.mean():.1%} |" for share in shares),
            f"{marks.expected.sum() / marks.observed.sum():.3f} |",
        )
