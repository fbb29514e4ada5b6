"""The typeface, the few styles set in it, and measuring and wrapping text. Lengths are inches."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.font_manager import FontProperties, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.path import Path as Outline

FONTS = Path(__file__).parent / "fonts"
# Inter ships with Western European letters only; matplotlib's own font has many more.
FALLBACK = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf"
INK, MUTED, RULE, ALERT = "#1c232b", "#5b6570", "#c4c9cf", "#c21a1a"


@dataclass(frozen=True)
class Style:
    points: float
    colour: str = INK
    face: str = "Regular"
    tracking: float = 0  # space added between letters, in ems; for outlines only
    leading: float = 1.36  # ems from one line to the next

    @property
    def em(self) -> float:
        return self.points / 72

    def font(self, text: str) -> FontProperties:
        return FontProperties(fname=self._file(text), size=self.points)

    def width(self, text: str) -> float:
        file = self._file(text)
        return self.em * sum(_glyph(file, letter)[1] + self.tracking for letter in text)

    def wrap(self, text: str, width: float, most_lines: int = 12) -> list[str]:
        lines: list[str] = []
        for word in text.split():
            if lines and self.width(f"{lines[-1]} {word}") <= width:
                lines[-1] += f" {word}"
            elif len(lines) < most_lines:
                lines.append(self.shorten(word, width))
            else:
                return [*lines[:-1], self.shorten(f"{lines[-1]} {word}", width)]
        return lines

    def shorten(self, text: str, width: float) -> str:
        if self.width(text) <= width:
            return text
        text = text[:300]
        while text and self.width(text + "…") > width:
            text = text[:-1]
        return text.rstrip() + "…"

    def outline(self, text: str, centre: tuple[float, float], angle: float = 0) -> Outline:
        """The letters' shapes, on a sheet whose y runs down. Many can be drawn as one path."""
        shapes, advances = zip(*(_glyph(self._file(text), letter) for letter in text), strict=True)
        edges = np.cumsum([0, *np.add(advances, self.tracking)])
        starts = edges[:-1] - edges[-1] / 2
        ems = np.vstack(
            [s.vertices + np.array([x, -0.36]) for s, x in zip(shapes, starts, strict=True)]
        )
        cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        vertices = ems @ np.array([[cos, -sin], [-sin, -cos]]) * self.em + centre
        return Outline(vertices, np.concatenate([shape.codes for shape in shapes]))

    def _file(self, text: str) -> Path:
        return _own_font(self.face) if _letters(self.face).issuperset(text) else FALLBACK


HEADING = Style(19, face="SemiBold", leading=1.15)
SUBHEADING = Style(11)
LABEL = Style(9, face="SemiBold")
BODY = Style(8.3, MUTED)
FIGURES = Style(8.3)
SMALL = Style(6.8, MUTED)


@cache
def _own_font(face: str) -> Path:
    return FONTS / f"Inter-{face}.ttf"


@cache
def _letters(face: str) -> frozenset[str]:
    return frozenset(map(chr, get_font(_own_font(face)).get_charmap()))


@cache
def _glyph(file: Path, letter: str) -> tuple[Outline, float]:
    """A letter's shape and advance, in ems."""
    font = get_font(file)
    font.set_size(100, 72)
    glyph = font.load_glyph(font.get_char_index(ord(letter)), LoadFlags.NO_HINTING)
    vertices, codes = font.get_path()
    return Outline(vertices / 100, codes), glyph.linearHoriAdvance / 65536 / 100
