"""What the map says of a chosen station or area: its rows of the CSVs, as text.

The columns are the fields of the sentences in templates/explorer.html.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pipeline.report import words
from pipeline.report.content import ReportContent
from pipeline.report.tables import largest

Fields = Mapping[str, tuple[str, Callable[[Any], str]]]  # each one's column, and how it is printed


def station_readouts(content: ReportContent) -> pd.DataFrame:
    """The open stations, busiest first, and then those that only the baseline has.

    `number` is a station's row in a layer of dots, and `east_m` and `north_m` are its position.
    """
    scene, tables = content.scene, content.tables
    east_m, north_m = scene.stations_m.T
    stations = pd.DataFrame(scene.surface.stations[["station_id", "name", "count"]]).assign(
        number=np.arange(len(east_m)), east_m=east_m, north_m=north_m, closed=0
    )
    stations = largest(stations, "count")
    if "comparison" in tables:
        gone = tables["comparison"].query("open_days == 0")
        degrees = gone[["longitude", "latitude"]].to_numpy(float).T
        east_m, north_m = scene.surface.grid.projection.to_metres(*degrees).T
        gone = gone[["station_id", "name"]].assign(east_m=east_m, north_m=north_m)
        stations = pd.concat([stations, gone.assign(number=0, closed=1)], ignore_index=True)

    count = words.signed if scene.surface.scale.signed else words.whole
    own: Fields = {
        "id": ("station_id", words.short),
        "name": ("name", words.short),
        "count": ("count", count),
    }
    parts = [stations[["number", "east_m", "north_m", "closed"]], _texts(stations, own)]
    for name, fields in _station_fields(content).items():
        if name in tables:
            table = tables[name].drop_duplicates("station_id")
            rows = stations[["station_id"]].join(table.set_index("station_id"), on="station_id")
            parts.append(_texts(rows, fields))
    return pd.concat(parts, axis=1)


def area_readouts(content: ReportContent, areas: pd.DataFrame) -> pd.DataFrame:
    count = words.signed if content.scene.surface.scale.signed else words.whole
    fields: Fields = {
        "name": ("area", words.short),
        "area": ("area", words.short),
        "area_count": ("count", count),
        "area_stations": ("stations", lambda number: words.plural(number, "station")),
        "area_residents": ("residents", words.whole),
        "area_within_walk": ("residents_within_walk", words.percent),
        "land_within_walk": ("share_within_walk", words.percent),
        "area_per_station": ("per_station_day", words.rides),
        "area_rate": ("rides_per_1000_residents", words.rides),
    }
    return _texts(areas, fields)


def _station_fields(content: ReportContent) -> dict[str, Fields]:
    several = content.scene.days > 1
    when = words.moment if several else words.clock
    daily: Fields = {"rate": ("rate", words.rides)} if several else {}
    fields: dict[str, Fields] = {
        "stations": {
            "typical": ("p50", words.rides),
            "low": ("p05", words.rides),
            "high": ("p95", words.rides),
            "variance": ("variance", "{:.3f}".format),
            **daily,
        },
        "rebalancing": {
            "deficit": ("deficit", words.whole),
            "deficit_at": ("deficit_at", when),
            "surplus": ("surplus", words.whole),
            "surplus_at": ("surplus_at", when),
            "docks": ("capacity", words.whole),
        },
        "comparison": {
            "flag": ("kind", str),
            "seen": ("count", words.whole),
            "expected": ("expected", words.rides),
        },
    }
    if groups := content.groups:
        fields["groups"] = {
            "first": (groups.names[0], words.whole),
            "second": (groups.names[1], words.whole),
            "share": ("estimated_share", words.percent),
            "share_low": ("share_p05", words.percent),
            "share_high": ("share_p95", words.percent),
            "differs": ("differs", str),
        }
    return fields


def _texts(table: pd.DataFrame, fields: Fields) -> pd.DataFrame:
    texts = {name: words.texts(table[key], text) for name, (key, text) in fields.items()}
    return pd.DataFrame(texts, table.index, dtype=object)
