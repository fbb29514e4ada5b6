"""What a cache file holds, and where."""

from dataclasses import dataclass
from typing import Any

from pipeline.ingest.station_table import ListedStation
from pipeline.ingest.store.file import Chunks
from pipeline.ingest.store.rides import Part


@dataclass(frozen=True)
class Day:
    """The rides that start on one day."""

    number: int
    rows: int
    repeats: int  # rows left out, because the same file gives their rides elsewhere
    dockless: int
    covered: bool  # some ride both starts and ends on it
    first_ms: int
    last_ms: int
    end_days: list[int]
    rides: Chunks
    visits: Chunks


@dataclass(frozen=True)
class Index:
    source: str
    parts: list[Part]
    days: list[Day]
    stations: list[str]  # a ride's station code -> its id, or BY_NAME and its name
    names: list[str]
    listed: list[ListedStation]  # from station tables that lay among the trips

    @staticmethod
    def from_json(index: dict[str, Any]) -> "Index":
        return Index(
            index["source"],
            [Part(**part) for part in index["parts"]],
            [Day(**day) for day in index["days"]],
            index["stations"],
            index["names"],
            [ListedStation(*station) for station in index["listed"]],
        )
