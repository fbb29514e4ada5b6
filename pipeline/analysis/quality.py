"""What went into a run and how well its model did, as tables."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from pipeline.counts.counting import WindowCounts
from pipeline.demand.model import DemandModel
from pipeline.demand.validation import BASELINES, SCHEMES, Validation
from pipeline.ingest.trips import Trips


def quality_tables(
    trips: Trips, counts: WindowCounts, model: DemandModel, validation: Validation
) -> dict[str, pd.DataFrame]:
    """Those that have any rows."""
    inputs = trips.inputs.assign(layout=trips.inputs["layouts"].map(", ".join))
    tables = {
        "inputs": inputs.rename(columns={"name": "file"})[["file", "size_bytes", "rows", "layout"]],
        "tally": pd.DataFrame(_outcomes(trips), columns=["outcome", "rows"]),
        "excluded": counts.excluded,
        "parameters": pd.DataFrame(_parameters(model.describe()), columns=["parameter", "value"]),
        "scores": pd.DataFrame(_scores(validation)).round(4),
    }
    return {name: table for name, table in tables.items() if len(table)}


def _outcomes(trips: Trips) -> Iterator[tuple[str, int]]:
    """They add up to the rows read."""
    tally = trips.tally
    yield "Kept: station to station", tally.rows_kept - tally.dockless
    if tally.dockless:
        yield "Kept: no station at one end or both", tally.dockless
    yield from ((f"Set aside: {reason}", rows) for reason, rows in tally.set_aside.items())


def _parameters(model: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield "Likelihood", model["likelihood"]
    yield "Scale", model["scale"]
    yield "Parameters", "fitted" if model["fitted"] else "fixed in the config"
    for number, term in enumerate(model["kernel"], 1):
        for key in [key for key in term if key != "type"]:
            words = key.replace("scale_m", "scale, metres").replace("_", " ")
            yield f"Kernel {number} ({term['type']}): {words}", round(term[key], 6)
    yield "Noise variance", round(model["noise"], 6)
    yield "Prior mean", round(model["prior_mean"], 6)
    for name, effect in model["covariate_effects"].items():
        yield f"Effect of {name}", round(effect, 6)
    if model["log_likelihood"] is not None:
        yield "Log likelihood", round(model["log_likelihood"], 2)


def _scores(validation: Validation) -> Iterator[dict[str, Any]]:
    for scheme, methods in validation.scores.items():
        for method, scores in methods.items():
            yield {
                "test": SCHEMES[scheme].capitalize(),
                "method": BASELINES.get(method, "this model").capitalize(),
                **{name: getattr(scores, name) for name in ("mae", "crps", "coverage_90")},
            }
