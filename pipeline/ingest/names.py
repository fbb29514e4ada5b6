"""What a file's name says about it."""

import re
from datetime import date
from pathlib import PurePosixPath

TRIP_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".zip", ".parquet", ".pq")


def may_hold_trips(relative_path: str) -> bool:
    """False for other kinds of file, and for what macOS and Office leave lying about."""
    path = PurePosixPath(relative_path.replace("\\", "/"))
    junk = any(part.startswith((".", "~$")) or part == "__MACOSX" for part in path.parts)
    return not junk and path.suffix.lower() in TRIP_SUFFIXES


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


def is_simulated(name: str) -> bool:
    return "simulated" in name.lower()
