"""From what a user names under `trips` to files on disk."""

import glob
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, cast

from pipeline.errors import ConfigError, DataError
from pipeline.ingest.bucket.settings import Download
from pipeline.ingest.names import is_simulated, may_hold_trips, months_in, series_of

if TYPE_CHECKING:
    from pipeline.ingest.bucket.remote import Series

SERIES = ("citibike", "citibike-jc")
CACHE_FOLDERS = ("rides", "simulated", "downloads")
SIMULATED_CREDIT = "Simulated trips"
OPERATOR_CREDIT = "Citi Bike trip data (Lyft)"
MIXED = "Simulated and real trips cannot be mixed. Name only one kind under `trips`."


@dataclass(frozen=True)
class TripFiles:
    paths: tuple[Path, ...]
    simulated: bool
    credit: str
    fingerprint: str  # of the files that, by their names, may hold the days asked for


def find_files(
    sources: Sequence[str], days: Sequence[date] | None, cache: Path, download: Download
) -> TripFiles:
    """`days` says what to download or simulate. Local files are all taken, whatever their names."""
    if not sources:
        raise ConfigError("`trips` names no source.")
    if "simulated" in sources and any(source in SERIES for source in sources):
        raise ConfigError(MIXED)
    found = (path for source in sources for path in _paths(source, days, cache, download))
    paths = tuple(sorted({path.resolve(): path for path in found}.values()))
    simulated = {is_simulated(path.name) for path in paths}
    if len(simulated) > 1:
        raise ConfigError(MIXED)
    credit = SIMULATED_CREDIT if True in simulated else _credit(paths, sources)
    fingerprint = digest(stamp(path) for path in _relevant(paths, days))
    return TripFiles(paths, True in simulated, credit, fingerprint)


def stamp(path: Path) -> tuple[str, int, int, int]:
    """Changes whenever the file does: unlike its modification time, ctime cannot be put back."""
    try:
        status = path.stat()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(values: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(values)).encode()).hexdigest()[:16]


def _paths(source: str, days: Sequence[date] | None, cache: Path, download: Download) -> list[Path]:
    if source != "simulated" and source not in SERIES:
        return _local_paths(source, cache)
    if not days:
        raise ConfigError(f"`{source}` needs a date. Give one, or name a file instead.")
    if source == "simulated":
        from pipeline.ingest.simulator.files import simulated_files

        return simulated_files(days, cache)
    from pipeline.ingest.bucket.months import fetch_months

    return fetch_months(cast("Series", source), sorted(_months(days)), cache, download)


def _local_paths(source: str, cache: Path) -> list[Path]:
    if Path(source).is_file():
        return [Path(source)]
    matches = [Path(source)] if Path(source).is_dir() else _matches(source)
    if not matches:
        raise ConfigError(
            f"No file or folder matches {source}. "
            "`trips` takes simulated, citibike, citibike-jc, a file, a folder or a glob."
        )
    files = [match for match in matches if match.is_file() and _wanted(match, source)]
    files += [file for match in matches if match.is_dir() for file in _files_in(match, cache)]
    if not files:
        raise DataError(f"{source} holds no CSV, zip, gzip or Parquet files.")
    return files


def _matches(pattern: str) -> list[Path]:
    """Folders that exist are taken as written, even with brackets in their names."""
    base = next(parent for parent in Path(pattern).absolute().parents if parent.is_dir())
    rest = str(Path(pattern).absolute().relative_to(base))
    names = glob.glob(rest, root_dir=base, recursive=True)  # noqa: PTH207 (skips hidden files)
    return [base / name for name in names if "__MACOSX" not in name]


def _wanted(match: Path, pattern: str) -> bool:
    """`*.dat` asks for its matches by name; `*` does not ask for the README."""
    return may_hold_trips(match.name) or match.suffix == Path(pattern).suffix != ""


def _files_in(folder: Path, cache: Path) -> list[Path]:
    """The cache may lie inside the folder, and what it holds is not the user's data."""
    ours = [(cache / name).resolve() for name in CACHE_FOLDERS]
    ours = [path for path in ours if not folder.resolve().is_relative_to(path)]
    return [
        path
        for path in folder.rglob("*")
        if may_hold_trips(path.relative_to(folder).as_posix())
        and not path.is_dir()
        and not any(path.resolve().is_relative_to(other) for other in ours)
    ]


def _months(days: Sequence[date]) -> set[date]:
    return {day.replace(day=1) for day in days}


def _relevant(paths: Sequence[Path], days: Sequence[date] | None) -> Sequence[Path]:
    needed = _months(days or ())
    named = {path: months_in(path.name) for path in paths}
    if not any(months & needed for months in named.values()):
        return paths
    return [path for path, months in named.items() if not months or months & needed]


def _credit(paths: Sequence[Path], sources: Sequence[str]) -> str:
    if all(source in SERIES for source in sources):
        return OPERATOR_CREDIT
    names = sorted({OPERATOR_CREDIT if series_of(path.name) else path.name for path in paths})
    return ", ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more files"
