"""Counts at points to a fitted model, and its predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from pipeline import gp
from pipeline.arrays import Flags, Floats, Ints
from pipeline.demand.covariates import Covariates
from pipeline.demand.distributions import LIKELIHOODS, NET, Family, Forecast
from pipeline.demand.network import Network, Places, nearest_values
from pipeline.demand.points import Points, capacity_of, checked_stations, read_candidates
from pipeline.demand.priors import city_beliefs, starting_kernel
from pipeline.errors import ConfigError

MAP_TOLERANCE = 0.02  # a bound in log units; on real stations the worst cell is off by 0.002
_EDGE_WIDTH = 0.5  # in reaches: how gradually the hold past the network's edge sets in
_KNOT_QUANTILES = np.linspace(0.05, 0.95, 5)
_LOG_FACTORS = np.linspace(-3, 2, 101)[:, None]
_PRIOR_SD = 0.4  # of a log factor: a few dozen stations barely move it


@dataclass(frozen=True)
class StationNoise:
    """How far a station strays from the surface, which depends on how busy the place is.

    Busy districts are more even, in log units, than middling ones, and quiet ones at night are
    nearly all zeros. One variance would make intervals too wide there and expected rides too high.
    """

    levels: Floats
    variances: Floats

    @classmethod
    def constant(cls, variance: float) -> "StationNoise":
        return cls(np.zeros(1), np.array([variance]))

    @classmethod
    def calibrated(cls, posterior: gp.Posterior) -> "StationNoise":
        """At each of five levels, the variance that best explains the leave-one-out errors."""
        left_out, stand_ins = posterior.held_out(), posterior.data.stand_ins
        levels = np.unique(np.quantile(left_out.mean, _KNOT_QUANTILES))
        shares = np.array([np.interp(left_out.mean, levels, knot) for knot in np.eye(len(levels))])
        candidates = left_out.noise * np.exp(_LOG_FACTORS)
        variance = candidates / posterior.data.weights + left_out.variance + stand_ins.variances
        misfit = np.log(variance) + (stand_ins.values - left_out.mean) ** 2 / variance
        best = (misfit @ shares.T + (_LOG_FACTORS / _PRIOR_SD) ** 2).argmin(axis=0)
        return cls(levels, candidates[best, 0])

    def at(self, level: Floats) -> Floats:
        return np.asarray(np.interp(level, self.levels, self.variances))


@dataclass(frozen=True, repr=False, eq=False)
class DemandModel:
    stations: GeoDataFrame
    measure: str
    likelihood: str
    is_fitted: bool
    family: Family
    network: Network
    covariates: Covariates
    to_inputs: Callable[[Floats], Floats]  # from metres to what the kernel measures
    posterior: gp.Posterior
    noise: StationNoise
    on_bound: tuple[str, ...]
    training: Ints | slice  # the stations whose rides were used
    balance: float = 1.0  # see `_balanced`

    def __repr__(self) -> str:
        prior, unit = self.posterior.prior, " m" if self._in_metres else ""
        terms = (
            f"{term.shape}({term.variance:.2g}, {float(f'{term.length_scale:.3g}'):,g}{unit})"
            for term in prior.kernel.terms
        )
        labels = ", ".join(source.label for source in self.covariates.sources)
        return (
            f"<DemandModel of {self.measure} at {len(self.stations):,} stations: "
            f"{self.likelihood}, {' + '.join(terms)}, noise {prior.noise:.2g}"
            f"{labels and f'; covariates {labels}'}>"
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What a map of this model assumes."""
        return self.covariates.assumptions

    def predict(self, points: Points) -> pd.DataFrame:
        """Rides per open day at a new station at each point: `expected`, and `p05` to `p95`."""
        sites = read_candidates(points, self.network)
        rides = self.forecast_at(self.network.project(sites), capacity_of(sites)).summary()
        return (
            rides.set_axis(points.index) if isinstance(points, pd.DataFrame | pd.Series) else rides
        )

    def forecast_at(self, xy_m: Floats, capacity: Floats | float = np.nan) -> Forecast:
        """Rides at a new station in each place, as the only one added."""
        prediction = self.process_at(Places(self.network, xy_m, "sites", capacity))
        return self.forecast(self.held_to_edge(prediction, xy_m))

    def sample_rides(
        self, xy_m: Floats, capacity: Floats | float = np.nan, *, draws: int = 1000, seed: int = 0
    ) -> Floats:
        """Draws x places: a day's rides at new stations, which rise and fall together if close."""
        features = self.covariates.features(Places(self.network, xy_m, "sites", capacity))
        _, covariance = self.posterior.covariance(self.to_inputs(xy_m), features)
        forecast, rng = self.forecast_at(xy_m, capacity), np.random.default_rng(seed)
        np.fill_diagonal(covariance, forecast.sd**2)  # which adds each station's own noise
        t = rng.multivariate_normal(
            forecast.mean, covariance, draws, check_valid="ignore", method="eigh"
        )
        scale = self.family.scale
        rides = scale.to_rides(self.family.draw(t, forecast.days, rng))
        return rides if scale.signed else self.balance * np.maximum(rides, 0)

    def held_to_edge(
        self, prediction: gp.Prediction, xy_m: Floats, where: Flags | bool = True
    ) -> gp.Prediction:
        """Past the network's reach, expect no more rides than at the stations on its edge.

        Far from data a Gaussian process returns to the mean of all stations, and its growing
        variance lifts expected rides further. But stations are built where riders are, so their
        mean says nothing of ground that has none. The level is lowered; the variance is kept.
        """
        if not self.is_fitted or self.family.scale.signed:
            return prediction
        network, rows = self.network, np.flatnonzero(np.broadcast_to(where, len(xy_m)))
        past = np.clip((network.distance_m(xy_m[rows]) / network.reach_m - 1) / _EDGE_WIDTH, 0, 1)
        rows, past = rows[past > 0], past[past > 0]
        if not len(rows):
            return prediction
        far = replace(prediction, mean=prediction.mean[rows], variance=prediction.variance[rows])
        at_stations = self.forecast(self.posterior.at_training_points()).expected()
        edge = nearest_values(
            network.xy_m[self.training], at_stations, xy_m[rows], network.spacing_m
        )
        expected = self.forecast(far).expected()
        wanted = expected - past * np.maximum(expected - edge, 0)
        drop = np.zeros(len(xy_m))
        for step in 8 / 2 ** np.arange(14):  # bisection
            lower = replace(far, mean=far.mean - drop[rows] - step)
            drop[rows] += step * (self.forecast(lower).expected() > wanted)
        return replace(prediction, mean=prediction.mean - drop, samples=prediction.samples - drop)

    def process_at(self, places: Places, samples: int = 0, seed: int = 0) -> gp.Prediction:
        inputs, features = self.to_inputs(places.xy_m), self.covariates.features(places)
        return self.posterior.predict(
            inputs, features, samples=samples, seed=seed, tolerance=MAP_TOLERANCE
        )

    def process_on_grid(self, axes_m: tuple[Floats, Floats], seed: int) -> gp.Prediction:
        """With one sample."""
        cells = Places(self.network, gp.grid_points(axes_m), "cells")
        if not self._in_metres:  # the kernel's axes are not the grid's
            return self.process_at(cells, 1, seed)
        return self.posterior.predict_grid(
            axes_m, self.covariates.features(cells), samples=1, seed=seed, tolerance=MAP_TOLERANCE
        )

    def forecast(self, prediction: gp.Prediction, days: Floats | float = 1.0) -> Forecast:
        """Rides at a station in each predicted place."""
        level, noise = prediction.mean, self.noise.at(prediction.mean)
        days = np.broadcast_to(days, level.shape)
        if self.is_fitted:
            noise = np.maximum(noise, self.family.least_noise(level, days))
        forecast = self.family.forecast(level, np.sqrt(prediction.variance + noise), days)
        return replace(forecast, balance=self.balance)

    def describe(self) -> dict[str, Any]:
        """The fitted parameters, for the manifest."""
        prior = self.posterior.prior
        length = "length_scale_m" if self._in_metres else "length_scale_standardised"
        return {
            "likelihood": self.likelihood,
            "scale": self.family.scale.name,
            "fitted": self.is_fitted,
            "exact": self.posterior.is_exact,
            "kernel": [
                {"type": term.shape, "variance": term.variance, length: term.length_scale}
                for term in prior.kernel.terms
            ],
            "noise": prior.noise,
            "prior_mean": prior.mean,
            "station_noise": {
                "levels": self.noise.levels.tolist(),
                "variances": self.noise.variances.tolist(),
            },
            "expected_factor": self.balance,
            "covariate_effects": self.covariates.effects(self.posterior.feature_weights),
            "log_likelihood": self.posterior.log_likelihood,
            "on_bound": list(self.on_bound),
        }

    @property
    def _in_metres(self) -> bool:
        return self.to_inputs is np.asarray


def fit_model(
    stations: pd.DataFrame,
    *,
    measure: str | None = None,
    likelihood: str = "log-normal",
    kernel: Sequence[Mapping[str, Any]] = ({}, {}),
    noise: float | None = None,
    prior_mean: float | None = None,
    fit: bool = True,
    theta: Sequence[float] | None = None,
    covariates: Sequence[Mapping[str, Any]] = (),
    interactions: bool = False,
    training: Ints | slice = slice(None),
) -> DemandModel:
    """From `longitude`, `latitude` and `count`, and `open_days` and `capacity` if present.

    The keywords are those of a config's `model`. Only the `training` rows' rides are used; the
    others are just places with docks.
    """
    measure = measure or str(getattr(stations, "attrs", {}).get("measure", "returns"))
    if measure == "net" and likelihood == "counts":
        raise ConfigError("likelihood: counts cannot go with measure: net, which may be negative.")
    family = NET if measure == "net" else LIKELIHOODS[likelihood]
    stations = checked_stations(stations, family.scale.signed)
    network = Network.of(stations)
    columns = Covariates.of(covariates, interactions, network)
    to_inputs = _standardising(network) if theta else np.asarray
    x, features = to_inputs(network.xy_m)[training], columns.features(network.stations)[training]
    count, days = stations[["count", "open_days"]].to_numpy(float)[training].T
    observed, weights = family.observe(count, days), np.minimum(days / np.median(days), 1)
    least_noise = family.least_noise(observed.first_guess().values, days).mean()
    beliefs = city_beliefs(x, observed, len(kernel), least_noise)
    if theta:
        prior = gp.Prior(gp.rbf(theta[0], (theta[1] / 2) ** 0.5), theta[2])
    else:
        mean = observed.centre() if prior_mean is None else prior_mean
        prior = gp.Prior(starting_kernel(kernel, beliefs), noise or beliefs["noise"].median, mean)
    if is_fitted := fit and not theta:
        found = gp.fit(prior, x, observed, features, weights=weights, beliefs=beliefs, polish=False)
    else:
        found = gp.Fit(_condition(prior, x, observed, features, weights), ())
    posterior = found.posterior
    model = DemandModel(
        stations=stations,
        measure=measure,
        likelihood=likelihood,
        is_fitted=is_fitted,
        family=family,
        network=network,
        covariates=columns,
        to_inputs=to_inputs,
        posterior=posterior,
        noise=StationNoise.calibrated(posterior)
        if is_fitted
        else StationNoise.constant(prior.noise),
        on_bound=found.on_bound,
        training=training,
    )
    return model if family.scale.signed else _balanced(model, count, days)


def _balanced(model: DemandModel, count: Floats, days: Floats) -> DemandModel:
    """Scale expected rides to add up to the stations' own.

    A mean in rides rests on the far tail in logs, which is never quite normal: one hub among
    quiet stations would otherwise put millions of rides in it.
    """
    expected = model.forecast(model.posterior.at_training_points(), days).expected() @ days
    return replace(model, balance=float(count.sum() / expected) if expected > 0 else 1.0)


def _condition(
    prior: gp.Prior, x: Floats, observed: gp.Observations, features: Floats, weights: Floats
) -> gp.Posterior:
    try:
        return gp.condition(prior, x, observed, features, weights=weights)
    except np.linalg.LinAlgError:
        raise ConfigError("model.noise is too small for this kernel. Raise it.") from None


def _standardising(network: Network) -> Callable[[Floats], Floats]:
    """Longitude and latitude, each with mean 0 and variance 1 over the stations."""
    degrees = network.projection.to_degrees(network.xy_m)
    centre, spread = degrees.mean(axis=0), np.maximum(degrees.std(axis=0), 1e-4)
    return lambda xy_m: (network.projection.to_degrees(xy_m) - centre) / spread
