"""Figures, surfaces and tables to files. Equal input gives equal bytes."""

import io
import re
import threading
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas
import numpy as np
import pandas as pd

from pipeline.errors import ConfigError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pipeline.demand.surface import Surface

DPI = 150
MOST_PIXELS = 60_000_000  # a map at 600 dpi has about 30 million
_SETTINGS: dict[Any, Any] = {
    "pdf.fonttype": 42,
    "savefig.bbox": "standard",
    "savefig.transparent": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "pipeline",
    "text.hinting": "no_hinting",  # so that lines break alike at every resolution
}
_DRAWING = threading.Lock()  # those settings are the whole process's
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"\s*[+-]?\d*[.,]?\d+([eE][+-]?\d+)?\s*")


def save_figure(figure: "Figure", path: Path, dpi: float = DPI) -> None:
    """PNG, SVG or PDF, by the path's suffix. The figure's label becomes the file's title."""
    import matplotlib

    pixels = figure.get_size_inches().prod() * dpi**2
    if pixels > MOST_PIXELS:
        raise ConfigError(
            f"At {dpi:g} dpi a figure has {pixels / 1e6:,.0f} million pixels, and the limit is "
            f"{MOST_PIXELS // 10**6} million. Lower map.dpi."
        )
    title = {"Title": str(figure.get_label())}
    options: dict[str, dict[str, Any]] = {
        "png": {"metadata": title, "backend": "module://pipeline.render.png_backend"},
        "pdf": {"metadata": title | {"CreationDate": None}},
        "svg": {"metadata": title | {"Date": None}},
    }
    kind, file = path.suffix[1:], io.BytesIO()
    with _DRAWING, matplotlib.rc_context(_SETTINGS):
        figure.savefig(file, format=kind, dpi=dpi, facecolor="white", **options[kind])
    path.write_bytes(_with_fonts(file.getvalue()) if kind == "svg" else file.getvalue())


def _with_fonts(svg: bytes) -> bytes:
    """Text in an SVG is only named, so the file carries the typeface to set it in."""
    from pipeline.render.lettering import FACES, FONTS

    rules = "".join(
        f"@font-face{{font-family:Inter;font-style:{style};font-weight:{weight};src:url(data:font"
        f"/ttf;base64,{b64encode((FONTS / f'Inter-{face}.ttf').read_bytes()).decode()})}}"
        for face, (style, weight) in FACES.items()
    )
    return svg.replace(b"</style>", f"{rules}</style>".encode(), 1)


def write_surface(surface: "Surface", path: Path, tags: Mapping[str, str]) -> None:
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
            raster.units = [surface.units[name] for name in names]
            raster.write(np.array([surface.masked(name) for name in names], np.float32))
        # GDAL only logs some failed writes, where Python raises: a full disk must not pass.
        path.write_bytes(memory.read())


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Without the index or any shapes, and with no cell that a spreadsheet would run."""
    table = pd.DataFrame(frame).select_dtypes(exclude="geometry")
    for column in table.select_dtypes(exclude=["number", "bool", "datetime", "timedelta"]):
        table[column] = pd.Series(map(_as_text, table[column]), table.index, object)
    text = table.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n")
    path.write_bytes(text.encode())


def write_geojson(frame: pd.DataFrame, path: Path) -> None:
    """A GeoDataFrame's shapes, or else a point at each row's longitude and latitude."""
    if not isinstance(frame, geopandas.GeoDataFrame):
        points = geopandas.points_from_xy(frame["longitude"], frame["latitude"])
        frame = geopandas.GeoDataFrame(frame, geometry=points, crs=4326)
    text = frame.to_json(drop_id=True, to_wgs84=True, ensure_ascii=False, default=str)
    path.write_bytes(text.encode())


def _as_text(cell: Any) -> Any:
    """An apostrophe stops a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
