"""The figures that the report's sentences and its hourly chart quote, all from its tables."""

from typing import Any

import pandas as pd

from pipeline.analysis.areas import OUTSIDE
from pipeline.analysis.unusual import KINDS
from pipeline.render.colours import even_ticks


def totals(stations: pd.DataFrame, rebalancing: pd.DataFrame) -> dict[str, Any]:
    count, size = stations["count"], stations["count"].abs()
    return {
        "stations": len(stations),
        "returns": rebalancing["returns"].sum(),
        "departures": rebalancing["departures"].sum(),
        "count": count.sum(),
        "median": stations["rate"].median(),
        "zeros": (count == 0).sum(),
        "top_tenth": size.nlargest(max(round(len(size) / 10), 1)).sum() / max(size.sum(), 1),
        "filling": (count > 0).sum(),
        "draining": (count < 0).sum(),
        "with_docks": rebalancing["capacity"].count(),
        "past_docks": (rebalancing["swing"] > rebalancing["capacity"]).sum(),
    }


def busiest(stations: pd.DataFrame) -> dict[str, Any]:
    return dict(stations.iloc[stations["count"].abs().argmax()])


def day_profile(hourly: pd.DataFrame) -> dict[str, Any]:
    """The hours of an average day, the busiest of them, and the chart's ticks."""
    rides = hourly[["returns", "departures"]].div(hourly["days"], axis=0)
    hours = hourly.assign(**rides).to_dict("records")
    ticks = even_ticks(0, max(rides.max(axis=None), 5))
    return {"hours": hours, "peak": hours[rides.sum(axis=1).argmax()], "ticks": ticks}


def flags(comparison: pd.DataFrame) -> dict[str, int]:
    return {kind: (comparison["kind"] == kind).sum() for kind in KINDS}


def areas(table: pd.DataFrame) -> dict[str, Any]:
    stations, is_area = table["stations"], table["area"] != OUTSIDE
    residents = table["residents"].sum()
    return {
        "count": table["count"].sum(),
        "stations": stations.sum(),
        "residents": residents,
        "within_walk": (table["residents"] * table["residents_within_walk"]).sum()
        / (residents or 1),
        "areas": is_area.sum(),
        "served": (stations[is_area] > 0).sum(),
        "outside": stations[~is_area].sum(),
    }
