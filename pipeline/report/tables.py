"""The report's tables: each is some rows and columns of a CSV, as text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pipeline.report import words
from pipeline.report.content import ReportContent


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
    rows: list[tuple[Any, ...]]  # the station's number or -1, the bar's share, and then the cells
    total: int  # rows, embedded or not
    first: int  # rows on show before any is asked for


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
_FIRST = {"hourly": 24, "excluded": 5, "areas": 15, "unusual": 15, "parameters": 12}


def listing(
    csv: str, frame: pd.DataFrame, columns: Sequence[Column], first: int = 10, most: int = 2500
) -> Listing:
    """The first `most` rows of `frame`, which comes from the file `csv`.csv."""
    rows = frame.head(most)
    bar = next((rows[c.key].abs() for c in columns if "bar" in c.style), pd.Series(0, rows.index))
    shares = (bar / max(bar.max(), 1)).round(2)
    cells = (words.texts(rows[column.key], column.text, "–") for column in columns)
    embedded = list(zip(rows.get("station", [-1] * len(rows)), shares, *cells, strict=True))
    return Listing(f"{csv}.csv", columns, embedded, len(frame), first)


def report_listings(content: ReportContent, most_rows: int) -> dict[str, Listing]:
    """Those that have any rows."""
    ids, listings = pd.Index(content.counts.stations["station_id"]), {}
    for name, csv, frame, columns in _selections(content):
        if _STATION in columns:
            frame = frame.assign(station=ids.get_indexer(frame["station_id"]))
        if len(frame):
            listings[name] = listing(csv, frame, columns, _FIRST.get(name, 10), most_rows)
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
    if "areas" in tables:
        yield "areas", "areas", tables["areas"], _areas(content)
    yield from ((name, name, tables[name], _PLAIN[name]) for name in _PLAIN if name in tables)


def largest(frame: pd.DataFrame, key: str) -> pd.DataFrame:
    return frame.sort_values(key, key=abs, ascending=False, kind="stable")


def _count(content: ReportContent) -> Column:
    text = words.signed if content.scene.surface.scale.signed else words.whole
    return Column("count", content.scene.noun.capitalize(), text, "n bar")


def _busiest(content: ReportContent) -> list[Column]:
    several = len(content.counts.window.dates) > 1
    daily = [Column("rate", "Per open day", words.rides)] * several
    typical = Column(
        "loo_p50", f"Typical for the spot{' per day' * several}", words.rides, "n wide"
    )
    return [_STATION, _count(content), *daily, typical]


def _imbalance(content: ReportContent, side: str) -> list[Column]:
    several = len(content.counts.window.dates) > 1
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


def _areas(content: ReportContent) -> list[Column]:
    return [
        text_column("area", "Area"),
        _count(content),
        Column("stations", "Stations"),
        Column("per_station_day", f"Per station{content.scene.per_day}", words.rides, "n wide"),
        Column("land_km2", "Land, km²", "{:,.2f}".format, "n wide"),
        Column("share_within_walk", f"Within {content.walk_m:,.0f} m", words.percent),
    ]
