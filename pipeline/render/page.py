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
from matplotlib.transforms import Affine2D

from pipeline.render.basemap import FRAME, GROUND, WATER
from pipeline.render.colours import ColourScale
from pipeline.render.files import DPI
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
from pipeline.render.maps import opacity, plot_layer
from pipeline.render.scene import Scene

MARGIN, GUTTER, COLUMN = 0.28, 0.24, 2.25
BESIDE = MARGIN + COLUMN + GUTTER  # where a map starts, beside the column of text
SERIES = replace(LABEL, colour=MUTED)


@dataclass(frozen=True)
class Key:
    """A symbol and what it stands for."""

    text: str
    marker: str
    fill: str
    edge: str = INK
    points: float = 8.5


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
        self.set_size_inches(np.round(np.array([width, height]) * 50) / 50)  # whole pixels
        self._to_fractions.scale(*(1, -1) / self.get_size_inches()).translate(0, 1)
        for ax, box in self._boxes.items():
            (left, top), (right, bottom) = self._to_fractions.transform(np.reshape(box, (2, 2)))
            ax.set_position((left, bottom, right - left, top - bottom))
        return self

    def write(
        self, x: float, baseline: float, text: str, style: Style, align: str = "left"
    ) -> None:
        self.text(x, baseline, text, transform=self._inches, ha=align, **style.of(text))

    def paragraph(self, x: float, top: float, text: str, style: Style, width: float) -> float:
        for line in style.wrap(text, width):
            self.write(x, top + style.em * (style.leading / 2 + 0.36), line, style)
            top += style.em * style.leading
        return top

    def line(self, xs: Sequence[float], ys: Sequence[float], **style: Any) -> None:
        self.add_artist(Line2D(xs, ys, transform=self._inches, **style))

    def rule(self, y: float, width: float) -> None:
        self.line([MARGIN, MARGIN + width], [y, y], color=RULE, lw=0.6)

    def map(
        self, left: float, top: float, inch_m: float, layer: MapLayer, stars: bool = True
    ) -> float:
        """Axes for each of the scene's frames, all at one scale."""
        for frame in self.scene.basemap.frames:
            x, y = left + frame.left_m / inch_m, top + frame.top_m / inch_m
            ax = self.axes_at(x, y, *frame.size_m / inch_m)
            plot_layer(ax, self.scene, layer, frame, inch_m, stars=stars)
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
        bar = self.colorbar(mappable, cax=ax, orientation=way)
        ax.spines["outline"].set(edgecolor=RULE, linewidth=0.4)
        ax.tick_params(color=MUTED, length=3, width=0.6, pad=3)
        (ax.xaxis if way == "vertical" else ax.yaxis).set_visible(False)
        bar.set_ticks(layer.colours.ticks, labels=labels, **style.of(""))

    def keys(self, top: float, keys: Sequence[Key]) -> float:
        for key in keys:
            mark = {"marker": key.marker, "ms": key.points, "mfc": key.fill, "mec": key.edge}
            self.line([MARGIN + 0.1], [top + 0.078], mew=0.5, **mark)
            top = self.paragraph(MARGIN + 0.3, top, key.text, BODY, COLUMN - 0.3) + 0.05
        return top

    def start_column(self, explanation: str) -> float:
        """The words at the top left of a single map."""
        scene = self.scene
        y = self.paragraph(
            MARGIN, MARGIN - 0.03, scene.title or "Bike-share demand", SERIES, COLUMN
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
        """The small print ends level with the map, if the column leaves room."""
        texts = (self.scene.totals, *self.scene.credits)
        lines = [line for text in texts for line in SMALL.wrap(text, COLUMN)]
        y = max(y + 0.15, MARGIN + map_height + 0.03 - len(lines) * SMALL.em * SMALL.leading)
        for line in lines:
            y = self.paragraph(MARGIN, y, line, SMALL, COLUMN + 0.1)
        return self.finish(BESIDE + map_width + MARGIN, y - 0.03 + MARGIN)

    def header(self, width: float) -> float:
        """The words above several panels."""
        y = self.paragraph(MARGIN, MARGIN - 0.06, self.scene.title or "", SERIES, width)
        y = self.paragraph(MARGIN, y, self.heading, HEADING, width) + 0.06
        return self.paragraph(MARGIN, y, " · ".join(self.scene.when), SUBHEADING, width) + 0.16

    def finish_with_footer(self, top: float, width: float, remark: str) -> Figure:
        scene, y = self.scene, top + 0.15
        self.rule(top + 0.08, width)
        for sentences in ([remark, *scene.surface.notes], [scene.totals, *scene.credits]):
            text = " ".join(f"{each.rstrip('. ')}." for each in sentences if printable(each))
            y = self.paragraph(MARGIN, y, text, SMALL, width)
        return self.finish(width + 2 * MARGIN, y + MARGIN - 0.06)

    def _repr_png_(self) -> bytes:
        """A notebook shows the page even if pyplot was never imported."""
        self.savefig(png := io.BytesIO(), format="png", dpi=100)
        return png.getvalue()


def map_keys(scene: Scene, layer: MapLayer) -> list[Key]:
    """The symbols that a map of this layer shows."""
    surface = scene.surface
    keys = [
        Key("Station", "*", "white") if layer.is_surface else Key("Station", "o", "white", points=6)
    ]
    if scene.tiles or (layer.is_surface and not surface.mask):
        return keys
    if layer.is_surface:
        keys.append(Key(f"Over {surface.reach_m:,.0f} m from a station", "s", GROUND, FRAME))
    return keys if scene.basemap.water.is_empty else [*keys, Key("Water", "s", WATER, FRAME)]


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
