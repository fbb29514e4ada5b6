"""The few lines that end a command."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.result import Result


def run_summary(result: "Result") -> Iterator[str]:
    counts, scores = result.counts, result.validation.scores["leave_one_out"]
    window, noun = counts.window, "net returns" if counts.measure == "net" else counts.measure
    yield (
        f"{window.date_label}, {window.hours_label}: {counts.count.sum():,} "
        f"{'simulated ' * result.trips.simulated}{noun} at {len(counts.stations):,} stations."
    )
    yield (
        f"A held-out station is missed by {scores['gp'].mae:.2g} rides on average "
        f"({scores['no_spatial_model'].mae:.2g} with no map); "
        f"{scores['gp'].coverage_90:.0%} fall in their 90% interval."
    )
    yield from (f"Caution: {caution}" for caution in result.validation.cautions)
    if sites := result.site_scores:
        yield f"Scored {len(sites.rank):,} sites; {sites.extrapolated.sum():,} are extrapolated."
    yield f"Wrote {result.config.output}"
    if result.trips.simulated:
        yield (
            "Simulated trips, not real rides. For real ones add --trips FILE, or run "
            "configs/june30-citibike.yaml."
        )
