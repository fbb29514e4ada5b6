"""What every map of one run has in common."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

from pipeline.analysis.focus import Focus
from pipeline.arrays import Floats
from pipeline.counts.window import Window
from pipeline.demand.surface import Surface
from pipeline.render.basemap import Basemap, largest_place, page_scale
from pipeline.render.labels import is_close_up
from pipeline.render.overlays import Overlay
from pipeline.render.tiles import Tiles

SIMULATED = "Simulated trips"


@dataclass(frozen=True, repr=False)
class Scene:
    surface: Surface
    window: Window | None = None
    title: str | None = None
    source: str = ""
    simulated: bool = False
    colour_range: tuple[float, float] | None = None  # in rides
    tiles: Tiles | None = None
    overlays: tuple[Overlay, ...] = ()
    focus: Focus | None = None
    page: str | None = None  # "a4" or "letter"; otherwise each figure takes the size it needs

    @cached_property
    def basemap(self) -> Basemap:
        focus = self.focus.shape if self.focus else None
        return Basemap(self.surface, self.overlays, focus, has_tiles=bool(self.tiles))

    @property
    def stations_m(self) -> Floats:
        return self.basemap.stations_m

    @property
    def inside_m(self) -> Floats:
        return self.surface.inside_m

    def visible(self, *bands: Floats) -> Floats:
        """The values in the painted cells, or in all cells if none of those has a value."""
        values = np.array(bands)
        known = np.isfinite(values)
        painted = known & self.surface.shown
        return np.asarray(values[painted if painted.any() else known])

    @property
    def noun(self) -> str:
        return "net returns" if self.surface.measure == "net" else self.surface.measure

    @property
    def days(self) -> int:
        return len(self.window.dates) if self.window else int(self.surface.stations.open_days.max())

    @property
    def per_day(self) -> str:
        """What follows a number of rides that is an average over days."""
        if self.days == 1:
            return ""
        hours = (self.window.end - self.window.start) / timedelta(hours=1) if self.window else 24
        if hours == 24:
            return " per day"
        return " in this hour" if hours == 1 else f" in these {hours:.3g} hours"

    @property
    def averaging(self) -> str:
        return f"Figures are the average of {self.days:,} days." if self.days > 1 else ""

    @property
    def when(self) -> tuple[str, ...]:
        if not (window := self.window):
            return ()
        riders, bikes = " and ".join(window.riders), " and ".join(window.bikes)
        kinds = ", ".join(filter(None, [riders and f"{riders} riders", bikes and f"{bikes} bikes"]))
        return tuple(filter(None, [window.date_label, window.hours_label, kinds.capitalize()]))

    @property
    def system(self) -> str:
        """A name for headings: the title, the operator or the towns, if one is known."""
        if self.title or self.source.startswith("Citi Bike"):
            return self.title or "Citi Bike"
        frames, geography = self.basemap.frames, self.surface.geography
        if len(frames) > 1:
            rides = self.surface.stations["count"].abs()
            by_rides = sorted(frames, key=lambda frame: -rides[frame.holds(self.stations_m)].sum())
            return ", ".join(frame.name for frame in by_rides)
        return "" if geography.is_new_york else largest_place(self.surface, frames[0])

    @property
    def subject(self) -> str:
        """What stands above a figure's heading."""
        return " · ".join(filter(None, [self.title, self.focus.name if self.focus else None]))

    @property
    def advice(self) -> str:
        """For whoever makes the maps, where they would gain by a base map."""
        if self.tiles or not self.surface.geography.water.is_empty:
            return ""
        return (
            "No shoreline is known here, so only ground among the stations is painted. For streets "
            "add `map: {tiles: OpenStreetMap.Mapnik}`, or for a shore `map: {land: FILE}`."
        )

    @property
    def is_cropped(self) -> bool:
        """Whether some stations lie beyond the map."""
        return not np.any([f.holds(self.stations_m) for f in self.basemap.frames], axis=0).all()

    @property
    def totals(self) -> str:
        stations = self.surface.stations[self.focus.inside] if self.focus else self.surface.stations
        rides = f"{stations['count'].sum():,.0f} {self.noun}"
        if self.surface.measure == "net" and {"returns", "departures"} <= set(stations):
            rides = (
                f"{stations.returns.sum():,} returns and {stations.departures.sum():,} departures"
            )
        days = f" over {self.days:,} days" if self.days > 1 else ""
        total = f"{rides}{days} at {len(stations):,} stations"
        if self.focus:
            return f"{total} in {self.focus.name}"
        return f"Citywide, not only this map: {total}" if self.is_cropped else total

    @property
    def credits(self) -> tuple[str, ...]:
        trips = self.source and f"Source: {self.source}"
        if self.simulated:
            trips = f"{SIMULATED}, not real rides"
        tiles = f"Base map: {self.tiles.credit}" if self.tiles else ""
        return tuple(
            filter(None, [trips, tiles, self.surface.geography.credit, self._names_credit])
        )

    @property
    def _names_credit(self) -> str:
        geography, basemap = self.surface.geography, self.basemap
        if not geography.is_new_york:
            return "Place names: GeoNames" if geography.places else ""
        is_close = is_close_up(basemap.frames[0], page_scale(basemap.size_m))
        return "Places: GeoNames. Subway stops: MTA" if is_close and not self.tiles else ""

    def caption(self, heading: str) -> str:
        """One line that names a figure, for its file's metadata."""
        stamp = SIMULATED if self.simulated else None
        return ", ".join(filter(None, [stamp, self.subject, heading, *self.when]))
