"""Colour bars and keys. Each function draws from (x, top) and returns where it ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from pipeline.render.colours import ColourScale
from pipeline.render.lettering import BODY, FIGURES, INK, LABEL, MUTED, RULE, SMALL
from pipeline.render.sheet import Box, Pixels, Sheet


@dataclass(frozen=True)
class Key:
    """A symbol and what it stands for."""

    text: str
    marker: str
    fill: str
    edge: str = INK
    points: float = 8.5


def draw_upright_bar(
    sheet: Sheet,
    x: float,
    top: float,
    colours: ColourScale,
    width: float,
    length: float,
    opacity: float,
) -> float:
    bar = Box(x, sheet.paragraph(x, top, colours.title, LABEL, width) + 0.14, 0.2, length)
    _draw_bar(sheet, bar, colours.colours[::-1, None], opacity)
    ys = bar.bottom - length * colours.share(np.array(colours.ticks))
    sheet.lines([[(bar.right, y), (bar.right + 0.05, y)] for y in ys], MUTED)
    for y, label in zip(ys, colours.labels, strict=True):
        sheet.text(bar.right + 0.1, y + 0.04, label, FIGURES)
    aside_x = bar.right + 0.24 + max(map(FIGURES.width, colours.labels))
    for y, aside in zip(ys, colours.asides, strict=False):
        sheet.text(aside_x, y + 0.04, aside, BODY)
    return bar.bottom + 0.08


def draw_level_bar(
    sheet: Sheet, x: float, top: float, colours: ColourScale, length: float, opacity: float = 1
) -> float:
    bar = Box(x, sheet.paragraph(x, top, colours.title, FIGURES, length) + 0.04, length, 0.11)
    _draw_bar(sheet, bar, colours.colours[None], opacity)
    xs = x + length * colours.share(np.array(colours.ticks))
    sheet.lines([[(at, bar.bottom), (at, bar.bottom + 0.035)] for at in xs], MUTED)
    # The end labels stay within the bar's length, and a label between them needs room.
    labels = tuple(
        label.replace(" or more", "+") if colours.low >= 0 else label for label in colours.labels
    )
    rows = [labels, *filter(None, [colours.asides])]
    widths = np.array([[SMALL.width(text) for text in row] for row in rows]).max(axis=0)
    lefts = np.clip(xs - widths / 2, x, bar.right - widths)
    taken = -np.inf
    for index, (left, width) in enumerate(zip(lefts, widths, strict=True)):
        if index == len(xs) - 1 or (left > taken and left + width + 0.04 < lefts[-1]):
            taken = left + width + 0.04
            for line, row in enumerate(rows):
                sheet.text(
                    left + width / 2, bar.bottom + 0.15 + 0.13 * line, row[index], SMALL, "center"
                )
    return bar.bottom + 0.07 + 0.13 * len(rows)


def draw_keys(sheet: Sheet, x: float, top: float, keys: Sequence[Key], width: float) -> float:
    for key in keys:
        sheet.marks((x + 0.1, top + 0.073), key.marker, key.points, key.fill, key.edge, rim=0.5)
        top = sheet.paragraph(x + 0.3, top, key.text, BODY, width - 0.3) + 0.05
    return top


def _draw_bar(sheet: Sheet, bar: Box, colours: Pixels, opacity: float) -> None:
    on_white = np.rint(opacity * colours.astype(float) + (1 - opacity) * 255).astype(np.uint8)
    sheet.picture(bar, partial(_paint, on_white))
    sheet.box(bar, edge=RULE, points=0.4)


def _paint(colours: Pixels, size: tuple[int, int]) -> Pixels:
    return np.asarray(
        Image.fromarray(colours).resize(size, Image.Resampling.NEAREST).convert("RGBA")
    )
