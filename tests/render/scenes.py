"""Small scenes with a known surface, and ways to read a figure back."""

from dataclasses import replace
from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from pipeline.counts.window import Window
from pipeline.demand.model import fit_model
from pipeline.demand.surface import make_surface
from pipeline.geo.projection import Projection
from pipeline.render.figures import draw_map
from pipeline.render.layers import map_layers
from pipeline.render.scene import Scene

MIDTOWN, CHICAGO = (-73.985, 40.745), (-87.72, 41.88)
REACH_M = 800.0
SCATTERED_M = np.random.default_rng(0).uniform(-1500, 1500, (25, 2))


def make_scene(
    centre=MIDTOWN,
    offsets_m=SCATTERED_M,
    measure="returns",
    days=1,
    rise=4.0,
    mask=True,
    names="Dock {} at $5 & $6",
    extent=None,
    **options,
):
    """The mean climbs by `rise` from -1 in the south-west corner to the north-east one."""
    longitude, latitude = np.array([centre]).T
    projection = Projection.around(longitude, latitude)
    degrees = projection.to_degrees(projection.to_metres(longitude, latitude) + offsets_m)
    stations = pd.DataFrame(degrees, columns=["longitude", "latitude"]).assign(
        name=[names.format(index) for index in range(len(degrees))],
        count=np.random.default_rng(1).poisson(6 * days, len(degrees)),
        open_days=days,
    )
    model = fit_model(stations, measure=measure, fit=False)
    surface = make_surface(
        model,
        cells=20_000,
        reach_m=REACH_M,
        mask=mask,
        quantiles=[0.9],
        threshold=10,
        extent=extent,
    )
    rows, columns = surface.grid.shape
    mean = rise * np.add.outer(np.linspace(0.7, 0, rows), np.linspace(0, 0.3, columns)) - 1
    known = {
        "mean": mean,
        "sample": mean + 0.5,
        "variance": 0.05 + surface.station_distance_m / 5000,
    }
    dates = tuple(date(2024, 3, 19) + timedelta(day) for day in range(days))
    window = Window(dates, timedelta(hours=8), timedelta(hours=12))
    return Scene(replace(surface, bands={**surface.bands, **known}), window, **options)


def make_validation(scene):
    rate = scene.surface.stations["rate"].to_numpy()
    steps = np.linspace(0.1, 0.9, len(rate))
    stations = {"predicted": rate * 0.9, "observed": rate, "residual": steps, "pit": steps}
    variogram = {"distance_m": steps * 3000, "empirical": steps, "fitted": steps}
    return SimpleNamespace(stations=pd.DataFrame(stations), variogram=pd.DataFrame(variogram))


def make_sites(scene, count=30):
    """The later the better, and every third has no rank."""
    xy_m = scene.stations_m.mean(axis=0) + np.random.default_rng(0).normal(0, 900, (count, 2))
    degrees = scene.surface.grid.projection.to_degrees(xy_m)
    sites = pd.DataFrame(degrees, columns=["longitude", "latitude"])
    sites = sites.assign(expected=sites.index * 1.0, nearest_station="Pier 1")
    ranks = sites["expected"].mask(sites.index % 3 == 1).rank(ascending=False)
    return sites.assign(rank=ranks.astype("Int64"))


def draw(scene, name="mean"):
    return draw_map(scene, map_layers(scene)[name])


def texts(figure):
    """Leaving out the ticks of an axis that is hidden."""
    axes = [axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis) if not axis.get_visible()]
    hidden = {text for axis in axes for text in axis.findobj(Text)}
    return [t for t in figure.findobj(Text) if t.get_visible() and t.get_text() and t not in hidden]


def words(figure):
    return " ".join(text.get_text() for text in texts(figure))


def assert_text_is_on_the_page_and_apart(figure):
    boxes = [text.get_window_extent() for text in texts(figure) if not text.get_rotation() % 90]
    for index, box in enumerate(boxes):
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
        assert not box.padded(-3).count_overlaps([other.padded(-3) for other in boxes[:index]])


def pixels(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].astype(int)


def colours_at(ax, xy_m):
    """The pixels of a map at these places."""
    image = pixels(ax.figure)
    x, y = ax.transData.transform(xy_m).astype(int).T
    return image[-1 - y, x]
