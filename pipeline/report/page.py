"""report.html: one file that opens offline."""

from pathlib import Path

from pipeline.analysis.unusual import FALSE_DISCOVERY_RATE
from pipeline.report import summary
from pipeline.report.content import ReportContent
from pipeline.report.map_data import (
    AREA_LAYERS,
    GROUP_LAYERS,
    map_data,
    painted_url,
    shown_layers,
    water_outline,
)
from pipeline.report.shell import picture_url, render_page
from pipeline.report.tables import report_listings, table_data

MOST_BYTES = 5_000_000
PICTURES = ("diagnostics", "hourly")  # the figures that are shown as they were drawn
_SCRIPTS = (
    "page.js",
    "tables.js",
    "surface.js",
    "map.js",
    "readout.js",
    "search.js",
    "explorer.js",
)
_MOST_ROWS = 2500
_PICTURE_SIDE = 1900


def write_report(content: ReportContent, path: Path) -> None:
    """A very large run gives up cells, rows and pixels until it fits. The CSVs keep them all."""
    for detail in (1, 0.5, 0.2, 0.05):
        page = _render(content, detail).encode(errors="replace")
        if len(page) < MOST_BYTES:
            break
    path.write_bytes(page)


def _render(content: ReportContent, detail: float) -> str:
    """`detail` is the share of the usual budgets to spend."""
    listings = report_listings(content, round(_MOST_ROWS * detail))
    return render_page(
        "report.html",
        scripts=_SCRIPTS,
        data={**map_data(content, detail), **table_data(listings, content.files, detail)},
        content=content,
        scene=content.scene,
        layers=shown_layers(content),
        tables=listings,
        summary=summary,
        water=water_outline(content.scene, detail),
        GROUP_LAYERS=GROUP_LAYERS,
        AREA_LAYERS=AREA_LAYERS,
        FALSE_DISCOVERY_RATE=FALSE_DISCOVERY_RATE,
        painted=lambda layer: painted_url(content.scene, layer),
        picture=lambda name: picture_url(content.pictures[name], _PICTURE_SIDE * detail**0.5),
    )
