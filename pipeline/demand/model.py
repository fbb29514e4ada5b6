"""Station counts to a fitted model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline import gp
from pipeline.arrays import Floats, Ints
from pipeline.counts.station_counts import StationCounts
from pipeline.demand.beliefs import city_beliefs
from pipeline.demand.covariates import Covariates
from pipeline.demand.families import LIKELIHOODS, NET, Family
from pipeline.demand.forecast import Forecast
from pipeline.demand.network import Network, Places
from pipeline.demand.noise import StationNoise
from pipeline.demand.settings import ModelSettings
from pipeline.errors import ConfigError, DataError
from pipeline.gp.kernels import Kernel, Term
from pipeline.gp.likelihoods import Observations

LEAST_PLACES = 5
MOST_STATIONS = 50_000
MAP_TOLERANCE = 0.02  # a bound in log units; on real stations the worst cell is off by 0.002


@dataclass(frozen=True)
class DemandModel:
    settings: ModelSettings
    family: Family
    network: Network
    covariates: Covariates
    to_inputs: Callable[[Floats], Floats]  # from metres to what the kernel measures
    posterior: gp.Posterior
    noise: StationNoise
    on_bound: tuple[str, ...]
    balance: float = 1.0  # see `_balanced`

    def predict(self, places: Places, samples: int = 0, seed: int = 0) -> gp.Prediction:
        inputs, features = self.to_inputs(places.xy_m), self.covariates.features(places)
        return self.posterior.predict(
            inputs, features, samples=samples, seed=seed, tolerance=MAP_TOLERANCE
        )

    def forecast(self, prediction: gp.Prediction, days: Floats | float = 1.0) -> Forecast:
        """Rides at a station in each predicted place."""
        level, noise = prediction.mean, self.noise.at(prediction.mean)
        days = np.broadcast_to(days, level.shape)
        if self.settings.is_fitted:
            noise = np.maximum(noise, self.family.least_noise(level, days))
        forecast = self.family.forecast(level, np.sqrt(prediction.variance + noise), days)
        return replace(forecast, balance=self.balance)

    def describe(self) -> dict[str, Any]:
        """The fitted parameters, for the manifest."""
        prior = self.posterior.prior
        length = "length_scale_standardised" if self.settings.theta else "length_scale_m"
        return {
            "likelihood": self.settings.likelihood,
            "scale": self.family.scale.name,
            "fitted": self.settings.is_fitted,
            "exact": len(self.posterior.patches) == 1,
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


def fit_model(
    counts: StationCounts, settings: ModelSettings, training: Ints | slice = slice(None)
) -> DemandModel:
    """Only the `training` stations' rides are used; the others are just places with docks."""
    network = _checked_network(counts)
    family = NET if counts.measure == "net" else LIKELIHOODS[settings.likelihood]
    covariates = Covariates.of(settings, network)
    to_inputs = _standardising(network) if settings.theta else np.asarray
    x, features = to_inputs(network.xy_m)[training], covariates.features(network.stations)[training]
    count, days = counts.count[training] * 1.0, counts.open_days[training] * 1.0
    observed, weights = family.observe(count, days), np.minimum(days / np.median(days), 1)
    if settings.is_fitted:
        least_noise = family.least_noise(observed.first_guess().values, days).mean()
        beliefs = city_beliefs(x, observed, len(settings.kernel), least_noise)
        prior = _prior(settings, observed, beliefs)
        fitted = gp.fit(prior, x, observed, features, weights=weights, beliefs=beliefs)
        posterior, on_bound = fitted.posterior, fitted.on_bound
        noise = StationNoise.calibrated(posterior)
    else:
        prior = _prior(settings, observed, {})
        posterior, on_bound = _condition(prior, x, observed, features, weights), ()
        noise = StationNoise.constant(prior.noise)
    model = DemandModel(
        settings, family, network, covariates, to_inputs, posterior, noise, on_bound
    )
    return model if family.scale.signed else _balanced(model, count, days)


def _balanced(model: DemandModel, count: Floats, days: Floats) -> DemandModel:
    """Scale expected rides to add up to the stations' own.

    A mean in rides rests on the far tail in logs, which is never quite normal: one hub among
    quiet stations would otherwise put millions of rides in it.
    """
    expected = model.forecast(model.posterior.at_training_points(), days).expected() @ days
    return replace(model, balance=float(count.sum() / expected) if expected > 0 else 1.0)


def _checked_network(counts: StationCounts) -> Network:
    stations = counts.stations
    places = len(np.unique(stations.longitude + 1j * stations.latitude))
    if places < LEAST_PLACES:
        raise DataError(
            f"A map needs open stations in at least {LEAST_PLACES} different places, and this "
            f"window has {places}. Choose other dates, or trips that cover more stations."
        )
    if len(stations) > MOST_STATIONS:
        raise DataError(
            f"The window has {len(stations):,} open stations; the limit is {MOST_STATIONS:,}. "
            "Set `trips` to one system at a time."
        )
    return Network.of(stations)


def _condition(
    prior: gp.Prior, x: Floats, observed: Observations, features: Floats, weights: Floats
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


def _prior(
    settings: ModelSettings, observed: Observations, beliefs: Mapping[str, gp.Belief]
) -> gp.Prior:
    """The configured values, with the beliefs' medians for the rest."""
    if settings.theta:
        variance, squared_length, noise = settings.theta
        return gp.Prior(gp.rbf(variance, (squared_length / 2) ** 0.5), noise)
    terms = tuple(
        Term(
            term.type,
            term.variance or beliefs[f"kernel[{n}].variance"].median,
            term.length_scale_m or beliefs[f"kernel[{n}].length_scale"].median,
        )
        for n, term in enumerate(settings.kernel)
    )
    mean = observed.centre() if settings.prior_mean is None else settings.prior_mean
    return gp.Prior(Kernel(terms), settings.noise or beliefs["noise"].median, mean)
