"""One window from start to finish. Read this file first."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from pipeline.config.loading import ConfigSource, Overrides, load_config
from pipeline.config.settings import Config
from pipeline.counts.counting import count_stations
from pipeline.counts.window import Window, days_needed
from pipeline.demand.mapping import default_reach_m, grid_for, make_surface
from pipeline.demand.model import fit_model
from pipeline.demand.sites import read_candidates, score_sites
from pipeline.demand.validation import validate
from pipeline.geo.land import load_geography
from pipeline.ingest.sources import find_files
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
    result = analyse(config.model_copy(update={"output": folder, "baseline": None, "areas": None}))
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
        files = find_files(config.trips, days_needed(window), config.cache, config.bucket)
        trips = load_trips(files, config.reading, config.cache)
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
    return Result(config, trips, counts, model, validation, geography, surface, timings)
