"""What else is known of a place, as columns for the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pipeline.arrays import Floats
from pipeline.demand.layer_columns import Columns, layer_columns
from pipeline.demand.network import Network, Places
from pipeline.demand.settings import Covariate
from pipeline.errors import ConfigError
from pipeline.geo.layers import read_layer, shipped_layer

_EFFECT_SD = 0.15  # prior size of an effect, in log units for one standard deviation of a column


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
    docks = np.nan_to_num(network.capacity, nan=np.nanmedian(network.capacity))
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


def _shipped(name: str, key: str, network: Network, reach_m: float) -> Columns:
    return layer_columns(shipped_layer(name, network.projection), name, key, reach_m, network)


@dataclass(frozen=True)
class BuiltIn:
    prepare: Callable[[Network, float], Columns]
    assumption: str = ""  # what a map takes for a covariate that exists only at stations


BUILT_IN = {
    "capacity": BuiltIn(lambda *_: _capacity, "as many docks as nearby stations have"),
    "spacing": BuiltIn(lambda *_: _spacing, "the spacing of nearby stations"),
    "subway": BuiltIn(partial(_shipped, "subway", "routes")),
    "borough": BuiltIn(partial(_shipped, "borough", "name")),
}


@dataclass(frozen=True)
class Covariates:
    """Columns are held to the range seen at stations, centred, and scaled to the effects' prior."""

    sources: tuple[tuple[str, Columns, str], ...]  # label, columns, assumption
    names: tuple[str, ...]
    at_stations: Floats  # before scaling

    @classmethod
    def of(cls, covariates: Sequence[Covariate], network: Network) -> "Covariates":
        sources = tuple(_source(covariate, network) for covariate in dict.fromkeys(covariates))
        named = [
            (f"{label}: {name}", values)
            for label, columns, _ in sources
            for name, values in columns(network.stations).items()
        ]
        table = np.reshape([values for _, values in named], (len(named), len(network.xy_m))).T
        return cls(sources, tuple(name for name, _ in named), table)

    @property
    def assumptions(self) -> tuple[str, ...]:
        assumed = " and ".join(assumption for *_, assumption in self.sources if assumption)
        return (f"Assumes {assumed}",) if assumed else ()

    def features(self, places: Places) -> Floats:
        seen = self.at_stations
        if not self.names:
            return np.empty((len(places.xy_m), 0))
        raw = seen if places.kind == "stations" else np.column_stack(self._columns(places))
        spread = np.where(seen.std(axis=0) > 1e-9, seen.std(axis=0), np.inf)
        held = np.clip(raw, seen.min(axis=0), seen.max(axis=0))
        return np.asarray(_EFFECT_SD * (held - seen.mean(axis=0)) / spread)

    def effects(self, weights: Floats) -> dict[str, float]:
        """Log units for one standard deviation of each column."""
        return dict(zip(self.names, (_EFFECT_SD * weights).tolist(), strict=True))

    def _columns(self, places: Places) -> list[Floats]:
        found: list[Floats] = []
        for _, columns, assumption in self.sources:
            if assumption and places.kind == "cells":
                found += map(places.typical, columns(places.network.stations).values())
            else:
                found += columns(places).values()
        return found


def _source(covariate: Covariate, network: Network) -> tuple[str, Columns, str]:
    if file := covariate.file:
        layer = read_layer(file, network.projection)
        columns = layer_columns(layer, file.name, covariate.property, covariate.reach_m, network)
        return file.stem, columns, ""
    built_in = BUILT_IN[str(covariate.name)]
    return str(covariate.name), built_in.prepare(network, covariate.reach_m), built_in.assumption
