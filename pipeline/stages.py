"""The stages as a notebook calls them. Their keywords are a config's keys, checked alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd
from geopandas import GeoDataFrame

from pipeline.config.loading import checked, default_cache
from pipeline.config.model import ModelSettings
from pipeline.config.settings import CountSettings, SurfaceOptions, TripSettings
from pipeline.config.when import WindowSettings
from pipeline.counts.counting import WindowCounts, count_window
from pipeline.counts.window import Choices, Window, days_needed
from pipeline.days import dated_window
from pipeline.demand.model import DemandModel, fit_model
from pipeline.demand.surface import Surface, make_surface
from pipeline.errors import ConfigError
from pipeline.ingest import trips as ingest
from pipeline.progress import log

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TripSource: TypeAlias = str | Path | pd.DataFrame | Sequence[str | Path | pd.DataFrame]


def read_trips(source: TripSource, *, cache: str | Path | None = None, **keys: Any) -> ingest.Trips:
    """Rides from paths, "simulated", "citibike" or a DataFrame in any layout that we read.

    The keywords are `timezone`, `date_order`, `encoding`, `columns`, `stations` and `download`.
    Files are parsed once, into `cache`; a DataFrame leaves nothing behind.
    """
    settings = checked(TripSettings, "read_trips", {"trips": source, **keys})
    folder = cache or (None if isinstance(source, pd.DataFrame) else default_cache())
    return read_as_set(settings, Path(folder).expanduser() if folder else None)


def count(trips: ingest.Trips | TripSource, **keys: Any) -> GeoDataFrame:
    """A row for each open station, with its `count` of rides in a window.

    The keywords are a config's `window` keys, such as `date`, `start` and `end` (write `from_` and
    `except_`), and `measure`, `keep_stations`, `exclude_stations` and `ride_types`.
    """
    own = {key: keys.pop(key) for key in CountSettings.model_fields if key in keys}
    when = checked(WindowSettings, "count", {k.rstrip("_"): value for k, value in keys.items()})
    if not when.chosen:
        raise ConfigError("count: give a date, dates, or from_ and to.")
    window, settings = dated_window(when), checked(CountSettings, "count", own)
    rides = trips if isinstance(trips, ingest.Trips) else read_trips(trips)
    counts = count_as_set(settings, rides.for_days(days_needed(window)), window)
    for caution in counts.cautions:
        log.warning("%s", caution)
    return counts.stations


def fit(counts: pd.DataFrame, *, measure: str | None = None, **keys: Any) -> "Model":
    """A model of any DataFrame with `longitude`, `latitude` and `count`.

    `open_days` and `capacity` are used if present. The keywords are a config's `model` keys.
    """
    settings = checked(ModelSettings, "fit", keys)
    measure = measure and checked(CountSettings, "fit", {"measure": measure}).measure
    model = fit_model(counts, measure=measure, **settings.model_dump())
    return Model(**vars(model), simulated=counts.attrs.get("simulated", False))


@dataclass(frozen=True, repr=False, eq=False)
class Model(DemandModel):
    simulated: bool = False

    def surface(self, **keys: Any) -> "MapSurface":
        """The model on a grid.

        The keywords are `extent`, `cells`, `reach_m`, `mask`, `land` and `quantiles`, as under a
        config's `map`, and `seed` and `threshold`.
        """
        surface = make_surface(self, **dict(checked(SurfaceOptions, "surface", keys)))
        return MapSurface(**vars(surface), simulated=self.simulated)


@dataclass(frozen=True, repr=False, eq=False)
class MapSurface(Surface):
    simulated: bool = False

    def plot(self, band: str = "mean", ax: "Axes | None" = None) -> "Axes":
        """Draw a band with its legend, in the coordinates of `crs`."""
        from pipeline.render.maps import plot_surface
        from pipeline.render.scene import Scene

        return plot_surface(Scene(self, simulated=self.simulated), band, ax)


def read_as_set(
    settings: TripSettings,
    cache: Path | None,
    days: Sequence[date] | None = None,
    skip: Sequence[Path] = (),
) -> ingest.Trips:
    """`days` says what to download or simulate. No folder or glob yields the files in `skip`."""
    return ingest.read_trips(
        settings.trips,
        days=days,
        timezone=settings.timezone,
        date_order=settings.date_order,
        encoding=settings.encoding,
        columns=settings.columns,
        stations=None if settings.is_simulated else settings.stations,
        skip=skip,
        cache=cache,
        download=settings.download.connection,
    )


def count_as_set(settings: CountSettings, trips: ingest.Trips, window: Window) -> WindowCounts:
    counts = count_window(trips, window, settings.measure, choices_of(settings))
    counts.stations.attrs["simulated"] = trips.simulated
    return counts


def choices_of(settings: CountSettings) -> Choices:
    return Choices(settings.keep_stations, settings.exclude_stations, settings.ride_types)
