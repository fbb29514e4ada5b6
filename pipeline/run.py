"""One window from start to finish. Read this file first."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Unpack, cast

import pandas as pd
from geopandas import GeoDataFrame

from pipeline.analysis.areas import area_table, read_areas
from pipeline.analysis.comparison import compare
from pipeline.analysis.focus import Focus, find_focus
from pipeline.analysis.groups import compare_groups
from pipeline.analysis.hours import hourly_bands
from pipeline.config.loading import ConfigSource, Overrides, load_config
from pipeline.config.settings import Config, PlanSettings
from pipeline.counts.inspection import daily_rides
from pipeline.counts.window import Window, days_needed
from pipeline.days import dated_window, days_read
from pipeline.demand.covariates import best_setup
from pipeline.demand.points import Points
from pipeline.demand.residents import load_residents
from pipeline.demand.sites import score_sites
from pipeline.demand.surface import Surface
from pipeline.demand.validation import validate
from pipeline.errors import ConfigError, NotCovered
from pipeline.geo.projection import Projection
from pipeline.ingest.trips import Trips
from pipeline.outputs import PLAN_OUTPUTS, SITE_OUTPUTS, write_outputs
from pipeline.planning.calibration import Calibration, calibrate
from pipeline.planning.closures import find_closures
from pipeline.planning.diversion import split_rides
from pipeline.planning.plan import make_plan
from pipeline.progress import Timings, stage
from pipeline.render.overlays import read_overlays
from pipeline.render.scene import Scene
from pipeline.render.tiles import fetch_tiles
from pipeline.result import FittedWindow, PlanResult, Result, SitesResult
from pipeline.stages import count_as_set, fit, read_as_set

BACKDROP_CELLS = 25_000
CLOSURE_SPAN = timedelta(days=45)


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
    counts, model, surface, focus = fitted.counts, fitted.model, fitted.surface, fitted.scene.focus
    areas = comparison = groups = hourly = None
    if config.areas:
        with stage(timings, "areas", "Adding up the areas"):
            homes = config.residents and _residents(config, surface.grid.projection)
            areas = area_table(counts, surface, fitted.outlines, config.areas.walk_m, focus, homes)
    if baseline := config.baseline:
        with stage(timings, "comparison", "Comparing with the baseline"):
            comparison = compare(trips, counts, baseline.dates, baseline.like_days, surface, focus)
    if pair := config.compare:
        with stage(timings, "groups", "Comparing the groups"):
            groups = compare_groups(counts, pair.by, getattr(pair, pair.by), model, surface, focus)
    if config.map.hourly:
        with stage(timings, "hourly", "Mapping each hour"):
            hourly = hourly_bands(counts, model, surface.grid)
    return Result(**vars(fitted), areas=areas, comparison=comparison, groups=groups, hourly=hourly)


def run_sites(
    source: ConfigSource, candidates: Points, **overrides: Unpack[Overrides]
) -> SitesResult:
    """What `python -m pipeline sites` does."""
    config, timings = _for_sites("sites", source, overrides), Timings()
    fitted = _fit_window(config, *_read(config, timings), timings)
    model, surface, calibration = fitted.model, fitted.surface, _diversion(fitted)
    with stage(timings, "sites", "Scoring the sites"):
        scores = score_sites(
            model,
            candidates,
            reach_m=surface.reach_m,
            threshold=config.threshold,
            geography=surface.geography,
        )
        scores = split_rides(scores, model, calibration, surface.geography.water)
    result = SitesResult(**vars(fitted), scores=scores, calibration=calibration)
    inputs = [Path(candidates)] if isinstance(candidates, str | Path) else []
    write_outputs(result, config.output, SITE_OUTPUTS, inputs=inputs)
    return result


def run_plan(source: ConfigSource, add: int | None = None, **keys: Any) -> PlanResult:
    """What `python -m pipeline plan` does. The keywords are `run`'s, and a config's `plan` keys."""
    asked = {key: keys.pop(key) for key in PlanSettings.model_fields if key in keys}
    overrides = cast(Overrides, keys | {"plan": asked | {"add": add}})
    config, timings = _for_sites("plan", source, overrides), Timings()
    if not config.plan.add:
        raise ConfigError("Say how many stations to add, with --add N.")
    fitted = _fit_window(config, *_read(config, timings), timings, _best_for_siting)
    surface, calibration = fitted.surface, _diversion(fitted)
    with stage(timings, "plan", f"Choosing {config.plan.add:,} sites"):
        rules = dict(config.plan)
        if rules["within"] is None and (focus := fitted.scene.focus):
            rules["within"] = GeoDataFrame(geometry=[focus.shape], crs=surface.crs)
        plan = make_plan(
            fitted.model,
            calibration,
            surface.geography,
            **rules,
            residents=_residents(config, surface.grid.projection),
            reach_m=surface.reach_m,
            seed=config.seed,
        )
    result = PlanResult(**vars(fitted), plan=plan)
    write_outputs(result, config.output, PLAN_OUTPUTS)
    return result


def _for_sites(name: str, source: ConfigSource, overrides: Overrides) -> Config:
    """The surface is only a backdrop to sites, and needs fewer cells."""
    config = load_config(source, **overrides)
    cells = config.map.cells if "cells" in config.map.model_fields_set else BACKDROP_CELLS
    look = config.map.model_copy(update={"cells": cells})
    folder = config.output if overrides.get("out") else config.output / name
    return config.model_copy(update={"output": folder, "baseline": None, "map": look})


def _as_configured(config: Config, _: pd.DataFrame) -> dict[str, Any]:
    return dict(config.model)


def _best_for_siting(config: Config, stations: pd.DataFrame) -> dict[str, Any]:
    """Unless the config chooses more of the model than its covariates."""
    if config.model.model_fields_set - {"covariates"} or config.measure == "net":
        return dict(config.model)
    own = [covariate.model_dump() for covariate in config.model.covariates]
    return best_setup(stations, own + ([dict(config.residents)] if config.residents else []))


def _diversion(fitted: FittedWindow) -> Calibration:
    """From the closures in the days around the window, of those that have been read."""
    with stage(fitted.timings, "diversion", "Looking for closed stations"):
        first, last = fitted.counts.window.dates[0], fitted.counts.window.dates[-1]
        days = pd.date_range(first - CLOSURE_SPAN, last + CLOSURE_SPAN).date
        daily = daily_rides(fitted.trips, days, fitted.counts.choices)
        closures = find_closures(daily, fitted.surface.grid.projection)
        return calibrate(closures, fitted.surface.geography.water)


def _residents(config: Config, projection: Projection) -> GeoDataFrame | None:
    if own := config.residents:
        return load_residents(own.file, projection, own.property)
    return load_residents(None, projection)


def _fit_window(
    config: Config,
    trips: Trips,
    window: Window,
    timings: Timings,
    setup: Callable[[Config, pd.DataFrame], dict[str, Any]] = _as_configured,
) -> FittedWindow:
    with stage(timings, "counts", "Counting rides"):
        counts = count_as_set(config, trips, window)
    with stage(timings, "fit", f"Fitting the model to {len(counts.stations):,} stations"):
        model = fit(counts.stations, **setup(config, counts.stations))
    with stage(timings, "validation", "Predicting held-out stations"):
        validation = validate(model)
    with stage(timings, "surface", "Computing the surface"):
        grid, projection = config.map.grid, model.network.projection
        outlines = focus = None
        if areas := config.areas:
            outlines = read_areas(
                areas.file, areas.name, projection, areas.model_dump()["residents"]
            )
        if config.focus is not None:
            focus = find_focus(config.focus, counts, projection, outlines)
            grid["extent"] = grid["extent"] or focus.extent(
                grid["reach_m"] or model.network.reach_m
            )
        surface = model.surface(**grid, seed=config.seed, threshold=config.threshold)
    scene = _scene(config, trips, counts.window, surface, focus)
    return FittedWindow(config, trips, counts, model, validation, surface, scene, outlines, timings)


def _scene(
    config: Config, trips: Trips, window: Window, surface: Surface, focus: Focus | None
) -> Scene:
    look, tile_cache = config.map, config.cache if config.map.tile_cache else None
    return Scene(
        surface,
        window,
        title=look.title,
        source=look.source or trips.credit,
        simulated=trips.simulated,
        colour_range=look.range,
        tiles=fetch_tiles(look.tiles, surface, tile_cache) if look.tiles else None,
        overlays=read_overlays([*map(dict, look.overlays)], surface.grid),
        focus=focus,
        page=look.page,
    )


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
