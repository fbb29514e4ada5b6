"""Everything that one run found, and the views of it that people ask for."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pipeline.analysis.comparison import Comparison
from pipeline.analysis.hours import hourly_table
from pipeline.analysis.quality import quality_tables
from pipeline.analysis.rebalancing import rebalancing_table
from pipeline.arrays import Floats
from pipeline.config.settings import Config
from pipeline.counts.station_counts import StationCounts
from pipeline.demand.mapping import quantile_name
from pipeline.demand.model import DemandModel
from pipeline.demand.sites import SiteScores
from pipeline.demand.surface import Surface
from pipeline.demand.tables import site_table, station_table
from pipeline.demand.validation import Validation
from pipeline.geo.land import Geography
from pipeline.ingest.trips import Trips
from pipeline.progress import Timings
from pipeline.render.tables import Table

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from matplotlib.figure import Figure

    from pipeline.render.scene import Scene


@dataclass(frozen=True, repr=False)
class Result:
    config: Config
    trips: Trips
    counts: StationCounts
    model: DemandModel
    validation: Validation
    geography: Geography
    surface: Surface
    timings: Timings
    site_scores: SiteScores | None = None
    comparison: Comparison | None = None
    areas: Table | None = None
    hourly: Mapping[str, Floats] | None = None  # a mean band for each hour

    @cached_property
    def stations(self) -> "GeoDataFrame":
        """The rows of stations.csv."""
        return _points(self.tables["stations"])

    @cached_property
    def sites(self) -> "GeoDataFrame":
        """The rows of sites.csv, after `run_sites`."""
        return _points(self.tables["sites"])

    @cached_property
    def figures(self) -> Mapping[str, "Figure"]:
        """Each figure under its file's name: "mean", "variance", "sample", ..."""
        from pipeline.render import diagnostics, maps, multiples, site_map

        scene, threshold = self.scene, self.config.threshold
        if sites := self.site_scores:
            return {
                "sites": site_map.draw_sites(scene, sites.xy_m, sites.expected, sites.extrapolated)
            }
        bands = ("mean", "variance", "sample", *map(quantile_name, self.config.map.quantiles))
        figures = {name: maps.draw_map(scene, name) for name in bands}
        figures["overview"] = multiples.draw_overview(scene)
        figures["diagnostics"] = diagnostics.draw_diagnostics(scene, self.validation)
        if threshold is not None:
            figures["chance"] = maps.draw_chance(scene, threshold)
        if self.hourly:
            figures["hourly"] = multiples.draw_hourly(scene, self.hourly)
        if (comparison := self.comparison) and comparison.change is not None:
            label = comparison.baseline.date_label
            figures["change"] = maps.draw_change(scene, comparison.change, label)
        return figures

    @cached_property
    def tables(self) -> Mapping[str, Table]:
        """Each CSV under its file's name."""
        counts = self.counts
        if self.site_scores:
            return {"sites": self._labelled(site_table(self.site_scores, counts.stations.names))}
        tables: dict[str, Table | None] = {
            "stations": station_table(counts, self.model, self.validation),
            "rebalancing": rebalancing_table(counts),
            "hourly": hourly_table(counts),
            "comparison": self.comparison.table if self.comparison else None,
            "areas": self.areas,
            **quality_tables(self.trips, counts, self.model, self.validation),
        }
        return {name: self._labelled(table) for name, table in tables.items() if table}

    @cached_property
    def scene(self) -> "Scene":
        from pipeline.render.scene import Scene
        from pipeline.render.tiles import fetch_tiles

        settings = self.config.map
        tiles = settings.tiles and fetch_tiles(settings.tiles, self.surface.grid, self.config.cache)
        return Scene(
            self.counts,
            self.surface,
            self.geography,
            title=settings.title,
            source=settings.source or self.trips.credit,
            simulated=self.trips.simulated,
            notes=self.model.covariates.assumptions,
            colour_range=settings.range,
            masked=settings.mask,
            tiles=tiles or None,
        )

    def _labelled(self, table: Table) -> Table:
        """A table of simulated trips says so on every row."""
        rows = len(next(iter(table.values())))
        return {**table, "source": ["Simulated trips"] * rows} if self.trips.simulated else table


def _points(table: Mapping[str, Any]) -> "GeoDataFrame":
    import geopandas

    points = geopandas.points_from_xy(table["longitude"], table["latitude"], crs=4326)
    return geopandas.GeoDataFrame(
        {name: list(column) for name, column in table.items()}, geometry=points
    )
