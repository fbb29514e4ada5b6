"""Which trip files there are and what each holds, remembered so that planning opens none.

The memory only saves time: without it the files are read again, and no report is remade.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from pipeline.batch.schedule import days_of, month_end, month_of
from pipeline.batch.state import RESULTS_VERSION, STATE
from pipeline.connection import Download
from pipeline.counts.coverage import Coverage
from pipeline.counts.window import DAY
from pipeline.errors import DataError, PipelineError
from pipeline.ingest.download import SERIES, Remote, Series, list_bucket
from pipeline.ingest.sources import digest, local_files, part_of, series_of, stamp
from pipeline.publish import write_whole

_MEMORY = f"{STATE}/inventory.parquet"


class BucketMonth(NamedTuple):
    series: Series
    month: date
    remote: Remote


class TripFile(NamedTuple):
    source: Path | BucketMonth
    series: str  # empty if its name tells none
    stamp: str  # changes whenever the file, or the way to read it, might have


class Contents(NamedTuple):
    """What a file was found to hold."""

    identity: str  # changes only with its content
    days: Sequence[int] = ()  # ordinals of the days on which any of its rides starts or ends
    last_day: int = 1  # the last that it covers, at least in part
    footprint: Sequence[int] = ()


@dataclass(frozen=True)
class Inventory:
    files: Sequence[TripFile]
    contents: Mapping[str, Contents] = field(default_factory=dict)  # by stamp, once read
    hours: pd.DataFrame = field(default_factory=pd.DataFrame)  # of all of them, with `stamp`
    has_lost_files: bool = False  # since it was last remembered

    @classmethod
    def remembered(cls, files: Sequence[TripFile], output: Path) -> Self:
        hours, stamps = remembered_hours(output), {file.stamp for file in files}
        known = {k: Contents(*v) for k, v in hours.attrs.pop("contents", {}).items() if k in stamps}
        own = hours if hours.empty else hours[hours["stamp"].isin(stamps)]
        return cls(files, known, own, has_lost_files=len(own) < len(hours))

    def remember(self, output: Path) -> None:
        hours = self.hours.copy()
        hours.attrs = {"version": RESULTS_VERSION, "contents": self.contents}
        write_whole(output / _MEMORY, hours.to_parquet(index=False))

    def adding(self, found: Mapping[str, tuple[Contents, pd.DataFrame]]) -> "Inventory":
        contents = {stamp: contents for stamp, (contents, _) in found.items()}
        frames = [self.hours, *(own.assign(stamp=stamp) for stamp, (_, own) in found.items())]
        hours = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
        return Inventory(self.files, {**self.contents, **contents}, hours)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(each_once(self.hours))

    @cached_property
    def footprint(self) -> set[int]:
        return {cell for contents in self.contents.values() for cell in contents.footprint}

    def files_for(self, days: Iterable[date]) -> list[TripFile]:
        """Those with rides on these days, and those with no rides, such as a station table.

        A numbered part brings the rest of its set, which would otherwise seem to be missing.
        """
        by_day = self._files_by_day
        found = {file for day in (None, *days) for file in by_day.get(day, ())}
        if sets := set(map(_set_of, found)) - {None}:
            found.update(file for file in self.files if _set_of(file) in sets)
        return sorted(found, key=lambda file: str(file.source))

    def identity(self, files: Iterable[TripFile]) -> str:
        return digest(sorted(self.contents.get(f.stamp, Contents("")).identity for f in files))

    def is_awaited(self, day: date) -> bool:
        """Whether the trips stop short of a day. A day missing before that point is a gap.

        One series does not make up for another, until a month has passed with no file of it.
        """
        recently = month_of(month_of(day) - DAY)
        running = [last for last in self._last_days.values() if last >= recently]
        return not running or min(running) < day or self.is_unpublished(day)

    def is_unpublished(self, day: date) -> bool:
        """A series in the bucket never ends."""
        return any(self._last_days[series] < day for series in self._series_in_bucket)

    @cached_property
    def _files_by_day(self) -> dict[date | None, list[TripFile]]:
        """As in `run`, the bucket's files serve their own months, and a local file any day."""
        by_day: dict[date | None, list[TripFile]] = defaultdict(list)
        for file in self.files:
            days: Iterable[date | None] = ()
            if isinstance(file.source, BucketMonth):
                days = days_of(file.source.month, "month")
            elif contents := self.contents.get(file.stamp):
                days = [*map(date.fromordinal, contents.days)] or [None]
            for day in days:
                by_day[day].append(file)
        return by_day

    @cached_property
    def _series_in_bucket(self) -> set[str]:
        return {file.series for file in self.files if isinstance(file.source, BucketMonth)}

    @cached_property
    def _last_days(self) -> dict[str, date]:
        """By series. Files that name none may hold rides of any."""
        return {
            series: max(
                (self._last_day(file) for file in self.files if file.series in (series, "")),
                default=date.min,
            )
            for series in {file.series for file in self.files if file.series} or {""}
        }

    def _last_day(self, file: TripFile) -> date:
        if isinstance(file.source, BucketMonth):
            return month_end(file.source.month)
        return date.fromordinal(self.contents.get(file.stamp, Contents("")).last_day)


@cache
def _set_of(file: TripFile) -> str | None:
    """The stem of `trips_2.csv`. A number that goes on from other digits is a month or a day."""
    if isinstance(file.source, Path) and (part := part_of(file.source.name)):
        return part[0] if "part" in file.source.name.lower() or not part[0][-1:].isdigit() else None
    return None


def each_once(hours: pd.DataFrame) -> pd.DataFrame:
    """Twelve of the bucket's months may be one yearly file."""
    return hours.drop(columns="stamp", errors="ignore").drop_duplicates()


def remembered_hours(output: Path) -> pd.DataFrame:
    try:
        hours = pd.read_parquet(output / _MEMORY)
    except (OSError, ValueError):
        return pd.DataFrame()
    return hours if hours.attrs.get("version") == RESULTS_VERSION else pd.DataFrame()


def find_trip_files(
    sources: Sequence[str], reading: str, cache: Path, download: Download, skip: Sequence[Path]
) -> tuple[list[TripFile], PipelineError | None]:
    """Also the bucket's failure to answer, if its last listing had to serve.

    `reading` is a digest of the settings that say how files are read.
    """
    local = [source for source in sources if source not in SERIES]
    paths = {
        path.resolve(): path for source in local for path in _paths(source, cache, skip)
    }.values()
    files = [TripFile(p, series_of(p.name), digest([stamp(p), reading])) for p in sorted(paths)]
    if not (wanted := [series for series in SERIES if series in sources]):
        return files, None
    listing = list_bucket(cache, download)
    return files + [
        TripFile(BucketMonth(series, month, remote), series, digest([month, remote, reading]))
        for series in wanted
        for month, remote in listing.months(series).items()
    ], listing.outage


def _paths(source: str, cache: Path, skip: Sequence[Path]) -> list[Path]:
    try:
        return local_files(source, cache, skip)
    except DataError:
        if not Path(source).is_dir():
            raise
        return []  # a folder that is still waiting for its first file
