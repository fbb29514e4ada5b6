"""The report's tables: each is some rows and columns of a CSV, as text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.render.tables import Table
from pipeline.report import words
from pipeline.report.findings import Findings


@dataclass(frozen=True)
class Column:
    key: str
    label: str
    text: Callable[[Any], str] = words.short
    style: str = ""  # "n" for a number, "bar" to draw it too, "wide" to leave it off a phone


@dataclass(frozen=True)
class Listing:
    csv: str
    columns: Sequence[Column]
    rows: list[list[Any]]  # the station's index or -1, the bar's share, and then the cells
    total: int  # rows, embedded or not
    first: int  # rows on show before any is asked for


NAME = Column("name", "Station")
_FIXED = {
    "hourly": [
        Column("hour", "Hour"),
        Column("returns", "Returns", words.whole, "n"),
        Column("departures", "Departures", words.whole, "n"),
    ],
    "inputs": [
        Column("file", "File"),
        Column("layout", "Layout", style="wide"),
        Column("size_bytes", "MB", lambda size: f"{size / 1e6:,.1f}", "n"),
        Column("rows", "Rows", words.whole, "n"),
    ],
    "tally": [Column("outcome", "Outcome"), Column("rows", "Rows", words.whole, "n")],
    "excluded": [
        Column("name", "Place"),
        Column("reason", "Why"),
        Column("rides", "Rides", words.whole, "n"),
    ],
    "parameters": [Column("parameter", "Parameter"), Column("value", "Value", words.value, "n")],
    "scores": [
        Column("test", "Test"),
        Column("method", "Method"),
        Column("mae", "Mean miss", "{:,.2f}".format, "n"),
        Column("crps", "CRPS", "{:,.2f}".format, "n"),
        Column("coverage_90", "In 90% interval", words.percent, "n"),
    ],
}
_FIRST = {"hourly": 24, "excluded": 5, "areas": 15, "unusual": 15, "parameters": 12}

View = tuple[str, str, Sequence[Column], Sequence[int]]  # its name, CSV, columns and rows


def listings(findings: Findings, most_rows: int) -> dict[str, Listing]:
    index = {key: row for row, key in enumerate(findings.scene.counts.stations.ids)}
    return {
        name: Listing(
            f"{csv}.csv",
            columns,
            _rows(findings.tables[csv], columns, rows[:most_rows], index),
            len(rows),
            _FIRST.get(name, 10),
        )
        for name, csv, columns, rows in _views(findings)
        if len(rows)
    }


def _views(findings: Findings) -> Iterator[View]:
    tables = findings.tables
    yield _busiest(findings)
    yield from (_imbalance(findings, side) for side in ("deficit", "surplus"))
    if "comparison" in tables:
        yield _flagged(tables["comparison"], "unusual", ("busy", "quiet"))
        yield _flagged(tables["comparison"], "changed", ("opened", "closed", "silent"))
    if "areas" in tables:
        yield _areas(findings)
    for name, columns in _FIXED.items():
        if name in tables:
            yield name, name, columns, range(len(tables[name][columns[0].key]))


def _busiest(findings: Findings) -> View:
    scene, table = findings.scene, findings.tables["stations"]
    signed = scene.surface.scale.signed
    count = Column("count", scene.noun.capitalize(), words.signed if signed else words.whole, "n")
    daily = [Column("rate", "Per open day", words.rides, "n")] if scene.per_day else []
    usual = Column("loo_p50", f"Typical for the spot{scene.per_day}", words.rides, "n wide")
    columns = [NAME, replace(count, style="n bar"), *daily, usual]
    return "busiest", "stations", columns, _largest(table["count"], zeros=True)


def _imbalance(findings: Findings, side: str) -> View:
    table, several = findings.tables["rebalancing"], bool(findings.scene.per_day)
    columns = [
        NAME,
        Column(side, side.capitalize(), words.whole, "n bar"),
        Column(f"{side}_at", "At", words.moment if several else words.clock, "n"),
        Column(f"{side}_daily_mean", "Daily mean", words.rides, "n wide")
        if several
        else Column("net", "Net at end", words.signed, "n wide"),
    ]
    if any(table["capacity"]):
        columns[2] = replace(columns[2], style="n wide")
        columns += [
            Column("capacity", "Docks", words.whole, "n"),
            Column(f"{side}_over_capacity", "Of docks", words.percent, "n"),
        ]
    return side, "rebalancing", columns, _largest(table[side])


def _flagged(table: Table, name: str, kinds: Sequence[str]) -> View:
    columns = [
        NAME,
        Column("kind", "Flag", str.capitalize, "kind"),
        Column("count", "Seen", words.whole, "n"),
        Column("expected", "Expected", words.rides, "n"),
    ]
    return name, "comparison", columns, np.flatnonzero(np.isin(table["kind"], kinds)).tolist()


def _areas(findings: Findings) -> View:
    scene = findings.scene
    text = words.signed if scene.surface.scale.signed else words.whole
    columns = [
        Column("area", "Area"),
        Column("count", scene.noun.capitalize(), text, "n bar"),
        Column("stations", "Stations", words.whole, "n"),
        Column("per_station_day", f"Per station{scene.per_day}", words.rides, "n wide"),
        Column("land_km2", "Land, km²", "{:,.2f}".format, "n wide"),
        Column("share_within_walk", f"Within {findings.walk_m:,.0f} m", words.percent, "n"),
    ]
    return "areas", "areas", columns, range(len(findings.tables["areas"]["area"]))


def _largest(column: Any, zeros: bool = False) -> list[int]:
    size = np.abs(column)
    order: list[int] = np.argsort(-size, kind="stable").tolist()
    return order if zeros else order[: np.count_nonzero(size)]


def _rows(
    table: Table, columns: Sequence[Column], rows: Sequence[int], index: Mapping[str, int]
) -> list[list[Any]]:
    def picked(key: str) -> list[Any]:
        values: list[Any] = np.asarray(table[key], object)[list(rows)].tolist()
        return values

    ids = picked("station_id") if NAME in columns else [""] * len(rows)
    bars = (np.abs(picked(column.key)) for column in columns if "bar" in column.style)
    bar = next(bars, np.zeros(len(rows)))
    cells = (
        [
            "–" if value is None or value != value else column.text(value)
            for value in picked(column.key)
        ]
        for column in columns
    )
    shares = (bar / max(bar.max(), 1)).round(2).tolist()
    return list(map(list, zip([index.get(key, -1) for key in ids], shares, *cells, strict=True)))
