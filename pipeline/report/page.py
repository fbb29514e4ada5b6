"""report.html: one file that opens offline."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from pipeline import __version__
from pipeline.analysis.surprise import FALSE_DISCOVERY_RATE
from pipeline.render.lettering import FONTS
from pipeline.report import glance, words
from pipeline.report.atlas import make_atlas
from pipeline.report.embedding import data_url, picture_url, policy
from pipeline.report.findings import Findings
from pipeline.report.listings import listings

MOST_BYTES = 5_000_000
PICTURES = ("overview", "diagnostics", "hourly")  # the figures that are shown as they were drawn
_HERE = Path(__file__).parent
_SCRIPTS = ("surface.js", "map.js", "explorer.js", "tables.js", "main.js")
_MOST_ROWS = 2500
_PICTURE_SIDE = 1900


def write_report(findings: Findings, path: Path) -> None:
    """A very large run gives up cells, rows and pixels until it fits. The CSVs keep them all."""
    for detail in (1, 0.5, 0.2, 0.05):
        content = _render(findings, detail).encode(errors="replace")
        if len(content) < MOST_BYTES:
            break
    path.write_bytes(content)


def _render(findings: Findings, detail: float) -> str:
    atlas, tables = make_atlas(findings, detail), listings(findings, round(_MOST_ROWS * detail))
    script = "".join(map(_static, _SCRIPTS))
    longer = {name: t.rows for name, t in tables.items() if len(t.rows) > t.first}
    return (
        _environment()
        .get_template("report.html")
        .render(
            findings=findings,
            scene=findings.scene,
            atlas=atlas,
            tables=tables,
            pictures={name: _picture(path, detail) for name, path in findings.pictures.items()},
            data={**atlas.data, "tables": longer},
            script=script,
            policy=policy(script),
            style=_static("report.css"),
        )
    )


def _picture(path: Path, detail: float) -> str:
    with Image.open(path) as image:
        return picture_url(image, _PICTURE_SIDE * detail**0.5)


def _static(name: str) -> str:
    return (_HERE / "static" / name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    filters = (
        words.whole,
        words.signed,
        words.rides,
        words.value,
        words.percent,
        words.plural,
        words.days,
    )
    environment.filters.update({function.__name__: function for function in filters})
    faces = {400: "Regular", 600: "SemiBold"}
    environment.globals.update(
        glance=glance,
        version=__version__,
        false_discovery_rate=FALSE_DISCOVERY_RATE,
        fonts={
            weight: data_url("font/ttf", (FONTS / f"Inter-{face}.ttf").read_bytes())
            for weight, face in faces.items()
        },
    )
    return environment
