"""What is believed before any data, and its hyperparameters as one vector."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.arrays import Floats
from pipeline.gp.kernels import Kernel, Term


@dataclass(frozen=True)
class Prior:
    """t = mean + y(x) + features · w + ε, with y ~ GP(0, kernel), w ~ N(0, I), ε ~ N(0, noise)."""

    kernel: Kernel
    noise: float
    mean: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.noise < np.inf:
            raise ValueError("the noise variance must be positive and finite")

    @property
    def parameter_names(self) -> list[str]:
        terms = range(len(self.kernel.terms))
        return [*(f"kernel[{i}].{p}" for i in terms for p in ("variance", "length_scale")), "noise"]

    @property
    def log_parameters(self) -> Floats:
        pairs = [(term.variance, term.length_scale) for term in self.kernel.terms]
        logs: Floats = np.log(np.append(pairs, self.noise))
        return logs

    def with_log_parameters(self, logs: Floats) -> "Prior":
        *values, noise = np.exp(logs).tolist()
        shapes = (term.shape for term in self.kernel.terms)
        kernel = Kernel(tuple(map(Term, shapes, values[::2], values[1::2])))
        return replace(self, kernel=kernel, noise=noise)
