"""A base map from a tile service or a local raster, warped onto the map's grid.

Tiles come through contextily, but into a cache of our own: contextily's never expires, and writes
each URL to disk, key and all.
"""

import hashlib
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import mercantile  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pipeline.demand.surface import Surface
from pipeline.errors import ConfigError
from pipeline.geo.grid import Bounds, Grid
from pipeline.progress import advance, log
from pipeline.render.basemap import Basemap, page_scale

KEY_VARIABLE, HIDDEN = "PIPELINE_TILE_KEY", "REDACTED"
USER_AGENT = "bikeshare-demand-maps (static maps of bike-share demand)"
MOST_TILES = 64
TILE = 256  # pixels a side
MOST_PER_INCH = 150  # of a tile's pixels: any more, and its street names print too small to read
LONG_SIDE = 1500  # pixels in the warped image
FRESH_S = 30 * 86_400

Pixels = NDArray[np.uint8]


class Unusable(Exception):
    """A failure whose message is safe to show."""


@dataclass(frozen=True)
class Tiles:
    image: Pixels  # RGB rows that cover the grid's bounds exactly
    credit: str
    towns: Mapping[Bounds, Pixels]  # a sharper image for each frame, if there are several


def fetch_tiles(
    spec: str, surface: Surface, cache: Path | None, timeout_s: float = 10
) -> Tiles | None:
    """`spec` is a provider's name, a {z}/{x}/{y} URL or a raster file.

    A mistake in `spec` is an error. A service or file that fails only costs the base map: there
    is a warning, and the answer is None. With no `cache`, no tile is kept.
    """
    is_file = "://" not in spec and (os.sep in spec or os.path.isfile(spec))  # noqa: PTH113
    provider = None if is_file else _provider(spec)
    grid, basemap = surface.grid, Basemap(surface)
    folder = cache and cache / "tiles"

    def picture(part: Grid, inch_m: float) -> tuple[Pixels, str]:
        if provider is None:
            return _from_file(Path(spec), part)
        image, transform = _mosaic(provider, _covering(part, inch_m, provider), folder, timeout_s)
        return _warped(np.moveaxis(image, 2, 0), transform, "EPSG:3857", part), provider.attribution

    try:
        whole = picture(grid, page_scale(np.array(grid.shape[::-1]) * grid.cell_m))
        inch_m = page_scale(basemap.size_m)
        towns = {
            frame.bounds_m: picture(Grid.covering(grid.projection, frame.bounds_m, 10**10), inch_m)[
                0
            ]
            for frame in basemap.frames
            if len(basemap.frames) > 1
        }
        return Tiles(*whole, towns)
    except Exception as error:
        # Other libraries' messages quote the URL, key and all.
        cause = str(error) if isinstance(error, Unusable) or is_file else type(error).__name__
        log.warning("No base map from %s (%s). The maps use the plain one.", redact(spec), cause)
        return None


def lettering_of(image: Pixels) -> Pixels:
    """A base map's darkest ink on a clear ground, to print again over the surface."""
    grey = np.asarray(Image.fromarray(image).convert("L"), np.float32)
    strength = np.clip((np.median(grey) - grey - 50) / 100, 0, 1)
    return np.dstack([np.zeros_like(image), (230 * strength).astype(np.uint8)])


def redact(spec: str) -> str:
    """A `map.tiles` value without anything that could be a key.

    Services put keys in the query, before the host and anywhere in the path, so all that stays
    of a URL is its server and its {z}/{x}/{y} pattern. Provider names and files stay as they are.
    """
    if "://" not in spec:
        return spec
    try:
        url = urlsplit(spec)
    except ValueError:
        return HIDDEN
    server = url.netloc.rpartition("@")[2]
    if re.search(r"@(?!\dx\b)", url.path + url.query + url.fragment):
        server = HIDDEN  # a password with a / or ? in it ends the server's name early
    pattern = re.compile(r"(\{\w+\})*(@\dx)?(\.(png|jpe?g|webp))?")
    path = "/".join(part if pattern.fullmatch(part) else HIDDEN for part in url.path.split("/"))
    return f"{url.scheme}://{server}{path}" + (f"?{HIDDEN}" if url.query else "")


def _provider(spec: str) -> Any:
    from xyzservices import TileProvider, providers

    key = os.environ.get(KEY_VARIABLE, "")
    if "://" in spec:
        if not all(f"{{{axis}}}" in spec for axis in "xyz"):
            raise ConfigError(f"map.tiles: {redact(spec)} must hold {{z}}, {{x}} and {{y}}.")
        server = urlsplit(redact(spec)).hostname
        provider = TileProvider(name="url", url=spec, attribution=f"tiles from {server}", key=key)
        needs_key = "{key}" in spec
    else:
        try:
            provider = providers.query_name(spec)
        except ValueError:
            raise ConfigError(
                f"map.tiles: {spec!r} is neither a file nor a known provider. Give a name such as "
                "OpenStreetMap.Mapnik, a URL with {z}/{x}/{y}, or a GeoTIFF."
            ) from None
        provider, needs_key = _with_key(provider, key)
    if needs_key and not key:
        raise ConfigError(
            f"map.tiles: {redact(spec)} needs a key. "
            f"Put it in the environment variable {KEY_VARIABLE}."
        )
    return provider


def _with_key(provider: Any, key: str) -> tuple[Any, bool]:
    """The provider with the key filled in, and whether it asks for one."""
    blanks = {name: key for name, value in provider.items() if "<insert your" in str(value)}
    # These two want a key too, though the list of providers does not say so.
    parameter = {"CartoDB": "key", "Stadia": "api_key"}.get(provider.name.split(".")[0])
    if parameter and not blanks:
        blanks = {"url": f"{provider.url}?{parameter}={{key}}", "key": key}
    credit = provider.attribution.replace("(C)", "©")
    return provider(**blanks, attribution=credit), bool(blanks)


def _from_file(path: Path, grid: Grid) -> tuple[Pixels, str]:
    import rasterio
    from rasterio.enums import ColorInterp, Resampling
    from rasterio.vrt import WarpedVRT

    with rasterio.open(path) as source:
        if source.crs is None or source.dtypes[0] != "uint8":
            raise ValueError("it must be a georeferenced 8-bit picture")
        is_paletted = source.colorinterp[0] == ColorInterp.palette
        resampling = Resampling.nearest if is_paletted else Resampling.bilinear
        needs_alpha = ColorInterp.alpha not in source.colorinterp
        with WarpedVRT(
            source, resampling=resampling, add_alpha=needs_alpha, **_target(grid)
        ) as warped:
            image = np.moveaxis(warped.read([1, 2, 3] if source.count > 2 else [1, 1, 1]), 0, 2)
            covered = warped.read(warped.colorinterp.index(ColorInterp.alpha) + 1) > 0
        if is_paletted:
            palette = source.colormap(1)
            image = np.array([palette.get(i, (0, 0, 0))[:3] for i in range(256)], np.uint8)[
                image[..., 0]
            ]
        if not covered.any():
            raise ValueError("it lies outside the map")
        credit = source.tags().get("TIFFTAG_COPYRIGHT", path.name)
    return np.where(covered[..., None], image, np.uint8(255)), credit


def _warped(bands: Pixels, transform: Any, crs: str, grid: Grid) -> Pixels:
    from rasterio.warp import Resampling, reproject

    target = _target(grid)
    image = np.full((3, target["height"], target["width"]), 255, np.uint8)
    reproject(
        bands,
        image,
        src_transform=transform,
        src_crs=crs,
        dst_transform=target["transform"],
        dst_crs=target["crs"],
        resampling=Resampling.cubic,
        init_dest_nodata=False,
    )
    return np.moveaxis(image, 0, 2)


def _target(grid: Grid) -> dict[str, Any]:
    from rasterio.transform import from_bounds

    height, width = (max(round(cells * LONG_SIDE / max(grid.shape)), 1) for cells in grid.shape)
    transform = from_bounds(*grid.bounds_m, width, height)
    return {
        "crs": f"EPSG:{grid.projection.epsg}",
        "transform": transform,
        "width": width,
        "height": height,
    }


def _mosaic(
    provider: Any, tiles: list[Any], cache: Path | None, timeout_s: float
) -> tuple[Pixels, Any]:
    """An RGB image in Web Mercator, and its affine transform."""
    paths = [cache / f"{_digest(provider.build_url(*tile))}.png" for tile in tiles] if cache else []
    cached = [_read(path) for path in paths] or [None] * len(tiles)
    wanted = [i for i, image in enumerate(cached) if image is None or _is_stale(paths[i])]
    fetched: dict[int, Image.Image] = {}
    try:
        for index in wanted:
            advance("Fetching map tiles", len(fetched), len(wanted))
            fetched[index] = _fetch(provider, tiles[index], timeout_s)
    except Exception:
        if any(image is None for image in cached):  # otherwise old tiles beat none
            raise
    images = [fetched.get(index, image) for index, image in enumerate(cached)]
    if len(images) > 3 and len({image.tobytes() for image in images if image}) == 1:
        raise Unusable("every tile is the same picture, as when a service refuses access")
    for index in fetched if cache else ():
        _write(fetched[index], paths[index])
    return _joined(tiles, images)


def _covering(grid: Grid, inch_m: float, provider: Any) -> list[Any]:
    """At the deepest zoom whose names are readable in print, and that needs few enough tiles."""
    from rasterio.warp import transform_bounds

    bounds = transform_bounds(f"EPSG:{grid.projection.epsg}", "EPSG:4326", *grid.bounds_m)
    equator_m = 40_075_017 * np.cos(np.radians(bounds[1]))
    readable = int(np.log2(equator_m / TILE / inch_m * MOST_PER_INCH))
    zoom = min(readable, provider.get("max_zoom", 19))
    while len(tiles := list(mercantile.tiles(*bounds, zoom))) > MOST_TILES:
        zoom -= 1
    return tiles


def _fetch(provider: Any, tile: Any, timeout_s: float) -> Image.Image:
    """One at a time, since contextily cannot join tiles of unequal size."""
    import contextily

    west, south, east, north = mercantile.bounds(tile)
    x, y, speck = (west + east) / 2, (south + north) / 2, (north - south) / 100
    pixels, _ = contextily.bounds2img(
        x,
        y,
        x + speck,
        y + speck,
        zoom=tile.z,
        source=provider,
        ll=True,
        headers={"user-agent": USER_AGENT},
        timeout=timeout_s,
        max_retries=1,
        use_cache=False,
    )
    image = Image.fromarray(pixels).resize((TILE, TILE))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _joined(tiles: list[Any], images: list[Any]) -> tuple[Pixels, Any]:
    from rasterio.transform import from_bounds

    first, last = min(tiles), max(tiles)
    mosaic = Image.new("RGB", ((last.x - first.x + 1) * TILE, (last.y - first.y + 1) * TILE))
    for tile, image in zip(tiles, images, strict=True):
        mosaic.paste(image, ((tile.x - first.x) * TILE, (tile.y - first.y) * TILE))
    near, far = mercantile.xy_bounds(first), mercantile.xy_bounds(last)
    return np.array(mosaic), from_bounds(near.left, far.bottom, far.right, near.top, *mosaic.size)


def _digest(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()[:32]


def _is_stale(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > FRESH_S


def _read(path: Path) -> Image.Image | None:
    with suppress(OSError), Image.open(path) as image:
        return image.convert("RGB")
    return None


def _write(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}.part")
    image.save(partial, "PNG")
    partial.replace(path)
