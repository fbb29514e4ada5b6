"""Matplotlib's Agg backend, with two savings for a run's PNGs.

Agg sets a text anew whenever it is drawn, which is a third of a map's time, though the same words
recur on every page. Here its outline and extent are kept. And the file has no alpha channel.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import IO, Any

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase, GraphicsContextBase, RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath
from PIL import Image, PngImagePlugin

_MOST_TEXTS = 2048


class FigureCanvas(FigureCanvasBase):
    def print_png(self, file: IO[bytes], *, metadata: Mapping[str, str], **_: Any) -> None:
        size, dpi = self.get_width_height(physical=True), self.figure.dpi
        self.figure.draw(renderer := _Renderer(*size, dpi))
        notes = PngImagePlugin.PngInfo()
        for key, text in metadata.items():
            notes.add_text(key, text)
        pixels = np.asarray(renderer.buffer_rgba())  # type: ignore[no-untyped-call]
        image = Image.fromarray(pixels).convert("RGB")
        image.save(file, "png", pnginfo=notes, dpi=(dpi, dpi), compress_level=2)


class _Renderer(RendererAgg):
    def __init__(self, width: int, height: int, dpi: float) -> None:
        super().__init__(width, height, dpi)  # type: ignore[no-untyped-call]
        self._text2path = _Outlines()  # which haloes are drawn from, too

    def draw_text(self, gc: GraphicsContextBase, *text: Any, **options: Any) -> None:
        gc.set_snap(False)
        RendererBase.draw_text(self, gc, *text, **options)

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        scale = prop.get_size_in_points() * self.dpi / 72 / TextToPath.FONT_SCALE
        width, height, descent = _extent(s, _unsized(prop), ismath)
        return scale * width, scale * height, scale * descent


class _Outlines(TextToPath):
    def get_text_path(self, prop: FontProperties, s: str, ismath: Any = False, **_: Any) -> Any:
        return _outline(_unsized(prop), s, ismath)


def _unsized(font: FontProperties) -> FontProperties:
    copy = font.copy()
    copy.set_size(TextToPath.FONT_SCALE)
    return copy


@lru_cache(_MOST_TEXTS)
def _outline(font: FontProperties, text: str, ismath: Any) -> tuple[Any, Any]:
    points, codes = TextToPath().get_text_path(font, text, ismath)
    return np.array(points), np.array(codes, np.uint8)


_extent = lru_cache(_MOST_TEXTS)(TextToPath().get_text_width_height_descent)
