"""What any city's stations can show, as weak priors on the hyperparameters.

The likelihood can hardly tell noise from a kernel much shorter than the stations' spacing. Left
alone it picks either from day to day, and with the second the map passes through every count.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from pipeline import gp
from pipeline.arrays import Floats

_SHORTEST_SPACINGS, _SHORT_SPACINGS = 1.5, 2  # the least length scale, and the usual short one
_LOG_SD = 0.5  # a belief may easily be out by a factor of two, and the first variance by more


def city_beliefs(
    xy_m: Floats, observed: gp.Observations, terms: int, least_noise: float
) -> dict[str, gp.Belief]:
    """The first term spans the city, and the last a few stations."""
    places = np.unique(xy_m, axis=0)
    spacing_m = float(np.median(KDTree(places).query(places, k=[2])[0]))
    longest_m = float(np.linalg.norm(np.ptp(places, axis=0)))
    shortest_m = min(_SHORTEST_SPACINGS * spacing_m, longest_m)
    city_m = np.linalg.norm(xy_m.std(axis=0)) / (1 if terms > 1 else 2)
    lengths_m = np.geomspace(city_m, _SHORT_SPACINGS * spacing_m, terms).clip(shortest_m, longest_m)

    values = observed.first_guess().values
    total = max(float(values.var()), 1e-4)
    neighbour = KDTree(xy_m).query(xy_m, k=2)[1][:, 1]
    rough = float(np.clip(np.mean((values - values[neighbour]) ** 2) / 2, total / 20, 0.85 * total))
    variances = [total - rough, *[rough / 4] * (terms - 1)]

    beliefs = {"noise": gp.Belief(max(0.8 * rough, least_noise), _LOG_SD, least_noise)}
    for n, (variance, length_m) in enumerate(zip(variances, lengths_m.tolist(), strict=True)):
        beliefs[f"kernel[{n}].variance"] = gp.Belief(variance, _LOG_SD if n else 2 * _LOG_SD)
        beliefs[f"kernel[{n}].length_scale"] = gp.Belief(length_m, _LOG_SD, shortest_m, longest_m)
    return beliefs


def starting_kernel(
    terms: Sequence[Mapping[str, Any]], beliefs: Mapping[str, gp.Belief]
) -> gp.Kernel:
    """The given values, with the beliefs' medians for the rest."""
    return gp.Kernel(
        tuple(
            gp.Term(
                term.get("type", "matern32"),
                term.get("variance") or beliefs[f"kernel[{n}].variance"].median,
                term.get("length_scale_m") or beliefs[f"kernel[{n}].length_scale"].median,
            )
            for n, term in enumerate(terms)
        )
    )
