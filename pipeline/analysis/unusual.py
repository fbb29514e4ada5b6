"""Stations that did something their baseline and the citywide change do not explain."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc

from pipeline.arrays import Flags, Floats

KINDS = ("busy", "quiet", "silent", "closed", "opened")
FALSE_DISCOVERY_RATE = 0.05
GROUPING = 2.0  # riders arrive together: real counts vary 1.7 to 2.7 times as much as Poisson's
_WOBBLES = np.geomspace(0.1, 2, 30)  # how much a station's rate may vary, as a share of itself
_BULK = 0.25  # the two-sided chance at which the spread is matched
_INFORMATIVE_RIDES = 5
_NEVER_IDLE_RIDES = 10  # a station with this many rides a day has no empty day by chance
_STRAY_SHARE = 0.1  # of its usual rides: the most that a dead station still logs
_LEAST_RATIO = 1.5  # a smaller change is not worth a flag, however certain


@dataclass(frozen=True)
class Period:
    """Dates x stations, with zeros where a station is absent."""

    is_open: Flags
    count: Floats  # the measure; for net, the same as `activity`
    activity: Floats  # returns and departures in the window's hours
    day_rides: Floats


@dataclass(frozen=True)
class Expectation:
    """A negative binomial count at each station."""

    mean: Floats
    weight: Floats  # rides expected for each baseline ride: the less baseline, the less certain
    wobble: float = float(_WOBBLES[0])

    def __getitem__(self, rows: Flags) -> "Expectation":
        return Expectation(self.mean[rows], self.weight[rows], self.wobble)

    def at_most(self, count: Floats | float) -> Floats:
        size, success = self._parameters(self.mean)
        return np.asarray(betainc(size, count + 1, success))

    def at_least(self, count: Floats) -> Floats:
        """One ride is added to the baseline, where none may have been bad luck."""
        size, success = self._parameters(self.mean + self.weight)
        return np.where(count > 0, betainc(np.maximum(count, 1), size, 1 - success), 1)

    def fitted_to(self, count: Floats) -> "Expectation":
        """The least wobble that explains the bulk of the counts. A few wild ones do not move it."""
        rows = self.mean >= _INFORMATIVE_RIDES
        for wobble in _WOBBLES.tolist():
            trial = Expectation(self.mean, self.weight, wobble)
            tail = np.minimum(trial[rows].at_most(count[rows]), trial[rows].at_least(count[rows]))
            if (2 * tail < _BULK).sum() <= _BULK * rows.sum() + 1:
                break
        return trial

    def _parameters(self, mean: Floats) -> tuple[Floats, Floats]:
        over_poisson = GROUPING * (1 + self.weight) + self.wobble**2 * mean
        return np.maximum(mean, 1e-9) / (over_poisson - 1), 1 / over_poisson


def discoveries(chances: Floats) -> Flags:
    """Benjamini and Hochberg (1995): few of these are expected to be false alarms."""
    ranked = np.sort(chances)
    passing = ranked <= FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / len(ranked)
    return np.asarray(chances <= ranked[passing].max(initial=-1))


@dataclass(frozen=True)
class Verdicts:
    """One entry a station."""

    kind: list[str]  # one of KINDS, or empty
    chance: Floats  # of so odd a result by luck
    expectation: Expectation
    comparable: Flags  # working in both periods
    citywide_ratio: float


@dataclass(frozen=True)
class _Scaling:
    """Carries each station's share of the baseline over to the window."""

    day_weights: Floats  # the window's days that each baseline day stands for
    usable: Flags  # baseline dates x stations
    steady: Flags  # the stations that measure the citywide level

    def expect(self, now: Floats, before: Floats, on: Flags) -> Expectation:
        """Over the window's station-days that `on` picks."""
        level = self.day_weights * before[:, self.steady].sum(axis=1)
        exposure = np.maximum(level @ self.usable, 1e-9)
        ratio = np.where(
            level @ self.usable > 0, now[:, self.steady].sum(axis=1) @ on / exposure, 0
        )
        weight = ratio * ((self.day_weights * level) @ self.usable) / exposure
        return Expectation(ratio * (self.day_weights @ (before * self.usable)), weight)


def find_unusual(now: Period, before: Period, day_weights: Floats) -> Verdicts | None:
    """None if the stations that both periods share have no rides in one of them."""
    rides_a_day = before.day_rides.sum(axis=0) / np.maximum((before.day_rides > 0).sum(axis=0), 1)
    usable = before.is_open & ((before.day_rides > 0) | (rides_a_day < _NEVER_IDLE_RIDES))
    scaling = _Scaling(day_weights, usable, now.is_open.all(axis=0) & usable.all(axis=0))
    if not (first := _judge(now, before, scaling)):
        return None
    # One large surge or outage must not pass for a citywide change.
    steady = scaling.steady & (np.array(first.kind) == "")
    return _judge(now, before, replace(scaling, steady=steady)) or first


def _judge(now: Period, before: Period, scaling: _Scaling) -> Verdicts | None:
    total = now.count[:, scaling.steady].sum()
    usual = scaling.day_weights @ before.count[:, scaling.steady].sum(axis=1)
    if not (total and usual):
        return None
    count, is_present = now.count.sum(axis=0), now.is_open.any(axis=0)
    expectation = scaling.expect(now.count, before.count, now.is_open | ~is_present)
    is_known = expectation.weight > 0
    working = is_present & is_known & now.day_rides.any(axis=0)
    wobble = expectation[working].fitted_to(count[working]).wobble
    expectation = replace(expectation, wobble=wobble)
    is_more, is_less = (
        count > _LEAST_RATIO * expectation.mean,
        count * _LEAST_RATIO < expectation.mean,
    )
    chances = {
        "busy": np.where(working & is_more, expectation.at_least(count), 1),
        "quiet": np.where(working & is_less, expectation.at_most(count), 1),
        "silent": _chance_of_silence(now, before, scaling),
        "opened": _chance_of_absence(now, before, scaling, wobble),
    }
    table = np.array(list(chances.values()))
    chance = np.minimum(len(table) * table.min(axis=0), 1)  # each station has four tries
    kind = np.array(list(chances))[table.argmin(axis=0)]
    kind[(kind == "quiet") & ~now.activity.any(axis=0)] = "silent"
    kind[(kind == "silent") & ~now.is_open[-1]] = "closed"
    kind[~discoveries(chance)] = ""
    # Absence from a whole period needs no test, but a station that has idle days may be idle now.
    kind[~before.is_open.any(axis=0)] = "opened"
    kind[~is_present & (before.day_rides >= _NEVER_IDLE_RIDES).all(axis=0)] = "closed"
    comparable = is_present & is_known & ~np.isin(kind, ("silent", "closed", "opened"))
    return Verdicts(kind.tolist(), chance, expectation, comparable, float(total / usual))


def _chance_of_silence(now: Period, before: Period, scaling: _Scaling) -> Floats:
    """Of next to no rides in the window's hours, or all day, from some date to the last."""

    def chance(rides: Floats, usual: Floats) -> Floats:
        level = rides[:, scaling.steady].sum(axis=1)
        whole = scaling.expect(rides, usual, np.ones(rides.shape, bool))
        each_day = np.outer(level / level.sum(), whole.mean)
        is_low = rides <= _STRAY_SHARE * each_day
        wobble = whole.fitted_to(rides.sum(axis=0)).wobble
        idle = np.logical_and.accumulate(is_low[::-1])[::-1]
        expectation = replace(scaling.expect(rides, usual, idle), wobble=wobble)
        return expectation.at_most((rides * idle).sum(axis=0))

    return np.minimum(
        chance(now.activity, before.activity), chance(now.day_rides, before.day_rides)
    )


def _chance_of_absence(now: Period, before: Period, scaling: _Scaling, wobble: float) -> Floats:
    """Of no ride in the whole baseline, at a station as busy as it is now."""
    backward = _Scaling(np.ones(len(now.is_open)), now.is_open, scaling.steady)
    never = np.broadcast_to(~before.day_rides.any(axis=0), before.day_rides.shape)
    expectation = backward.expect(before.day_rides, now.day_rides, never)
    return replace(expectation, wobble=wobble).at_most(0)
