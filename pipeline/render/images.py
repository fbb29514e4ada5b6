"""Figures to files. Equal figures give equal bytes."""

import threading
from pathlib import Path

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from pipeline.errors import ConfigError
from pipeline.render.sheet import DPI

MOST_PIXELS = 60_000_000  # a map at 600 dpi has about 30 million
DATE_KEYS = {".svg": "Date", ".pdf": "CreationDate"}
_DRAWING = threading.Lock()  # threads may encode images side by side, but matplotlib draws one


def save_figure(figure: Figure, path: Path, dpi: float = DPI) -> None:
    """PNG, SVG or PDF, by the path's suffix. The figure's label becomes the file's title."""
    title = str(figure.get_label())
    if path.suffix in DATE_KEYS:
        _check_size(figure, dpi)
        metadata = {"Title": title, DATE_KEYS[path.suffix]: None}
        with (
            _DRAWING,
            matplotlib.rc_context(
                {"svg.hashsalt": "pipeline", "savefig.bbox": "standard", "pdf.fonttype": 42}
            ),
        ):
            figure.savefig(path, dpi=dpi, metadata=metadata, facecolor="white")
    else:
        info = PngInfo()
        info.add_text("Title", title)
        with _DRAWING:
            image = rasterise(figure, dpi)
        image.save(path, "PNG", compress_level=1, pnginfo=info, dpi=(dpi, dpi))


def rasterise(figure: Figure, dpi: float = DPI) -> Image.Image:
    """The figure as an RGB image."""
    _check_size(figure, dpi)
    own_dpi, own_canvas = figure.dpi, figure.canvas
    try:
        figure.set_dpi(dpi)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()  # type: ignore[no-untyped-call]
        pixels = canvas.buffer_rgba()  # type: ignore[no-untyped-call]
        return Image.frombytes("RGB", pixels.shape[1::-1], pixels, "raw", "RGBX")
    finally:
        figure.set_canvas(own_canvas)  # lets go of the pixels
        figure.set_dpi(own_dpi)


def _check_size(figure: Figure, dpi: float) -> None:
    pixels = figure.get_size_inches().prod() * dpi**2
    if pixels > MOST_PIXELS:
        raise ConfigError(
            f"At {dpi:g} dpi a figure has {pixels / 1e6:,.0f} million pixels, and the limit is "
            f"{MOST_PIXELS // 10**6} million. Lower map.dpi."
        )
