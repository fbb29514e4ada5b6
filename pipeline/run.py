"""One window from start to finish. Read this file first."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Unpack

from pipeline.analysis.areas import area_table, read_areas
from pipeline.analysis.comparison import compare
from pipeline.analysis.hours import hourly_bands
from pipeline.config.loading import ConfigSource, Overrides, load_config
from pipeline.config.settings import Config
from pipeline.counts.window import Window, days_needed
from pipeline.days import dated_window, days_read
from pipeline.demand.points import Points
from pipeline.demand.sites import score_sites
from pipeline.demand.validation import validate
from pipeline.errors import NotCovered
from pipeline.ingest.trips import Trips
from pipeline.outputs import SITE_OUTPUTS, write_outputs
from pipeline.progress import Timings, stage
from pipeline.render.scene import Scene
from pipeline.render.tiles import fetch_tiles
from pipeline.result import FittedWindow, Result, SitesResult
from pipeline.stages import count_as_set, fit, read_as_set


def run(source: ConfigSource = None, **overrides: Unpack[Overrides]) -> Result:
    """What `python -m pipeline run` does."""
    result = analyse(source, **overrides)
    write_outputs(result, result.config.output)
    return result


def analyse(source: ConfigSource = None, **overrides: Unpack[Overrides]) -> Result:
    """The result of a run, with no output files."""
    config, timings = load_config(source, **overrides), Timings()
    return analyse_window(config, *_read(config, timings), timings)


def analyse_window(config: Config, trips: Trips, window: Window, timings: Timings) -> Result:
    fitted = _fit_window(config, trips, window, timings)
    counts, model, surface = fitted.counts, fitted.model, fitted.surface
    areas = comparison = hourly = None
    if settings := config.areas:
        with stage(timings, "areas", "Adding up the areas"):
            shapes = read_areas(settings.file, settings.name, surface.grid.projection)
            areas = area_table(counts, surface, shapes, settings.walk_m)
    if baseline := config.baseline:
        with stage(timings, "comparison", "Comparing with the baseline"):
            comparison = compare(trips, counts, baseline.dates, baseline.like_days, surface.grid)
    if config.map.hourly:
        with stage(timings, "hourly", "Mapping each hour"):
            hourly = hourly_bands(counts, model, surface.grid)
    return Result(**vars(fitted), areas=areas, comparison=comparison, hourly=hourly)


def run_sites(
    source: ConfigSource, candidates: Points, **overrides: Unpack[Overrides]
) -> SitesResult:
    """What `python -m pipeline sites` does."""
    config, timings = load_config(source, **overrides), Timings()
    folder = config.output if overrides.get("out") else config.output / "sites"
    config = config.model_copy(update={"output": folder, "baseline": None})
    fitted = _fit_window(config, *_read(config, timings), timings)
    with stage(timings, "sites", "Scoring the sites"):
        scores = score_sites(
            fitted.model, candidates, reach_m=fitted.surface.reach_m, threshold=config.threshold
        )
    result = SitesResult(**vars(fitted), scores=scores)
    write_outputs(result, folder, SITE_OUTPUTS)
    return result


def _fit_window(config: Config, trips: Trips, window: Window, timings: Timings) -> FittedWindow:
    with stage(timings, "counts", "Counting rides"):
        counts = count_as_set(config, trips, window)
    with stage(timings, "fit", f"Fitting the model to {len(counts.stations):,} stations"):
        model = fit(counts.stations, **dict(config.model))
    with stage(timings, "validation", "Predicting held-out stations"):
        validation = validate(model)
    with stage(timings, "surface", "Computing the surface"):
        surface = model.surface(**config.map.grid, seed=config.seed, threshold=config.threshold)
    look = config.map
    scene = Scene(
        surface,
        counts.window,
        title=look.title,
        source=look.source or trips.credit,
        simulated=trips.simulated,
        colour_range=look.range,
        tiles=fetch_tiles(look.tiles, surface.grid, config.cache) if look.tiles else None,
    )
    return FittedWindow(config, trips, counts, model, validation, surface, scene, timings)


def trips_of(
    config: Config, days: Sequence[date] | None, sources: Sequence[Path] | None = None
) -> Trips:
    """The config's trips, or other files read in the same way."""
    settings = config.model_copy(update={"trips": tuple(map(str, sources))}) if sources else config
    return read_as_set(settings, config.cache, days, config.input_files)


def _read(config: Config, timings: Timings) -> tuple[Trips, Window]:
    """Like days may reach back past the first month published, and are then done without."""
    window = dated_window(config.window)
    days, first_month = days_read(config, window), days_needed(window)[0].replace(day=1)
    with stage(timings, "ingest", "Reading trips"):
        while True:
            try:
                return trips_of(config, days), window
            except NotCovered:
                if days[0] >= first_month or not (config.baseline and config.baseline.like_days):
                    raise
                days = tuple(day for day in days if day.replace(day=1) > days[0])
