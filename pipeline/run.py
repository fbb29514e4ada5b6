"""One window from start to finish. Read this file first."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from pipeline.analysis.areas import area_table
from pipeline.analysis.comparison import compare
from pipeline.analysis.hours import hourly_bands
from pipeline.config.loading import ConfigSource, Overrides, load_config
from pipeline.config.settings import Config
from pipeline.counts.counting import count_stations
from pipeline.counts.window import Window, days_needed
from pipeline.demand.mapping import default_reach_m, grid_for, make_surface
from pipeline.demand.model import fit_model
from pipeline.demand.sites import read_candidates, score_sites
from pipeline.demand.validation import validate
from pipeline.errors import NotCovered
from pipeline.geo.land import load_geography
from pipeline.ingest.sources import TripFiles, find_files
from pipeline.ingest.trips import Trips, load_trips
from pipeline.outputs import SITE_OUTPUTS, write_outputs
from pipeline.progress import Timings, stage
from pipeline.result import Result


def run(source: ConfigSource, **overrides: Unpack[Overrides]) -> Result:
    """What `python -m pipeline run` does."""
    result = analyse(source, **overrides)
    write_outputs(result, result.config.output)
    return result


def run_sites(
    source: ConfigSource, candidates: str | Path, **overrides: Unpack[Overrides]
) -> Result:
    """What `python -m pipeline sites` does."""
    config = load_config(source, **overrides)
    folder = config.output if overrides.get("out") else config.output / "sites"
    no_hours = config.map.model_copy(update={"hourly": False})
    no_extras = {"baseline": None, "areas": None, "map": no_hours}
    result = analyse(config.model_copy(update={"output": folder, **no_extras}))
    threshold = config.threshold
    if threshold is None:
        threshold = round(float(np.median(result.validation.observed)), 3)
    with stage(result.timings, "sites", "Scoring the sites"):
        table = read_candidates(Path(candidates))
        scores = score_sites(result.model, table, result.surface.reach_m, threshold)
    result = replace(result, site_scores=scores)
    write_outputs(result, folder, SITE_OUTPUTS)
    return result


def analyse(source: ConfigSource, **overrides: Unpack[Overrides]) -> Result:
    """The result of a run, with no output files."""
    config = load_config(source, **overrides)
    window, timings = config.only_window(), Timings()
    with stage(timings, "ingest", "Reading trips"):
        trips = load_trips(_files(config, window), config.reading, config.cache)
    return analyse_window(config, trips, window, timings)


def analyse_window(config: Config, trips: Trips, window: Window, timings: Timings) -> Result:
    with stage(timings, "counts", "Counting rides"):
        counts = count_stations(trips, window, config.measure)
    with stage(timings, "fit", f"Fitting the model to {len(counts.stations):,} stations"):
        model = fit_model(counts, config.model)
    with stage(timings, "validation", "Predicting held-out stations"):
        validation = validate(model, counts)
    with stage(timings, "surface", "Computing the surface"):
        network, settings = model.network, config.map
        reach_m = settings.reach_m or default_reach_m(network)
        geography = load_geography(network.projection, network.xy_m, settings.land)
        surface = make_surface(
            model,
            grid_for(network, settings.extent, reach_m, settings.cells),
            geography if settings.mask else None,
            reach_m,
            seed=config.seed,
            quantiles=settings.quantiles,
            threshold=config.threshold,
        )
    result = Result(config, trips, counts, model, validation, geography, surface, timings)
    return _with_extras(result)


def _with_extras(result: Result) -> Result:
    """The parts of the report that the config asks for."""
    config, counts, model, grid = result.config, result.counts, result.model, result.surface.grid
    if areas := config.areas:
        with stage(result.timings, "areas", "Adding up the areas"):
            water = result.geography.water
            table = area_table(areas.file, areas.name, areas.walk_m, counts, model.network, water)
            result = replace(result, areas=table)
    if baseline := config.baseline:
        with stage(result.timings, "comparison", "Comparing with the baseline"):
            comparison = compare(result.trips, counts, baseline.dates, baseline.like_days, grid)
            result = replace(result, comparison=comparison)
    if config.map.hourly:
        with stage(result.timings, "hourly", "Mapping each hour"):
            result = replace(result, hourly=hourly_bands(counts, model, grid))
    return result


def _files(config: Config, window: Window) -> TripFiles:
    """Like days may reach back past the first month published, and are then done without."""
    days, first_month = config.days_needed(window), days_needed(window)[0].replace(day=1)
    while True:
        try:
            return find_files(config.trips, days, config.cache, config.bucket)
        except NotCovered:
            if days[0] >= first_month or not (config.baseline and config.baseline.like_days):
                raise
            days = tuple(day for day in days if day.replace(day=1) > days[0])
