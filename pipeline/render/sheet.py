"""A figure to draw on in inches from its top left corner.

Axes, ticks and layout engines are most of what a matplotlib figure costs, so there are none.
"""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from numpy.typing import ArrayLike, NDArray

from pipeline.render.lettering import INK, Style

DPI = 150


Pixels = NDArray[np.uint8]
Painter = Callable[[tuple[int, int]], Pixels]  # (width, height) to RGBA rows, top first


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def outline(self) -> Outline:
        unit = Outline.unit_rectangle()
        return unit.transformed(
            Affine2D().scale(self.width, self.height).translate(self.left, self.top)
        )


class Sheet:
    """Later marks cover earlier ones. The page's size is given last, once its content is known."""

    def __init__(
        self, figure: Figure | None = None, to_inches: Any = None, clip: Any = None
    ) -> None:
        self._figure = figure or _Figure(dpi=DPI, facecolor="white")
        self._to_inches = to_inches or Affine2D().scale(1, -1)
        self._transform = self._to_inches + self._figure.dpi_scale_trans
        self._clip = clip

    def at(self, left: float, top: float) -> "Sheet":
        """The same sheet, measured from another corner."""
        return Sheet(self._figure, Affine2D().translate(left, top) + self._to_inches)

    def within(self, box: Box) -> "Sheet":
        """The same sheet, where nothing shows outside the box."""
        corners = Bbox.from_extents(box.left, box.top, box.right, box.bottom)
        return Sheet(self._figure, self._to_inches, TransformedBbox(corners, self._transform))

    def finish(self, width: float, height: float, title: str) -> Figure:
        # A fiftieth of an inch is a whole number of pixels at the usual resolutions.
        width, height = (np.ceil(side * 50) / 50 + 1e-9 for side in (width, height))
        self._to_inches.translate(0, height)
        self._figure.set_size_inches(width, height)
        self._figure.set_label(title)
        return self._figure

    def text(
        self, x: float, baseline: float, text: str, style: Style, align: str = "left", **more: Any
    ) -> None:
        font = style.font(text)
        plain: dict[str, Any] = {"parse_math": False, "usetex": False, "ha": align}
        self._add(Text(x, baseline, text, color=style.colour, fontproperties=font, **plain, **more))

    def paragraph(self, x: float, top: float, text: str, style: Style, width: float) -> float:
        """Returns where it ends."""
        for line in style.wrap(text, width):
            self.text(x, top + style.em, line, style)
            top += style.em * style.leading
        return top

    def shape(
        self, outline: Outline, fill: Any = "none", edge: Any = "none", points: float = 0.5
    ) -> None:
        self._add(PathPatch(outline, fc=fill, ec=edge, lw=points, joinstyle="round", snap=False))

    def box(self, box: Box, fill: Any = "none", edge: Any = "none", points: float = 0.5) -> None:
        self._add(PathPatch(box.outline, fc=fill, ec=edge, lw=points, snap=True))

    def lines(
        self, lines: Sequence[ArrayLike], colour: Any = INK, points: float = 0.5, **more: Any
    ) -> None:
        gap = np.full((1, 2), np.nan)
        xy = np.vstack([gap, *(part for line in lines for part in (line, gap))])
        self._add(Line2D(*xy.T, color=colour, linewidth=points, solid_capstyle="butt", **more))

    def marks(
        self,
        xy: ArrayLike,
        marker: str,
        points: float,
        fill: Any,
        edge: Any = "none",
        rim: float = 0,
    ) -> None:
        x, y = np.reshape(xy, (-1, 2)).T
        if len(x):
            self._add(
                Line2D(x, y, linestyle="", marker=marker, ms=points, mfc=fill, mec=edge, mew=rim)
            )

    def picture(self, box: Box, paint: Painter, within: Outline | None = None) -> None:
        picture = _Picture(box, paint)
        self._add(picture)
        if within is not None:
            picture.set_clip_path(within, self._transform)

    def _add(self, artist: Artist) -> None:
        artist.set_transform(self._transform)
        artist.set_zorder(1)
        artist.set_clip_box(self._clip)
        self._figure.add_artist(artist)


class _Figure(Figure):
    def _repr_mimebundle_(self, **_: Any) -> dict[str, bytes]:
        """Notebooks would take a figure without Axes for an empty one, and show nothing."""
        self.savefig(png := io.BytesIO(), format="png", dpi=100)
        return {"image/png": png.getvalue()}


class _Picture(Artist):
    """An image painted at the very size it is shown, so matplotlib has nothing to resample."""

    def __init__(self, box: Box, paint: Painter) -> None:
        super().__init__()
        self._box, self._paint = box, paint

    def draw(self, renderer: RendererBase) -> None:
        box, scale = self._box, renderer.get_image_magnification()
        corners = self.get_transform().transform([(box.left, box.bottom), (box.right, box.top)])
        low, high = np.round(corners * scale).astype(int)
        width, height = np.maximum(high - low, 1).tolist()
        context = renderer.new_gc()
        context.set_clip_path(self.get_clip_path())  # type: ignore[arg-type]
        x, y = low / scale
        renderer.draw_image(context, x, y, self._paint((width, height))[::-1].copy())
        context.restore()
