"""What every figure of one run has in common."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pipeline.arrays import Floats
from pipeline.counts.station_counts import StationCounts
from pipeline.demand.surface import Surface
from pipeline.geo.land import Geography
from pipeline.render.tiles import Tiles
from pipeline.render.view import View

SIMULATED = "Simulated trips"


@dataclass(frozen=True)
class Scene:
    counts: StationCounts
    surface: Surface
    geography: Geography
    title: str | None = None
    source: str = ""
    simulated: bool = False
    notes: tuple[str, ...] = ()  # assumptions, printed on every map
    colour_range: tuple[float, float] | None = None  # in rides
    masked: bool = True  # False paints the whole rectangle, water and all
    tiles: Tiles | None = None
    _views: dict[tuple[float, float], View] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def view(self, most_width: float, most_height: float) -> View:
        """The largest map that fits these inches. Figures of one size share its work."""
        key = most_width, most_height
        if key not in self._views:
            self._views[key] = View.fitting(
                key, self.surface, self.geography, self.stations_m, self._busiest
            )
        return self._views[key]

    @cached_property
    def stations_m(self) -> Floats:
        stations = self.counts.stations
        return self.surface.grid.projection.to_metres(stations.longitude, stations.latitude)

    @cached_property
    def observed(self) -> Floats:
        """Each station's rides per open day, in the surface's units."""
        return self.surface.scale.from_rides(self.counts.count / self.counts.open_days)

    def visible(self, *bands: Floats) -> Floats:
        """The values in the painted cells, or in all cells if the extent leaves none painted."""
        shown = self.surface.shown
        return np.concatenate([band[shown] if shown.any() else band.ravel() for band in bands])

    @property
    def noun(self) -> str:
        return "net returns" if self.counts.measure == "net" else self.counts.measure

    @property
    def per_day(self) -> str:
        return " per day" if len(self.counts.window.dates) > 1 else ""

    @property
    def when(self) -> tuple[str, ...]:
        window = self.counts.window
        riders, bikes = " and ".join(window.riders), " and ".join(window.bikes)
        kinds = ", ".join(filter(None, [riders and f"{riders} riders", bikes and f"{bikes} bikes"]))
        return tuple(filter(None, [window.date_label, window.hours_label, kinds.capitalize()]))

    @property
    def credits(self) -> tuple[str, ...]:
        trips = self.source and f"Source: {self.source}"
        if self.simulated:
            trips = f"{SIMULATED}, not real rides"
        tiles = f"Base map: {self.tiles.credit}" if self.tiles else ""
        return tuple(filter(None, [trips, tiles, self.geography.credit]))

    def caption(self, heading: str) -> str:
        """One line that names a figure, for its file's metadata."""
        stamp = SIMULATED if self.simulated else None
        return ", ".join(filter(None, [stamp, self.title, heading, *self.when]))

    @property
    def _busiest(self) -> list[tuple[str, Floats]]:
        order = np.argsort(-np.abs(self.counts.count), kind="stable")[:300]
        return [(self.counts.stations.names[index], self.stations_m[index]) for index in order]
