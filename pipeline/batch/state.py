"""The reports on disk. Each one's manifest says what it was made from, so the two never part."""

import hashlib
import json
import os
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import date
from glob import escape
from pathlib import Path
from typing import Any, NamedTuple, Self

from pipeline.counts.window import Window
from pipeline.ingest.sources import digest
from pipeline.publish import MANIFEST

RESULTS_VERSION = 2  # raise it only when a release changes the numbers in a report

STATE = ".batch"  # what the trip files hold, and reports in the making
LOCK = f"{STATE}.lock"
INDEX, SUMMARY, LATEST = "index.html", "summary.json", "latest"
INDEX_FILES, NAVIGATION = "index-files", "navigation.js"
THUMBNAIL, COUNTS = "thumbnail.png", "counts.csv"
COUNT_COLUMNS = (
    "period", "window", "station_id", "name", "longitude", "latitude", "count",
    "open_days", "source",
)  # fmt: skip


@dataclass(frozen=True)
class Recipe:
    """What a report was made from. It is remade when that changes, and only then."""

    results_version: int
    config: str
    inputs: str

    def changes_since(self, earlier: Self) -> str:
        names = [f.name for f in fields(self) if getattr(self, f.name) != getattr(earlier, f.name)]
        return f"{' and '.join(names).replace('_', ' ')} changed"


class Question(NamedTuple):
    """What a report counts. A stale report may stand in only for one of the same question."""

    dates: Sequence[str]
    hours: str
    riders: Sequence[str]
    bikes: Sequence[str]
    measure: str
    focus: str  # an area's name or a file's, if there is one
    simulated: bool

    @classmethod
    def of(cls, window: Window, measure: str, focus: object, simulated: bool) -> Self:
        dates, riders, bikes = list(map(str, window.dates)), [*window.riders], [*window.bikes]
        return cls(dates, window.hours_label, riders, bikes, measure, _name(focus), simulated)


@dataclass(frozen=True)
class StoredReport:
    recipe: Recipe
    question: Question
    days: int
    missing_days: list[str]
    rides: int
    stations: int
    scores: Mapping[str, float]  # leave-one-out
    cautions: list[str]
    flagged: list[dict[str, Any]]
    legend: Mapping[str, Any]  # of the thumbnail
    source: str
    simulated: bool
    lost_files: list[str]


def read_report(folder: Path) -> StoredReport | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        batch, window, config = manifest["batch"], manifest["window"], manifest["config"]
        return StoredReport(
            recipe=Recipe(**batch["recipe"]),
            question=Question(
                dates=sorted({*window["dates"], *batch["missing_days"]}),
                hours=window["hours"],
                riders=config["window"]["riders"],
                bikes=config["window"]["bikes"],
                measure=window["measure"],
                focus=_name(config.get("focus")),
                simulated="simulated" in config["trips"],
            ),
            days=len(window["dates"]),
            missing_days=batch["missing_days"],
            rides=window["rides"],
            stations=window["stations"],
            scores=manifest["scores"]["leave_one_out"]["gp"],
            cautions=manifest["cautions"],
            flagged=(manifest.get("comparison") or {}).get("flagged", []),
            legend=batch["legend"],
            source=manifest["source"],
            simulated=manifest["simulated"],
            lost_files=sorted(set(manifest["files"]) - set(os.listdir(folder))),  # noqa: PTH208
        )
    except (OSError, ValueError, LookupError, TypeError):
        return None


def content_of(path: Path) -> bytes:
    """Empty if there is no such file."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def periods_on_disk(output: Path) -> Iterator[date]:
    """Those with a folder, whether or not the schedule still reaches them."""
    for folder in output.glob("*"):
        if re.fullmatch(r"[12]\d{3}-\d\d-\d\d", folder.name):
            with suppress(ValueError):
                yield date.fromisoformat(folder.name)


def settings_digest(settings: Mapping[str, Any]) -> str:
    """Files count by their content, so moving one remakes nothing."""
    return digest([json.dumps(settings, sort_keys=True, default=_by_content)])


def content_digest(path: Path) -> str:
    """A zip's directory already holds a checksum of each member, so the rest is not read."""
    if path.suffix.lower() == ".zip":
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return digest(sorted((m.filename, m.file_size, m.CRC) for m in archive.infolist()))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _name(focus: object) -> str:
    return Path(str(focus or "")).name


def _by_content(value: object) -> str:
    if not isinstance(value, Path) or not value.is_file():
        return str(value)
    is_shapefile = value.suffix.lower() == ".shp"
    files = value.parent.glob(f"{escape(value.stem)}.*") if is_shapefile else [value]
    return digest(map(content_digest, sorted(files)))
