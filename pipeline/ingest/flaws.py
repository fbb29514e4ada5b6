"""Rides that are known to be missing: a file is cut off, or a set of parts lacks one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import PurePosixPath

from pipeline.ingest.parts import Part
from pipeline.ingest.sources import part_of

FULL_PART_ROWS = 1_000_000  # at which the operator goes on to the next part
_SHARED_DAYS = 0.2  # of the rides, on days that another part has more of


@dataclass(frozen=True)
class Flaw:
    cause: str
    fix: str
    first: str  # the dates, in ISO form, between which it may have cost rides
    last: str

    def __str__(self) -> str:
        hours = f"any hour from {self.first} to {self.last}"
        return f"{self.cause}, so {hours} may lack rides. {self.fix}"


def find_flaws(parts: Sequence[Part]) -> Iterator[Flaw]:
    """A whole copy of the same name makes up for either."""
    whole: dict[str, Counter[str]] = defaultdict(Counter)
    for part in (part for part in parts if not part.is_cut):
        whole[_stem(part)] |= Counter(part.days)
    sets: dict[str, dict[int, Part]] = defaultdict(dict)
    for part in (part for part in parts if part.days):
        days = Counter(part.days)
        if part.is_cut and not days <= whole[_stem(part)]:
            fix = "Download or export it again, or delete its last line to use it as it is."
            yield Flaw(f"{part.name} is cut off in the middle of a row", fix, *_span([part]))
        if (place := part_of(part.name)) and not days <= whole[place[0]]:
            sets[place[0]][place[1]] = part
    for stem, own in sets.items():
        if missing := " and ".join(f"part {number}" for number in _missing(stem, own)[:5]):
            cause = f"{own[max(own)].name} is one of a set that lacks {missing}"
            fix = "Add the rest to `trips`, or rename the files if nothing is missing."
            yield Flaw(cause, fix, *_span(own.values()))


def _stem(part: Part) -> str:
    name = PurePosixPath(part.name).name.lower()
    return name.removesuffix(".gz").removesuffix(".csv")


def _missing(stem: str, parts: dict[int, Part]) -> list[int]:
    """Numbers may be days or months, unless the names say otherwise or the files share days."""
    last = parts[max(parts)]
    ending = _stem(last).removeprefix(stem)
    is_named_so = "part" in ending or (stem.endswith("citibike-tripdata") and "_" in ending)
    is_full = last.rows == FULL_PART_ROWS
    days = [Counter(part.days) for part in parts.values()]
    shared = 1 - reduce(or_, days).total() / sum(own.total() for own in days)
    if not (is_named_so or is_full or (shared > _SHARED_DAYS and min(parts) <= 2)):
        return []
    return [number for number in range(1, max(parts) + 1 + is_full) if number not in parts]


def _span(parts: Iterable[Part]) -> tuple[str, str]:
    """The first and last date, less strays from long before or after."""
    days = sum((Counter(part.days) for part in parts), Counter[str]())
    busy = [day for day, rides in days.items() if rides >= max(days.values()) / 100]
    return min(busy), max(busy)
