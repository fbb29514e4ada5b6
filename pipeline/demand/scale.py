"""The scales that models work on, and the way back to rides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Floats


@dataclass(frozen=True)
class Scale:
    """Rides are per open day."""

    name: str
    from_rides: Callable[[Floats], Floats]
    to_rides: Callable[[Floats], Floats]
    signed: bool


LOG = Scale("log(1 + rides)", np.log1p, np.expm1, signed=False)
ASINH = Scale("asinh(rides)", np.arcsinh, np.sinh, signed=True)
