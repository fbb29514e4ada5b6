"""The maps that the report shows: the printed ones, rebalancing, and change."""

import numpy as np

from pipeline.demand.scale import Scale
from pipeline.render.colours import change_scale, rides_scale
from pipeline.render.panel import Panel
from pipeline.render.subjects import MAPS, Map
from pipeline.report.findings import Findings

# Nearly linear up to ten bikes, so that the many stations a few bikes out stay pale.
_BIKES = Scale("bikes", lambda n: np.arcsinh(n / 10), lambda t: 10 * np.sinh(t), signed=True)


def report_maps(findings: Findings) -> dict[str, Map]:
    scene, comparison = findings.scene, findings.comparison
    maps = {name: describe(scene) for name, describe in MAPS.items()}
    maps["rebalancing"] = _imbalance(findings)
    if comparison and comparison.change is not None:
        colours = change_scale(scene.visible(comparison.change), "Change beyond the system's own")
        explanation = (
            "Orange places gained on the rest of the system, and purple places fell behind. "
            "Rings mark flagged stations."
        )
        maps["change"] = Map("Change", explanation, Panel(comparison.change, colours))
    return maps


def _imbalance(findings: Findings) -> Map:
    table = findings.tables["rebalancing"]
    deficit, surplus = np.array(table["deficit"]), np.array(table["surplus"])
    larger = np.where(surplus >= deficit, surplus, -deficit)
    by_id = dict(zip(table["station_id"], larger, strict=True))
    values = _BIKES.from_rides(np.array([by_id[key] for key in findings.scene.counts.stations.ids]))
    colours = rides_scale(_BIKES, values, "Bikes: largest deficit (−) or surplus (+)")
    explanation = "Purple stations drain, and orange stations fill."
    return Map("Where bikes run out and pile up", explanation, Panel(values, colours))
