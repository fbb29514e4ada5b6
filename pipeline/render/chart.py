"""A small, plain chart on a sheet."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pipeline.arrays import Floats
from pipeline.render.colours import even_ticks
from pipeline.render.lettering import FIGURES, MUTED, SMALL
from pipeline.render.sheet import Box, Sheet

GRID = "#e4e7ea"


@dataclass(frozen=True)
class Axis:
    """It runs from its first tick to its last."""

    title: str
    ticks: Mapping[float, str]

    @classmethod
    def from_zero(cls, title: str, values: ArrayLike) -> "Axis":
        most = float(np.nanmax(np.asarray(values, float), initial=1e-6))
        return cls(title, {tick: f"{tick:g}" for tick in even_ticks(0, most)})

    def share(self, values: ArrayLike) -> Floats:
        return np.asarray(
            np.interp(np.asarray(values, float), (min(self.ticks), max(self.ticks)), (0, 1))
        )


@dataclass(frozen=True)
class Chart:
    box: Box
    across: Axis
    up: Axis

    def inches(self, x: ArrayLike, y: ArrayLike) -> Floats:
        box = self.box
        return np.column_stack(
            [
                box.left + box.width * self.across.share(x),
                box.bottom - box.height * self.up.share(y),
            ]
        )

    def draw_axes(self, sheet: Sheet) -> None:
        box = self.box
        xs = box.left + box.width * self.across.share(list(self.across.ticks))
        ys = box.bottom - box.height * self.up.share(list(self.up.ticks))
        upright = [[(x, box.top), (x, box.bottom)] for x in xs]
        sheet.lines([*upright, *([(box.left, y), (box.right, y)] for y in ys)], GRID)
        sheet.lines([[(box.left, box.top), (box.left, box.bottom), (box.right, box.bottom)]], MUTED)
        for x, label in zip(xs, self.across.ticks.values(), strict=True):
            sheet.text(x, box.bottom + 0.14, label, SMALL, "center")
        for y, label in zip(ys, self.up.ticks.values(), strict=True):
            sheet.text(box.left - 0.05, y + 0.033, label, SMALL, "right")
        sheet.text(
            box.left + box.width / 2, box.bottom + 0.32, self.across.title, FIGURES, "center"
        )
        middle = box.top + box.height / 2
        sheet.text(
            box.left - 0.38,
            middle,
            self.up.title,
            FIGURES,
            "center",
            rotation=90,
            rotation_mode="anchor",
        )
