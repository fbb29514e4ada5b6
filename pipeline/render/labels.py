"""Which names fit on a map, and where. Positions are inches from its top left corner."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from matplotlib.path import Path as Outline

from pipeline.arrays import Floats
from pipeline.geo.places import Place
from pipeline.render.lettering import Style
from pipeline.render.sheet import Box

STYLES = {
    "borough": Style(8, "#39424c", "SemiBold", tracking=0.16),
    "water": Style(7.2, "#4a7391", "Italic", tracking=0.05),
    "neighbourhood": Style(6.8, tracking=0.015),
}
SMALL_MAP = 6  # inches on the long side, below which a map has a few names in small type
SMALL_STYLES = {
    "borough": Style(5.6, "#39424c", "SemiBold", tracking=0.1),
    "neighbourhood": Style(6),
}
NUDGES = (0, -0.06, 0.06, -0.12, 0.12, -0.18, 0.18)  # up and down, in order of preference


@dataclass(frozen=True)
class Name:
    text: str
    style: Style
    centre: tuple[float, float]
    angle: float = 0

    @cached_property
    def outline(self) -> Outline:
        return self.style.outline(self.text, self.centre, self.angle)

    @cached_property
    def spine(self) -> Floats:
        """Points along the middle of the lettering."""
        turn = np.radians(self.angle)
        along = np.linspace(-0.5, 0.5, 7) * self.style.width(self.text)
        return np.outer(along, (np.cos(turn), -np.sin(turn))) + self.centre

    @cached_property
    def footprint(self) -> shapely.Geometry:
        return shapely.linestrings(self.spine[[0, -1]]).buffer(
            0.6 * self.style.em, cap_style="square"
        )


@dataclass(frozen=True)
class Room:
    """Where names may go."""

    frame: Box
    reserved: Sequence[Box]
    stars: Floats  # to keep clear of, if a nudge can do it

    @property
    def is_small(self) -> bool:
        return max(self.frame.width, self.frame.height) < SMALL_MAP

    def fit(self, names: Iterable[Name], clearance: float, most: int = 60) -> list[Name]:
        """In the order given, each name that keeps its distance from those before it."""
        taken = shapely.union_all([_polygon(box) for box in self.reserved])
        free = _polygon(self.frame).buffer(-0.04) - taken
        placed: dict[str, Name] = {}
        for name in names:
            if name.text in placed or not shapely.contains_xy(free, *name.centre):
                continue
            name = self._nudged(name)
            others = [other.footprint for other in placed.values()]
            if (
                free.contains(name.footprint)
                and not shapely.dwithin(name.footprint, others or None, clearance).any()
            ):
                placed[name.text] = name
            if len(placed) == most:
                break
        return list(placed.values())

    def _nudged(self, name: Name) -> Name:
        if name.angle or not len(self.stars):
            return name
        x, y = name.centre
        level = self.stars[np.abs(self.stars[:, 0] - x) < name.style.width(name.text) / 2 + 0.05, 1]
        hidden = (np.abs(level[:, None] - y - NUDGES) < 0.1).sum(axis=0)
        return replace(name, centre=(x, y + NUDGES[hidden.argmin()]))


def place_names(places: Sequence[Place], at: Floats, room: Room) -> list[Name]:
    def names(styles: dict[str, Style], *kinds: str) -> list[Name]:
        return [
            Name(p.name.upper() if p.kind == "borough" else p.name, styles[p.kind], (x, y), p.angle)
            for p, (x, y) in zip(places, at.tolist(), strict=True)
            if p.kind in kinds
        ]

    if not room.is_small:
        return room.fit(names(STYLES, *STYLES), clearance=0.07)
    boroughs = room.fit(names(SMALL_STYLES, "borough"), clearance=0.07)
    return boroughs or room.fit(names(SMALL_STYLES, "neighbourhood"), clearance=0.5, most=3)


def station_names(stations: Sequence[tuple[str, Floats]], room: Room) -> list[Name]:
    """A few well-spread stations, each named just above its star, to find one's way by."""
    style = (SMALL_STYLES if room.is_small else STYLES)["neighbourhood"]
    names = (
        Name(style.shorten(" ".join(name.split()), 1.6), style, (x, y - 0.11))
        for name, (x, y) in stations
        if name.strip()
    )
    return room.fit(names, clearance=0.6, most=2 if room.is_small else 8)


def badge_positions(points: Floats, box: Box, diameter: float) -> Floats:
    """For each point in turn, the nearest spot for a badge that hides no point and no badge."""
    turns = np.radians(np.arange(-45, 315, 30))
    offsets = np.vstack([r * np.column_stack([np.cos(turns), np.sin(turns)]) for r in range(1, 8)])
    taken = points
    for point in points:
        spots = point + offsets * diameter * 1.1
        room = np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1)
        inside = (spots > diameter) & (spots < np.array([box.width, box.height]) - diameter)
        best = np.argmax((room >= diameter * 1.08) & inside.all(axis=1))
        taken = np.vstack([taken, spots[best]])
    return taken[len(points) :]


def _polygon(box: Box) -> shapely.Geometry:
    return shapely.box(box.left, box.top, box.right, box.bottom)
