"""A figure that is laid out like a page, from the top down, and sized when it is finished.

Positions are inches from its top left corner. Methods that write return where they end.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorizer import ColorizingArtist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from pipeline.arrays import Floats
from pipeline.render.basemap import FRAME, GROUND, WATER, Frame, page_scale, water_within
from pipeline.render.colours import UNKNOWN, ColourScale
from pipeline.render.files import DPI
from pipeline.render.labels import SUBWAY, is_close_up
from pipeline.render.layers import MapLayer
from pipeline.render.lettering import (
    BODY,
    FIGURES,
    HEADING,
    INK,
    LABEL,
    MUTED,
    RULE,
    SMALL,
    SUBHEADING,
    Style,
    printable,
)
from pipeline.render.maps import STAR, opacity, plot_layer
from pipeline.render.overlays import LINES, POINTS, STREETS
from pipeline.render.scene import Scene

MARGIN, GUTTER, COLUMN = 0.28, 0.24, 2.25
BESIDE = MARGIN + COLUMN + GUTTER  # where a map starts, beside the column of text
GAP, CAPTION = 0.14, 0.22  # between small maps, and above each
PAPERS = {"a4": (210 / 25.4, 297 / 25.4), "letter": (8.5, 11)}
UNPRINTABLE = 0.15  # added to each margin on paper
SERIES = replace(LABEL, colour=MUTED)


@dataclass(frozen=True)
class Key:
    """A symbol and what it stands for."""

    text: str
    marker: str
    fill: str
    edge: str = INK
    points: float = 8.5
    rim: float = 0.5


class Page(Figure):
    def __init__(self, scene: Scene, heading: str) -> None:
        super().__init__(dpi=DPI, facecolor="white")
        self.set_layout_engine("none")
        self.set_label(scene.caption(heading))
        self.scene, self.heading = scene, heading
        self._to_fractions = Affine2D()
        self._inches = self._to_fractions + self.transFigure
        self._boxes: dict[Axes, Sequence[float]] = {}

    def axes_at(self, left: float, top: float, width: float, height: float) -> Axes:
        ax = self.add_axes((0, 0, 1, 1))
        ax.set_title("", y=1)  # or matplotlib measures the Axes, to make room for a title
        self._boxes[ax] = (left, top, left + width, top + height)
        return ax

    def finish(self, width: float, height: float) -> Figure:
        size = np.round(np.array([width, height]) * 50) / 50  # whole pixels
        if self.scene.page:
            size = self._fit_paper(size, np.array(PAPERS[self.scene.page]))
        self.set_size_inches(size)
        self._to_fractions.scale(*(1, -1) / size).translate(0, 1)
        for ax, box in self._boxes.items():
            (left, top), (right, bottom) = self._to_fractions.transform(np.reshape(box, (2, 2)))
            ax.set_position((left, bottom, right - left, top - bottom))
        return self

    def _fit_paper(self, size: Floats, upright: Floats) -> Floats:
        """Turn the paper to suit the page, and scale the page to fill it, lettering and all."""
        zooms = [((paper - 2 * UNPRINTABLE) / size).min() for paper in (upright, upright[::-1])]
        paper, zoom = upright if zooms[0] >= zooms[1] else upright[::-1], max(zooms)
        self._to_fractions.scale(zoom).translate(*(paper - zoom * size) / 2)
        for text in self.findobj(Text):
            text.set_fontsize(zoom * float(text.get_fontsize()))
        for line in self.findobj(Line2D):
            line.set_markersize(zoom * line.get_markersize())
        return paper

    def write(
        self, x: float, baseline: float, text: str, style: Style, align: str = "left"
    ) -> None:
        self.text(x, baseline, text, transform=self._inches, ha=align, **style.of(text))

    def paragraph(
        self, x: float, top: float, text: str, style: Style, width: float, most_lines: int = 12
    ) -> float:
        for line in style.wrap(text, width, most_lines):
            self.write(x, top + style.em * (style.leading / 2 + 0.36), line, style)
            top += style.em * style.leading
        return top

    def line(self, xs: Sequence[float], ys: Sequence[float], **style: Any) -> None:
        self.add_artist(Line2D(xs, ys, transform=self._inches, **style))

    def rule(self, y: float, width: float) -> None:
        self.line([MARGIN, MARGIN + width], [y, y], color=RULE, lw=0.6)

    def map(
        self,
        left: float,
        top: float,
        inch_m: float,
        layer: MapLayer,
        *,
        stars: bool = True,
        names: bool = True,
    ) -> float:
        """Axes for each of the scene's frames, all at one scale."""
        for frame in self.scene.basemap.frames:
            x, y = left + frame.left_m / inch_m, top + frame.top_m / inch_m
            ax = self.axes_at(x, y, *frame.size_m / inch_m)
            plot_layer(ax, self.scene, layer, frame, inch_m, stars=stars, names=names)
        return float(top + self.scene.basemap.size_m[1] / inch_m)

    def upright_bar(self, top: float, layer: MapLayer, length: float) -> float:
        colours = layer.colours
        top = self.paragraph(MARGIN, top, colours.title, LABEL, COLUMN) + 0.14
        self._bar(
            self.axes_at(MARGIN, top, 0.2, length), layer, colours.labels, FIGURES, "vertical"
        )
        x = MARGIN + 0.44 + max(map(FIGURES.width, colours.labels))
        for share, aside in zip(
            colours.share(np.array(colours.ticks)), colours.asides, strict=False
        ):
            self.write(x, top + length * (1 - share) + 0.04, aside, BODY)
        return top + length + 0.08

    def level_bar(self, x: float, top: float, layer: MapLayer, length: float) -> float:
        top = self.paragraph(x, top, layer.colours.title, FIGURES, length) + 0.04
        ax = self.axes_at(x, top, length, 0.11)
        self._bar(ax, layer, _spaced(layer.colours, length), SMALL, "horizontal")
        first, *_, last = ax.xaxis.majorTicks[: len(layer.colours.ticks)]
        first.label1.set_horizontalalignment("left")
        last.label1.set_horizontalalignment("right")
        return top + (0.44 if layer.colours.asides else 0.31)

    def _bar(
        self, ax: Axes, layer: MapLayer, labels: Sequence[str], style: Style, way: str
    ) -> None:
        mappable = ColorizingArtist(layer.colours.colorizer(opacity(self.scene, layer)))
        bar = self.colorbar(mappable, cax=ax, orientation=way, ticks=layer.colours.ticks)
        ax.spines["outline"].set(edgecolor=RULE, linewidth=0.4)
        ax.tick_params(color=MUTED, length=3, width=0.6, pad=3)
        (ax.xaxis if way == "vertical" else ax.yaxis).set_visible(False)
        bar.long_axis.set_label_coords(0, 0)  # or matplotlib measures every tick, to place it
        bar.set_ticklabels(labels, **style.of(""))

    def keys(self, top: float, keys: Sequence[Key]) -> float:
        for key in keys:
            mark = {
                "marker": STAR if key.marker == "*" else key.marker,
                "ms": key.points,
                "mfc": key.fill,
                "mec": key.edge,
            }
            self.line([MARGIN + 0.1], [top + 0.078], mew=key.rim, **mark)
            top = self.paragraph(MARGIN + 0.3, top, key.text, BODY, COLUMN - 0.3) + 0.05
        return top

    def start_column(self, explanation: str) -> float:
        """The words at the top left of a single map."""
        scene = self.scene
        y = self.paragraph(
            MARGIN, MARGIN - 0.03, scene.subject or "Bike-share demand", SERIES, COLUMN
        )
        y = self.paragraph(MARGIN, y + 0.03, self.heading, HEADING, COLUMN) + 0.09
        for line in scene.when:
            y = self.paragraph(MARGIN, y, line, SUBHEADING, COLUMN)
        self.rule(y + 0.12, COLUMN)
        y = self.paragraph(MARGIN, y + 0.23, explanation, BODY, COLUMN)
        for note in scene.surface.notes:
            y = self.paragraph(MARGIN, y + 0.06, note, FIGURES, COLUMN)
        return y + 0.22

    def finish_column(self, y: float, map_width: float, map_height: float) -> Figure:
        """The small print ends level with the map, or goes under it if the column is full."""
        texts, bottom = (self.scene.totals, *self.scene.credits), MARGIN + map_height
        lines = [line for text in texts for line in SMALL.wrap(text, COLUMN)]
        top = bottom + 0.03 - len(lines) * SMALL.em * SMALL.leading
        if top < y + 0.1 and map_width > 4:
            end = self.paragraph(BESIDE, bottom + 0.08, _sentences(texts), SMALL, map_width)
        else:
            end = max(top, y + 0.1)
            for line in lines:
                end = self.paragraph(MARGIN, end, line, SMALL, COLUMN + 0.1)
        return self.finish(BESIDE + map_width + MARGIN, max(end, y) - 0.03 + MARGIN)

    def header(self, width: float) -> float:
        """The words above several panels."""
        y = self.paragraph(MARGIN, MARGIN - 0.06, self.scene.subject or "", SERIES, width)
        y = self.paragraph(MARGIN, y, self.heading, HEADING, width) + 0.06
        return self.paragraph(MARGIN, y, " · ".join(self.scene.when), SUBHEADING, width) + 0.16

    def finish_with_footer(self, top: float, width: float, remark: str) -> Figure:
        scene, y = self.scene, top + 0.15
        self.rule(top + 0.08, width)
        for sentences in (
            [remark, scene.averaging, *scene.surface.notes],
            [scene.totals, *scene.credits],
        ):
            y = self.paragraph(MARGIN, y, _sentences(sentences), SMALL, width)
        return self.finish(width + 2 * MARGIN, y + MARGIN - 0.06)

    def _repr_png_(self) -> bytes:
        """A notebook shows the page even if pyplot was never imported."""
        self.savefig(png := io.BytesIO(), format="png", dpi=100)
        return png.getvalue()


def map_keys(scene: Scene, layer: MapLayer, frame: Frame | None = None) -> list[Key]:
    """The symbols that a page's one map shows."""
    surface, basemap = scene.surface, scene.basemap
    frame, size_m = (frame, frame.size_m) if frame else (basemap.frames[0], basemap.size_m)
    keys = [
        Key("Station", "*", "white") if layer.is_surface else Key("Station", "o", "white", points=6)
    ]
    if is_close_up(frame, page_scale(size_m)) and frame.holds(basemap.subway_m).any():
        keys.append(Key("Subway stop", "o", SUBWAY, "white", 6))
    if scene.focus:
        keys.append(Key(f"{scene.focus.name}; paler outside", "s", "none", rim=1.2))
    for overlay in scene.overlays:
        if overlay.dimension == POINTS:
            keys.append(Key(overlay.name, "s", overlay.colour, points=4.5))
        elif overlay.dimension == LINES:
            colour = RULE if overlay.colour == STREETS else overlay.colour
            keys.append(Key(overlay.name, "_", colour, colour, 10, max(overlay.width, 0.8)))
        else:
            fill = overlay.colour if overlay.is_filled else "none"
            keys.append(Key(overlay.name, "s", fill, overlay.colour))
    if layer.is_surface and np.isnan(layer.values[surface.shown]).any():
        keys.append(Key("No baseline", "s", UNKNOWN, FRAME))
    if scene.tiles or (layer.is_surface and not surface.mask):
        return keys
    if layer.is_surface and surface.geography.water.is_empty:
        keys.append(Key("Away from the stations", "s", GROUND, FRAME))
    elif layer.is_surface and (surface.inside_m < 0).any():
        keys.append(Key(f"Over {surface.reach_m:,.0f} m from a station", "s", GROUND, FRAME))
    is_dry = water_within(surface, frame.bounds_m).is_empty
    return keys if is_dry else [*keys, Key("Water", "s", WATER, FRAME)]


def _sentences(texts: Sequence[str]) -> str:
    return " ".join(f"{text.rstrip('. ')}." for text in texts if printable(text))


def _spaced(colours: ColourScale, length: float) -> list[str]:
    """Labels for a level bar. The end ones stay within it, and one between them needs room."""
    labels = colours.readings("\n")
    if colours.low >= 0:
        labels = [label.replace(" or more", "+") for label in labels]
    widths = np.array([max(map(SMALL.width, label.split("\n"))) for label in labels])
    lefts = np.clip(
        length * colours.share(np.array(colours.ticks)) - widths / 2, 0, length - widths
    )
    taken = widths[0]
    for index in range(1, len(labels) - 1):
        if taken + 0.04 < lefts[index] < lefts[-1] - widths[index] - 0.04:
            taken = lefts[index] + widths[index]
        else:
            labels[index] = ""
    return labels
