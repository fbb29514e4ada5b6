"""What went into a run and how well its model did, as tables."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pipeline.counts.station_counts import StationCounts
from pipeline.demand.model import DemandModel
from pipeline.demand.tables import Columns
from pipeline.demand.validation import BASELINES, SCHEMES, Validation
from pipeline.ingest.trips import Tally, Trips


def quality_tables(
    trips: Trips, counts: StationCounts, model: DemandModel, validation: Validation
) -> dict[str, Columns]:
    """Those that have any rows."""
    inputs = [(f.name, f.size_bytes, f.rows, ", ".join(f.layouts)) for f in trips.inputs]
    excluded = [(s.station_id, s.name, s.reason, s.rides) for s in counts.excluded]
    tables = {
        "inputs": _columns(("file", "size_bytes", "rows", "layout"), inputs),
        "tally": _columns(("outcome", "rows"), _outcomes(trips.tally)),
        "excluded": _columns(("station_id", "name", "reason", "rides"), excluded),
        "parameters": _columns(("parameter", "value"), _parameters(model.describe())),
        "scores": _columns(("test", "method", "mae", "crps", "coverage_90"), _scores(validation)),
    }
    return {name: table for name, table in tables.items() if table}


def _columns(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> Columns:
    return dict(zip(names, zip(*rows, strict=True), strict=False))


def _outcomes(tally: Tally) -> Iterator[tuple[str, int]]:
    """They add up to the rows read."""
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


def _scores(validation: Validation) -> Iterator[tuple[str, str, float, float, float]]:
    for scheme, methods in validation.scores.items():
        for method, scores in methods.items():
            test, name = SCHEMES[scheme].capitalize(), BASELINES.get(method, "this model")
            mae, crps, coverage = (
                round(x, 4) for x in (scores.mae, scores.crps, scores.coverage_90)
            )
            yield test, name.capitalize(), mae, crps, coverage
