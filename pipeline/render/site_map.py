"""Numbered sites over the map of typical rides: ranked candidates, or the stations of a plan."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.arrays import Floats
from pipeline.render.basemap import Frame, page_scale
from pipeline.render.layers import MapLayer
from pipeline.render.lettering import BODY, FIGURES, INK, LABEL, SMALL, Style, printable
from pipeline.render.maps import plot_layer
from pipeline.render.page import BESIDE, COLUMN, MARGIN, Key, Page, map_keys
from pipeline.render.scene import Scene

NUMBERED, MOST_DRAWN = 10, 100  # of the candidates
MOST_LISTED = 20  # of a plan's sites, beside the map
SITE, BADGE_POINTS, CROWDED = "#19d3c5", 12.5, 50  # past so many, badges are smaller
NAME_COLUMNS = ("name", "site", "site_name", "label", "address", "location", "site_id", "id")
RANK, NAME = Style(7, INK, "SemiBold"), Style(7.4, leading=1.2)


def draw_sites(scene: Scene, layer: MapLayer, sites: pd.DataFrame) -> Figure:
    """The rows of sites.csv. Of many only the best are drawn, since all would hide the map."""
    page, whole = Page(scene, "Candidate sites"), Frame("", scene.surface.grid.bounds_m)
    sites = sites.sort_values("rank", kind="stable")
    xy_m, is_ranked = _metres(scene, sites), sites["rank"].notna().to_numpy()
    on_map, best = whole.holds(xy_m), sites[is_ranked][:NUMBERED]
    drawn = np.flatnonzero(on_map)[:MOST_DRAWN]
    frame = _around(xy_m[drawn], scene)
    ax = _plot_numbered(page, layer, frame, best, best["rank"])

    keys = [Key(_tally(len(drawn), int(on_map.sum()), len(sites)), "o", SITE, points=5.5)]
    _plot_marks(
        ax, xy_m[drawn[is_ranked[drawn]]], replace(keys[0], points=5.5 if len(drawn) < 40 else 4.2)
    )
    if not is_ranked.all():
        text = f"{(~is_ranked).sum():,} not ranked: in water, or beyond what the data supports"
        keys.append(Key(text, "" if is_ranked[drawn].all() else "X", "white", points=6.5))
        _plot_marks(ax, xy_m[drawn[~is_ranked[drawn]]], keys[1])
    y = page.start_column(
        f"Ranked by expected {scene.noun}{scene.per_day}, each site taken alone. A new station "
        "takes some rides from its neighbours, so not all of its rides are new."
    )
    columns = {"expected": "Expected", "new_rides": "New"}
    y = _write_list(page, y, best, best["rank"], {c: columns[c] for c in columns if c in best})
    return _finish(page, y, layer, frame, keys)


def draw_plan(
    scene: Scene,
    layer: MapLayer,
    plan: pd.DataFrame,
    goal: str = "rides",
    neighbours: pd.DataFrame | None = None,
) -> Figure:
    """The rows of plan.csv and of neighbours.csv, framed on the new stations."""
    page = Page(scene, f"{len(plan):,} new station{'s' * (len(plan) != 1)}")
    frame = _around(_metres(scene, plan), scene)
    ax = _plot_numbered(page, layer, frame, plan, plan["order"])
    keys = []
    if neighbours is not None and len(losing := neighbours[neighbours["share_lost"] >= 0.05]):
        keys.append(Key("Loses 5% of its rides or more", "o", "none", SITE, 7, rim=1))
        _plot_marks(ax, _metres(scene, losing), keys[0])
    gain = "residents within a walk" if goal == "residents" else f"{scene.noun}{scene.per_day}"
    y = page.start_column(
        f"Chosen together to add the most {gain}, each allowing for the others and for the "
        "stations already there."
    )
    listed = plan[:MOST_LISTED]
    column = {"new_residents": "Residents"} if goal == "residents" else {"gain": "Adds"}
    y = _write_list(page, y, listed, listed["order"], column)
    if len(plan) > len(listed):
        y = page.paragraph(MARGIN, y, f"plan.csv lists all {len(plan):,}.", BODY, COLUMN)
    return _finish(page, y, layer, frame, keys)


def badge_positions(xy_m: Floats, frame: Frame, diameter_m: float) -> Floats:
    """Each point itself, or else the nearest spot where a badge hides no other point or badge."""
    turns = np.radians(np.arange(45, -315, -30))
    ring = 1.1 * diameter_m * np.column_stack([np.cos(turns), np.sin(turns)])
    offsets = np.vstack([(0, 0), *(radius * ring for radius in range(1, 8))])
    inset = frame.bounds_m + 0.6 * diameter_m * np.array([1, 1, -1, -1])
    inner, badges = replace(frame, bounds_m=tuple(inset)), xy_m[:0]
    for index, point in enumerate(xy_m):
        spots, taken = point + offsets, np.vstack([np.delete(xy_m, index, axis=0), badges])
        room = np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1, initial=np.inf)
        is_free = (room >= 1.05 * diameter_m) & inner.holds(spots)
        badges = np.vstack([badges, spots[is_free.argmax()]])
    return badges


def _metres(scene: Scene, table: pd.DataFrame) -> Floats:
    degrees = table[["longitude", "latitude"]].to_numpy(float)
    return scene.surface.grid.projection.to_metres(*degrees.T)


def _around(xy_m: Floats, scene: Scene) -> Frame:
    """The sites with their surroundings, in a shape that suits a page."""
    whole = Frame("", scene.surface.grid.bounds_m)
    if not len(xy_m):
        return whole
    low, high = xy_m.min(axis=0), xy_m.max(axis=0)
    size_m = 1.15 * (high - low) + 1600
    half_m = np.maximum(size_m, size_m[::-1] * (0.62, 1.2)) / 2
    south_west = np.maximum((low + high) / 2 - half_m, np.minimum(whole.bounds_m[:2], low - 300))
    north_east = np.minimum((low + high) / 2 + half_m, np.maximum(whole.bounds_m[2:], high + 300))
    return Frame("", (*south_west, *north_east))


def _own_names(sites: pd.DataFrame) -> list[str]:
    columns = {str(column).casefold().replace(" ", "_"): column for column in sites}
    for name in NAME_COLUMNS:
        if name in columns:
            return [printable(text) for text in sites[columns[name]].astype("string").fillna("")]
    return [""] * len(sites)


def _plot_numbered(
    page: Page, layer: MapLayer, frame: Frame, sites: pd.DataFrame, numbers: pd.Series
) -> Axes:
    inch_m, xy_m = page_scale(frame.size_m), _metres(page.scene, sites)
    on_map, shrink = frame.holds(xy_m), 1 if len(sites) <= CROWDED else 0.72
    xy_m, names = xy_m[on_map], np.array(_own_names(sites), object)[on_map]
    badges_m = badge_positions(xy_m, frame, inch_m * shrink * BADGE_POINTS / 72)
    if len(sites) > MOST_LISTED or (len(sites) > NUMBERED and max(map(len, names), default=0) > 24):
        names[:] = ""  # they would bury the map, and the list has them
    ax = page.axes_at(BESIDE, MARGIN, *frame.size_m / inch_m)
    plot_layer(
        ax, page.scene, layer, frame, inch_m, pins=tuple(zip(names, *badges_m.T, strict=True))
    )

    leaders = np.stack([xy_m, badges_m, np.full_like(xy_m, np.nan)], axis=1).reshape(-1, 2)
    for colour, width in (("white", 1.6), (INK, 0.7)):
        ax.plot(*leaders.T, color=colour, lw=width, zorder=4.7)
    _plot_marks(ax, xy_m, Key("", "o", SITE, points=4))
    ax.plot(*badges_m.T, "o", ms=shrink * BADGE_POINTS, mfc=SITE, mec=INK, mew=0.7, zorder=7)
    style = replace(RANK, points=RANK.points * shrink**1.4).of("")
    for number, xy in zip(numbers[on_map], badges_m, strict=True):
        ax.text(xy[0], xy[1], str(number), ha="center", va="center_baseline", zorder=8, **style)
    return ax


def _plot_marks(ax: Axes, xy_m: Floats, key: Key) -> None:
    ax.plot(
        *xy_m.T,
        ls="",
        marker=key.marker,
        ms=0.8 * key.points,
        mfc=key.fill,
        mec=key.edge,
        mew=key.rim,
        zorder=4.8,
    )


def _write_list(
    page: Page, y: float, sites: pd.DataFrame, numbers: pd.Series, columns: Mapping[str, str]
) -> float:
    """A row for each site: its number, its name, and a figure under each heading."""
    rights = MARGIN + COLUMN - 0.4 * np.arange(len(columns))[::-1]
    page.write(MARGIN, y + 0.05, "Site", LABEL)
    for right, heading in zip(rights, columns.values(), strict=True):
        page.write(right, y + 0.05, heading, SMALL, "right")
    y += 0.13
    rows = sites.to_dict("records")
    for number, name, row in zip(numbers, _own_names(sites), rows, strict=True):
        page.line([MARGIN + 0.09], [y + 0.09], marker="o", ms=BADGE_POINTS - 1, mfc=SITE, mew=0)
        page.write(MARGIN + 0.09, y + 0.125, str(number), RANK, "center")
        figures = [f"{row[column]:,.{int(abs(row[column]) < 100)}f}" for column in columns]
        for right, text in zip(rights, figures, strict=True):
            page.write(
                right, y + 0.128, text.replace("-", "−").replace("nan", ""), FIGURES, "right"
            )
        room = rights[0] - FIGURES.width(figures[0]) - MARGIN - 0.32
        name = name or f"Near {row.get('nearest_station') or 'a station'}"
        end = page.paragraph(MARGIN + 0.24, y + 0.028, name, NAME, room, 2)
        y = max(end + 0.035, y + 0.185)
    return y + 0.05


def _finish(page: Page, y: float, layer: MapLayer, frame: Frame, keys: list[Key]) -> Figure:
    y = page.level_bar(MARGIN, y + 0.1, layer, COLUMN)
    y = page.keys(y + 0.08, [*keys, *map_keys(page.scene, layer, frame)])
    return page.finish_column(y, *frame.size_m / page_scale(frame.size_m))


def _tally(drawn: int, on_map: int, total: int) -> str:
    text = "Candidate site" if drawn == on_map else f"The best {drawn:,} of {on_map:,} sites"
    return text if on_map == total else f"{text} ({total - on_map:,} more off the map)"
