"""How well the model predicts stations that it was not shown, beside two plain baselines.

Held-out predictions come in closed form from the one fit, so hyperparameters have seen every
station. benchmarks/accuracy.py refits on training folds alone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri

from pipeline.arrays import Floats, Ints
from pipeline.counts.station_counts import StationCounts
from pipeline.demand.forecast import Forecast, NormalForecast
from pipeline.demand.model import DemandModel
from pipeline.demand.scores import Scores, pit, score
from pipeline.demand.variogram import Variogram, variogram
from pipeline.gp.data import compact_groups

SCHEMES = {"leave_one_out": "a station among others", "spatial_blocks": "a new district"}
BASELINES = {"no_spatial_model": "the citywide average", "inverse_distance": "averaging neighbours"}
_BLOCKS, _LARGEST_BLOCK = 16, 200
_NEIGHBOURS = 8
_FEW_STATIONS = 30


@dataclass(frozen=True)
class Validation:
    """Arrays are leave-one-out, one entry a station; rides are per open day."""

    scores: dict[str, dict[str, Scores]]  # scheme, then "gp" or a baseline
    cautions: tuple[str, ...]
    observed: Floats
    predicted: Floats  # the median
    residual: Floats  # standard normal if the model is right
    pit: Floats
    variogram: Variogram


def validate(model: DemandModel, counts: StationCounts) -> Validation:
    count, days, xy_m = counts.count * 1.0, counts.open_days * 1.0, model.network.xy_m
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
    return Validation(
        scores=scores,
        cautions=_cautions(model, scores, values),
        observed=count / days,
        predicted=left_out.quantile(0.5),
        residual=ndtri(np.clip(uniform, 1e-6, 1 - 1e-6)),
        pit=uniform,
        variogram=variogram(model, values, days),
    )


def _blocks(xy_m: Floats) -> Ints:
    labels = np.empty(len(xy_m), int)
    largest = int(np.clip(np.ceil(len(xy_m) / _BLOCKS), 3, _LARGEST_BLOCK))
    for label, rows in enumerate(compact_groups(xy_m, largest)):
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


def _cautions(
    model: DemandModel, scores: dict[str, dict[str, Scores]], values: Floats
) -> tuple[str, ...]:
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
