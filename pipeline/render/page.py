"""The two page layouts: one map beside a column of text, and panels between header and footer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from pipeline.render.clusters import Frame, draw_frames
from pipeline.render.legend import Key, draw_keys, draw_upright_bar
from pipeline.render.lettering import BODY, FIGURES, HEADING, LABEL, MUTED, RULE, SMALL, SUBHEADING
from pipeline.render.panel import FRAME, GROUND, WATER, Panel, opacity
from pipeline.render.scene import Scene
from pipeline.render.sheet import Sheet

MARGIN, GUTTER, COLUMN = 0.28, 0.24, 2.25
SERIES = replace(LABEL, colour=MUTED)


class MapPage:
    """Callers may add to the sheet, in the column from `y` down, before they finish."""

    def __init__(
        self,
        scene: Scene,
        frames: Sequence[Frame],
        heading: str,
        explanation: str,
        longest_bar: float = 2.9,
    ) -> None:
        self._scene, self._heading = scene, heading
        self.sheet = Sheet()
        self.on_map = self.sheet.at(MARGIN + COLUMN + GUTTER, MARGIN)
        self._width, self._height = draw_frames(self.on_map, frames)

        y = self.sheet.paragraph(
            MARGIN, MARGIN - 0.03, scene.title or "Bike-share demand", SERIES, COLUMN
        )
        y = self.sheet.paragraph(MARGIN, y + 0.03, heading, HEADING, COLUMN) + 0.09
        for line in scene.when:
            y = self.sheet.paragraph(MARGIN, y, line, SUBHEADING, COLUMN)
        self.sheet.lines([[(MARGIN, y + 0.12), (MARGIN + COLUMN, y + 0.12)]], RULE)
        y = self.sheet.paragraph(MARGIN, y + 0.23, explanation, BODY, COLUMN)
        for note in scene.notes:
            y = self.sheet.paragraph(MARGIN, y + 0.06, note, FIGURES, COLUMN)
        bar = float(np.clip(self._height - y - 2, 1.6, longest_bar))
        panel = frames[0].panel
        self.y = 0.2 + draw_upright_bar(
            self.sheet, MARGIN, y + 0.22, panel.colours, COLUMN, bar, opacity(scene, panel)
        )

    def finish(self, keys: Sequence[Key]) -> Figure:
        scene = self._scene
        y = draw_keys(self.sheet, MARGIN, self.y, keys, COLUMN)
        small_print = [
            line for text in (totals(scene), *scene.credits) for line in SMALL.wrap(text, COLUMN)
        ]
        y = max(
            y + 0.15, MARGIN + self._height + 0.03 - len(small_print) * SMALL.em * SMALL.leading
        )
        for line in small_print:
            y = self.sheet.paragraph(MARGIN, y, line, SMALL, COLUMN)
        width = 2 * MARGIN + COLUMN + GUTTER + self._width
        return self.sheet.finish(width, y - 0.03 + MARGIN, scene.caption(self._heading))


def map_size(scene: Scene) -> tuple[float, float]:
    """The most inches a single map takes. A wide one may be wider, for it has fewer pixels."""
    rows, columns = scene.surface.grid.shape
    return (7.8 if columns > 1.4 * rows else 6.6), 8.6


def map_keys(scene: Scene, panel: Panel) -> list[Key]:
    """The symbols that a map of this panel shows."""
    keys = []
    if not panel.is_surface:
        keys.append(Key("Station", "o", "white", points=6))
    elif panel.has_stars:
        keys.append(Key("Station", "*", "white"))
    if (scene.masked or not panel.is_surface) and not scene.tiles:
        if panel.is_surface:
            keys.append(
                Key(f"Over {scene.surface.reach_m:,.0f} m from a station", "s", GROUND, FRAME)
            )
        if scene.view(*map_size(scene)).water is not None:
            keys.append(Key("Water", "s", WATER, FRAME))
    return keys


def totals(scene: Scene) -> str:
    counts = scene.counts
    rides = f"{counts.count.sum():,} {scene.noun}"
    if counts.measure == "net":
        returns, departures = counts.daily_returns.sum(), counts.daily_departures.sum()
        rides = f"{returns:,} returns and {departures:,} departures"
    days = f" over {len(counts.window.dates):,} days" if scene.per_day else ""
    view = scene.view(*map_size(scene))
    beyond = "" if view.holds(view.stations).all() else ", some beyond this map"
    return f"{rides}{days} at {len(counts.stations):,} stations{beyond}"


def draw_header(sheet: Sheet, scene: Scene, heading: str, width: float) -> float:
    y = MARGIN - 0.06
    if scene.title:
        y = sheet.paragraph(MARGIN, y, scene.title, SERIES, width)
    y = sheet.paragraph(MARGIN, y, heading, HEADING, width) + 0.06
    return sheet.paragraph(MARGIN, y, "  ·  ".join(scene.when), SUBHEADING, width) + 0.16


def finish_with_footer(
    sheet: Sheet, scene: Scene, heading: str, top: float, width: float, remark: str
) -> Figure:
    sheet.lines([[(MARGIN, top + 0.08), (MARGIN + width, top + 0.08)]], RULE)
    y = top + 0.15
    for sentences in ([remark, *scene.notes], [totals(scene), *scene.credits]):
        text = " ".join(f"{sentence.rstrip('.')}." for sentence in sentences)
        y = sheet.paragraph(MARGIN, y, text, SMALL, width)
    return sheet.finish(width + 2 * MARGIN, y + MARGIN - 0.06, scene.caption(heading))


def best_columns(scene: Scene, panels: int, choices: Sequence[int]) -> int:
    """The number of columns that brings the panels nearest to a landscape page."""
    height, width = scene.surface.grid.shape

    def misfit(columns: int) -> float:
        rows = np.ceil(panels / columns)
        return float(
            abs(np.log(columns * width / (rows * height) / 1.6))
            + (rows * columns - panels) / panels
        )

    return min(choices, key=misfit)
