"""From a config's settings to windows, and to the days that must be read for them."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from pipeline.analysis.like_days import candidate_days
from pipeline.config.settings import Config
from pipeline.config.when import Hours, WindowSettings
from pipeline.counts.window import DAY, Window, days_needed
from pipeline.errors import ConfigError


def window_of(hours: Hours, dates: Iterable[date]) -> Window:
    """These hours on those of `dates` that fall on a chosen weekday."""
    end = hours.end + DAY * (hours.end < hours.start)
    return Window(hours.among(dates), hours.start, end, hours.riders, hours.bikes)


def dated_window(settings: WindowSettings) -> Window:
    if not settings.chosen:
        raise ConfigError("This config has a schedule, not a date. Use batch, or give --date.")
    window = window_of(settings, settings.chosen)
    return replace(window, allow_missing_days=settings.allow_missing_days)


def days_read(config: Config, window: Window) -> tuple[date, ...]:
    """Every day that a run of this window reads, the baseline's included."""
    others = set(config.baseline.dates if config.baseline else ())
    if config.baseline and config.baseline.like_days:
        others = candidate_days(window.dates, config.baseline.like_days)
    return days_needed(replace(window, dates=(*window.dates, *others)))
