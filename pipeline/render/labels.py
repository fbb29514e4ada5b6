"""Which names fit on a map of a given size, and where. Positions are the map's metres."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from shapely import Geometry

from pipeline.arrays import Floats
from pipeline.geo.grid import Bounds
from pipeline.render.basemap import NAME_COLUMNS, Basemap, Frame
from pipeline.render.lettering import Style, printable

Pin = tuple[str, float, float]  # the name, east and north of a numbered badge

SMALL_MAP = 6  # inches on the long side, below which a map has a few names in small type
CLOSE_UP_M = 1000  # to the inch, below which stations and subway stops have room for names
LONGEST = 1.6  # inches of a name
NUDGES = (0, 0.06, -0.06, 0.12, -0.12, 0.18, -0.18)  # inches up, in order of preference
MARK_RADII = {"station": 0.055, "subway": 0.04, "overlay": 0.035, "site": 0.1}  # inches
SUBWAY = "#1f4fa8"


class Turn(NamedTuple):
    """Names of one kind, each at least `clearance` inches from those placed before it."""

    kind: str
    style: Style
    clearance: float
    most: int


_BOROUGH = Turn("borough", Style(8.4, "#39424c", "SemiBold"), 0.07, 12)
_WATER = Turn("water", Style(7.4, "#4a7391", "Italic"), 0.07, 12)
_SITE = Turn("site", Style(6.8, face="SemiBold"), 0.02, 20)
_AREA, _POINT = Style(6.2, face="Italic"), Style(6.2)
_DISTRICT = Style(8.4, "#39424c", "SemiBold")
WHOLE_CITY = (
    _SITE,
    _BOROUGH,
    _WATER,
    Turn("overlay", _POINT, 0.1, 25),
    Turn("area", _AREA, 0.12, 25),
    Turn("neighbourhood", Style(6.8), 0.07, 60),
    Turn("line", Style(5.6), 0.25, 12),
    Turn("locality", Style(6.8), 0.5, 16),
)
CLOSE_UP = (
    _SITE,
    _WATER,
    Turn("overlay", _POINT, 0.04, 30),
    Turn("subway", Style(6, SUBWAY, "SemiBold"), 0.05, 24),
    Turn("neighbourhood", _DISTRICT, 0.08, 6),
    Turn("locality", _DISTRICT, 0.12, 5),
    Turn("area", _AREA, 0.1, 10),
    Turn("line", Style(5.4), 0.08, 30),
    Turn("station", Style(5.6), 0.1, 40),
)
SMALL = (  # only the first kind that fits
    Turn("area", _AREA, 0.05, 25),
    Turn("borough", Style(6, "#39424c", "SemiBold"), 0.07, 6),
    Turn("neighbourhood", Style(6), 0.5, 3),
    Turn("locality", Style(6), 0.5, 3),
    Turn("station", Style(6), 0.6, 2),
)
LANDMARKS = Turn("station", Style(6.4), 0.6, 8)  # to find one's way by, where few places are known


@dataclass(frozen=True)
class Name:
    text: str
    kind: str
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
        return shapely.linestrings(self.spine_m[[0, -1]]).buffer(half_m, cap_style="flat")

    def moved(self, right: float, up: float) -> "Name":
        """By so many inches."""
        east, north = self.centre_m
        return replace(self, centre_m=(east + right * self.inch_m, north + up * self.inch_m))


class Placer:
    """Takes names in turn, each only if it keeps clear of what is there already."""

    def __init__(self, frame: Frame, inch_m: float, taken: Sequence[Geometry], marks_m: Floats):
        self.names: list[Name] = []
        self._frame, self._inch_m, self._marks = (
            frame,
            inch_m,
            shapely.STRtree(shapely.points(marks_m)),
        )
        self._free = shapely.box(*frame.bounds_m).buffer(-0.05 * inch_m) - shapely.union_all(taken)
        shapely.prepare(self._free)

    def add(self, names: pd.DataFrame, turn: Turn) -> None:
        rows = names[names["kind"] == turn.kind]
        rows = rows[self._frame.holds(rows[["east_m", "north_m"]].to_numpy(float))]
        goal = len(self.names) + turn.most
        for text, kind, east, north, angle in rows.head(500).itertuples(index=False):
            if len(self.names) == goal:
                return
            text = turn.style.shorten(
                printable(text.upper() if kind == "borough" else text), LONGEST
            )
            repeats = kind not in ("subway", "site") and any(
                text == name.text for name in self.names
            )
            if text and not repeats:
                self._try(Name(text, kind, turn.style, (east, north), angle, self._inch_m), turn)

    def _try(self, name: Name, turn: Turn) -> None:
        """Of the free spots, take the first that hides the fewest marks."""
        others = np.array([other.footprint for other in self.names], object)
        clearance_m = turn.clearance * self._inch_m
        if shapely.dwithin(shapely.points(name.centre_m), others, clearance_m / 2).any():
            return
        free = {}
        for spot in _spots(name):
            crowds = shapely.dwithin(spot.footprint, others, clearance_m).any()
            if not crowds and self._free.contains(spot.footprint):
                free[spot] = len(self._marks.query(spot.footprint, "dwithin", 0.055 * self._inch_m))
                if not free[spot]:
                    self.names.append(spot)
                    return
        # Beside two stars, a station's name could be either's. A line has other spots to offer.
        if free and name.kind not in ("station", "line"):
            self.names.append(min(free, key=free.__getitem__))


def _spots(name: Name) -> Iterator[Name]:
    if name.kind in MARK_RADII:
        radius = MARK_RADII[name.kind] + 0.02
        right, up = radius + name.style.width(name.text) / 2, radius + 0.6 * name.style.em
        return (name.moved(*way) for way in ((0, up), (0, -up), (right, 0), (-right, 0)))
    return (name.moved(0, up) for up in ((0,) if name.angle else NUDGES))


def is_close_up(frame: Frame, inch_m: float) -> bool:
    return bool(inch_m < CLOSE_UP_M and frame.size_m.max() >= SMALL_MAP * inch_m)


@lru_cache(4)
def place_names(
    basemap: Basemap, frame: Frame, inch_m: float, taken: tuple[Bounds, ...], pins: tuple[Pin, ...]
) -> list[Name]:
    """Maps of one size share the answer. `taken` is ground that something else covers."""
    names = basemap.names[basemap.names["text"] != frame.name]
    covered = [shapely.box(*bounds) for bounds in taken]
    if pins:
        sites = pd.DataFrame([(text, "site", *xy, 0) for text, *xy in pins], columns=NAME_COLUMNS)
        names = pd.concat([sites, names])
        covered += [shapely.Point(xy).buffer(MARK_RADII["site"] * inch_m) for _, *xy in pins]
    are_sparse = basemap.surface.spacing_m > inch_m / 6  # among dense stars no spot is better
    marks_m = np.vstack([basemap.stations_m, basemap.subway_m])[: None if are_sparse else 0]
    placer = Placer(frame, inch_m, covered, marks_m)
    if frame.size_m.max() < SMALL_MAP * inch_m and not pins:
        side = frame.size_m.max() / inch_m  # a tiny frame's own name is enough
        for turn in SMALL if side > 4 else SMALL[1:] if side > 2.5 or not frame.name else ():
            if not placer.names:
                placer.add(names, turn)
        return placer.names
    is_close = is_close_up(frame, inch_m)
    for turn in CLOSE_UP if is_close else WHOLE_CITY:
        # New York's chosen neighbourhoods need no more beside them.
        if is_close or turn.kind != "locality" or "neighbourhood" not in names["kind"].array:
            placer.add(names, turn)
    if len(placer.names) < LANDMARKS.most:
        placer.add(names, LANDMARKS)
    return placer.names
