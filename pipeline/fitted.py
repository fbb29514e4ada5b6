"""The first half of every command: read the trips, count a window, fit and validate the model.

Nothing here draws, so the command line can load the drawing libraries meanwhile.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.background import in_background
from pipeline.config.settings import Config
from pipeline.counts.counting import WindowCounts
from pipeline.counts.window import Window, days_needed
from pipeline.days import dated_window, days_read
from pipeline.demand.validation import Validation, validate
from pipeline.errors import NotCovered
from pipeline.ingest.trips import Trips
from pipeline.progress import Timings, advance, stage
from pipeline.stages import Model, count_as_set, fit, read_as_set

Setup = Callable[[Config, pd.DataFrame], dict[str, Any]]  # gives the keywords of `fit`


@dataclass(frozen=True, repr=False, eq=False)
class FittedWindow:
    config: Config
    trips: Trips
    counts: WindowCounts
    model: Model
    validation: Validation
    timings: Timings


def as_configured(config: Config, _: pd.DataFrame) -> dict[str, Any]:
    return dict(config.model)


def fit_config(
    config: Config, setup: Setup = as_configured, meanwhile: Callable[[Trips], object] | None = None
) -> FittedWindow:
    window, timings = dated_window(config.window), Timings()
    with stage(timings, "ingest", "Reading trips"):
        trips = _trips_for(config, window)
    if meanwhile is None:
        return fit_window(config, trips, window, timings, setup)
    advance("Counting rides and fitting the model")
    with in_background(partial(_count_and_fit, config, trips, window, timings, setup)) as fitted:
        meanwhile(trips)
        return FittedWindow(config, trips, *fitted())


def fit_window(
    config: Config, trips: Trips, window: Window, timings: Timings, setup: Setup = as_configured
) -> FittedWindow:
    return FittedWindow(config, trips, *_count_and_fit(config, trips, window, timings, setup))


def _count_and_fit(
    config: Config, trips: Trips, window: Window, timings: Timings, setup: Setup
) -> tuple[WindowCounts, Model, Validation, Timings]:
    with stage(timings, "counts", "Counting rides"):
        counts = count_as_set(config, trips, window)
    with stage(timings, "fit", f"Fitting the model to {len(counts.stations):,} stations"):
        model = fit(counts.stations, **setup(config, counts.stations))
    with stage(timings, "validation", "Predicting held-out stations"):
        return counts, model, validate(model), timings


def trips_of(
    config: Config, days: Sequence[date] | None, sources: Sequence[Path] | None = None
) -> Trips:
    """The config's trips, or other files read in the same way."""
    settings = config.model_copy(update={"trips": tuple(map(str, sources))}) if sources else config
    return read_as_set(settings, config.cache, days, config.input_files)


def _trips_for(config: Config, window: Window) -> Trips:
    """Like days may reach back past the first month published, and are then done without."""
    days, first_month = days_read(config, window), days_needed(window)[0].replace(day=1)
    while True:
        try:
            return trips_of(config, days)
        except NotCovered:
            if days[0] >= first_month or not (config.baseline and config.baseline.like_days):
                raise
            days = tuple(day for day in days if day.replace(day=1) > days[0])
