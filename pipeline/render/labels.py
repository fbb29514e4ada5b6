"""Which names fit on a map, and where. Positions are inches from its top left corner."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from matplotlib.path import Path as Outline

from pipeline.arrays import Floats
from pipeline.geo.places import Place
from pipeline.render.lettering import INK, Style
from pipeline.render.sheet import Box

STYLES = {
    "borough": Style(8, "#39424c", "SemiBold", tracking=0.16),
    "water": Style(7.2, "#4a7391", "Italic", tracking=0.05),
    "neighbourhood": Style(6.6, INK, tracking=0.01),
}
SMALL_MAP = 22  # square inches, below which only boroughs are named
SMALL_STYLE = Style(5.8, "#39424c", "SemiBold", tracking=0.1)
LANDMARKS = 8


@dataclass(frozen=True)
class Lettering:
    """All the names in one style, as one path."""

    outline: Outline
    colour: str
    has_halo: bool


@dataclass(frozen=True)
class _Name:
    text: str
    style: Style
    centre: tuple[float, float]
    angle: float = 0

    @property
    def footprint(self) -> shapely.Geometry:
        turn = np.radians(self.angle)
        half = self.style.width(self.text) / 2 * np.array([np.cos(turn), -np.sin(turn)])
        spine = shapely.linestrings([self.centre - half, self.centre + half])
        return spine.buffer(0.6 * self.style.em, cap_style="square")


def place_names(places: Sequence[Place], at: Floats, box: Box) -> list[Lettering]:
    styles = STYLES if box.width * box.height >= SMALL_MAP else {"borough": SMALL_STYLE}
    names = [
        _Name(
            place.name.upper() if place.kind == "borough" else place.name,
            styles[place.kind],
            (x, y),
            place.angle,
        )
        for place, (x, y) in zip(places, at.tolist(), strict=True)
        if place.kind in styles
    ]
    return _lettered(_fitting(names, box, clearance=0.07, most=len(names)))


def station_names(stations: Sequence[tuple[str, Floats]], box: Box) -> list[Lettering]:
    """A few well-spread stations, each named just above its star, to find one's way by."""
    if box.width * box.height < SMALL_MAP:
        return []
    style = STYLES["neighbourhood"]
    names = (
        _Name(style.shorten(" ".join(name.split()), 1.5), style, (x, y - 0.11))
        for name, (x, y) in stations
        if name.strip()
    )
    return _lettered(_fitting(names, box, clearance=0.6, most=LANDMARKS))


def badge_positions(points: Floats, box: Box, diameter: float) -> Floats:
    """For each point in turn, the nearest spot for a badge that hides no point and no badge."""
    turns = np.radians(np.arange(-45, 315, 30))
    offsets = np.vstack([r * np.column_stack([np.cos(turns), np.sin(turns)]) for r in range(1, 8)])
    taken = points
    for point in points:
        spots = point + offsets * diameter * 1.1
        room = np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1)
        inside = (spots > diameter) & (spots < np.array([box.width, box.height]) - diameter)
        taken = np.vstack([taken, spots[np.argmax((room >= diameter * 1.08) & inside.all(axis=1))]])
    return taken[len(points) :]


def _fitting(names: Iterable[_Name], box: Box, clearance: float, most: int) -> list[_Name]:
    # The strip along the bottom is the scale bar's.
    frame = shapely.box(0.04, 0.04, box.width - 0.04, box.height - 0.04)
    free = frame - shapely.box(0, box.height - 0.4, 1.4, box.height)
    placed: dict[str, _Name] = {}
    footprints: list[shapely.Geometry] = []
    for name in names:
        if len(placed) == most:
            break
        footprint = name.footprint
        if name.text in placed or not free.contains(footprint):
            continue
        if not (footprints and shapely.dwithin(footprints, footprint, clearance).any()):
            placed[name.text] = name
            footprints.append(footprint)
    return list(placed.values())


def _lettered(names: Iterable[_Name]) -> list[Lettering]:
    by_style = defaultdict(list)
    for name in names:
        by_style[name.style].append(name.style.outline(name.text, name.centre, name.angle))
    return [
        Lettering(Outline.make_compound_path(*outlines), style.colour, style != STYLES["water"])
        for style, outlines in by_style.items()
    ]
