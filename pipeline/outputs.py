"""A result as files in a folder."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pipeline.manifest import describe
from pipeline.progress import stage
from pipeline.publish import MANIFEST, publishing
from pipeline.render.raster import write_surface
from pipeline.render.tables import write_csv, write_geojson
from pipeline.result import Result
from pipeline.threads import own_threads

Writer = Callable[[Result, Path], None]


def _figures(result: Result, folder: Path) -> None:
    from pipeline.render.images import save_figure

    with own_threads() as pool:
        saving = [
            pool.submit(save_figure, figure, folder / f"{name}.{suffix}", result.config.map.dpi)
            for name, figure in result.figures.items()
            for suffix in dict.fromkeys(("png", *result.config.map.formats))
        ]
        for one in saving:
            one.result()


def _tables(result: Result, folder: Path) -> None:
    for name, table in result.tables.items():
        write_csv(table, folder / f"{name}.csv")


def _geojson(result: Result, folder: Path) -> None:
    write_geojson(result.tables["stations"], folder / "stations.geojson")


def _raster(result: Result, folder: Path) -> None:
    tags = {"TIFFTAG_IMAGEDESCRIPTION": result.scene.caption(result.counts.measure)}
    write_surface(result.surface, folder / "surface.tif", tags | {"source": result.trips.credit})


def _report(result: Result, folder: Path) -> None:
    from pipeline.report.findings import Findings
    from pipeline.report.page import PICTURES, write_report

    findings = Findings(
        scene=result.scene,
        validation=result.validation,
        spacing_m=result.model.network.spacing_m,
        tables=result.tables,
        pictures={name: png for name in PICTURES if (png := folder / f"{name}.png").exists()},
        comparison=result.comparison,
        walk_m=result.config.areas.walk_m if result.config.areas else None,
    )
    write_report(findings, folder / "report.html")


SITE_OUTPUTS: dict[str, Writer] = {"maps": _figures, "tables": _tables}
RUN_OUTPUTS: dict[str, Writer] = {
    **SITE_OUTPUTS,
    "geojson": _geojson,
    "raster": _raster,
    "report": _report,
}


def write_outputs(
    result: Result,
    folder: Path,
    outputs: Mapping[str, Writer] = RUN_OUTPUTS,
    extra: Mapping[str, Any] | None = None,
) -> None:
    """Replace the folder's earlier outputs, all at once. `extra` joins the manifest."""
    with publishing(folder) as staging:
        for name, write in outputs.items():
            with stage(result.timings, name, f"Writing the {name}"):
                write(result, staging)
        files = sorted(path.name for path in staging.iterdir())
        manifest = {**describe(result), **(extra or {}), "files": files}
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=2, default=str))
