"""What a report was made from. It is remade when that changes, and only then."""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from glob import escape
from pathlib import Path

from pipeline.config.settings import Config
from pipeline.config.when import Hours
from pipeline.counts.window import Window
from pipeline.errors import ConfigError
from pipeline.ingest.sources import digest

RESULTS_VERSION = 2  # raise it only when a release changes the numbers in a report

# Where things are kept and which periods are due have no bearing on any one report.
_NO_BEARING = {"trips", "window", "windows", "download", "schedule", "output", "cache"}


@dataclass(frozen=True)
class Recipe:
    results_version: int
    config: str
    inputs: str

    @property
    def key(self) -> str:
        return digest([self])

    def changes_since(self, earlier: "Recipe") -> str:
        names = [f.name for f in fields(self) if getattr(self, f.name) != getattr(earlier, f.name)]
        return f"{' and '.join(names).replace('_', ' ')} changed"


def windows_of(config: Config) -> Mapping[str, Hours]:
    """By the name of their subfolder. A lone window needs none."""
    if len({name.casefold() for name in config.windows}) < len(config.windows):
        raise ConfigError("windows: two names differ only in case, so they would share a folder.")
    if len(config.windows) > 1:
        return config.windows
    return {"": next(iter(config.windows.values()), config.window)}


def subject_of(window: Window, config: Config) -> str:
    """What a report counts. A stale report may stand in for a fresh one only if this is equal."""
    return digest([window, config.measure, "simulated" in config.trips])


def settings_digest(config: Config) -> str:
    """Files count by content, and defaults not at all: neither a move nor a new key remakes."""
    settings = config.model_dump(exclude=_NO_BEARING, exclude_defaults=True)
    if config.map.tiles and Path(config.map.tiles).is_file():
        settings["map"]["tiles"] = Path(config.map.tiles)
    return digest([json.dumps(settings, sort_keys=True, default=_by_content)])


def content_digest(path: Path) -> str:
    """A zip's directory already holds a checksum of each member, so the rest is not read."""
    if path.suffix.lower() == ".zip":
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return digest(sorted((m.filename, m.file_size, m.CRC) for m in archive.infolist()))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _by_content(value: object) -> str:
    if not isinstance(value, Path) or not value.is_file():
        return str(value)
    is_shapefile = value.suffix.lower() == ".shp"
    files = value.parent.glob(f"{escape(value.stem)}.*") if is_shapefile else [value]
    return digest(map(content_digest, sorted(files)))
