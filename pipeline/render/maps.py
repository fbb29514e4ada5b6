"""A page with one map of a scene."""

from matplotlib.figure import Figure

from pipeline.arrays import Floats
from pipeline.render.clusters import split_into_frames
from pipeline.render.colours import chance_scale, change_scale, number
from pipeline.render.page import MapPage, map_keys, map_size
from pipeline.render.panel import Panel
from pipeline.render.scene import Scene
from pipeline.render.subjects import Map, describe_map


def draw_map(scene: Scene, name: str) -> Figure:
    return _draw(scene, describe_map(scene, name))


def draw_chance(scene: Scene, threshold: float) -> Figure:
    passing = f"more than {number(threshold)} {scene.noun}{scene.per_day}"
    explanation = f"The chance that a station placed here would see {passing}."
    panel = Panel(scene.surface.bands["chance"], chance_scale(f"Chance of {passing}"))
    return _draw(scene, Map(f"Chance of passing {number(threshold)}", explanation, panel))


def draw_change(scene: Scene, log_ratio: Floats, baseline_label: str) -> Figure:
    """`log_ratio` is the natural log of now over the baseline, less the citywide change."""
    explanation = (
        f"Compared with {baseline_label}, after allowing for the change across the whole system. "
        "Orange places gained on the rest, and purple places fell behind."
    )
    colours = change_scale(scene.visible(log_ratio), "Change beyond the system's own")
    heading = "Change in rides" if scene.surface.scale.signed else f"Change in {scene.noun}"
    return _draw(scene, Map(heading, explanation, Panel(log_ratio, colours)))


def _draw(scene: Scene, shown: Map) -> Figure:
    frames = split_into_frames(scene, shown.panel, map_size(scene))
    apart = " Far-apart areas are framed separately, at one scale." * (len(frames) > 1)
    page = MapPage(scene, frames, shown.heading, shown.explanation + apart)
    return page.finish(map_keys(scene, shown.panel))
