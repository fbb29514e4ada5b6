"""Small scenes with a known surface, and ways to read a figure back."""

from datetime import date, timedelta

import numpy as np
from matplotlib.text import Text
from scipy.spatial import KDTree

from pipeline.counts.station_counts import Events, StationCounts, Stations
from pipeline.counts.window import Window
from pipeline.demand.scale import ASINH, LOG
from pipeline.demand.surface import Surface
from pipeline.geo.grid import Grid
from pipeline.geo.land import load_geography
from pipeline.geo.projection import Projection
from pipeline.render.images import rasterise
from pipeline.render.page import COLUMN, GUTTER, MARGIN, map_size
from pipeline.render.scene import Scene
from pipeline.render.sheet import DPI

MIDTOWN, CHICAGO = (-73.985, 40.745), (-87.65, 41.88)
REACH_M = 800.0
SCATTERED_M = np.random.default_rng(0).uniform(-1500, 1500, (25, 2))


def make_scene(
    centre=MIDTOWN, offsets_m=SCATTERED_M, measure="returns", days=1, rise=4.0, **options
):
    """The mean climbs by `rise` from -1 in the south-west corner to the north-east one."""
    longitude, latitude = np.array([centre]).T
    projection = Projection.around(longitude, latitude)
    xy_m = projection.to_metres(longitude, latitude) + offsets_m
    grid = Grid.covering(projection, (*xy_m.min(0) - 1500, *xy_m.max(0) + 1500), 20_000)
    geography = load_geography(projection, xy_m)
    distance_m = KDTree(xy_m).query(grid.centres_m)[0].reshape(grid.shape)
    shown = (distance_m <= REACH_M) & ~geography.is_water(grid.centres_m).reshape(grid.shape)
    shown |= not options.get("masked", True)
    rows, columns = grid.shape
    mean = rise * np.add.outer(np.linspace(0.7, 0, rows), np.linspace(0, 0.3, columns)) - 1
    scale = ASINH if measure == "net" else LOG
    bands = {
        "mean": mean,
        "variance": 0.05 + distance_m / 5000,
        "sample": mean + 0.5,
        "p90": scale.to_rides(mean + 1),
        "chance": 1 / (1 + np.exp(-mean)),
    }
    surface = Surface(grid, scale, bands, shown, distance_m, REACH_M)
    return Scene(_counts(projection.to_degrees(xy_m), measure, days), surface, geography, **options)


def _counts(degrees, measure, days):
    names = tuple(f"Dock {index} at $5 & $6" for index in range(len(degrees)))
    returns, departures = np.random.default_rng(1).poisson(6, (2, days, len(names)))
    dates = tuple(date(2024, 3, 19) + timedelta(day) for day in range(days))
    hours = np.zeros(24, int)
    return StationCounts(
        window=Window(dates, timedelta(hours=8), timedelta(hours=12)),
        measure=measure,
        stations=Stations(names, names, *degrees.T, np.full(len(names), np.nan)),
        is_open=np.ones(returns.shape, bool),
        daily_returns=returns,
        daily_departures=departures,
        day_rides=returns + departures,
        hourly_returns=hours,
        hourly_departures=hours,
        events=Events(*np.zeros((4, 0), int)),
        excluded=(),
        dockless=0,
    )


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def colours_at(figure, scene, xy_m):
    """The pixels of a single map at these places."""
    west, _, east, north = scene.surface.grid.bounds_m
    inch_m = (east - west) / scene.view(*map_size(scene)).box.width
    inches = (xy_m - (west, north)) * (1, -1) / inch_m + (MARGIN + COLUMN + GUTTER, MARGIN)
    x, y = (inches * DPI).astype(int).T
    return np.asarray(rasterise(figure))[y, x].astype(int)
