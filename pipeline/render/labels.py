"""Which names fit on a map of a given size, and where. Positions are the map's metres."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import shapely
from shapely import Geometry

from pipeline.arrays import Floats
from pipeline.geo.grid import Bounds
from pipeline.render.basemap import Basemap, Frame
from pipeline.render.lettering import Style, printable

SMALL_MAP = 6  # inches on the long side, below which a map has a few names in small type
LONGEST = 1.6  # inches of a name
STYLES = {
    "borough": Style(8.4, "#39424c", "SemiBold"),
    "water": Style(7.4, "#4a7391", "Italic"),
    "neighbourhood": Style(6.8),
    "station": Style(6.8),
}
NUDGES = (0, 0.06, -0.06, 0.12, -0.12, 0.18, -0.18)  # inches up, in order of preference


@dataclass(frozen=True)
class Name:
    text: str
    style: Style
    centre_m: tuple[float, float]
    angle: float
    inch_m: float

    @cached_property
    def spine_m(self) -> Floats:
        """Points along the middle of the lettering."""
        turn = np.radians(self.angle)
        along = np.linspace(-0.5, 0.5, 7) * self.style.width(self.text) * self.inch_m
        return np.outer(along, (np.cos(turn), np.sin(turn))) + self.centre_m

    @cached_property
    def footprint(self) -> Geometry:
        half_m = 0.6 * self.style.em * self.inch_m
        return shapely.linestrings(self.spine_m[[0, -1]]).buffer(half_m, cap_style="square")

    def moved(self, right: float, up: float) -> "Name":
        """By so many inches."""
        east, north = self.centre_m
        return replace(self, centre_m=(east + right * self.inch_m, north + up * self.inch_m))


class Placer:
    """Takes names in turn, each only if it keeps clear of what is there already."""

    def __init__(self, frame: Frame, inch_m: float, taken: Sequence[Geometry], stars_m: Floats):
        self.names: list[Name] = []
        self._frame, self._inch_m, self._stars_m = frame, inch_m, stars_m
        self._free = shapely.box(*frame.bounds_m).buffer(-0.04 * inch_m) - shapely.union_all(taken)
        shapely.prepare(self._free)

    def add(self, rows: pd.DataFrame, style: Style, clearance: float, most: int) -> None:
        """Up to `most` of the rows, each at least `clearance` inches from every other name."""
        rows = rows[self._frame.holds(rows[["east_m", "north_m"]].to_numpy(float))]
        goal = len(self.names) + most
        for text, kind, east, north, angle in rows.head(300).itertuples(index=False):
            text = style.shorten(printable(text.upper() if kind == "borough" else text), LONGEST)
            if len(self.names) == goal:
                return
            if not text or any(text == name.text for name in self.names):
                continue
            others = np.array([name.footprint for name in self.names], object)
            for name in self._spots(Name(text, style, (east, north), angle, self._inch_m), kind):
                crowds = shapely.dwithin(name.footprint, others, clearance * self._inch_m).any()
                if not crowds and self._free.contains(name.footprint):
                    self.names.append(name)
                    break

    def _spots(self, name: Name, kind: str) -> list[Name]:
        """Just above a station, and for a place wherever nearby it hides the fewest stars."""
        if kind == "station":
            return [name.moved(0, 0.11)]
        if name.angle:
            return [name]
        right, up = ((self._stars_m - name.centre_m) / self._inch_m).T
        level = up[np.abs(right) < name.style.width(name.text) / 2 + 0.05]
        return [name.moved(0, NUDGES[(np.abs(level[:, None] - NUDGES) < 0.1).sum(axis=0).argmin()])]


@lru_cache(4)
def place_names(
    basemap: Basemap, frame: Frame, inch_m: float, taken: tuple[Bounds, ...]
) -> list[Name]:
    """Maps of one size share the answer. `taken` is ground that something else covers."""
    are_sparse = basemap.surface.spacing_m > inch_m / 6  # among dense stars no spot is better
    boxes = [shapely.box(*bounds) for bounds in taken]
    placer = Placer(frame, inch_m, boxes, basemap.stations_m[: None if are_sparse else 0])

    def add(kind: str, clearance: float, most: int = 60, points: float | None = None) -> None:
        style = replace(STYLES[kind], points=points or STYLES[kind].points)
        placer.add(basemap.names[basemap.names.kind == kind], style, clearance, most)

    if frame.size_m.max() < SMALL_MAP * inch_m:
        for kind, clearance, most in (
            ("borough", 0.07, 6),
            ("neighbourhood", 0.5, 3),
            ("station", 0.6, 2),
        ):
            if not placer.names:
                add(kind, clearance, most, points=6)
        return placer.names
    for kind in ("borough", "water", "neighbourhood"):
        add(kind, 0.07)
    if not placer.names:
        add("station", 0.6, most=8)
    return placer.names
