"""The reports on disk. Each one's manifest says what it was made from, so the two never part."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from pipeline.batch.periods import Job, jobs_of
from pipeline.batch.recipe import Recipe
from pipeline.config.when import Hours
from pipeline.publish import MANIFEST

STATE = ".batch"  # the ledger, and reports in the making
COUNTS = "counts.csv"
COUNT_COLUMNS = (
    "period", "window", "station_id", "name", "longitude", "latitude", "count",
    "open_days", "source",
)  # fmt: skip
THUMBNAIL = "thumbnail.png"


@dataclass(frozen=True)
class Report:
    recipe: Recipe
    subject: str
    days: int
    missing_days: list[str]
    rides: int
    stations: int
    scores: Mapping[str, float]  # leave-one-out
    flagged: list[dict[str, Any]]
    legend: Mapping[str, Any]  # of the thumbnail
    source: str
    simulated: bool
    lost_files: list[str]


def read_report(folder: Path) -> Report | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        batch, window = manifest["batch"], manifest["window"]
        return Report(
            recipe=Recipe(**batch["recipe"]),
            subject=batch["subject"],
            days=len(window["dates"]),
            missing_days=batch["missing_days"],
            rides=window["rides"],
            stations=window["stations"],
            scores=manifest["scores"]["leave_one_out"]["gp"],
            flagged=(manifest.get("comparison") or {}).get("flagged", []),
            legend=batch["legend"],
            source=manifest["source"],
            simulated=manifest["simulated"],
            lost_files=sorted(set(manifest["files"]) - set(os.listdir(folder))),  # noqa: PTH208
        )
    except (OSError, ValueError, LookupError, TypeError):
        return None


def jobs_on_disk(output: Path, every: str, windows: Mapping[str, Hours]) -> Iterator[Job]:
    """Those with a folder, whether or not the schedule still reaches them."""
    for folder in output.glob("*"):
        if re.fullmatch(r"[12]\d{3}-\d\d-\d\d", folder.name):
            with suppress(ValueError):
                yield from jobs_of(date.fromisoformat(folder.name), every, windows)
