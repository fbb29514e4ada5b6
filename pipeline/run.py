"""One window from start to finish. Read this file first, and then fitted.py."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Unpack, cast

import pandas as pd
from geopandas import GeoDataFrame

from pipeline.analysis.areas import area_table, read_areas
from pipeline.analysis.comparison import compare
from pipeline.analysis.focus import find_focus
from pipeline.analysis.groups import compare_groups
from pipeline.analysis.hours import hourly_bands
from pipeline.background import side_by_side
from pipeline.config.loading import ConfigSource, Overrides, load_config
from pipeline.config.settings import Config, PlanSettings
from pipeline.counts.inspection import daily_rides
from pipeline.demand.covariates import best_setup
from pipeline.demand.points import Points
from pipeline.demand.residents import load_residents
from pipeline.demand.sites import score_sites
from pipeline.errors import ConfigError
from pipeline.fitted import FittedWindow, fit_config
from pipeline.outputs import PLAN_OUTPUTS, SITE_OUTPUTS, write_outputs
from pipeline.planning.calibration import Calibration, calibrate
from pipeline.planning.closures import find_closures
from pipeline.planning.diversion import split_rides
from pipeline.planning.plan import make_plan
from pipeline.progress import stage
from pipeline.render.overlays import read_overlays
from pipeline.render.scene import Scene
from pipeline.render.tiles import fetch_tiles
from pipeline.result import MappedWindow, PlanResult, Result, SitesResult

BACKDROP_CELLS = 25_000
CLOSURE_SPAN = timedelta(days=45)


def run(source: ConfigSource = None, **overrides: Unpack[Overrides]) -> Result:
    """What `python -m pipeline run` does."""
    return run_fitted(fit_config(load_config(source, **overrides)))


def analyse(source: ConfigSource = None, **overrides: Unpack[Overrides]) -> Result:
    """The result of a run, with no output files."""
    return analyse_fitted(fit_config(load_config(source, **overrides)))


def run_fitted(fitted: FittedWindow) -> Result:
    result = analyse_fitted(fitted)
    write_outputs(result, result.config.output)
    return result


def analyse_fitted(fitted: FittedWindow) -> Result:
    """The surface, and then side by side whatever else the config asks for."""
    mapped, config, trips, counts = _map(fitted), fitted.config, fitted.trips, fitted.counts
    model, surface, focus = mapped.model, mapped.surface, mapped.scene.focus
    tasks: dict[str, Callable[[], Any]] = {}
    if areas := config.areas:
        homes = _residents(mapped) if config.residents else None
        tasks["areas"] = partial(
            area_table, counts, surface, mapped.outlines, areas.walk_m, focus, homes
        )
    if baseline := config.baseline:
        tasks["comparison"] = partial(
            compare, trips, counts, baseline.dates, baseline.like_days, surface, focus
        )
    if pair := config.compare:
        tasks["groups"] = partial(
            compare_groups, counts, pair.by, getattr(pair, pair.by), surface, focus
        )
    if config.map.hourly:
        tasks["hourly"] = partial(hourly_bands, counts, model, surface)
    with stage(fitted.timings, "analysis", "Analysing the window"):
        found = dict(zip(tasks, side_by_side([*tasks.values()]), strict=True))
    return Result(**vars(mapped), **found)


def run_sites(
    source: ConfigSource, candidates: Points, **overrides: Unpack[Overrides]
) -> SitesResult:
    """What `python -m pipeline sites` does."""
    config = _for_sites("sites", source, overrides)
    mapped = _map(fit_config(config))
    model, surface, calibration = mapped.model, mapped.surface, _diversion(mapped)
    with stage(mapped.timings, "sites", "Scoring the sites"):
        scores = score_sites(
            model,
            candidates,
            reach_m=surface.reach_m,
            threshold=config.threshold,
            geography=surface.geography,
        )
        scores = split_rides(scores, model, calibration, surface.geography.water)
    result = SitesResult(**vars(mapped), scores=scores, calibration=calibration)
    inputs = [Path(candidates)] if isinstance(candidates, str | Path) else []
    write_outputs(result, config.output, SITE_OUTPUTS, inputs=inputs)
    return result


def run_plan(source: ConfigSource, add: int | None = None, **keys: Any) -> PlanResult:
    """What `python -m pipeline plan` does. The keywords are `run`'s, and a config's `plan` keys."""
    asked = {key: keys.pop(key) for key in PlanSettings.model_fields if key in keys}
    config = _for_sites("plan", source, cast(Overrides, keys | {"plan": asked | {"add": add}}))
    if not config.plan.add:
        raise ConfigError("Say how many stations to add, with --add N.")
    mapped = _map(fit_config(config, _best_for_siting))
    surface, calibration, rules = mapped.surface, _diversion(mapped), dict(config.plan)
    if rules["within"] is None and (focus := mapped.scene.focus):
        rules["within"] = GeoDataFrame(geometry=[focus.shape], crs=surface.crs)
    with stage(mapped.timings, "plan", f"Choosing {config.plan.add:,} sites"):
        plan = make_plan(
            mapped.model,
            calibration,
            surface.geography,
            **rules,
            residents=_residents(mapped),
            reach_m=surface.reach_m,
            seed=config.seed,
        )
    result = PlanResult(**vars(mapped), plan=plan)
    write_outputs(result, config.output, PLAN_OUTPUTS)
    return result


def _map(fitted: FittedWindow) -> MappedWindow:
    config, trips, network = fitted.config, fitted.trips, fitted.model.network
    look, grid, outlines, focus = config.map, config.map.grid, None, None
    with stage(fitted.timings, "surface", "Computing the surface"):
        if areas := config.areas:
            residents = areas.model_dump()["residents"]
            outlines = read_areas(areas.file, areas.name, network.projection, residents)
        if config.focus is not None:
            focus = find_focus(config.focus, fitted.counts, network.projection, outlines)
            grid["extent"] = look.extent or focus.extent(look.reach_m or network.reach_m)
        surface = fitted.model.surface(**grid, seed=config.seed, threshold=config.threshold)
    tile_cache = config.cache if look.tile_cache else None
    scene = Scene(
        surface,
        fitted.counts.window,
        title=look.title,
        source=look.source or trips.credit,
        simulated=trips.simulated,
        colour_range=look.range,
        tiles=fetch_tiles(look.tiles, surface, tile_cache) if look.tiles else None,
        overlays=read_overlays([*map(dict, look.overlays)], surface.grid),
        focus=focus,
        page=look.page,
    )
    return MappedWindow(**vars(fitted), surface=surface, scene=scene, outlines=outlines)


def _for_sites(name: str, source: ConfigSource, overrides: Overrides) -> Config:
    """The surface is only a backdrop to sites, and needs fewer cells."""
    config = load_config(source, **overrides)
    cells = config.map.cells if "cells" in config.map.model_fields_set else BACKDROP_CELLS
    look = config.map.model_copy(update={"cells": cells})
    folder = config.output if overrides.get("out") else config.output / name
    return config.model_copy(update={"output": folder, "baseline": None, "map": look})


def _best_for_siting(config: Config, stations: pd.DataFrame) -> dict[str, Any]:
    """Unless the config chooses more of the model than its covariates."""
    if config.model.model_fields_set - {"covariates"} or config.measure == "net":
        return dict(config.model)
    own = [covariate.model_dump() for covariate in config.model.covariates]
    return best_setup(stations, own + ([dict(config.residents)] if config.residents else []))


def _diversion(fitted: MappedWindow) -> Calibration:
    """From the closures in the days around the window, of those that have been read."""
    with stage(fitted.timings, "diversion", "Looking for closed stations"):
        first, last = fitted.counts.window.dates[0], fitted.counts.window.dates[-1]
        days = pd.date_range(first - CLOSURE_SPAN, last + CLOSURE_SPAN).date
        daily = daily_rides(fitted.trips, days, fitted.counts.choices)
        closures = find_closures(daily, fitted.surface.grid.projection)
        return calibrate(closures, fitted.surface.geography.water)


def _residents(mapped: MappedWindow) -> GeoDataFrame | None:
    own, projection = mapped.config.residents, mapped.surface.grid.projection
    return (
        load_residents(own.file, projection, own.property)
        if own
        else load_residents(None, projection)
    )
