"""What else is known of a place, as columns for the model."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from pipeline import gp
from pipeline.arrays import Flags, Floats
from pipeline.demand.layer_columns import Columns, density, layer_columns
from pipeline.demand.network import Network, Places
from pipeline.demand.points import checked_stations
from pipeline.errors import ConfigError
from pipeline.geo.layers import read_layer, shipped_layer, source_name
from pipeline.progress import log

_EFFECT_SD = 0.15  # prior size of an effect, in log units for one standard deviation of a column
_REACH_M = 150
_KERNEL = gp.matern(variance=0.12)
_COLUMN_SCALE = 3.5  # standard deviations of a column, and
_DISTANCE_SCALE_M = 7000  # metres, over which an effect changes
_LANDMARKS, _LANDMARKS_A_COLUMN = (96, 400), 9
_FULL_COLUMNS = 4  # the prior variance, in columns, that the user's layers share equally


def _capacity(places: Places) -> dict[str, Floats]:
    network = places.network
    log_docks = np.log(network.capacity)
    if np.isnan(log_docks).all():
        raise ConfigError(
            "model.covariates: capacity needs dock counts, and no station has one. Set `stations` "
            "to a GBFS station_information file whose ids or names match these trips."
        )
    typical = places.typical(log_docks)
    distance_m, rows = places.neighbours
    docks = np.nan_to_num(network.capacity, nan=float(np.nanmedian(network.capacity)))
    return {
        "log docks": np.where(np.isnan(places.capacity), typical, np.log(places.capacity)),
        "log docks of neighbours": typical,
        "log docks within a walk": np.log(
            10 + (np.exp(-distance_m / 200) * docks[rows]).sum(axis=1)
        ),
    }


def _spacing(places: Places) -> dict[str, Floats]:
    distance_m, _ = places.neighbours
    return {
        "log distance to neighbours": np.log(20 + distance_m[:, :4].mean(axis=1)),
        "log crowding": np.log(0.3 + np.exp(-distance_m / 100).sum(axis=1)),
    }


def _new_york(name: str, network: Network) -> GeoDataFrame:
    layer = shipped_layer(name, network.projection)
    if layer.empty:
        raise ConfigError(f"model.covariates: {name} covers New York only. Give your own layer.")
    return layer


def _shipped(name: str, key: str | None, network: Network, reach_m: float) -> Columns:
    return layer_columns(_new_york(name, network), name, network, reach_m, key)


def _residents(network: Network, reach_m: float) -> Columns:
    blocks = _new_york("residents", network)
    people = blocks["residents"].to_numpy(float)
    return density(blocks.geometry.to_numpy(), people, network, (reach_m, 3 * reach_m))


@dataclass(frozen=True)
class BuiltIn:
    prepare: Callable[[Network, float], Columns]
    assumption: str = ""  # what a map takes for a covariate that exists only at stations


BUILT_IN = {
    "capacity": BuiltIn(lambda *_: _capacity, "as many docks as nearby stations have"),
    "spacing": BuiltIn(lambda *_: _spacing, "the spacing of nearby stations"),
    "subway": BuiltIn(partial(_shipped, "subway", None)),
    "borough": BuiltIn(partial(_shipped, "borough", "name")),
    "residents": BuiltIn(_residents),
}


@dataclass(frozen=True)
class _Source:
    label: str
    columns: Columns
    assumption: str = ""
    is_built_in: bool = False

    def at(self, places: Places) -> list[Floats]:
        if self.assumption and places.kind == "cells":
            return list(map(places.typical, self.columns(places.network.stations).values()))
        return list(self.columns(places).values())


@dataclass(frozen=True)
class Interactions:
    """Effects that bend, combine, and change from one district to the next.

    They are a second Gaussian process, over covariates and position together. Its values at a few
    landmarks span most of it (the Nyström method), so it joins the model as ordinary features.
    """

    graded: Flags  # the columns that take part: a class adds nothing to position
    landmarks: Floats
    whitening: Floats

    @classmethod
    def of(cls, columns: Floats, xy_m: Floats) -> "Interactions":
        """From the stations' standardised columns; no rides are involved."""
        from scipy.cluster.vq import kmeans2

        graded = np.array([len(np.unique(column)) > 2 for column in columns.T], bool)
        points = np.unique(_joint(columns[:, graded], xy_m), axis=0)
        count = min(int(np.clip(_LANDMARKS_A_COLUMN * graded.sum(), *_LANDMARKS)), len(points))
        with warnings.catch_warnings(action="ignore"):  # an empty cluster keeps its first landmark
            landmarks, _ = kmeans2(points, count, minit="points", rng=0)
        factor = np.linalg.cholesky(_KERNEL(landmarks, landmarks) + 1e-6 * np.eye(count))
        return cls(graded, landmarks, np.linalg.inv(factor).T)

    def features(self, columns: Floats, xy_m: Floats) -> Floats:
        return _KERNEL(_joint(columns[:, self.graded], xy_m), self.landmarks) @ self.whitening


def _joint(columns: Floats, xy_m: Floats) -> Floats:
    return np.hstack([columns / _COLUMN_SCALE, xy_m / _DISTANCE_SCALE_M])


@dataclass(frozen=True)
class Covariates:
    sources: tuple[_Source, ...]
    names: tuple[str, ...]
    at_stations: Floats
    strengths: Floats  # of each column's prior, from 0 to 1
    interactions: Interactions | None = None

    @classmethod
    def of(
        cls, wanted: Sequence[Mapping[str, Any]], interactions: bool, network: Network
    ) -> "Covariates":
        sources = tuple(_source(one, network) for one in _distinct(wanted))
        layers = sum(not source.is_built_in for source in sources)
        names, values, strengths = [], [], []
        for source in sources:
            columns = source.columns(network.stations)
            rivals = 0 if source.is_built_in else layers * len(columns)
            names += [f"{source.label}: {name}" for name in columns]
            values += list(columns.values())
            strengths += [np.sqrt(_FULL_COLUMNS / max(rivals, _FULL_COLUMNS))] * len(columns)
        table = np.reshape(values, (len(names), len(network.xy_m))).T
        plain = cls(sources, tuple(names), table, np.array(strengths))
        if not interactions:
            return plain
        return replace(plain, interactions=Interactions.of(plain._standard(table), network.xy_m))

    @property
    def assumptions(self) -> tuple[str, ...]:
        assumed = " and ".join(source.assumption for source in self.sources if source.assumption)
        return (f"Assumes {assumed}",) if assumed else ()

    def features(self, places: Places) -> Floats:
        if not self.names:
            return np.empty((len(places.xy_m), 0))
        raw = np.column_stack([column for source in self.sources for column in source.at(places)])
        columns = self._standard(raw)
        bent = [self.interactions.features(columns, places.xy_m)] if self.interactions else []
        return np.hstack([_EFFECT_SD * columns, *bent])

    def effects(self, weights: Floats) -> dict[str, float]:
        """The straight-line part, in log units for one standard deviation of each column."""
        effects = _EFFECT_SD * self.strengths * weights[: len(self.names)]
        return dict(zip(self.names, effects.tolist(), strict=True))

    def _standard(self, raw: Floats) -> Floats:
        """Held to the range seen at stations, since effects are unknown beyond it."""
        seen = self.at_stations
        spread = np.where(seen.std(axis=0) > 1e-9, seen.std(axis=0), np.inf)
        held = np.clip(raw, seen.min(axis=0), seen.max(axis=0))
        return np.asarray((held - seen.mean(axis=0)) * (self.strengths / spread))


def best_setup(
    stations: pd.DataFrame, covariates: Sequence[Mapping[str, Any]] = ()
) -> dict[str, Any]:
    """The keywords of `fit_model` that best predict new sites, with the user's own `covariates`."""
    network = Network.of(checked_stations(stations, signed=True))
    boroughs = shipped_layer("borough", network.projection).geometry.to_numpy()
    names = ["spacing"]
    if np.isfinite(network.capacity).mean() > 0.5:
        names.append("capacity")
    if shapely.contains_xy(boroughs[:, None], *network.xy_m.T).any(axis=0).mean() > 0.5:
        names += ["subway", "borough", "residents"]
    ours = [{"name": name} for name in names if all(c.get("name") != name for c in covariates)]
    likelihood = "log-normal" if stations.attrs.get("measure") == "net" else "counts"
    return {"likelihood": likelihood, "covariates": [*ours, *covariates], "interactions": True}


def _distinct(wanted: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """A layer in memory is the same only as itself."""

    def key(covariate: Mapping[str, Any]) -> tuple[object, ...]:
        return tuple(v if isinstance(v, Hashable) else id(v) for v in covariate.values())

    return list({key(covariate): covariate for covariate in wanted}.values())


def _source(covariate: Mapping[str, Any], network: Network) -> _Source:
    reach_m = covariate.get("reach_m") or _REACH_M
    if (file := covariate.get("file")) is not None:
        layer, label = read_layer(file, network.projection), Path(source_name(file))
        key, kind = covariate.get("property"), covariate.get("kind")
        columns = layer_columns(layer, label.name, network, reach_m, key, kind)
        if not any(np.ptp(values) > 1e-9 for values in columns(network.stations).values()):
            log.warning(
                "model.covariates: %s is the same at every station, so it adds nothing.", label
            )
        return _Source(label.stem, columns)
    name = covariate["name"]
    return _Source(name, BUILT_IN[name].prepare(network, reach_m), BUILT_IN[name].assumption, True)
