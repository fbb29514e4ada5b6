"""What each map shows, in which colours and words."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.render.colours import (
    ColourScale,
    rides_scale,
    variance_scale,
)
from pipeline.render.panel import Panel
from pipeline.render.scene import Scene


@dataclass(frozen=True)
class Map:
    heading: str
    explanation: str
    panel: Panel


def _mean(scene: Scene) -> Map:
    explanation = (
        f"The {scene.noun} that a typical station would see at each spot: half would see more, "
        f"and half fewer. This is the model's posterior mean.{_signs(scene)}"
    )
    return Map(
        f"Typical {scene.noun}",
        explanation,
        Panel(scene.surface.bands["mean"], shared_scale(scene)),
    )


def _variance(scene: Scene) -> Map:
    band = scene.surface.bands["variance"]
    scale = scene.surface.scale
    explanation = (
        f"How unsure the model is of typical {scene.noun}: its posterior variance. About two times "
        f"in three, {'a large flow' if scale.signed else 'the true value (plus one)'} is within "
        "the factor shown, up or down. A single station varies more."
    )
    colours = variance_scale(scene.visible(band), f"Variance of {scale.name}")
    return Map("Uncertainty", explanation, Panel(band, colours))


def _sample(scene: Scene) -> Map:
    explanation = (
        f"One of many surfaces of typical {scene.noun} that fit the counts: a sample from the "
        f"posterior. It strays furthest from the mean where stations are few.{_signs(scene)}"
    )
    return Map(
        "One plausible map", explanation, Panel(scene.surface.bands["sample"], shared_scale(scene))
    )


def _counts(scene: Scene) -> Map:
    explanation = (
        f"The {scene.noun} counted at each open station, before any modelling.{_signs(scene)}"
    )
    title = f"{scene.noun.capitalize()} per station{scene.per_day}"
    shared = _rides_range(scene, shared_scale(scene))
    colours = rides_scale(scene.surface.scale, scene.observed, title, shared)
    heading = f"{'Simulated' if scene.simulated else 'Observed'} {scene.noun}"
    return Map(heading, explanation, Panel(scene.observed, colours))


def _quantile(scene: Scene, name: str) -> Map:
    percent, scale = float(name[1:]), scene.surface.scale
    rides = scene.surface.bands[name]
    band = scale.from_rides(rides if scale.signed else np.maximum(rides, 0))
    side = "Low" if percent < 50 else "High" if percent > 50 else "Middle"
    explanation = (
        f"A station placed here would see more {scene.noun} than this {100 - percent:g}% of the "
        f"time, allowing for luck and for what the model does not know.{_signs(scene)}"
    )
    title = f"{scene.noun.capitalize()} per station{scene.per_day}, {percent:g}% quantile"
    colours = rides_scale(scale, scene.visible(band), title, scene.colour_range)
    return Map(f"{side} estimate", explanation, Panel(band, colours))


MAPS: dict[str, Callable[[Scene], Map]] = {
    "mean": _mean,
    "variance": _variance,
    "sample": _sample,
    "counts": _counts,
}


def describe_map(scene: Scene, name: str) -> Map:
    """`name` is a key of MAPS, or one of the surface's quantile bands, such as "p90"."""
    return _quantile(scene, name) if re.fullmatch(r"p[\d.]+", name) else MAPS[name](scene)


def shared_scale(scene: Scene) -> ColourScale:
    """The one scale of the mean and the sample. The sample's wildest specks do not stretch it."""
    scale = scene.surface.scale
    mean, sample = (scene.visible(scene.surface.bands[band]) for band in ("mean", "sample"))
    title = f"Typical {scene.noun} per station{scene.per_day}"
    usual = rides_scale(
        scale, np.append(mean, np.quantile(sample, (0.002, 0.998))), title, scene.colour_range
    )
    return rides_scale(scale, np.append(mean, sample), title, _rides_range(scene, usual))


def _rides_range(scene: Scene, colours: ColourScale) -> tuple[float, float]:
    low, high = scene.surface.scale.to_rides(np.array([colours.low, colours.high])).round(9)
    return float(low), float(high)


def _signs(scene: Scene) -> str:
    return (
        " Orange places fill with bikes, and purple places drain."
        if scene.surface.scale.signed
        else ""
    )
