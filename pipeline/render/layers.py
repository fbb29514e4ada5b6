"""What each map shows, in which colours and words. Print and the report both draw these."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame, GeoSeries
from scipy.special import logit

from pipeline.analysis.groups import Groups
from pipeline.arrays import Floats
from pipeline.demand.distributions import LOG, Scale
from pipeline.render.colours import (
    ColourScale,
    chance_scale,
    change_scale,
    number,
    rides_scale,
    share_scale,
    variance_scale,
)
from pipeline.render.scene import Scene

GROUPS = ("first_group", "second_group")  # the names of their layers
# Nearly linear up to ten bikes, so that the many stations a few bikes out stay pale.
_BIKES = Scale("bikes", lambda n: np.arcsinh(n / 10), lambda t: 10 * np.sinh(t), signed=True)


@dataclass(frozen=True, eq=False)
class MapLayer:
    """`values` is a band of the grid, or has one value for each station or each of `shapes`."""

    name: str
    heading: str
    explanation: str
    values: Floats
    colours: ColourScale
    marked: Floats | None = None  # a band that is +1 or -1 where a difference is beyond doubt
    shapes: GeoSeries | None = None  # in metres, indexed by name

    @property
    def is_surface(self) -> bool:
        return self.values.ndim == 2


def map_layers(
    scene: Scene,
    *,
    change: Floats | None = None,
    baseline: str = "",
    rebalancing: pd.DataFrame | None = None,
    groups: Groups | None = None,
    areas: GeoDataFrame | None = None,
    walk_m: float = 400,
) -> dict[str, MapLayer]:
    """`change` is the log of now over the `baseline` days, less the whole system's change."""
    surface = scene.surface
    shared = _shared_scale(scene)
    layers = [
        _mean(scene, shared),
        _variance(scene),
        _sample(scene, shared),
        _counts(scene, shared),
    ]
    layers += [_quantile(scene, name) for name in surface.bands if re.fullmatch(r"p[\d.]+", name)]
    if surface.threshold is not None:
        layers.append(_chance(scene, surface.threshold))
    if rebalancing is not None:
        layers.append(_rebalancing(rebalancing))
    if change is not None:
        layers.append(_change(scene, change, baseline))
    if groups and groups.share is not None:
        layers += [_share(scene, groups, groups.share), *_group_means(scene, groups)]
    if areas is not None:
        layers += _areas(scene, areas, walk_m)
    return {layer.name: layer for layer in layers}


def _shared_scale(scene: Scene) -> ColourScale:
    """The one scale of the mean and the sample. The sample stretches it only within reason."""
    scale = scene.surface.scale
    mean, sample = (scene.visible(scene.surface.bands[band]) for band in ("mean", "sample"))
    title = f"Typical {scene.noun} per station{scene.per_day}"
    rates = scale.from_rides(scene.surface.stations["rate"].to_numpy(float))
    most = np.append(mean, np.quantile(sample, (0.002, 0.998)).clip(rates.min(), rates.max()))
    usual = rides_scale(scale, most, title, scene.colour_range)
    return rides_scale(scale, np.append(mean, sample), title, _ends(scene, usual))


def _ends(scene: Scene, colours: ColourScale) -> tuple[float, float]:
    low, high = scene.surface.scale.to_rides(np.array([colours.low, colours.high])).round(9)
    return float(low), float(high)


def _mean(scene: Scene, colours: ColourScale) -> MapLayer:
    explanation = (
        f"The {scene.noun} that a typical station would see at each spot: half would see more, "
        f"and half fewer.{_hints(scene)}"
    )
    band = scene.surface.bands["mean"]
    return MapLayer("mean", f"Typical {scene.noun}", explanation, band, colours)


def _variance(scene: Scene) -> MapLayer:
    band, scale = scene.surface.bands["variance"], scene.surface.scale
    explanation = (
        f"How unsure the map of typical {scene.noun} is. About two times in three, "
        f"{'a large flow' if scale.signed else 'the true value (plus one)'} is within "
        "the factor shown, up or down. A single station varies more."
    )
    colours = variance_scale(scene.visible(band), f"Variance of {scale.name}")
    return MapLayer("variance", "Uncertainty", explanation, band, colours)


def _sample(scene: Scene, colours: ColourScale) -> MapLayer:
    explanation = (
        f"One of many maps of typical {scene.noun} that fit the counts. It strays furthest from "
        f"the best estimate where stations are few.{_hints(scene)}"
    )
    band = scene.surface.bands["sample"]
    return MapLayer("sample", "One plausible map", explanation, band, colours)


def _counts(scene: Scene, shared: ColourScale) -> MapLayer:
    scale = scene.surface.scale
    rates = scale.from_rides(scene.surface.stations["rate"].to_numpy(float))
    heading = f"{'Simulated' if scene.simulated else 'Observed'} {scene.noun}"
    explanation = f"The {scene.noun} counted at each open station, before any modelling."
    title = f"{scene.noun.capitalize()} per station{scene.per_day}"
    colours = rides_scale(scale, rates, title, _ends(scene, shared))
    return MapLayer("counts", heading, explanation + _hints(scene), rates, colours)


def _quantile(scene: Scene, name: str) -> MapLayer:
    percent, scale = float(name[1:]), scene.surface.scale
    rides = scene.surface.bands[name]
    band = scale.from_rides(rides if scale.signed else np.maximum(rides, 0))
    side = "Low" if percent < 50 else "High" if percent > 50 else "Middle"
    explanation = (
        f"A station placed here would see more {scene.noun} than this {100 - percent:g}% of the "
        f"time, allowing for luck and for what the model does not know.{_hints(scene)}"
    )
    title = f"{scene.noun.capitalize()} per station{scene.per_day}, {percent:g}% quantile"
    colours = rides_scale(scale, scene.visible(band), title, scene.colour_range)
    return MapLayer(name, f"{side} estimate", explanation, band, colours)


def _chance(scene: Scene, threshold: float) -> MapLayer:
    passing = f"more than {number(threshold)} {scene.noun}{scene.per_day}"
    explanation = f"The chance that a station placed here would see {passing}."
    band, colours = scene.surface.bands["chance"], chance_scale(f"Chance of {passing}")
    return MapLayer("chance", f"Chance of passing {number(threshold)}", explanation, band, colours)


def _rebalancing(table: pd.DataFrame) -> MapLayer:
    larger = table["surplus"].where(table["surplus"] >= table["deficit"], -table["deficit"])
    values = _BIKES.from_rides(larger.sort_index().to_numpy(float))
    colours = rides_scale(_BIKES, values, "Bikes: largest deficit (−) or surplus (+)")
    explanation = "Purple stations drain, and orange stations fill."
    return MapLayer("rebalancing", "Where bikes run out and pile up", explanation, values, colours)


def _change(scene: Scene, log_ratio: Floats, baseline: str) -> MapLayer:
    explanation = (
        f"Compared with {baseline}, after allowing for the change across the whole system. "
        "Orange places gained on the rest, and purple places fell behind."
    )
    heading = "Change in rides" if scene.surface.scale.signed else f"Change in {scene.noun}"
    colours = change_scale(scene.visible(log_ratio), "Change beyond the system's own")
    return MapLayer("change", heading, explanation, log_ratio, colours)


def _share(scene: Scene, groups: Groups, share: Floats) -> MapLayer:
    first, overall = groups.labels[0], groups.system_share
    explanation = (
        f"Across the system the share of {first} is {overall:.0%}. It is higher in orange places "
        "and lower in purple ones, and inside the dashed lines the difference is beyond doubt."
    )
    log_odds = logit(share) - logit(overall)
    colours = share_scale(scene.visible(log_odds), overall, f"Share of rides: {first}")
    return MapLayer("share", f"Share of {first}", explanation, log_odds, colours, groups.differs)


def _group_means(scene: Scene, groups: Groups) -> list[MapLayer]:
    title = f"Typical {scene.noun} per station{scene.per_day}"
    colours = rides_scale(scene.surface.scale, scene.visible(*groups.means.values()), title)
    explanation = "Both groups are on one colour scale."
    return [
        MapLayer(name, label[:1].upper() + label[1:], explanation, band, colours)
        for name, (label, band) in zip(GROUPS, groups.means.items(), strict=True)
    ]


def _areas(scene: Scene, table: GeoDataFrame, walk_m: float) -> list[MapLayer]:
    areas = table[table.geometry.notna()].set_index("area").to_crs(scene.surface.crs)
    if areas["residents"].notna().any():
        noun = "rides" if scene.surface.scale.signed else scene.noun
        use, per, scale = "rides_per_1000_residents", "per 1,000 residents", LOG
        reach, who, blank = (
            "residents_within_walk",
            "Residents",
            "have too few residents for a rate",
        )
    else:
        noun, use, per, scale = scene.noun, "per_station_day", "per station", scene.surface.scale
        reach, who, blank = "share_within_walk", "Land", "have no station"
    rates, shares = (areas[column].to_numpy(float, na_value=np.nan) for column in (use, reach))
    rates = scale.from_rides(rates)
    # A business district with few homes would otherwise take most of the colours.
    known = np.append(rates[np.isfinite(rates)], 0)
    usual = rides_scale(scale, np.quantile(known, (0, 0.98), method="nearest"), "")
    ends = scale.to_rides(np.array([usual.low, usual.high])).round(9)
    title = f"{noun.capitalize()} {per}{scene.per_day}"
    colours = rides_scale(scale, known, title, (ends[0], ends[1]))
    walk = chance_scale(f"{who} within {walk_m:,.0f} m of a station")
    blank, shapes = f"Dark grey areas {blank}.", areas.geometry
    return [
        MapLayer("use", "How much the bikes are used", blank, rates, colours, shapes=shapes),
        MapLayer("reach", f"{who} within a walk", blank, shares, walk, shapes=shapes),
    ]


def _hints(scene: Scene) -> str:
    signs = " Orange places fill with bikes, and purple places drain." * scene.surface.scale.signed
    return f" {scene.averaging}".rstrip() + signs
