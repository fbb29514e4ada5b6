"""The columns of stations.csv and sites.csv."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.counts.station_counts import StationCounts
from pipeline.demand.model import DemandModel
from pipeline.demand.sites import SiteScores
from pipeline.demand.validation import Validation

Columns = dict[str, Sequence[Any] | np.ndarray]


def station_table(counts: StationCounts, model: DemandModel, validation: Validation) -> Columns:
    stations, fitted = counts.stations, model.posterior.at_training_points()
    forecast = model.forecast(fitted, counts.open_days * 1.0)
    estimates = {
        "rate": validation.observed,
        "mean": model.family.to_scale(fitted.mean),
        "variance": fitted.variance,
        "expected": forecast.expected(),
        **{f"p{level:02}": forecast.quantile(level / 100) for level in (5, 50, 95)},
        "loo_p50": validation.predicted,
        "loo_residual": validation.residual,
    }
    return {
        "station_id": stations.ids,
        "name": stations.names,
        "longitude": stations.longitude.astype(float).round(6),
        "latitude": stations.latitude.astype(float).round(6),
        "count": counts.count,
        "open_days": counts.open_days,
        **{name: values.round(5) for name, values in estimates.items()},
        "capacity": [int(docks) if docks > 0 else None for docks in stations.capacity],
    }


def site_table(scores: SiteScores, station_names: Sequence[str]) -> Columns:
    """The input's columns, then ours."""
    ours: Columns = {
        "expected": scores.expected.round(3),
        **{name: values.round(3) for name, values in scores.quantiles.items()},
        "threshold": np.full(len(scores.rank), scores.threshold),
        "chance": scores.chance.round(4),
        "rank": scores.rank,
        "nearest_station": [station_names[row] for row in scores.nearest_station],
        "nearest_station_m": scores.nearest_station_m.round(1),
        "extrapolated": scores.extrapolated,
    }
    candidates = scores.candidates
    positions = {candidates.fields[field]: field for field in ("longitude", "latitude")}
    theirs: Columns = {}
    for column, heading in enumerate(candidates.header):
        if field := positions.get(column):
            theirs[field] = candidates.numbers(field)
            continue
        while heading in (*theirs, *ours, *positions.values(), "source"):
            heading = f"input_{heading}"
        theirs[heading] = [row[column] for row in candidates.rows]
    return theirs | ours
