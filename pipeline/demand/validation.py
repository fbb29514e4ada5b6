"""How well the model predicts stations that it was not shown, beside two plain baselines.

Held-out predictions come in closed form from the one fit, so hyperparameters have seen every
station. benchmarks/accuracy.py refits on training folds alone.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import ndtri

from pipeline import gp
from pipeline.arrays import Floats, Ints
from pipeline.demand.distributions import Forecast, NormalForecast
from pipeline.demand.model import DemandModel

SCHEMES = {"leave_one_out": "a station among others", "spatial_blocks": "a new district"}
BASELINES = {"no_spatial_model": "the citywide average", "inverse_distance": "averaging neighbours"}
_BLOCKS, _LARGEST_BLOCK = 16, 200
_NEIGHBOURS = 8
_FEW_STATIONS = 30
_RUNGS = 48
_BINS, _PAIRS = 18, 60_000  # of the variogram; each bin has as many pairs


@dataclass(frozen=True)
class Scores:
    """In rides per open day."""

    mae: float  # of the median
    crps: float
    coverage_90: float
    expected_over_observed: float | None  # totals; None where the observed total says nothing


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    scores: dict[str, dict[str, Scores]]  # scheme, then "gp" or a baseline
    cautions: tuple[str, ...]
    # Leave-one-out: the `observed` rate, the `predicted` median, a `residual` that is standard
    # normal if the model is right, and its `pit`.
    stations: pd.DataFrame
    # By `distance_m`, half the mean squared difference on the model's scale: `empirical`, `fitted`.
    variogram: pd.DataFrame

    def __repr__(self) -> str:
        own, plain = (self.scores["leave_one_out"][name] for name in ("gp", "inverse_distance"))
        return (
            f"<Validation, leaving out each of {len(self.stations):,} stations: CRPS "
            f"{own.crps:.3g} against {plain.crps:.3g} for averaging neighbours; "
            f"90% intervals hold {own.coverage_90:.0%}>"
        )


def validate(model: DemandModel) -> Validation:
    count, days = model.stations[["count", "open_days"]].to_numpy(float).T
    xy_m = model.network.xy_m
    scale = model.family.scale
    values = scale.from_rides(count / days)

    def baseline(predicted: Floats) -> Forecast:
        sd = max(np.sqrt(np.mean((values - predicted) ** 2)), 1e-3)
        return NormalForecast(predicted, np.full_like(predicted, sd), days, scale)

    def forecasts(groups: Ints, neighbours: tuple[Floats, Ints]) -> dict[str, Forecast]:
        return {
            "gp": model.forecast(model.posterior.held_out(groups), days),
            "no_spatial_model": baseline(_mean_of_others(values, groups)),
            "inverse_distance": baseline(_inverse_distance(values, *neighbours)),
        }

    blocks = _blocks(xy_m)
    schemes = {
        "leave_one_out": forecasts(np.arange(len(count)), model.network.stations.neighbours),
        "spatial_blocks": forecasts(blocks, _neighbours_outside(xy_m, blocks)),
    }
    scores = {
        scheme: {name: score(forecast, count) for name, forecast in models.items()}
        for scheme, models in schemes.items()
    }
    left_out = schemes["leave_one_out"]["gp"]
    uniform = pit(left_out, count, np.random.default_rng(0))
    stations = {
        "observed": count / days,
        "predicted": left_out.quantile(0.5),
        "residual": ndtri(np.clip(uniform, 1e-6, 1 - 1e-6)),
        "pit": uniform,
    }
    cautions, variogram = _cautions(scores, values), _variogram(model, values, days)
    return Validation(scores, cautions, pd.DataFrame(stations), variogram)


def station_table(model: DemandModel, validation: Validation) -> pd.DataFrame:
    """The rows of stations.csv."""
    stations, fitted = model.stations, model.posterior.at_training_points()
    forecast = model.forecast(fitted, stations["open_days"].to_numpy(float))
    surface = {"mean": model.family.to_scale(fitted.mean), "variance": fitted.variance}
    left_out = validation.stations[["predicted", "residual"]]
    estimates = [
        stations["rate"],
        pd.DataFrame(surface),
        forecast.summary((0.05, 0.5, 0.95)),
        left_out.set_axis(["loo_p50", "loo_residual"], axis=1),
    ]
    given = ["station_id", "name", "longitude", "latitude", "count", "open_days"]
    table = pd.concat([stations[given].round(6), *(part.round(5) for part in estimates)], axis=1)
    return table.assign(capacity=pd.Series(np.floor(model.network.capacity)).astype("Int64"))


def score(forecast: Forecast, count: Floats) -> Scores:
    rate = count / forecast.days
    has_total = rate.min() >= 0 and rate.sum() > 0
    return Scores(
        mae=float(np.abs(forecast.quantile(0.5) - rate).mean()),
        crps=float(crps(forecast, count).mean()),
        coverage_90=float(covered(forecast, count).mean()),
        expected_over_observed=float(forecast.expected().sum() / rate.sum()) if has_total else None,
    )


def crps(forecast: Forecast, count: Floats) -> Floats:
    """The sum over whole numbers k of (F(k) - [count <= k])², striding where k is large."""
    low, high = (forecast.quantile(level) * forecast.days for level in (0.001, 0.999))
    rungs = np.linspace(np.arcsinh(low / 4), np.arcsinh(high / 4 + 0.25), _RUNGS)
    edges = np.sort(np.vstack([np.rint(4 * np.sinh(rungs)), count]), axis=0)
    widths = np.diff(edges, axis=0)
    # An even stride has no middle number: rounding to even leans to neither side.
    middles = np.rint(edges[:-1] + np.maximum(widths - 1, 0) / 2)
    misses = forecast.cdf(middles) - (edges[:-1] >= count)
    return np.asarray((widths * misses**2).sum(axis=0) / forecast.days)


def pit(forecast: Forecast, count: Floats, rng: np.random.Generator) -> Floats:
    """The randomised probability integral transform: uniform if the forecasts are right."""
    below, upto = forecast.cdf(count - 1), forecast.cdf(count)
    return below + (upto - below) * rng.random(len(count))


def covered(forecast: Forecast, count: Floats) -> Floats:
    """The chance that each randomised PIT lies in the central 90%."""
    below, upto = forecast.cdf(count - 1), forecast.cdf(count) + 1e-12
    inside = np.clip(upto, 0.05, 0.95) - np.clip(below, 0.05, 0.95)
    return np.asarray(inside / (upto - below))


def _blocks(xy_m: Floats) -> Ints:
    labels = np.empty(len(xy_m), int)
    largest = int(np.clip(np.ceil(len(xy_m) / _BLOCKS), 3, _LARGEST_BLOCK))
    for label, rows in enumerate(gp.compact_groups(xy_m, largest)):
        labels[rows] = label
    return labels


def _mean_of_others(values: Floats, groups: Ints) -> Floats:
    others = len(values) - np.bincount(groups)[groups]
    return np.asarray((values.sum() - np.bincount(groups, values)[groups]) / others)


def _neighbours_outside(xy_m: Floats, groups: Ints) -> tuple[Floats, Ints]:
    count = min(_NEIGHBOURS, len(groups) - np.bincount(groups).max())
    distance_m, rows = np.empty((len(groups), count)), np.empty((len(groups), count), int)
    for group in np.unique(groups):
        inside, outside = groups == group, np.flatnonzero(groups != group)
        tree = KDTree(xy_m[outside], balanced_tree=False)
        distance_m[inside], found = tree.query(xy_m[inside], k=list(range(1, count + 1)))
        rows[inside] = outside[found]
    return distance_m, rows


def _inverse_distance(values: Floats, distance_m: Floats, rows: Ints) -> Floats:
    weights = 1 / np.maximum(distance_m[:, :_NEIGHBOURS], 1) ** 2
    return np.asarray(np.average(values[rows[:, :_NEIGHBOURS]], axis=1, weights=weights))


def _cautions(scores: dict[str, dict[str, Scores]], values: Floats) -> tuple[str, ...]:
    if np.ptp(values) == 0:
        return ("Every station has the same count, so the map is flat and says nothing more.",)
    cautions = [
        f"For {SCHEMES[scheme]}, the model does no better than {BASELINES[name]}."
        for scheme, of in scores.items()
        for name in BASELINES
        if of["gp"].crps >= of[name].crps
    ]
    if (coverage := scores["leave_one_out"]["gp"].coverage_90) < 0.8:
        cautions.append(f"The 90% intervals are too narrow: they hold {coverage:.0%} of stations.")
    if len(values) < _FEW_STATIONS:
        cautions.append(f"With only {len(values)} stations, the map and its scores are rough.")
    return tuple(cautions)


def _variogram(model: DemandModel, values: Floats, days: Floats) -> pd.DataFrame:
    """The fitted curve comes from drawing the same pairs from the model, whatever its family."""
    rng, xy_m = np.random.default_rng(0), model.network.xy_m
    # Random pairs are rarely close, so each station's neighbours are added.
    _, neighbours = model.network.stations.neighbours
    close = np.stack([np.indices(neighbours.shape)[0].ravel(), neighbours.ravel()])
    pairs = np.hstack([close, rng.integers(len(xy_m), size=(2, _PAIRS))])
    distance_m = np.hypot(*(xy_m[pairs[0]] - xy_m[pairs[1]]).T)
    longest_m = np.median(distance_m[-_PAIRS:])
    kept = (pairs[0] != pairs[1]) & (distance_m <= longest_m)
    pairs, distance_m = pairs[:, kept], distance_m[kept]
    bins = np.argsort(np.argsort(distance_m)) * min(_BINS, len(xy_m) // 2) // len(distance_m)

    def average(of: Floats) -> Floats:
        return np.asarray(np.bincount(bins, of) / np.bincount(bins))

    drawn = model.family.draw(_prior_pairs(model, pairs, rng), days[pairs], rng)
    empirical, fitted = (average((a - b) ** 2 / 2) for a, b in (values[pairs], drawn))
    return pd.DataFrame(
        {"distance_m": average(distance_m), "empirical": empirical, "fitted": fitted}
    )


def _prior_pairs(model: DemandModel, pairs: np.ndarray, rng: np.random.Generator) -> Floats:
    """Two stations' noisy values, whose difference has the prior's variance."""
    prior, data = model.posterior.prior, model.posterior.data
    apart = np.linalg.norm(data.x[pairs[0]] - data.x[pairs[1]], axis=1)
    own = np.sqrt(prior.kernel.variance - prior.kernel.at(apart) + prior.noise)
    trend = data.features @ model.posterior.feature_weights
    # They share a level as busy as the data's there, since counts vary with their level.
    level = (model.posterior.held_out().mean - trend)[pairs].mean(axis=0)
    return np.asarray(level + trend[pairs] + own * rng.normal(size=pairs.shape))
