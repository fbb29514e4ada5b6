"""What happened at each open station in a window."""

from dataclasses import dataclass

from pipeline.arrays import Flags, Floats, Ints
from pipeline.counts.window import Measure, Window


@dataclass(frozen=True)
class Stations:
    """Columns of equal length, sorted by id."""

    ids: tuple[str, ...]
    names: tuple[str, ...]
    longitude: Floats
    latitude: Floats
    capacity: Floats  # docks; NaN where unknown

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Events:
    """Each return and departure in the window at an open station, in no set order."""

    station: Ints  # index into Stations
    day: Ints  # index into Window.dates
    seconds: Floats  # since that date's midnight
    change: Ints  # +1 for a return, -1 for a departure


@dataclass(frozen=True)
class ExcludedStation:
    """A place in the trips that stays out of the model."""

    station_id: str
    name: str
    reason: str
    rides: int  # returns and departures in the window


@dataclass(frozen=True)
class StationCounts:
    window: Window
    measure: Measure
    stations: Stations
    is_open: Flags  # dates x stations
    daily_returns: Ints  # dates x stations, within the window's hours
    daily_departures: Ints
    day_rides: Ints  # dates x stations: rides of any kind over the whole calendar day
    hourly_returns: Ints  # 24 clock hours over the whole of the window's days, all stations
    hourly_departures: Ints
    events: Events
    excluded: tuple[ExcludedStation, ...]
    dockless: int  # rides of this measure in the window that have no station

    @property
    def daily(self) -> Ints:
        """The measure, as dates x stations."""
        if self.measure == "net":
            return self.daily_returns - self.daily_departures
        return self.daily_returns if self.measure == "returns" else self.daily_departures

    @property
    def count(self) -> Ints:
        total: Ints = self.daily.sum(axis=0)
        return total

    @property
    def open_days(self) -> Ints:
        days: Ints = self.is_open.sum(axis=0)
        return days
