"""A layer on matplotlib Axes, whose data coordinates are the map's metres.

Ground and water lie below zorder 0, where contextily puts a base map. The surface lies above
that, and below whatever geopandas draws.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colorizer import ColorizingArtist
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline
from matplotlib.patheffects import withStroke
from matplotlib_scalebar.scalebar import ScaleBar
from scipy.ndimage import gaussian_filter
from shapely import Geometry

from pipeline.arrays import Flags, Floats
from pipeline.demand.surface import Surface
from pipeline.errors import ConfigError
from pipeline.geo.grid import Bounds
from pipeline.render.basemap import FRAME, GROUND, OVER_TILES, SHORE, WATER, Frame, water_within
from pipeline.render.labels import SUBWAY, Name, Pin, is_close_up, place_names
from pipeline.render.layers import MapLayer, map_layers
from pipeline.render.lettering import ALERT, INK, HaloText, Style, font, printable
from pipeline.render.overlays import LINES, POINTS, POLYGONS, STREETS, Overlay
from pipeline.render.scene import SIMULATED, Scene
from pipeline.render.tiles import lettering_of

HALO, DARK_HALO = "#ffffffc0", "#1f0d38b3"
STAR = Outline.unit_regular_star(5, 0.42)  # matplotlib snaps its own "*" to pixels, out of shape


def plot_surface(surface: Surface | Scene, band: str = "mean", ax: Axes | None = None) -> Axes:
    """One band with its colour bar, on new Axes unless some are given."""
    scene = surface if isinstance(surface, Scene) else Scene(surface)
    layers = map_layers(scene)
    if band not in layers:
        raise ConfigError(f"There is no band {band!r} to plot. Choose from {', '.join(layers)}.")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(8, 8))[1]
    colours = layers[band].colours
    bar = ax.figure.colorbar(
        ColorizingArtist(colours.colorizer()), ax=ax, shrink=0.6, label=colours.title
    )
    bar.set_ticks(colours.ticks, labels=colours.readings("  "))
    plot_layer(ax, scene, layers[band])
    return ax


def plot_layer(
    ax: Axes,
    scene: Scene,
    layer: MapLayer,
    frame: Frame | None = None,
    inch_m: float | None = None,
    *,
    stars: bool = True,
    names: bool = True,
    pins: tuple[Pin, ...] = (),
) -> None:
    """`inch_m`, the metres to a printed inch, sizes the symbols. The caller draws the `pins`.

    Without `names` there is no scale bar either, as for a map that repeats the one before it.
    """
    frame = frame or Frame("", scene.surface.grid.bounds_m)
    inch_m = inch_m or float((frame.size_m / ax.bbox.size).max() * ax.figure.dpi)
    west, south, east, north = frame.bounds_m
    ax.set(xlim=(west, east), ylim=(south, north), aspect="equal", facecolor=GROUND)
    ax.xaxis.set_visible(False)
    ax.yaxis.set_visible(False)
    ax.spines[:].set(color=FRAME, linewidth=0.7, visible=True, zorder=4.5)

    spacing_points = 72 * scene.surface.spacing_m / inch_m
    _plot_ground(ax, scene, layer, frame)
    if layer.is_surface:
        _plot_band(ax, scene, layer)
    elif layer.shapes is not None:
        _plot_areas(ax, layer, layer.shapes)
    else:
        _plot_dots(ax, scene, layer, spacing_points)
    if layer.is_surface and stars:
        _plot_stars(ax, scene, layer, spacing_points)
    for overlay in scene.overlays:
        boldness = min(700 / inch_m, 1)
        if boldness > 0.18 or len(overlay.features) < 1000:  # or it would bury a small map
            _plot_overlay(ax, overlay, max(boldness, 0.3))
    if is_close_up(frame, inch_m):
        ax.plot(*scene.basemap.subway_m.T, "o", ms=5, mfc=SUBWAY, mec="white", mew=0.7, zorder=4.2)
    if scene.focus:
        _plot_focus(ax, scene.focus.shape, frame, inch_m)

    taken, has_dots = [], not layer.is_surface and spacing_points < 8
    if names and frame not in scene.basemap.frames[1:]:  # those share the first one's scale
        taken.append(_plot_scale_bar(ax, scene, frame, inch_m))
    if frame.name or scene.simulated:
        taken.append(_plot_corner(ax, scene, frame, inch_m))
    for name in place_names(scene.basemap, frame, inch_m, tuple(taken), pins) if names else ():
        if not (has_dots and name.kind == "neighbourhood"):  # which would hide too many
            _plot_name(ax, scene, layer, name)


def opacity(scene: Scene, layer: MapLayer) -> float:
    """How strongly the layer's colours are printed, which its legend must match."""
    return OVER_TILES if scene.tiles and layer.is_surface else 1


def _plot_name(ax: Axes, scene: Scene, layer: MapLayer, name: Name) -> None:
    """Light on dark colours, and dark on light."""
    style = name.style.of(name.text)
    halo = None if name.kind == "water" and scene.surface.mask else HALO
    if name.kind in ("subway", "site"):
        halo = "#ffffffe8"
    elif _is_dark(scene, layer, name.spine_m).mean() > 0.6:
        style["color"], halo = "white", DARK_HALO
    text = HaloText(*name.centre_m, name.text, ha="center", va="center_baseline", zorder=5, **style)
    text.set(rotation=name.angle, rotation_mode="anchor", in_layout=False)
    if halo:
        text.set_path_effects([withStroke(linewidth=0.26 * name.style.points, foreground=halo)])
    ax.add_artist(text)


@lru_cache(8)
def _outline(area: Geometry) -> Outline:
    # Matplotlib leaves a ring unfilled only if it winds against the ring around it.
    return _path(shapely.get_rings(shapely.orient_polygons(shapely.get_parts(area))))


def _path(lines: Any) -> Outline:
    """One path for many lines or rings, which draws far sooner than one for each."""
    xy_m, line = shapely.get_coordinates(lines, return_index=True)
    return Outline(xy_m, np.where(np.diff(line, prepend=-1), Outline.MOVETO, Outline.LINETO))


def _extent(bounds: Bounds) -> tuple[float, float, float, float]:
    return bounds[0], bounds[2], bounds[1], bounds[3]


def _plot_band(ax: Axes, scene: Scene, layer: MapLayer) -> None:
    """Values are enlarged and then coloured, so that every pixel is a colour of the legend."""
    surface = scene.surface
    image = ax.imshow(
        layer.values.astype(np.float32),
        colorizer=layer.colours.colorizer(),
        alpha=opacity(scene, layer),
        extent=_extent(surface.grid.bounds_m),
        origin="upper",
        aspect="equal",
        interpolation="bilinear",
        interpolation_stage="data",
        zorder=0.5,
    )
    if surface.mask:
        image.set_clip_path(_outline(scene.basemap.painted), ax.transData)
        image.set_visible(not scene.basemap.painted.is_empty)
    if layer.marked is not None:
        smooth = gaussian_filter(np.abs(np.nan_to_num(layer.marked, nan=0.0)).astype(float), 1)
        marked = scene.basemap.region(smooth - 0.5) & scene.basemap.region(surface.inside_m)
        dashes = (0, (4, 1.5))  # unlike a focus's outline
        ax.add_artist(
            PathPatch(_outline(marked), fill=False, ec=INK, lw=0.9, ls=dashes, zorder=0.7)
        )


def _plot_areas(ax: Axes, layer: MapLayer, shapes: Sequence[Geometry]) -> None:
    """Under the water, which trims them to the shore."""
    areas = PathCollection([_outline(shape) for shape in shapes], linewidths=0, zorder=-2)
    colorizer = layer.colours.colorizer()
    areas.set(array=np.ma.masked_invalid(layer.values), cmap=colorizer.cmap, norm=colorizer.norm)
    ax.add_collection(areas, autolim=False)


def _plot_overlay(ax: Axes, overlay: Overlay, boldness: float) -> None:
    """Lines have a rim of the opposite lightness, to show on both ends of the colour scale."""
    colour, width = overlay.colour, overlay.width * boldness
    if len(areas := overlay.shapes(POLYGONS)):
        path = _outline(shapely.multipolygons(shapely.get_parts(areas.geometry.array)))
        fill = (colour, 0.55) if overlay.is_filled else "none"
        ax.add_artist(PathPatch(path, fc=fill, ec=colour, lw=width, joinstyle="round", zorder=0.7))
    if len(lines := overlay.shapes(LINES)):
        path, is_faint = _path(lines.geometry.array), colour == STREETS
        rim, ink = ("#1c232b30", (colour, 0.6)) if is_faint else ("#ffffff90", colour)
        for edge, points in ((rim, width + 0.55 * boldness), (ink, width)):
            line = PathPatch(path, fill=False, ec=edge, lw=points, joinstyle="round", snap=False)
            ax.add_artist(line).set_zorder(0.75 if is_faint else 0.8)
    if len(marks := overlay.shapes(POINTS)):
        east, north = shapely.get_coordinates(marks.geometry.array).T
        ax.plot(east, north, "s", ms=3.6 * boldness**0.7, mfc=colour, mec=INK, mew=0.35, zorder=3.2)


def _plot_focus(ax: Axes, shape: Geometry, frame: Frame, inch_m: float) -> None:
    """Its outline, and a veil over the rest."""
    shape = shapely.simplify(shape, inch_m / 300)
    rest = shapely.box(*frame.bounds_m).buffer(inch_m) - shape
    ax.add_artist(PathPatch(_outline(rest), fc="#ffffff70", lw=0, zorder=4))
    width = 1.2 if is_close_up(frame, inch_m) else 0.7
    edge = PathPatch(_outline(shape), fill=False, ec=INK, lw=width, joinstyle="round", zorder=4)
    edge.set_path_effects([withStroke(linewidth=2 * width, foreground=HALO)])
    ax.add_artist(edge)


def _plot_ground(ax: Axes, scene: Scene, layer: MapLayer, frame: Frame) -> None:
    if tiles := scene.tiles:
        bounds_m = frame.bounds_m if frame.bounds_m in tiles.towns else scene.surface.grid.bounds_m
        image = tiles.towns.get(bounds_m, tiles.image)
        place: dict[str, Any] = {"extent": _extent(bounds_m), "origin": "upper", "aspect": "equal"}
        ax.imshow(image, interpolation="bilinear", zorder=-1, **place)
        if layer.is_surface:
            ax.imshow(lettering_of(image), interpolation="bilinear", zorder=0.6, **place)
    elif not (shore := water_within(scene.surface, frame.bounds_m)).is_empty:
        water = PathPatch(_outline(shore), fc=WATER, ec=SHORE, lw=0.4, zorder=-1)
        if layer.is_surface and not scene.surface.mask:
            water.set(fill=False, edgecolor="#1a1f26c0", zorder=0.6)
            water.set_path_effects([withStroke(linewidth=1.2, foreground="#ffffff60")])
        ax.add_artist(water)


def _plot_stars(ax: Axes, scene: Scene, layer: MapLayer, spacing_points: float) -> None:
    points, xy_m = float(np.clip(0.55 * spacing_points, 0.5, 8.5)), scene.stations_m
    if points > 6.5:
        ax.plot(*xy_m.T, ls="", marker=STAR, ms=points, mfc="white", mec=INK, mew=0.45, zorder=3)
        return
    # Too small for an outline, each star takes the ink that shows on the colour beneath it.
    on_dark = _is_dark(scene, layer, xy_m)
    strength = float(np.interp(points, (0.5, 3), (0.35, 0.8)))
    inks = (on_dark, (1, 1, 1, strength)), (~on_dark, (0.13, 0.08, 0.16, 0.85 * strength))
    for chosen, ink in inks:
        ax.plot(*xy_m[chosen].T, ls="", marker=STAR, ms=points, mfc=ink, mew=0, zorder=3)


def _plot_dots(ax: Axes, scene: Scene, layer: MapLayer, spacing_points: float) -> None:
    """The most extreme on top."""
    points = float(np.clip(0.95 * spacing_points, 2, 10))
    plainest = 0.5 if layer.colours.palette == "signed" else 0
    order = np.argsort(np.abs(layer.colours.share(layer.values) - plainest), kind="stable")
    east, north = scene.stations_m[order].T
    rim: dict[str, Any] = {"edgecolors": "#8b9097", "linewidths": min(points / 14, 0.45)}
    ax.scatter(
        east,
        north,
        points**2,
        layer.values[order],
        colorizer=layer.colours.colorizer(),
        zorder=3,
        **rim,
    )


def _is_dark(scene: Scene, layer: MapLayer, xy_m: Floats) -> Flags:
    """Whether white would show better than black at each position."""
    if not layer.is_surface:
        return np.zeros(len(xy_m), bool)
    cells = scene.surface.grid.cells(xy_m)
    beneath = layer.colours.colours[layer.colours.levels(layer.values[cells])]
    darkness = (255 - beneath @ (0.299, 0.587, 0.114)) * opacity(scene, layer)
    is_veiled = scene.focus is not None and ~shapely.intersects_xy(scene.focus.shape, xy_m)
    return np.asarray(scene.surface.shown[cells] & (darkness * (1 - 0.44 * is_veiled) > 120))


def _plot_scale_bar(ax: Axes, scene: Scene, frame: Frame, inch_m: float) -> Bounds:
    """In the bottom corner where it hides less. Returns the ground that it takes."""
    west, south, east, _ = frame.bounds_m
    longest_m = min(frame.size_m[0] / 3, 1.1 * inch_m)
    lengths_m = np.array([1, 2, 5]) * 10 ** np.floor(np.log10(longest_m))
    length_m = float(lengths_m[lengths_m <= longest_m][-1])
    width_m, north = length_m + 0.24 * inch_m, south + 0.34 * inch_m
    corners = {
        "lower right": (east - width_m, south, east, north),
        "lower left": (west, south, west + width_m, north),
    }

    def hidden(corner: str) -> float:
        rows, columns = scene.surface.grid.cells(np.reshape(corners[corner], (2, 2)))
        return float(scene.surface.shown[rows[1] : rows[0] + 1, columns[0] : columns[1] + 1].mean())

    corner = min(corners, key=hidden)
    bar = ScaleBar(
        1,
        length_fraction=1.01 * length_m / frame.size_m[0],  # so that it adapts if the user zooms
        location=corner,
        scale_loc="top",
        width_fraction=0.018 * inch_m / frame.size_m[1],
        font_properties=font(6.8),
        color=INK,
        frameon=bool(scene.tiles or scene.focus or scene.overlays) or hidden(corner) > 0.3,
        box_alpha=0.7,
        pad=0.3,
        border_pad=0.6,
        sep=2,
    )
    ax.add_artist(bar)
    return corners[corner]


def _plot_corner(ax: Axes, scene: Scene, frame: Frame, inch_m: float) -> Bounds:
    """The stamp of simulated trips, inside the frame so that it survives a crop, and the town's
    name. Returns the ground that they take."""
    inches = frame.size_m[0] / inch_m
    stamp = Style(float(np.clip(3.4 * inches, 6, 15)), "white", "SemiBold")
    town = Style(float(np.clip(4 * inches, 6, 10)), face="SemiBold")
    name = town.shorten(printable(frame.name), inches - 0.2)
    tags = [(SIMULATED * scene.simulated, stamp, ALERT), (name, town, HALO)]
    right = down = 0.0
    for text, style, colour in (tag for tag in tags if tag[0]):
        offset = (0.9 * style.points, -0.9 * style.points - 72 * down)
        box = {"boxstyle": "square,pad=0.4", "facecolor": colour, "linewidth": 0}
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        ax.annotate(text, (0, 1), offset, va="top", bbox=box, zorder=9, **place, **style.of(text))
        right, down = max(right, style.width(text) + 1.5 * style.em), down + 2.4 * style.em
    west, _, _, north = frame.bounds_m
    return west, north - down * inch_m, west + right * inch_m, north
