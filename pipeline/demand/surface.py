"""A fitted model on the map's grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

from pipeline import gp
from pipeline.arrays import Flags, Floats, Ints
from pipeline.demand.distributions import Scale, quantile_name
from pipeline.demand.model import DemandModel
from pipeline.errors import ConfigError
from pipeline.geo.grid import Bounds, Grid
from pipeline.geo.land import Geography, load_geography
from pipeline.geo.layers import LayerSource

if TYPE_CHECKING:
    import xarray

INTERVAL = (0.05, 0.95)
_STRIP_VALUES = 12_000_000  # cells times features held at once


@dataclass(frozen=True, repr=False, eq=False)
class Surface:
    """Bands have the grid's shape and a value in every cell, shown or not.

    `mean`, `variance` and `sample` come first, in the scale's units, and describe the surface
    without noise. `p05` and `p95` (and any other quantile asked for, named alike) bound a station's
    rides per open day, noise included, in rides. `chance`, if asked for, is the probability that a
    station passes the threshold.
    """

    grid: Grid
    scale: Scale
    bands: Mapping[str, Floats]
    units: Mapping[str, str]
    shown: Flags  # land within reach of a station; everything, without `mask`
    mask: bool
    inside_m: Floats  # how far each cell lies inside the painted edge
    station_distance_m: Floats
    reach_m: float
    spacing_m: float
    geography: Geography
    stations: GeoDataFrame  # in the map's metres
    measure: str
    threshold: float | None
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        rows, columns = self.grid.shape
        return (
            f"<Surface of {self.measure}: {rows} x {columns} cells of {self.grid.cell_m:.0f} m in "
            f"{self.crs}, {self.shown.mean():.0%} shown; bands {', '.join(self.bands)}>"
        )

    @property
    def crs(self) -> CRS:
        return CRS.from_epsg(self.grid.projection.epsg)

    @property
    def shown_reach_m(self) -> float:
        """How far from a station the furthest shown cell lies."""
        return float(self.station_distance_m.max(where=self.shown, initial=0))

    def masked(self, band: str) -> Floats:
        if band not in self.bands:
            raise ConfigError(f"There is no band {band!r}. Choose from {', '.join(self.bands)}.")
        return np.where(self.shown, self.bands[band], np.nan)

    def with_bands(self, bands: Mapping[str, tuple[Floats, str]]) -> Self:
        """With more bands, each given as its values and their unit."""
        return replace(
            self,
            bands={**self.bands, **{name: values for name, (values, _) in bands.items()}},
            units={**self.units, **{name: unit for name, (_, unit) in bands.items()}},
        )

    def to_xarray(self) -> "xarray.Dataset":
        """The bands as in surface.tif, NaN where not shown, with a CRS that rioxarray reads."""
        import xarray

        east_m, north_m = self.grid.axes_m
        placed = {"grid_mapping": "spatial_ref"}
        return xarray.Dataset(
            {
                band: (("y", "x"), self.masked(band), {"units": self.units[band], **placed})
                for band in self.bands
            },
            coords={
                "x": ("x", east_m, {"units": "m"}),
                "y": ("y", north_m, {"units": "m"}),
                "spatial_ref": ((), 0, self.crs.to_cf()),
            },
            attrs={"crs": self.crs.to_string(), "measure": self.measure},
        )

    def contours(self, levels: float | Sequence[float], band: str = "mean") -> GeoDataFrame:
        """A row of lines for each level, in rides, that the map crosses; in the map's `crs`."""
        from contourpy import contour_generator

        values = self.masked(band)
        if self.units[band] == self.scale.name:
            values = self.scale.to_rides(values)
        tracer = contour_generator(*self.grid.axes_m, values, line_type="Separate")
        rides = np.atleast_1d(np.asarray(levels, float))
        lines = [shapely.MultiLineString(tracer.lines(level)) for level in rides]
        contours = GeoDataFrame({"rides": rides}, geometry=lines, crs=self.crs)
        return contours[~contours.is_empty].reset_index(drop=True)


def make_surface(
    model: DemandModel,
    *,
    extent: Bounds | None = None,
    cells: int = 100_000,
    reach_m: float | None = None,
    mask: bool = True,
    land: LayerSource | None = None,
    seed: int = 0,
    quantiles: Sequence[float] = (),
    threshold: float | None = None,
) -> Surface:
    """Over `extent`, in degrees, or else over every station's reach."""
    network, scale = model.network, model.family.scale
    reach_m = reach_m or network.reach_m
    geography = load_geography(network.projection, network.xy_m, land)
    grid = Grid.covering(network.projection, _bounds_m(model, extent, reach_m), cells)
    centres_m = grid.centres_m
    distance_m = network.distance_m(centres_m)
    inside_m = geography.inside_m(grid, network.xy_m, distance_m.reshape(grid.shape), reach_m)
    shown = np.ones(len(distance_m), bool)
    if mask:
        shown = inside_m.ravel() >= 0
        shown[shown] = ~geography.is_water(centres_m[shown])
    past_edge = shown & (distance_m > network.reach_m)
    bands = _bands(model, grid, past_edge.reshape(grid.shape), seed, quantiles, threshold)
    units = {
        "mean": scale.name,
        "variance": f"variance of {scale.name}",
        "sample": scale.name,
        "chance": "probability",
    }
    return Surface(
        grid=grid,
        scale=scale,
        bands=bands,
        units={band: units.get(band, "rides per open day") for band in bands},
        shown=shown.reshape(grid.shape),
        mask=mask,
        inside_m=inside_m,
        station_distance_m=distance_m.reshape(grid.shape),
        reach_m=reach_m,
        spacing_m=network.spacing_m,
        geography=geography,
        stations=model.stations.to_crs(network.projection.epsg),
        measure=model.measure,
        threshold=threshold,
        notes=model.notes,
    )


def _bounds_m(model: DemandModel, extent: Bounds | None, reach_m: float) -> Bounds:
    xy_m, stations = model.network.xy_m, model.stations
    if extent is None:
        margin_m = reach_m + 0.02 * np.ptp(xy_m, axis=0).max()
        return (*xy_m.min(axis=0) - margin_m, *xy_m.max(axis=0) + margin_m)
    west, south, east, north = extent
    if not (stations.longitude.between(west, east) & stations.latitude.between(south, north)).any():
        raise ConfigError(
            "map.extent holds no station. Write [west, south, east, north]; "
            f"the stations span {stations.total_bounds.round(3).tolist()}."
        )
    corners = np.array([[west, west, east, east], [south, north, south, north]])
    corners_m = model.network.projection.to_metres(*corners)
    return (*corners_m.min(axis=0), *corners_m.max(axis=0))


def _bands(
    model: DemandModel,
    grid: Grid,
    past_edge: Flags,
    seed: int,
    quantiles: Sequence[float],
    threshold: float | None,
) -> dict[str, Floats]:
    """A seed gives the same draw of the surface wherever it is read, so strips join up."""
    east_m, north_m = grid.axes_m

    def strip(rows: Ints) -> dict[str, Floats]:
        axes_m = east_m, north_m[rows]
        prediction = model.held_to_edge(
            model.process_on_grid(axes_m, seed), gp.grid_points(axes_m), past_edge[rows].ravel()
        )
        forecast, to_scale = model.forecast(prediction), model.family.to_scale
        return {
            "mean": to_scale(prediction.mean),
            "variance": prediction.variance,
            "sample": to_scale(prediction.samples[0]),
            **{quantile_name(q): forecast.quantile(q) for q in sorted({*INTERVAL, *quantiles})},
            **({} if threshold is None else {"chance": forecast.chance_above(threshold)}),
        }

    values = len(east_m) * len(north_m) * (8 + model.posterior.data.features.shape[1])
    strips = np.array_split(np.arange(len(north_m)), values // _STRIP_VALUES + 1)
    parts = [strip(rows) for rows in strips if rows.size]
    return {
        band: np.concatenate([part[band] for part in parts]).reshape(grid.shape)
        for band in parts[0]
    }
