"""A result as files in a folder."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pipeline.background import side_by_side
from pipeline.geo.layers import shipped_layer
from pipeline.geo.projection import Projection
from pipeline.manifest import describe
from pipeline.progress import stage
from pipeline.publish import MANIFEST, publishing
from pipeline.render.files import save_figure, write_csv, write_geojson, write_surface
from pipeline.render.lettering import load_fonts
from pipeline.report.content import ReportContent
from pipeline.report.page import PICTURES, write_report
from pipeline.report.plan import write_plan_report
from pipeline.report.shell import compile_templates
from pipeline.result import MappedWindow, PlanResult, Result

Writer = Callable[[Any, Path], None]  # of a result, into a folder
_FOR_PAGES = (*PICTURES, "plan", "tables", "report")  # in turn: a page holds these files


def _figure(name: str, make: Callable[[], Figure], result: MappedWindow, folder: Path) -> None:
    figure, look = make(), result.config.map
    for suffix in dict.fromkeys(("png", *look.formats)):
        save_figure(figure, folder / f"{name}.{suffix}", look.dpi)


def _tables(result: MappedWindow, folder: Path) -> None:
    for name, table in result.tables.items():
        write_csv(table, folder / f"{name}.csv")


def _csv_paths(result: MappedWindow, folder: Path) -> list[Path]:
    return [folder / f"{name}.csv" for name in result.tables]


def _geojson(result: Result, folder: Path) -> None:
    write_geojson(result.stations, folder / "stations.geojson")
    if (areas := result.tables.get("areas")) is not None:
        write_geojson(areas[areas.geometry.notna()], folder / "areas.geojson")


def _raster(result: Result, folder: Path) -> None:
    tags = {"TIFFTAG_IMAGEDESCRIPTION": result.scene.caption(result.counts.measure)}
    write_surface(result.raster, folder / "surface.tif", tags | {"source": result.trips.credit})


def _report(result: Result, folder: Path, batch_folder: str | None = None) -> None:
    drawn = [name for name in PICTURES if name in result.figures]
    content = ReportContent(
        scene=result.scene,
        layers=result.layers,
        counts=result.counts,
        validation=result.validation,
        tables=result.tables,
        cautions=result.cautions,
        comparison=result.comparison,
        groups=result.groups,
        batch_folder=batch_folder,
        pictures={name: folder / f"{name}.png" for name in drawn},
        files=_csv_paths(result, folder),
        walk_m=result.config.areas.walk_m if result.config.areas else None,
    )
    write_report(content, folder / "report.html")


def _plan_geojson(result: PlanResult, folder: Path) -> None:
    write_geojson(result.sites, folder / "plan.geojson")


def _plan_report(result: PlanResult, folder: Path) -> None:
    picture, path = folder / "plan.png", folder / "plan.html"
    files = _csv_paths(result, folder)
    write_plan_report(result.plan, result.scene, picture, files, path, result.cautions)


SITE_OUTPUTS: dict[str, Writer] = {"tables": _tables}
PLAN_OUTPUTS: dict[str, Writer] = {**SITE_OUTPUTS, "geojson": _plan_geojson, "report": _plan_report}
RUN_OUTPUTS: dict[str, Writer] = {
    **SITE_OUTPUTS,
    "geojson": _geojson,
    "raster": _raster,
    "report": _report,
}


def write_outputs(
    result: MappedWindow,
    folder: Path,
    outputs: Mapping[str, Writer] = RUN_OUTPUTS,
    extra: Mapping[str, Any] | None = None,
    inputs: Iterable[Path] = (),
) -> None:
    """Replace the folder's earlier outputs with the figures and `outputs`, all at once.

    `extra` joins the manifest. None of the result's own inputs is replaced, nor `inputs`.
    """
    inputs = *inputs, *result.config.input_files, *result.trips.paths
    with publishing(folder, inputs) as staging:
        with stage(result.timings, "outputs", "Drawing the maps and writing the files"):
            side_by_side(_tasks(result, staging, outputs))
        files = sorted(path.name for path in staging.iterdir())
        manifest = {**describe(result), **(extra or {}), "files": files}
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=2, default=str))


def warm_up(places: pd.DataFrame) -> None:
    """Load what the maps and pages of these places will need: templates, fonts and shores."""
    compile_templates()
    load_fonts()
    if len(degrees := places[["longitude", "latitude"]].dropna()):
        projection = Projection.around(*degrees.to_numpy().T)
        for name in ("water", "subway"):
            shipped_layer(name, projection)


def _tasks(
    result: MappedWindow, folder: Path, outputs: Mapping[str, Writer]
) -> list[Callable[[], None]]:
    """A page and all that it holds are one task, and every other file is one of its own."""
    makers = result.figure_makers().items()
    writers = {name: partial(_figure, name, make) for name, make in makers} | dict(outputs)
    in_turn = [writers.pop(name) for name in _FOR_PAGES if name in writers]

    def write(*own: Writer) -> None:
        for writer in own:
            writer(result, folder)

    return [partial(write, *in_turn), *(partial(write, writer) for writer in writers.values())]
