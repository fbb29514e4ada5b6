"""The figures that the report's sentences and its hourly chart quote."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pipeline.analysis.areas import OUTSIDE
from pipeline.analysis.unusual import KINDS
from pipeline.render.colours import even_ticks
from pipeline.report.findings import Findings


@dataclass(frozen=True)
class Hour:
    label: str
    returns: float  # per day
    departures: float
    in_window: bool


@dataclass(frozen=True)
class Profile:
    hours: list[Hour]
    ticks: list[float]
    peak: Hour  # of returns and departures together


def profile(findings: Findings) -> Profile:
    table, days = findings.tables["hourly"], len(findings.scene.counts.window.dates)
    returns, departures = (np.divide(table[key], days) for key in ("returns", "departures"))
    hours = list(map(Hour, table["hour"], returns, departures, table["in_window"]))
    ticks = even_ticks(0, max(returns.max(), departures.max(), 5))
    return Profile(hours, ticks, hours[(returns + departures).argmax()])


def figures(findings: Findings) -> dict[str, float]:
    counts, rebalancing = findings.scene.counts, findings.tables["rebalancing"]
    size = np.sort(np.abs(counts.count))[::-1]
    swing, docks = np.array(rebalancing["swing"]), np.array(rebalancing["capacity"], float)
    return {
        "returns": counts.daily_returns.sum(),
        "departures": counts.daily_departures.sum(),
        "count": counts.count.sum(),
        "median": float(np.median(counts.count / counts.open_days)),
        "zeros": np.sum(size == 0),
        "top_tenth": size[: max(round(len(size) / 10), 1)].sum() / max(size.sum(), 1),
        "filling": np.sum(counts.count > 0),
        "draining": np.sum(counts.count < 0),
        "with_docks": np.isfinite(docks).sum(),
        "past_docks": np.sum(swing > docks),
    }


def flag_counts(findings: Findings) -> dict[str, int]:
    kinds = Counter(findings.tables.get("comparison", {}).get("kind", ()))
    return {kind: kinds[kind] for kind in KINDS}


def unflagged_absences(findings: Findings) -> int:
    """Stations in one period only, yet too quiet for that to mean anything."""
    table = findings.tables["comparison"]
    in_one = np.minimum(table["open_days"], table["baseline_open_days"]) == 0
    return int(np.sum(in_one & (np.array(table["kind"]) == "")))


def area_figures(findings: Findings) -> dict[str, int]:
    table = findings.tables["areas"]
    stations, is_area = np.array(table["stations"]), np.array(table["area"]) != OUTSIDE
    return {
        "areas": int(is_area.sum()),
        "served": int(np.count_nonzero(stations[is_area])),
        "outside": int(stations[~is_area].sum()),
    }
