"""What a run found, and the views of it that people ask for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from geopandas import GeoDataFrame, points_from_xy

from pipeline.analysis.comparison import Comparison
from pipeline.analysis.groups import Groups
from pipeline.analysis.hours import hourly_table
from pipeline.analysis.quality import quality_tables
from pipeline.analysis.rebalancing import rebalancing_table
from pipeline.arrays import Floats
from pipeline.counts.counting import WindowCounts
from pipeline.demand.distributions import quantile_name
from pipeline.demand.validation import station_table
from pipeline.fitted import FittedWindow
from pipeline.planning.calibration import Calibration
from pipeline.planning.plan import Plan
from pipeline.render.figures import figure_makers
from pipeline.render.layers import MapLayer, map_layers
from pipeline.render.scene import SIMULATED, Scene
from pipeline.render.site_map import draw_plan, draw_sites
from pipeline.stages import MapSurface

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FigureMakers = Mapping[str, Callable[[], "Figure"]]


class Figures(Mapping[str, "Figure"]):
    """Each figure under its file's name, drawn when it is first asked for."""

    def __init__(self, makers: FigureMakers) -> None:
        self._makers = {name: cache(make) for name, make in makers.items()}

    def __getitem__(self, name: str) -> "Figure":
        return self._makers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __repr__(self) -> str:
        return f"<Figures: {', '.join(self)}>"


@dataclass(frozen=True, repr=False, eq=False)
class MappedWindow(FittedWindow):
    """What the results of all commands share."""

    surface: MapSurface
    scene: Scene
    outlines: GeoDataFrame | None  # of the config's areas

    def __repr__(self) -> str:
        lines = (
            f"{type(self).__name__}: {self.headline}",
            f"tables: {', '.join(self.tables)}",
            f"figures: {', '.join(self.figures)}",
            *(f"caution: {caution}" for caution in self.cautions),
        )
        return "\n  ".join(lines)

    @property
    def headline(self) -> str:
        window, stations = self.counts.window, self.focus_counts.stations
        where = f" in {self.scene.focus.name}" if self.scene.focus else ""
        citywide = ", citywide" if self.scene.is_cropped and not where else ""
        return (
            f"{window.date_label}, {window.hours_label}: {stations['count'].sum():,} "
            f"{'simulated ' * self.trips.simulated}{self.scene.noun} at {len(stations):,} station"
            f"{'s' * (len(stations) != 1)}{where}{citywide}."
        )

    @property
    def focus_counts(self) -> WindowCounts:
        """What totals and tables are about: every station's, unless there is a focus."""
        return self.scene.focus.counts if self.scene.focus else self.counts

    @property
    def cautions(self) -> tuple[str, ...]:
        return (*self.counts.cautions, *self.validation.cautions)

    @property
    def findings(self) -> dict[str, Any]:
        """What this command adds to the manifest."""
        return {"comparison": None}

    @cached_property
    def stations(self) -> GeoDataFrame:
        """The rows of stations.csv."""
        return _points(self._labelled(self._in_focus(station_table(self.model, self.validation))))

    @cached_property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Each CSV under its file's name."""
        return {name: self._labelled(table) for name, table in self._tables().items()}

    @cached_property
    def figures(self) -> Figures:
        return Figures(self.figure_makers())

    def figure_makers(self) -> FigureMakers:
        return {}

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {}

    def _in_focus(self, table: pd.DataFrame) -> pd.DataFrame:
        """Of a table that is indexed by the stations' rows."""
        return table[self.scene.focus.inside[table.index]] if self.scene.focus else table

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of simulated trips says so on every row."""
        return table.assign(source=SIMULATED) if self.trips.simulated else table


@dataclass(frozen=True, repr=False, eq=False)
class Result(MappedWindow):
    """Of `run` and `analyse`."""

    areas: GeoDataFrame | None = None
    comparison: Comparison | None = None
    groups: Groups | None = None
    hourly: Mapping[str, Floats] | None = None  # a mean band for each hour

    @property
    def findings(self) -> dict[str, Any]:
        found = {"comparison": self.comparison, "groups": self.groups, "focus": self.scene.focus}
        return {name: finding and finding.describe() for name, finding in found.items()}

    @property
    def raster(self) -> MapSurface:
        """The bands of surface.tif: the surface's, and then change and share."""
        bands = {}
        if self.comparison and self.comparison.change is not None:
            bands["change"] = self.comparison.change, "natural log of the change over the system's"
        if (groups := self.groups) and groups.share is not None and groups.differs is not None:
            bands["share"] = groups.share, "share of rides, 0 to 1"
            bands["share_differs"] = groups.differs, "1 above the system's share, -1 below"
        return self.surface.with_bands(bands)

    @cached_property
    def layers(self) -> dict[str, MapLayer]:
        """Prepared once, for the printed maps and the report's alike."""
        comparison = self.comparison
        return map_layers(
            self.scene,
            change=comparison.change if comparison else None,
            baseline=comparison.baseline.date_label
            if comparison and comparison.baseline.dates
            else "",
            rebalancing=self._rebalancing,
            groups=self.groups,
            areas=self.areas,
            walk_m=self.config.areas.walk_m if self.config.areas else 0,
        )

    @cached_property
    def _rebalancing(self) -> pd.DataFrame:
        return rebalancing_table(self.counts)

    def figure_makers(self) -> FigureMakers:
        quantiles = [*map(quantile_name, self.config.map.quantiles)]
        return figure_makers(
            self.scene, self.layers, self.validation, quantiles=quantiles, hourly=self.hourly
        )

    def _tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "stations": pd.DataFrame(self.stations.drop(columns="geometry")),
            "rebalancing": self._in_focus(self._rebalancing),
            "hourly": hourly_table(self.focus_counts),
            "comparison": self.comparison.table if self.comparison else None,
            "groups": self.groups.table if self.groups else None,
            "areas": self.areas,
            **quality_tables(self.trips, self.counts, self.model, self.validation),
        }
        return {name: table for name, table in tables.items() if table is not None}


@dataclass(frozen=True, repr=False, eq=False)
class SitesResult(MappedWindow):
    """Of `run_sites`."""

    scores: pd.DataFrame
    calibration: Calibration

    @property
    def findings(self) -> dict[str, Any]:
        return super().findings | {"diversion": self.calibration.describe()}

    @cached_property
    def sites(self) -> GeoDataFrame:
        """The rows of sites.csv."""
        return _points(self.tables["sites"])

    def figure_makers(self) -> FigureMakers:
        return {
            "sites": partial(draw_sites, self.scene, map_layers(self.scene)["mean"], self.scores)
        }

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"sites": self.scores}


@dataclass(frozen=True, repr=False, eq=False)
class PlanResult(MappedWindow):
    """Of `run_plan`."""

    plan: Plan

    @property
    def cautions(self) -> tuple[str, ...]:
        return (*super().cautions, *self.plan.cautions)

    @property
    def findings(self) -> dict[str, Any]:
        return super().findings | {"plan": self.plan.describe()}

    @property
    def sites(self) -> GeoDataFrame:
        """The rows of plan.csv."""
        return self.tables["plan"]

    def figure_makers(self) -> FigureMakers:
        plan, mean = self.plan, map_layers(self.scene)["mean"]
        return {
            "plan": partial(draw_plan, self.scene, mean, plan.sites, plan.goal, plan.neighbours)
        }

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"plan": self.plan.sites, "neighbours": self.plan.neighbours}


def _points(table: pd.DataFrame) -> GeoDataFrame:
    return GeoDataFrame(table, geometry=points_from_xy(table.longitude, table.latitude), crs=4326)
