"""The surface as a GeoTIFF."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pipeline.demand.surface import Surface


def write_surface(surface: Surface, path: Path, tags: Mapping[str, str]) -> None:
    """One named float32 band for each of the surface's, with NaN as nodata where it is masked."""
    from rasterio.io import MemoryFile
    from rasterio.transform import Affine

    grid, names = surface.grid, tuple(surface.bands)
    with MemoryFile() as memory:
        with memory.open(
            driver="GTiff",
            height=grid.shape[0],
            width=grid.shape[1],
            count=len(names),
            dtype="float32",
            crs=f"EPSG:{grid.projection.epsg}",
            transform=Affine(grid.cell_m, 0, grid.west_m, 0, -grid.cell_m, grid.north_m),
            nodata=np.nan,
            interleave="band",
            compress="deflate",
            zlevel=1,
        ) as raster:
            raster.update_tags(**tags)
            raster.descriptions = names
            raster.units = [_unit(surface, name) for name in names]
            raster.write(np.array([surface.masked(name) for name in names], np.float32))
        # GDAL only logs some failed writes, where Python raises: a full disk must not pass.
        path.write_bytes(memory.read())


def _unit(surface: Surface, band: str) -> str:
    scale = surface.scale.name
    units = {
        "mean": scale,
        "variance": f"{scale}, squared",
        "sample": scale,
        "chance": "probability",
    }
    return units.get(band, "rides per open day")
