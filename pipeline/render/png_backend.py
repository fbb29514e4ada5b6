"""Matplotlib's Agg backend, with two savings for a run's PNGs.

Agg sets each text twice whenever it is drawn, which is a third of a map's time, though the same
words recur on every page. Here each is set once, as an outline. And the file has no alpha channel.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import IO, Any

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase, GraphicsContextBase, RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextToPath
from PIL import Image, PngImagePlugin


class FigureCanvas(FigureCanvasBase):
    def print_png(self, file: IO[bytes], *, metadata: Mapping[str, str], **_: Any) -> None:
        size, dpi = self.get_width_height(physical=True), self.figure.dpi
        self.figure.draw(renderer := _Renderer(*size, dpi))
        notes = PngImagePlugin.PngInfo()
        for key, text in metadata.items():
            notes.add_text(key, text)
        image = Image.fromarray(np.asarray(renderer.buffer_rgba())).convert("RGB")
        image.save(file, "png", pnginfo=notes, dpi=(dpi, dpi), compress_level=2)


class _Renderer(RendererAgg):
    def __init__(self, width: int, height: int, dpi: float) -> None:
        super().__init__(width, height, dpi)
        self._text2path = _Outlines()  # which haloes are drawn from, too

    def draw_text(self, gc: GraphicsContextBase, *text: Any, **options: Any) -> None:
        gc.set_snap(False)
        RendererBase.draw_text(self, gc, *text, **options)

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        points, codes = self._text2path.get_text_path(prop, s, ismath)
        ink = points[codes != Path.CLOSEPOLY]
        if not len(ink):
            return 0, 0, 0
        scale = self.points_to_pixels(prop.get_size_in_points()) / TextToPath.FONT_SCALE
        width, height = scale * np.ptp(ink, axis=0)
        return width, height, -scale * ink[:, 1].min()


class _Outlines(TextToPath):
    def get_text_path(self, prop: FontProperties, s: str, ismath: Any = False, **_: Any) -> Any:
        unsized = prop.copy()
        unsized.set_size(self.FONT_SCALE)
        return _outline(unsized, s, ismath)


@lru_cache(2048)
def _outline(font: FontProperties, text: str, ismath: Any) -> tuple[Any, Any]:
    points, codes = TextToPath().get_text_path(font, text, ismath)
    return np.array(points), np.array(codes, np.uint8)
