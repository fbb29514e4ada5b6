"""One framed map: ground, surface, water, stations, names and scale bar, bottom to top."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.path import Path as Outline
from PIL import Image

from pipeline.arrays import Flags, Floats
from pipeline.render.colours import ColourScale
from pipeline.render.labels import STYLES
from pipeline.render.lettering import ALERT, INK, Style
from pipeline.render.scene import SIMULATED, Scene
from pipeline.render.sheet import Box, Pixels, Sheet
from pipeline.render.view import View

GROUND, WATER, SHORE, FRAME = "#e8e7e3", "#cfe0ea", "#8fa9ba", "#9aa3ac"
HALO, DARK_HALO = "#ffffffc0", "#1f0d38b3"
OVER_TILES = 0.72  # the surface's opacity where a base map should show through
DOT_SHADES = 32


@dataclass(frozen=True)
class Panel:
    """`values` is a band of the grid, painted as a surface, or one value a station, as dots."""

    values: Floats
    colours: ColourScale
    has_stars: bool = True

    @property
    def is_surface(self) -> bool:
        return self.values.ndim == 2


def opacity(scene: Scene, panel: Panel) -> float:
    """How strongly the panel's colours are printed, which its legend must match."""
    return OVER_TILES if scene.tiles and panel.is_surface else 1


def draw_panel(sheet: Sheet, scene: Scene, view: View, panel: Panel) -> None:
    _draw_ground(sheet, scene, view)
    if panel.is_surface:
        _draw_surface(sheet, scene, view, panel)
    if view.water is not None and not scene.tiles:
        if panel.is_surface and not scene.masked:
            sheet.shape(view.water, edge="#ffffff60", points=1.2)
            sheet.shape(view.water, edge="#1a1f26c0", points=0.4)
        else:
            sheet.shape(view.water, WATER, SHORE, points=0.3)
    if not panel.is_surface:
        _draw_dots(sheet.within(view.box), view, panel)
    elif panel.has_stars:
        _draw_stars(sheet.within(view.box), view, panel)
    if not scene.tiles:  # which have names of their own
        _draw_names(sheet, view, panel)
    _draw_scale_bar(sheet, view)
    sheet.shape(view.box.outline, edge=FRAME, points=0.7)
    if scene.simulated:
        _draw_stamp(sheet, view.box)


def _draw_ground(sheet: Sheet, scene: Scene, view: View) -> None:
    if scene.tiles:
        sheet.picture(view.box, partial(_paint_tiles, scene.tiles.image))
    else:
        sheet.shape(view.box.outline, GROUND)


def _paint_tiles(image: Pixels, size: tuple[int, int]) -> Pixels:
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC).convert("RGBA"))


def _draw_surface(sheet: Sheet, scene: Scene, view: View, panel: Panel) -> None:
    # Without tiles the water is simply drawn on top, which is much cheaper than clipping.
    within = view.land if scene.tiles and scene.masked else None
    sheet.picture(view.box, partial(_paint_surface, scene, view, panel), within)


def _paint_surface(scene: Scene, view: View, panel: Panel, size: tuple[int, int]) -> Pixels:
    """Enlarge the values and then colour them, so that every pixel is a colour of the legend."""
    levels = Image.fromarray(panel.colours.levels(panel.values))
    levels = levels.resize(size, Image.Resampling.BILINEAR)
    levels.putpalette(panel.colours.colours.tobytes())
    image = levels.convert("RGBA")
    reach = view.reach(size) if scene.masked else Image.new("L", size, 255)
    image.putalpha(reach.point(lambda alpha: round(alpha * OVER_TILES)) if scene.tiles else reach)
    return np.asarray(image)


def _draw_stars(sheet: Sheet, view: View, panel: Panel) -> None:
    points = float(np.clip(0.55 * view.spacing_points, 0.5, 9.5))
    inside = view.holds(view.stations)
    if points > 6.5:
        sheet.marks(view.stations[inside], "*", points, "white", INK, rim=0.45)
        return
    # Too small for an outline, each star takes the ink that shows on the colour beneath it.
    on_dark = _is_dark(view, panel, view.stations)
    strength = float(np.interp(points, (0.5, 3), (0.35, 0.8)))
    sheet.marks(view.stations[inside & on_dark], "*", points, (1, 1, 1, strength))
    sheet.marks(view.stations[inside & ~on_dark], "*", points, (0.13, 0.08, 0.16, 0.85 * strength))


def _draw_names(sheet: Sheet, view: View, panel: Panel) -> None:
    """Light on dark colours and dark on light, with one path for all the names of an ink."""
    inks: dict[tuple[str, str | None], list[Outline]] = defaultdict(list)
    for name in view.names:
        on_dark = _is_dark(view, panel, name.spine).mean() > 0.6
        halo = None if name.style == STYLES["water"] and not view.surface.shown.all() else HALO
        inks[("white", DARK_HALO) if on_dark else (name.style.colour, halo)].append(name.outline)
    for (colour, halo), outlines in inks.items():
        outline = Outline.make_compound_path(*outlines)
        if halo:
            sheet.shape(outline, edge=halo, points=1.8)
        sheet.shape(outline, colour)


def _is_dark(view: View, panel: Panel, xy: Floats) -> Flags:
    """Whether white would show better than black at each position."""
    if not panel.is_surface:
        return np.zeros(len(xy), bool)
    cells = view.cells(xy)
    beneath = panel.colours.colours[panel.colours.levels(panel.values[cells])]
    return np.asarray(view.surface.shown[cells] & (beneath @ (0.299, 0.587, 0.114) < 135))


def _draw_dots(sheet: Sheet, view: View, panel: Panel) -> None:
    """One set of markers a shade, the most extreme on top."""
    points = float(np.clip(0.95 * view.spacing_points, 2, 10))
    inside = view.holds(view.stations)
    xy = view.stations[inside]
    shades = np.rint(panel.colours.share(panel.values[inside]) * DOT_SHADES).astype(int)
    plainest = DOT_SHADES / 2 if panel.colours.palette == "signed" else 0
    sheet.marks(xy, "o", points + min(points / 6, 0.9), "#8b9097")
    for shade in sorted(set(shades.tolist()), key=lambda shade: abs(shade - plainest)):
        colour = panel.colours.colours[round(shade * 255 / DOT_SHADES)] / 255
        sheet.marks(xy[shades == shade], "o", points, tuple(colour))


def _draw_scale_bar(sheet: Sheet, view: View) -> None:
    room = view.scale_bar
    longest_m = (room.width - 0.2) * view.metres_per_inch
    lengths_m = np.array([1, 2, 5]) * 10 ** np.floor(np.log10(longest_m))
    length_m = lengths_m[lengths_m <= longest_m][-1]
    text = f"{length_m / 1000:g} km" if length_m >= 1000 else f"{length_m:g} m"
    length, y = length_m / view.metres_per_inch, room.bottom - 0.12
    left = room.right - 0.12 - length if room.left else 0.12
    right = left + length
    bar = [[(left, y - 0.045), (left, y), (right, y), (right, y - 0.045)]]
    label = Style(6.8).outline(text, ((left + right) / 2, y - 0.09))
    sheet.lines(bar, HALO, 2.2)
    sheet.lines(bar, INK, 0.8, gid="scale bar")
    sheet.shape(label, edge=HALO, points=1.7)
    sheet.shape(label, INK)


def _draw_stamp(sheet: Sheet, frame: Box) -> None:
    """Inside the frame, so that it survives a crop."""
    style = Style(float(np.clip(3.4 * frame.width, 6, 15)), "white", "SemiBold")
    em = style.em
    badge = Box(0.7 * em, 0.7 * em, style.width(SIMULATED) + 1.3 * em, 1.8 * em)
    sheet.box(badge, ALERT)
    sheet.text(badge.left + badge.width / 2, badge.top + 1.26 * em, SIMULATED, style, "center")
