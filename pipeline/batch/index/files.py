"""What the index loads when it is asked: stations' counts, maps' values and redrawn thumbnails.

Each file is named after what it was made from, so it is written once and no browser keeps it stale.
"""

import json
import re
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from PIL import Image

from pipeline.batch.state import COUNTS, INDEX_FILES, THUMBNAIL, StoredReport
from pipeline.batch.thumbnail import draw_thumbnail, legend_of, water_in
from pipeline.ingest.sources import digest
from pipeline.progress import log
from pipeline.publish import write_whole
from pipeline.render.colours import ColourScale

Reports = dict[str, StoredReport]  # by folder
_RASTER = "surface.tif"
_POSITION = {"longitude": "x", "latitude": "y"}
_FORMAT = 1  # raise it when the scripts need other content


class IndexFiles:
    """Each method gives a file's address, or None if a report lacks what it is made from."""

    def __init__(self, output: Path) -> None:
        self.output = output
        self.wanted: set[Path] = set()

    def script(self, text: str) -> str | None:
        return self._once("script-{}.js", text, text.encode)

    def history(self, reports: Reports) -> str | None:
        whole = {name: own for name, own in reports.items() if COUNTS not in own.lost_files}
        return self._once("counts-{}.js", whole, lambda: _history(self.output, whole))

    def map(self, folder: str, report: StoredReport) -> str | None:
        return self._once("map-{}.js", (folder, report), lambda: _map(self.output / folder))

    def thumbnail(self, folder: str, report: StoredReport, colours: ColourScale) -> str | None:
        """A report that outlived a change of scale keeps its own files, and is redrawn here."""

        def redraw() -> bytes:
            with rasterio.open(self.output / folder / _RASTER) as raster:
                mean = raster.read(1, masked=True).filled(np.nan)
            is_water = water_in(self.output / folder / THUMBNAIL, mean.shape)
            return _png(draw_thumbnail(mean, is_water, colours, report.simulated))

        return self._once("thumbnail-{}.png", (folder, report, legend_of(colours)), redraw)

    def remove_others(self) -> None:
        for path in set((self.output / INDEX_FILES).glob("*")) - self.wanted:
            if re.fullmatch(r"(script|counts|map|thumbnail)-[0-9a-f]{16}\.(js|png)", path.name):
                path.unlink()

    def _once(self, pattern: str, made_from: object, make: Callable[[], bytes]) -> str | None:
        address = f"{INDEX_FILES}/{pattern.format(digest([_FORMAT, made_from]))}"
        if not (self.output / address).exists():
            try:
                content = make()
            except (OSError, ValueError, KeyError) as error:
                log.warning("The index goes without a file of an earlier report: %s", error)
                return None
            write_whole(self.output / address, content)
        self.wanted.add(self.output / address)
        return address


def _history(output: Path, reports: Reports) -> bytes:
    """Each report's counts in the order of `stations`, and its exceptions by station number."""
    counts = {folder: _read_counts(output / folder / COUNTS) for folder in reports}
    flagged = [flag for report in reports.values() for flag in report.flagged]
    closed = pd.DataFrame(flagged, columns=["station_id", "name"]).set_index("station_id")
    stations = pd.concat([closed, *counts.values()]).reindex(columns=["name", *_POSITION])
    stations = stations[~stations.index.duplicated(keep="last")].rename(columns=_POSITION)
    rows = []
    for folder, report in reports.items():
        own = counts[folder].reindex(stations.index).reset_index(drop=True).convert_dtypes()
        days = own["open_days"].dropna()
        rows.append(
            {
                "folder": folder,
                "counts": own["count"].to_numpy(object, na_value=None).tolist(),
                "open_days": days[days != report.days].to_dict(),
                "flags": {
                    stations.index.get_loc(flag["station_id"]): flag["kind"]
                    for flag in report.flagged
                },
            }
        )
    listed = stations.reset_index(names="id").to_json(orient="records", double_precision=4)
    return _script({"stations": json.loads(listed), "reports": rows})


def _read_counts(path: Path) -> pd.DataFrame:
    texts = ["station_id", "name"]
    counts = pd.read_csv(path, dtype=dict.fromkeys(texts, str), keep_default_na=False)
    for column in texts:  # less the apostrophe that keeps a spreadsheet from running it
        counts[column] = counts[column].str.replace(r"^'(\s*[=+\-@])", r"\1", regex=True)
    return counts.set_index("station_id")


def _map(folder: Path) -> bytes:
    """The mean as a grey picture: 0 for bare land, 1 for water, then `low` to `high`."""
    with rasterio.open(folder / _RASTER) as raster:
        mean, bounds, crs = raster.read(1, masked=True), list(raster.bounds), str(raster.crs)
    low, high = mean.compressed().min().item(), mean.compressed().max().item()
    greys = 2 + np.rint(253 * (mean.filled(low) - low) / (high - low or 1))
    greys = np.where(mean.mask, water_in(folder / THUMBNAIL, mean.shape), greys).astype(np.uint8)
    cells = f"data:image/png;base64,{b64encode(_png(Image.fromarray(greys))).decode()}"
    return _script({"cells": cells, "low": low, "high": high, "bounds": bounds, "crs": crs})


def _png(image: Image.Image) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def _script(payload: object) -> bytes:
    return f"document.currentScript.payload={json.dumps(payload, separators=(',', ':'))}".encode()
