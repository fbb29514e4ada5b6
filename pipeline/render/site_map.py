"""Candidate sites, ranked, over the map of typical rides."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from matplotlib.path import Path as Outline

from pipeline.arrays import Flags, Floats
from pipeline.render.clusters import Frame
from pipeline.render.colours import number
from pipeline.render.labels import badge_positions
from pipeline.render.legend import Key
from pipeline.render.lettering import BODY, FIGURES, INK, LABEL, Style
from pipeline.render.page import COLUMN, MARGIN, MapPage, map_keys, map_size
from pipeline.render.scene import Scene
from pipeline.render.sheet import Sheet
from pipeline.render.subjects import describe_map

NUMBERED, MOST_DRAWN = 10, 1000
SITE, BADGE_POINTS = "#19d3c5", 12.5
RANK = Style(7, "white", "SemiBold")


def draw_sites(scene: Scene, sites_m: Floats, expected: Floats, extrapolated: Flags) -> Figure:
    """Past a thousand sites only the best are drawn, since all of them would hide the map."""
    panel = describe_map(scene, "mean").panel
    explanation = (
        f"Ranked by expected {scene.noun}. A new station takes some rides from its neighbours, "
        "so these are not all new rides."
    )
    frame = Frame(scene, panel, 0, 0, map_size(scene))
    page = MapPage(scene, [frame], "Candidate sites", explanation, longest_bar=1.7)
    view = scene.view(*frame.size)
    xy = view.inches(sites_m)
    on_map = view.holds(xy)
    order = np.argsort(-expected, kind="stable")
    drawn, top = order[on_map[order]][:MOST_DRAWN], order[:NUMBERED]

    points = float(np.interp(np.log10(max(len(drawn), 1)), (1, 3), (7, 3.2)))
    page.on_map.marks(xy[drawn[extrapolated[drawn]]], "D", 0.85 * points, "white", INK, points / 10)
    page.on_map.marks(xy[drawn[~extrapolated[drawn]]], "o", points, SITE, INK, points / 10)
    numbered = xy[top[on_map[top]]]
    badges = badge_positions(numbered, view.box, BADGE_POINTS / 72)
    leaders = list(np.stack([numbered, badges], axis=1))
    page.on_map.lines(leaders, "white", 1.6)
    page.on_map.lines(leaders, INK, 0.7)
    _draw_badges(page.on_map, badges, np.flatnonzero(on_map[top]) + 1)

    _draw_ranking(
        page, f"Expected {scene.noun}{scene.per_day}", expected[top], extrapolated[top], on_map[top]
    )
    site = Key(_tally(len(drawn), int(on_map.sum()), len(xy)), "o", SITE, points=6)
    doubtful = replace(site, text="Extrapolated: trust it less", marker="D", fill="white", points=5)
    return page.finish(
        [site, *([doubtful] if extrapolated[drawn].any() else []), *map_keys(scene, panel)]
    )


def _draw_badges(sheet: Sheet, xy: Floats, ranks: np.ndarray) -> None:
    sheet.marks(xy, "o", BADGE_POINTS, INK, "white", rim=0.7)
    digits = [RANK.outline(str(rank), (x, y)) for rank, (x, y) in zip(ranks, xy, strict=True)]
    sheet.shape(Outline.make_compound_path(*digits), RANK.colour)


def _draw_ranking(
    page: MapPage, title: str, expected: Floats, extrapolated: Flags, on_map: Flags
) -> None:
    top = page.sheet.paragraph(MARGIN, page.y - 0.05, title, LABEL, COLUMN) + 0.14
    ys = top + 0.195 * np.arange(len(expected))
    _draw_badges(
        page.sheet, np.column_stack([np.full_like(ys, MARGIN + 0.1), ys]), np.arange(len(ys)) + 1
    )
    for y, rides, is_doubtful, is_shown in zip(ys, expected, extrapolated, on_map, strict=True):
        page.sheet.text(
            MARGIN + 0.62, y + 0.04, f"{rides:,.1f}".replace("-", "−"), FIGURES, "right"
        )
        remark = "off the map" if not is_shown else "extrapolated" if is_doubtful else ""
        page.sheet.text(MARGIN + 0.74, y + 0.04, remark, BODY)
    page.y = top + 0.195 * len(ys) + 0.05


def _tally(drawn: int, on_map: int, total: int) -> str:
    text = "Candidate site" if drawn == on_map else f"The best {drawn:,} of {on_map:,} sites"
    return text if on_map == total else f"{text} ({number(total - on_map)} more off the map)"
