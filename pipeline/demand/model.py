"""Station counts to a fitted model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from pipeline import gp
from pipeline.arrays import Floats, Ints
from pipeline.counts.station_counts import StationCounts
from pipeline.demand.covariates import Covariates
from pipeline.demand.families import LIKELIHOODS, NET, Family
from pipeline.demand.forecast import Forecast
from pipeline.demand.network import Network, Places
from pipeline.demand.noise import StationNoise
from pipeline.demand.settings import ModelSettings
from pipeline.errors import ConfigError, DataError
from pipeline.gp.kernels import Kernel, Term
from pipeline.gp.likelihoods import Observations
from pipeline.gp.posterior import GRID_TOLERANCE

LEAST_PLACES = 5
MOST_STATIONS = 50_000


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

    def predict(self, places: Places, samples: int = 0, seed: int = 0) -> gp.Prediction:
        inputs, features = self.to_inputs(places.xy_m), self.covariates.features(places)
        return self.posterior.predict(
            inputs, features, samples=samples, seed=seed, tolerance=GRID_TOLERANCE
        )

    def forecast(self, prediction: gp.Prediction, days: Floats | float = 1.0) -> Forecast:
        """Rides at a station in each predicted place."""
        sd = np.sqrt(prediction.variance + self.noise.at(prediction.mean))
        return self.family.forecast(prediction.mean, sd, np.broadcast_to(days, sd.shape))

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
    observed = family.observe(counts.count[training] * 1.0, counts.open_days[training] * 1.0)
    prior = _prior(settings, x, observed, network.spacing_m)
    if settings.is_fitted:
        fitted = gp.fit(prior, x, observed, features)
        posterior, on_bound = fitted.posterior, fitted.on_bound
        noise = StationNoise.calibrated(posterior)
    else:
        posterior, on_bound = _condition(prior, x, observed, features), ()
        noise = StationNoise.constant(prior.noise)
    return DemandModel(settings, family, network, covariates, to_inputs, posterior, noise, on_bound)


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
    prior: gp.Prior, x: Floats, observed: Observations, features: Floats
) -> gp.Posterior:
    try:
        return gp.condition(prior, x, observed, features)
    except np.linalg.LinAlgError:
        raise ConfigError("model.noise is too small for this kernel. Raise it.") from None


def _standardising(network: Network) -> Callable[[Floats], Floats]:
    """Longitude and latitude, each with mean 0 and variance 1 over the stations."""
    degrees = network.projection.to_degrees(network.xy_m)
    centre, spread = degrees.mean(axis=0), np.maximum(degrees.std(axis=0), 1e-4)
    return lambda xy_m: (network.projection.to_degrees(xy_m) - centre) / spread


def _prior(
    settings: ModelSettings, x: Floats, observed: Observations, spacing_m: float
) -> gp.Prior:
    """The configured values, with the rest guessed from the data for the fit to start from."""
    if settings.theta:
        variance, squared_length, noise = settings.theta
        return gp.Prior(gp.rbf(variance, (squared_length / 2) ** 0.5), noise)
    values = observed.first_guess().values
    total = max(float(values.var()), 1e-4)
    neighbour = KDTree(x).query(x, k=2)[1][:, 1]
    rough = float(np.clip(np.mean((values - values[neighbour]) ** 2) / 2, total / 20, 0.85 * total))
    size_m = float(np.linalg.norm(x.std(axis=0)))
    count = len(settings.kernel)
    lengths_m = np.geomspace(size_m if count > 1 else size_m / 2, 1.8 * spacing_m, count).tolist()
    variances = [total - rough, *[rough / 4] * (count - 1)]
    terms = tuple(
        Term(term.type, term.variance or variance, term.length_scale_m or length_m)
        for term, variance, length_m in zip(settings.kernel, variances, lengths_m, strict=True)
    )
    mean = observed.centre() if settings.prior_mean is None else settings.prior_mean
    return gp.Prior(Kernel(terms), settings.noise or 0.8 * rough, mean)
