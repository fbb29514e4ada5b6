"""The report's tables: each is some rows and columns of a CSV, as text."""

import gzip
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.analysis.areas import OUTSIDE
from pipeline.report import words
from pipeline.report.content import ReportContent
from pipeline.report.shell import base64

_FILE_BYTES = 1_000_000  # for the CSVs, once gzipped


@dataclass(frozen=True)
class Column:
    key: str
    label: str
    text: Callable[[Any], str] = words.whole
    style: str = "n"  # "n" for a number, "bar" to draw it too, "wide" to leave it off a phone


@dataclass(frozen=True)
class Listing:
    csv: str
    columns: Sequence[Column]
    rows: list[tuple[Any, ...]]  # its key on the map, the bar's share, and then the cells
    total: int  # rows, embedded or not
    first: int  # rows on show before any is asked for
    link: str = ""  # with a row's key, its address on the map


def text_column(key: str, label: str, style: str = "") -> Column:
    return Column(key, label, words.short, style)


_STATION = text_column("name", "Station")
_PLAIN = {
    "hourly": [
        text_column("hour", "Hour"),
        Column("returns", "Returns"),
        Column("departures", "Departures"),
    ],
    "inputs": [
        text_column("file", "File"),
        text_column("layout", "Layout", "wide"),
        Column("size_bytes", "MB", lambda size: f"{size / 1e6:,.1f}"),
        Column("rows", "Rows"),
    ],
    "tally": [text_column("outcome", "Outcome"), Column("rows", "Rows")],
    "excluded": [
        text_column("name", "Place"),
        text_column("reason", "Why"),
        Column("rides", "Rides"),
    ],
    "parameters": [text_column("parameter", "Parameter"), Column("value", "Value", words.value)],
    "scores": [
        text_column("test", "Test"),
        text_column("method", "Method"),
        Column("mae", "Mean miss", "{:,.2f}".format),
        Column("crps", "CRPS", "{:,.2f}".format),
        Column("coverage_90", "In 90% interval", words.percent),
    ],
}
_FLAGGED = [
    _STATION,
    Column("kind", "Flag", str.capitalize, "kind"),
    Column("count", "Seen"),
    Column("expected", "Expected", words.rides),
]
_FLAG_KINDS = {"unusual": ("busy", "quiet"), "changed": ("opened", "closed", "silent")}
_LAYERS = {
    "deficit": "rebalancing",
    "surplus": "rebalancing",
    "unusual": "change",
    "changed": "change",
    "groups": "share",
    "areas": "use",
}
_FIRST = {"hourly": 24, "excluded": 5, "areas": 15, "unusual": 15, "parameters": 12}


def listing(
    csv: str, frame: pd.DataFrame, columns: Sequence[Column], first: int = 10, most: int = 2500
) -> Listing:
    """The first `most` rows of `frame`, which comes from the file `csv`.csv."""
    rows = frame.head(most)
    bar = next((rows[c.key] for c in columns if "bar" in c.style), pd.Series(0, rows.index))
    shares = (bar / max(bar.abs().max(), 1)).round(2)
    keys = words.texts(rows["map_key"], words.short) if "map_key" in rows else [""] * len(rows)
    cells = (words.texts(rows[column.key], column.text) for column in columns)
    embedded = list(zip(keys, shares, *cells, strict=True))
    return Listing(f"{csv}.csv", columns, embedded, len(frame), first)


def table_data(
    listings: Mapping[str, Listing], csvs: Iterable[Path], detail: float = 1
) -> dict[str, Any]:
    """For static/tables.js: the rows, and as many of the whole CSVs as fit, smallest first."""
    files, room = {}, _FILE_BYTES * detail
    for path in sorted(csvs, key=lambda path: path.stat().st_size):
        packed = gzip.compress(path.read_bytes(), compresslevel=1, mtime=0)
        if (room := room - len(packed)) < 0:
            break
        files[path.name] = base64(packed)
    return {"tables": {name: shown.rows for name, shown in listings.items()}, "files": files}


def report_listings(content: ReportContent, most_rows: int) -> dict[str, Listing]:
    """Those that have any rows. Stations and areas link to the layer that their table is about."""
    listings = {}
    for name, csv, frame, columns in _selections(content):
        link = f"#layer={_LAYERS.get(name, 'mean')}&"
        if _STATION in columns:
            frame, link = frame.assign(map_key=frame["station_id"]), f"{link}station="
        elif name == "areas":
            frame, link = frame.assign(map_key=frame["area"].replace(OUTSIDE, "")), f"{link}area="
        if len(frame):
            rows = listing(csv, frame, columns, _FIRST.get(name, 10), most_rows)
            listings[name] = replace(rows, link=link)
    return listings


def _selections(content: ReportContent) -> Iterator[tuple[str, str, pd.DataFrame, list[Column]]]:
    """Each table's name, its CSV, its rows and its columns."""
    tables = content.tables
    yield "busiest", "stations", largest(tables["stations"], "count"), _busiest(content)
    for side in ("deficit", "surplus"):
        rows = largest(tables["rebalancing"], side)
        yield side, "rebalancing", rows[rows[side] > 0], _imbalance(content, side)
    if (flags := tables.get("comparison")) is not None:
        for name, kinds in _FLAG_KINDS.items():
            yield name, "comparison", flags[flags["kind"].isin(kinds)], _FLAGGED
    if content.groups:
        table, names = tables["groups"], content.groups.names
        keys = {"is_marked": table["differs"] != "", "rides": table[list(names)].sum(axis=1)}
        order = pd.DataFrame(keys).sort_values([*keys], ascending=False).index
        yield "groups", "groups", table.loc[order], _groups(names)
    if "areas" in tables:
        yield "areas", "areas", tables["areas"], _areas(content)
    yield from ((name, name, tables[name], _PLAIN[name]) for name in _PLAIN if name in tables)


def largest(frame: pd.DataFrame, key: str) -> pd.DataFrame:
    return frame.sort_values(key, key=abs, ascending=False, kind="stable")


def _count(content: ReportContent) -> Column:
    noun = content.scene.noun.capitalize()
    if content.scene.surface.scale.signed:
        return Column("count", noun, words.signed, "n bar signed")
    return Column("count", noun, style="n bar")


def _busiest(content: ReportContent) -> list[Column]:
    several = content.scene.days > 1
    daily = [Column("rate", "Per open day", words.rides)] * several
    typical = Column("p50", "Typical for the spot", words.rides, "n" + " wide" * several)
    return [_STATION, _count(content), *daily, typical]


def _imbalance(content: ReportContent, side: str) -> list[Column]:
    several = content.scene.days > 1
    has_docks = bool(content.tables["rebalancing"]["capacity"].count())
    docks = [
        Column("capacity", "Docks"),
        Column(f"{side}_over_capacity", "Of docks", words.percent),
    ]
    return [
        _STATION,
        Column(side, side.capitalize(), style="n bar"),
        Column(
            f"{side}_at", "At", words.moment if several else words.clock, "n" + " wide" * has_docks
        ),
        Column(f"{side}_daily_mean", "Daily mean", words.rides, "n wide")
        if several
        else Column("net", "Net at end", words.signed, "n wide"),
        *docks * has_docks,
    ]


def _groups(names: Sequence[str]) -> list[Column]:
    return [
        _STATION,
        *(Column(name, words.sentence(name)) for name in names),
        Column("share", "Share seen", words.percent, "n wide"),
        Column("estimated_share", "Allowing for luck", words.percent),
        Column("differs", "Beyond doubt", str.capitalize, "kind wide"),
    ]


def _areas(content: ReportContent) -> list[Column]:
    """Only the figures that the inputs allow. Residents, where known, stand in for land."""
    table, walk = content.tables["areas"], f"within {content.walk_m:,.0f}\N{NO-BREAK SPACE}m"
    by_land = [
        Column("per_station_day", f"Per station{content.scene.per_day}", words.rides, "n wide"),
        Column("land_km2", "Land, km²", "{:,.2f}".format, "n wide"),
        Column("share_within_walk", f"Land {walk}", words.percent),
    ]
    by_residents = [
        Column("residents", "Residents", style="n wide"),
        Column("rides_per_1000_residents", "Rides per 1,000", words.rides),
        Column("docks_per_1000_residents", "Docks per 1,000", words.rides, "n wide"),
        Column("residents_within_walk", f"Residents {walk}", words.percent),
    ]
    columns = [
        text_column("area", "Area"),
        _count(content),
        Column("stations", "Stations", style="n wide"),
        Column("docks", "Docks", style="n wide"),
        *(by_residents if table["residents"].count() else by_land),
    ]
    return [column for column in columns if table[column.key].count()]
