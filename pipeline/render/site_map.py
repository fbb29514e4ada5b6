"""Candidate sites, ranked, over the map of typical rides."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.arrays import Floats, Ints
from pipeline.render.basemap import Frame
from pipeline.render.figures import single_scale
from pipeline.render.layers import MapLayer
from pipeline.render.lettering import BODY, FIGURES, INK, LABEL, Style, printable
from pipeline.render.maps import plot_layer
from pipeline.render.page import BESIDE, COLUMN, MARGIN, Key, Page, map_keys
from pipeline.render.scene import Scene

NUMBERED, MOST_DRAWN = 10, 100
SITE, BADGE_POINTS = "#19d3c5", 12.5
RANK = Style(7, "white", "SemiBold")


def draw_sites(scene: Scene, layer: MapLayer, sites: pd.DataFrame) -> Figure:
    """Of many sites only the best are drawn, since all of them would hide the map."""
    page, frame = Page(scene, "Candidate sites"), Frame("", scene.surface.grid.bounds_m)
    inch_m = single_scale(frame.size_m)
    sites = sites.sort_values("expected", ascending=False, kind="stable")
    xy_m = scene.surface.grid.projection.to_metres(sites["longitude"], sites["latitude"])
    on_map, doubtful = frame.holds(xy_m), sites["extrapolated"].to_numpy(bool)
    drawn = np.flatnonzero(on_map)[:MOST_DRAWN]

    ax = page.axes_at(BESIDE, MARGIN, *frame.size_m / inch_m)
    top = np.flatnonzero(on_map[:NUMBERED])
    badges_m = badge_positions(xy_m[top], frame, inch_m * BADGE_POINTS / 72)
    taken = tuple((*xy - 0.1 * inch_m, *xy + 0.1 * inch_m) for xy in badges_m)
    plot_layer(ax, scene, layer, frame, inch_m, taken=taken)
    keys = [Key(_tally(len(drawn), int(on_map.sum()), len(sites)), "o", SITE, points=6)]
    _plot_marks(ax, xy_m[drawn[~doubtful[drawn]]], keys[0])
    if doubtful[drawn].any():
        keys.append(Key("Extrapolated: trust it less", "D", "white", points=5))
        _plot_marks(ax, xy_m[drawn[doubtful[drawn]]], keys[1])
    _plot_badges(ax, xy_m[top], badges_m, top + 1)

    y = page.start_column(
        f"Ranked by expected {scene.noun}. A new station takes some rides from its neighbours, "
        "so these are not all new rides."
    )
    y = page.upright_bar(y, layer, 1.9)
    remarks = np.select([~on_map, doubtful], ["off the map", "extrapolated"], "")
    y = _write_ranking(
        page,
        y + 0.15,
        f"Expected {scene.noun}{scene.per_day}",
        sites["expected"][:NUMBERED],
        remarks,
    )
    y = page.keys(y, [*keys, *map_keys(scene, layer)])
    return page.finish_column(y, *frame.size_m / inch_m)


def badge_positions(xy_m: Floats, frame: Frame, diameter_m: float) -> Floats:
    """For each point in turn, the nearest spot for a badge that hides no point and no badge."""
    turns = np.radians(np.arange(45, -315, -30))
    offsets = np.vstack([r * np.column_stack([np.cos(turns), np.sin(turns)]) for r in range(1, 8)])
    inner = replace(frame, bounds_m=tuple(frame.bounds_m + diameter_m * np.array([1, 1, -1, -1])))
    taken = xy_m
    for point in xy_m:
        spots = point + offsets * diameter_m * 1.1
        room = np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1)
        taken = np.vstack(
            [taken, spots[np.argmax((room >= diameter_m * 1.08) & inner.holds(spots))]]
        )
    return taken[len(xy_m) :]


def _plot_marks(ax: Axes, xy_m: Floats, key: Key) -> None:
    ax.plot(
        *xy_m.T, key.marker, ms=0.85 * key.points, mfc=key.fill, mec=key.edge, mew=0.5, zorder=6
    )


def _plot_badges(ax: Axes, xy_m: Floats, badges_m: Floats, ranks: Ints) -> None:
    leaders = np.stack([xy_m, badges_m, np.full_like(xy_m, np.nan)], axis=1).reshape(-1, 2)
    for colour, width in (("white", 1.6), (INK, 0.7)):
        ax.plot(*leaders.T, color=colour, lw=width, zorder=5.5)
    ax.plot(*badges_m.T, "o", ms=BADGE_POINTS, mfc=INK, mec="white", mew=0.7, zorder=7)
    for rank, (east, north) in zip(ranks, badges_m, strict=True):
        ax.text(east, north, str(rank), ha="center", va="center_baseline", zorder=8, **RANK.of(""))


def _write_ranking(
    page: Page, top: float, title: str, values: Sequence[float], remarks: Iterable[str]
) -> float:
    y = page.paragraph(MARGIN, top, title, LABEL, COLUMN) + 0.14
    for rank, (value, remark) in enumerate(zip(values, remarks, strict=False), 1):
        page.line([MARGIN + 0.1], [y], marker="o", ms=BADGE_POINTS, mfc=INK, mew=0)
        page.write(MARGIN + 0.1, y + 0.035, str(rank), RANK, "center")
        page.write(MARGIN + 0.62, y + 0.04, f"{value:,.1f}".replace("-", "−"), FIGURES, "right")
        page.write(MARGIN + 0.74, y + 0.04, BODY.shorten(printable(remark), COLUMN - 0.74), BODY)
        y += 0.195
    return y + 0.05


def _tally(drawn: int, on_map: int, total: int) -> str:
    text = "Candidate site" if drawn == on_map else f"The best {drawn:,} of {on_map:,} sites"
    return text if on_map == total else f"{text} ({total - on_map:,} more off the map)"
