"""report.html: one file that opens offline."""

from pathlib import Path

from pipeline.analysis.unusual import FALSE_DISCOVERY_RATE
from pipeline.report import summary
from pipeline.report.content import ReportContent
from pipeline.report.map_data import map_data, painted_url, shown_layers
from pipeline.report.shell import picture_url, render_page
from pipeline.report.tables import report_listings

MOST_BYTES = 5_000_000
PICTURES = ("diagnostics", "hourly")  # the figures that are shown as they were drawn
_SCRIPTS = ("surface.js", "map.js", "tables.js", "explorer.js")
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
    rows = {name: listing.rows for name, listing in listings.items()}
    return render_page(
        "report.html",
        scripts=_SCRIPTS,
        data={**map_data(content, detail), "tables": rows},
        content=content,
        scene=content.scene,
        layers=shown_layers(content),
        tables=listings,
        summary=summary,
        false_discovery_rate=FALSE_DISCOVERY_RATE,
        painted=lambda layer: painted_url(content.scene, layer),
        picture=lambda name: picture_url(content.pictures[name](), _PICTURE_SIDE * detail**0.5),
    )
