"""Which trips there are, and which days they cover, without opening a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

from pipeline.batch.periods import month_end, month_of
from pipeline.config.settings import Config
from pipeline.counts.window import DAY
from pipeline.errors import ConfigError, DataError, NetworkDown
from pipeline.ingest.bucket.remote import SERIES, Remote, Series
from pipeline.ingest.names import months_in, series_of
from pipeline.ingest.sources import MIXED, digest, find_files, stamp


@dataclass(frozen=True)
class Listed:
    series: Series
    month: date
    remote: Remote


@dataclass(frozen=True)
class Part:
    """A local file, or one month in the bucket."""

    source: Path | Listed
    series: str
    months: frozenset[date]  # that its name promises
    stamp: str  # changes whenever the part might have

    def may_hold(self, months: set[date]) -> bool:
        return not self.months or not months.isdisjoint(self.months)


@dataclass(frozen=True)
class Holding:
    """What a part was found to hold when it was read."""

    identity: str  # changes only with its content
    days: frozenset[date]  # covered


@dataclass(frozen=True)
class Supply:
    parts: Sequence[Part]
    holdings: Mapping[str, Holding]  # by stamp, for the parts read so far

    def parts_for(self, days: Iterable[date]) -> tuple[Part, ...]:
        """A file that covers no day, such as a station table, goes by its name alone."""
        wanted = set(days)
        months = set(map(month_of, wanted))
        held = ((part, self._days[part.stamp]) for part in self.parts)
        return tuple(p for p, own in held if (own & wanted if own else p.may_hold(months)))

    def identity(self, parts: Iterable[Part]) -> str:
        unread = Holding("unread", frozenset())
        return digest(sorted(self.holdings.get(part.stamp, unread).identity for part in parts))

    def covers(self, day: date) -> bool:
        """One series' rides do not make up for another's."""
        expected = self._expected(day)
        return bool(expected) and all(day in series.days for series in expected)

    def is_awaited(self, day: date) -> bool:
        """Whether the data stops short of a day. A day missing before that point is a gap."""
        if expected := self._expected(day):
            return any(series.last_day < day for series in expected)
        return all(series.last_day < day for series in self._series)

    def is_unpublished(self, day: date) -> bool:
        return any(series.in_bucket and series.last_day < day for series in self._series)

    def _expected(self, day: date) -> list["_Series"]:
        """Series in the bucket never end. One on disk has ended after a month with no file."""
        recent = {month_of(day), month_of(month_of(day) - DAY)}
        return [
            series
            for series in self._series
            if (min(series.months) <= day if series.in_bucket else recent & series.months)
        ]

    @cached_property
    def _days(self) -> dict[str, frozenset[date]]:
        """Until a part has been read, its name is believed."""
        return {
            part.stamp: self.holdings[part.stamp].days
            if part.stamp in self.holdings
            else frozenset(m + n * DAY for m in part.months for n in range(month_end(m).day))
            for part in self.parts
        }

    @cached_property
    def _series(self) -> list["_Series"]:
        """Files that name no series may hold rides of any."""
        names = {part.series for part in self.parts if part.series} or {""}
        groups = ([part for part in self.parts if part.series in (name, "")] for name in names)
        return [series for parts in groups if (series := self._gather(parts)).months]

    def _gather(self, parts: Sequence[Part]) -> "_Series":
        days = frozenset[date]().union(*(self._days[part.stamp] for part in parts))
        published = {m for part in parts if isinstance(part.source, Listed) for m in part.months}
        last_day = max([*days, *map(month_end, published)], default=date.min)
        return _Series(days, published | set(map(month_of, days)), last_day, bool(published))


@dataclass(frozen=True)
class _Series:
    days: frozenset[date]
    months: set[date]
    last_day: date
    in_bucket: bool


def is_simulated(config: Config) -> bool:
    if "simulated" in config.trips and set(config.trips) != {"simulated"}:
        raise ConfigError(MIXED)
    return "simulated" in config.trips


def find_parts(config: Config) -> tuple[list[Part], NetworkDown | None]:
    """Also the bucket's failure to answer, if its last listing had to serve."""
    local = [source for source in config.trips if source not in (*SERIES, "simulated")]
    paths = {path.resolve(): path for source in local for path in _files(source, config)}
    parts = [_local_part(path, config) for path in sorted(paths.values())]
    if not (wanted := [series for series in SERIES if series in config.trips]):
        return parts, None
    from pipeline.ingest.bucket.listing import list_bucket

    listing = list_bucket(config.cache, config.bucket)
    return parts + [
        Part(Listed(series, month, remote), series, frozenset([month]), digest([month, remote]))
        for series in wanted
        for month, remote in listing.months(series).items()
    ], listing.outage


def _files(source: str, config: Config) -> list[Path]:
    try:
        paths = find_files([source], None, config.cache, config.bucket).paths
    except DataError:
        if not Path(source).is_dir():
            raise
        return []  # a folder that is still waiting for its first file
    output = config.output.resolve()
    return [path for path in paths if not _is_ours(path.resolve(), output)]


def _is_ours(path: Path, output: Path) -> bool:
    """The output folder may lie within the folder of trips."""
    return path.is_relative_to(output) and (
        path.name == "counts.csv" or (path.parent / "manifest.json").exists()
    )


def _local_part(path: Path, config: Config) -> Part:
    months = frozenset(months_in(path.name))
    return Part(path, series_of(path.name), months, digest([stamp(path), config.reading]))
