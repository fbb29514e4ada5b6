"""From what a user names under `trips` to files on disk, and what their names say about them."""

import glob
import hashlib
import re
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, cast

from pipeline.connection import Download
from pipeline.errors import ConfigError, DataError
from pipeline.publish import MANIFEST, published_files

if TYPE_CHECKING:
    from pipeline.ingest.download import Series

SIMULATED_CREDIT = "Simulated trips"
MIXED = "Simulated and real trips cannot be mixed. Name only one kind under `trips`."
BY_DATE = ("simulated", "citibike", "citibike-jc")  # sources that are made or fetched for some days
_OPERATOR_CREDIT = "Citi Bike trip data (Lyft)"
_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", ".parquet", ".pq", ".xlsx")
_CACHE_FOLDERS = ("rides", "simulated", "downloads")


def find_files(
    sources: Sequence[str],
    days: Sequence[date] | None,
    cache: Path,
    download: Download | None = None,
    skip: Sequence[Path] = (),
) -> tuple[Path, ...]:
    """`days` says what to download or simulate. Local files are all taken, whatever their names."""
    if "simulated" in sources and len(set(sources) & set(BY_DATE)) > 1:
        raise ConfigError(MIXED)
    found = []
    for source in sources:
        by_date = source in BY_DATE
        found += (
            _for_days(source, days, cache, download)
            if by_date
            else local_files(source, cache, skip)
        )
    paths = tuple(sorted({path.resolve(): path for path in found}.values()))
    if len({is_simulated(path.name) for path in paths}) > 1:
        raise ConfigError(MIXED)
    return paths


def _for_days(
    source: str, days: Sequence[date] | None, cache: Path, download: Download | None
) -> list[Path]:
    if not days:
        raise ConfigError(f"`{source}` needs a date. Give one, or name a file instead.")
    if source == "simulated":
        from pipeline.ingest.simulator import simulated_files

        return simulated_files(days, cache)
    from pipeline.ingest.download import fetch_months

    months = sorted({day.replace(day=1) for day in days})
    return fetch_months(cast("Series", source), months, cache, download or Download())


def local_files(source: str, cache: Path, skip: Sequence[Path] = ()) -> list[Path]:
    """A folder or glob never yields what the pipeline wrote, nor the files in `skip`."""
    if Path(source).is_file():
        return [Path(source)]
    matches = [Path(source)] if Path(source).is_dir() else _matches(source)
    if not matches:
        raise ConfigError(
            f"No file or folder matches {source}. "
            "`trips` takes simulated, citibike, citibike-jc, a file, a folder or a glob."
        )
    files = [match for match in matches if match.is_file() and _wanted(match, source)]
    files += [file for match in matches if match.is_dir() for file in _files_in(match)]
    ours = [(cache / name).resolve() for name in _CACHE_FOLDERS]
    ours = [folder for folder in ours if not Path(source).resolve().is_relative_to(folder)]
    others = {*map(Path.resolve, skip), *_outputs({file.parent for file in files})}
    files = [file for file in files if file.resolve() not in others]
    files = [file for file in files if not any(map(file.resolve().is_relative_to, ours))]
    if not files:
        raise DataError(f"{source} holds no CSV, zip, gzip, Parquet or .xlsx files of trips.")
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


def _files_in(folder: Path) -> list[Path]:
    inside = (path for path in folder.rglob("*") if not path.is_dir())
    return [path for path in inside if may_hold_trips(path.relative_to(folder).as_posix())]


def _outputs(folders: Iterable[Path]) -> Iterable[Path]:
    """What manifests list, and the table at the top of a batch."""
    for folder in folders:
        manifests = folder.glob(f"*{MANIFEST}")
        names = [name for one in manifests for name in published_files(folder, one.name)]
        names += ["counts.csv"] * (folder / ".batch").is_dir()
        yield from ((folder / name).resolve() for name in names)


def stamp(path: Path) -> tuple[str, int, int, int]:
    """Changes whenever the file does: unlike its modification time, ctime cannot be put back."""
    try:
        status = path.stat()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(values: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(values)).encode()).hexdigest()[:16]


def may_hold_trips(relative_path: str) -> bool:
    """False for other kinds of file, and for what macOS and Office leave lying about."""
    path = PurePosixPath(relative_path.replace("\\", "/"))
    junk = any(part.startswith((".", "~$")) or part == "__MACOSX" for part in path.parts)
    return not junk and path.suffix.lower() in _SUFFIXES


def months_in(name: str) -> set[date]:
    """First days of the months that a name promises; empty if it promises none."""
    if months := re.findall(r"(?<!\d)(20\d\d)[-_]?(0[1-9]|1[0-2])(?:\d\d)?(?!\d)", name):
        first, last = min(months), max(months)
        span = range(int(first[0]) * 12 + int(first[1]) - 1, int(last[0]) * 12 + int(last[1]))
        return {date(month // 12, month % 12 + 1, 1) for month in span}
    year = re.match(r"(20\d\d)-citibike", name)
    return {date(int(year[1]), month, 1) for month in range(1, 13)} if year else set()


def series_of(name: str) -> str:
    """The bucket series that a name belongs to, or an empty string."""
    if not re.search(r"citi?[ _-]?bike", name, re.IGNORECASE):
        return ""
    return "citibike-jc" if re.search(r"\bJC-", name, re.IGNORECASE) else "citibike"


def part_of(name: str) -> tuple[str, int] | None:
    """The stem and number of a name like `trips_2.csv` or `trips-part2.csv`."""
    pattern = r"(.*?)(?:\.csv)?(?:[ _.-]*part[ _-]?|[_-])(\d{1,3})(?:\.[a-z]+)+"
    found = re.fullmatch(pattern, PurePosixPath(name).name.lower())
    return (found[1], int(found[2])) if found else None


def is_simulated(name: str) -> bool:
    return "simulated" in name.lower()


def credit_of(names: Iterable[str], sources: Sequence[str]) -> str:
    if sources and set(sources) <= set(BY_DATE):
        return _OPERATOR_CREDIT
    names = sorted({_OPERATOR_CREDIT if series_of(name) else name for name in names})
    return ", ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more files"
