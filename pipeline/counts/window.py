"""Which rides to count: days, hours and kinds of ride, on the system's wall clock."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

Measure = Literal["returns", "departures", "net"]
Rider = Literal["member", "casual"]
Bike = Literal["classic", "electric", "docked"]


@dataclass(frozen=True)
class Window:
    """From `start` up to but not including `end`, both measured from each date's midnight.

    A window that runs past midnight has an `end` above 24 hours. Empty filters keep every ride.
    """

    dates: tuple[date, ...]
    start: timedelta
    end: timedelta
    riders: tuple[Rider, ...] = ()
    bikes: tuple[Bike, ...] = ()
