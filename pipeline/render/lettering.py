"""The typeface, the few styles set in it, and measuring and wrapping text. Lengths are inches."""

import string
import textwrap
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import fontManager, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.text import Text

from pipeline.progress import log

FONTS = Path(__file__).parent / "fonts"
FACES = {"Regular": ("normal", 400), "Italic": ("italic", 400), "SemiBold": ("normal", 600)}
INK, MUTED, RULE, ALERT = "#1c232b", "#5b6570", "#c4c9cf", "#c21a1a"


@dataclass(frozen=True)
class Style:
    points: float
    colour: str = INK
    face: str = "Regular"
    leading: float = 1.36  # ems from one line to the next

    @property
    def em(self) -> float:
        return self.points / 72

    def of(self, text: str) -> dict[str, Any]:
        """Keywords that make matplotlib set this text in this style, dollar signs and all."""
        typeface = font(self.points, self.face, text)
        return {"font": typeface, "color": self.colour, "parse_math": False, "usetex": False}

    def width(self, text: str) -> float:
        file = _font_file(text, self.face) or _own_font(self.face)
        return self.em * sum(_advance(file, letter) for letter in text)

    def wrap(self, text: str, width: float, most_lines: int = 12) -> list[str]:
        lines: list[str] = []
        for word in printable(text).split():
            if lines and self.width(f"{lines[-1]} {word}") <= width:
                lines[-1] += f" {word}"
            elif len(lines) == most_lines:
                return [*lines[:-1], self.shorten(f"{lines[-1]} {word}", width)]
            else:  # a file's name, or a script without spaces, may need several lines
                letters = int(len(word) * width / max(self.width(word), self.em))
                lines += textwrap.wrap(word, max(letters, 1))[: most_lines - len(lines)]
        return lines

    def shorten(self, text: str, width: float) -> str:
        if self.width(text) <= width:
            return text
        text = text[:300]
        while text and self.width(text + "…") > width:
            text = text[:-1]
        return text.rstrip() + "…"


HEADING = Style(19, face="SemiBold", leading=1.15)
SUBHEADING = Style(11)
LABEL = Style(9, face="SemiBold")
BODY = Style(8.3, MUTED)
FIGURES = Style(8.3)
SMALL = Style(6.8, MUTED)


class HaloText(Text):
    """Path effects turn text into shapes, so in a PDF or SVG it is set again, to be selectable."""

    def draw(self, renderer: RendererBase) -> None:
        effects, colour = self.get_path_effects(), self.get_color()
        if isinstance(renderer, RendererAgg) or not effects:
            super().draw(renderer)
            return
        for effect, ink in ((effects, "none"), ([], colour)):  # the halo alone, and then the text
            self.set(path_effects=effect, color=ink)
            super().draw(renderer)
        self.set_path_effects(effects)


def font(points: float, face: str = "Regular", text: str = "") -> dict[str, Any]:
    """For matplotlib's `font=`: Inter, or else an installed font with every letter of `text`."""
    style, weight = FACES[face]
    file = _font_file(text, face) or _own_font(face)
    family = ["Inter", "sans-serif"]  # what an SVG asks for
    return {"fname": file, "size": points, "family": family, "style": style, "weight": weight}


def load_fonts() -> None:
    """Ahead of their first use."""
    for face in FACES:
        Style(10, face=face).width(string.ascii_letters + string.digits)


def printable(text: str) -> str:
    """The text on one line, less any emoji that no font has; or nothing, if it has such letters."""
    kept = (
        c
        for c in text
        if c.isalnum() or c.isspace() or (c.isprintable() and _font_file(c, "Regular"))
    )
    text = " ".join("".join(kept).split())
    if _font_file(text, "Regular"):
        return text
    _warn_of_missing_font()
    return ""


@cache
def _warn_of_missing_font() -> None:
    log.warning(
        "Some names are left off the maps, since no installed font has their letters. Install one "
        "that does, such as Noto Sans, and delete matplotlib's fontlist file so that it is found."
    )


@lru_cache(4096)
def _font_file(text: str, face: str) -> str | None:
    if _letters(_own_font(face)).issuperset(text):
        return _own_font(face)
    return next((file for file in _installed() if _letters(file).issuperset(text)), None)


@cache
def _own_font(face: str) -> str:
    return str(FONTS / f"Inter-{face}.ttf")


@cache
def _installed() -> list[str]:
    """Plain sans-serif faces first. Last Resort has a box for every letter."""
    faces = sorted(
        (face for face in fontManager.ttflist if not face.name.startswith("Last Resort")),
        key=lambda f: (f.style != "normal", f.weight != 400, f.name != "DejaVu Sans", f.fname),
    )
    return [face.fname for face in faces if Path(face.fname).exists()]


@cache
def _letters(file: str) -> frozenset[str]:
    return frozenset(map(chr, get_font(file).get_charmap()))


@cache
def _advance(file: str, letter: str) -> float:
    """In ems."""
    face = get_font(file)
    face.set_size(100, 72)
    glyph = face.load_glyph(face.get_char_index(ord(letter)), LoadFlags.NO_HINTING)
    return glyph.linearHoriAdvance / 65536 / 100
