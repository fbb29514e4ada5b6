"""The record of a run: what went in, what was fitted, and how well it did."""

from dataclasses import asdict
from typing import Any

from pipeline import __version__
from pipeline.config.settings import Config
from pipeline.render.tiles import redact
from pipeline.result import MappedWindow

FORMAT_VERSION = 1


def describe(result: MappedWindow) -> dict[str, Any]:
    trips, counts, grid = result.trips, result.focus_counts, result.surface.grid
    return {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "simulated": trips.simulated,
        "source": trips.credit,
        "config": resolved(result.config),
        "inputs": trips.inputs.to_dict("records"),
        "tally": asdict(trips.tally),
        "window": {
            "dates": [day.isoformat() for day in counts.window.dates],
            "missing_days": [day.isoformat() for day in counts.missing_days],
            "hours": counts.window.hours_label,
            "measure": counts.measure,
            "rides": int(counts.stations["count"].sum()),
            "dockless": counts.dockless,
            "stations": len(counts.stations),
        },
        "excluded_stations": result.counts.excluded.to_dict("records"),
        "model": result.model.describe(),
        "scores": {
            scheme: {name: asdict(scores) for name, scores in models.items()}
            for scheme, models in result.validation.scores.items()
        },
        "cautions": result.cautions,
        **result.findings,
        "grid": {"epsg": grid.projection.epsg, "cell_m": grid.cell_m, "shape": grid.shape},
        "timings_s": result.timings,
    }


def resolved(config: Config) -> dict[str, Any]:
    """Every setting, less any keys or passwords in its URLs."""
    settings = config.model_dump(mode="json", by_alias=True)
    if config.map.tiles:
        settings["map"]["tiles"] = redact(config.map.tiles)
    if "@" in config.download.url or "?" in config.download.url:
        settings["download"]["url"] = redact(config.download.url)
    return settings
