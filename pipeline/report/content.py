"""What the report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from pipeline.analysis.comparison import Comparison
from pipeline.analysis.groups import Groups
from pipeline.counts.counting import WindowCounts
from pipeline.demand.validation import Validation
from pipeline.render.layers import MapLayer
from pipeline.render.scene import Scene


@dataclass(frozen=True)
class ReportContent:
    scene: Scene
    layers: Mapping[str, MapLayer]
    counts: WindowCounts
    validation: Validation
    tables: Mapping[str, pd.DataFrame]  # by the name of their CSV
    cautions: Sequence[str] = ()
    comparison: Comparison | None = None
    pictures: Mapping[str, Path] = field(default_factory=dict)  # PNGs that are already drawn
    files: Sequence[Path] = ()  # the tables' CSVs, which are already written
    walk_m: float | None = None
    groups: Groups | None = None
    batch_folder: str | None = None  # this report's folder within its batch's
