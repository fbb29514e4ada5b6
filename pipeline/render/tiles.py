"""A base map from a tile service or a local raster, warped onto the map's grid."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from pipeline.errors import ConfigError
from pipeline.geo.grid import Grid
from pipeline.progress import log
from pipeline.render.redaction import redact
from pipeline.render.sheet import Pixels

KEY_VARIABLE = "PIPELINE_TILE_KEY"
LONG_SIDE = 1800  # pixels in the warped image


@dataclass(frozen=True)
class Tiles:
    image: Pixels  # RGB rows that cover the grid's bounds exactly
    credit: str


def fetch_tiles(spec: str, grid: Grid, cache: Path, timeout_s: float = 10) -> Tiles | None:
    """`spec` is a provider's name, a {z}/{x}/{y} URL or a raster file.

    A mistake in `spec` is an error. A service or file that fails only costs the base map: there
    is a warning, and the answer is None.
    """
    from pipeline.render.mosaic import Unusable, fetch_mosaic

    is_file = "://" not in spec and (os.sep in spec or os.path.isfile(spec))  # noqa: PTH113
    provider = None if is_file else _provider(spec)
    try:
        if provider is None:
            return _from_file(Path(spec), grid)
        image, transform = fetch_mosaic(provider, grid, cache / "tiles", timeout_s)
        return Tiles(
            _warped(np.moveaxis(image, 2, 0), transform, "EPSG:3857", grid), provider.attribution
        )
    except Exception as error:
        # Other libraries' messages quote the URL, key and all.
        cause = str(error) if isinstance(error, Unusable) or is_file else type(error).__name__
        log.warning("No base map from %s (%s). The maps use the plain one.", redact(spec), cause)
        return None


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


def _from_file(path: Path, grid: Grid) -> Tiles:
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
    return Tiles(np.where(covered[..., None], image, np.uint8(255)), credit)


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
        resampling=Resampling.bilinear,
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
