"""The few lines that end a command."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.counts.inspection import Inspection
    from pipeline.ingest.cache import CacheEntry
    from pipeline.ingest.trips import Trips
    from pipeline.result import MappedWindow, SitesResult


def run_summary(result: "MappedWindow", findings: Iterable[str] = ()) -> Iterator[str]:
    scores = result.validation.scores["leave_one_out"]
    yield result.headline
    yield (
        f"A held-out station is missed by {scores['gp'].mae:.2g} rides on average "
        f"({scores['no_spatial_model'].mae:.2g} with no map); "
        f"{scores['gp'].coverage_90:.0%} fall in their 90% interval."
    )
    yield from (f"Caution: {caution}" for caution in result.cautions)
    yield from filter(None, [*findings, result.scene.advice])
    yield f"Wrote {result.config.output}"
    if result.trips.simulated:
        yield (
            "Simulated trips, not real rides. For real ones add --trips FILE, or run "
            "configs/june30-citibike.yaml."
        )


def sites_summary(result: "SitesResult") -> Iterator[str]:
    sites = result.scores
    scored = (
        f"Scored {len(sites):,} sites. Unranked: {sites['in_water'].sum():,} in water, and "
        f"{(sites['extrapolated'] & ~sites['in_water']).sum():,} beyond what the data supports."
    )
    return run_summary(result, [scored, result.calibration.note])


def inspection_summary(trips: "Trips", found: "Inspection") -> Iterator[str]:
    tally, files = trips.tally, trips.inputs
    if trips.simulated:
        yield "Simulated trips, not real rides"
    yield from (f"File: {file.name} ({file.rows:,} rows)" for file in files.itertuples())
    yield from (f"Caution: {flaw}" for flaw in trips.flaws)
    yield f"Layout: {', '.join(sorted(set().union(*files['layouts'])))}"
    yield f"Days covered: {found.days_label}"
    yield f"Stations: {found.stations:,}, and {len(found.excluded):,} left out of the model"
    for station in found.excluded.itertuples():
        yield f"  {station.station_id} {station.name}: {station.reason} ({station.rides:,} rides)"
    yield f"Rows read: {tally.rows_read:,}"
    yield f"Rows kept: {tally.rows_kept:,}, of which {tally.dockless:,} dockless"
    yield f"Rows set aside: {sum(tally.set_aside.values()):,}"
    yield from (f"  {reason}: {rows:,}" for reason, rows in tally.set_aside.items())


def cache_summary(entries: Sequence["CacheEntry"], total_label: str) -> Iterator[str]:
    for entry in entries:
        yield f"{entry.kind:<10}{entry.size_bytes / 1e6:>9,.1f} MB  {entry.description}"
    yield f"{total_label}: {sum(entry.size_bytes for entry in entries) / 1e6:,.1f} MB"
