"""The web tiles under a grid, fetched through contextily and kept in a cache of our own.

Contextily's cache never expires and writes each URL to disk, key and all.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import contextily
import mercantile  # type: ignore[import-untyped]
import numpy as np
from PIL import Image
from rasterio.transform import from_bounds
from rasterio.warp import transform_bounds

from pipeline.geo.grid import Grid
from pipeline.progress import advance
from pipeline.render.sheet import Pixels

USER_AGENT = "bikeshare-demand-maps (static maps of bike-share demand)"
MOST_TILES = 64
TILE = 256  # pixels a side
SHARPNESS = 1100  # the fewest pixels wanted along the map's long side
FRESH_S = 30 * 86_400


class Unusable(Exception):
    """A failure whose message is safe to show."""


def fetch_mosaic(provider: Any, grid: Grid, cache: Path, timeout_s: float) -> tuple[Pixels, Any]:
    """An RGB image in Web Mercator, and its affine transform."""
    tiles = _covering(grid, provider.get("max_zoom", 19))
    paths = [cache / f"{_digest(provider.build_url(*tile))}.png" for tile in tiles]
    cached = [_read(path) for path in paths]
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
    for index, image in fetched.items():
        _write(image, paths[index])
    return _joined(tiles, images)


def _covering(grid: Grid, deepest: int) -> list[Any]:
    """The tiles of the first zoom that is sharp enough, or the last with few enough."""
    bounds = transform_bounds(f"EPSG:{grid.projection.epsg}", "EPSG:4326", *grid.bounds_m)
    equator_m = 40_075_017 * np.cos(np.radians(bounds[1]))
    pixel_m = max(grid.shape) * grid.cell_m / SHARPNESS
    zoom = min(int(np.ceil(np.log2(equator_m / TILE / pixel_m))), deepest)
    while len(tiles := list(mercantile.tiles(*bounds, zoom))) > MOST_TILES:
        zoom -= 1
    return tiles


def _fetch(provider: Any, tile: Any, timeout_s: float) -> Image.Image:
    """One at a time, since contextily cannot join tiles of unequal size."""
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
