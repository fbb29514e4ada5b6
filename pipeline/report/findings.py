"""What the report is made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pipeline.analysis.comparison import Comparison
from pipeline.demand.validation import Validation
from pipeline.render.scene import Scene
from pipeline.render.tables import Table


@dataclass(frozen=True)
class Findings:
    scene: Scene
    validation: Validation
    spacing_m: float  # between neighbouring stations
    tables: Mapping[str, Table]  # by the name of their CSV
    pictures: Mapping[str, Path]  # PNGs that are already drawn
    comparison: Comparison | None = None
    walk_m: float | None = None
