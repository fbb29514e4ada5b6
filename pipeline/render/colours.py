"""Colour scales as plain values, for the maps and for the report."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from matplotlib import colormaps
from matplotlib.colorizer import Colorizer
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy.special import expit, logit

from pipeline.arrays import Floats
from pipeline.demand.distributions import Scale

Pixels = NDArray[np.uint8]

# A perceptually even matplotlib colormap, and the stretch of it to use. The palest ends are cut,
# so that the lowest value never looks like bare ground.
PALETTES = {
    "rides": ("magma", 0.985, 0.10),
    "variance": ("viridis", 0.12, 1.0),
    "chance": ("YlGn", 0.08, 1.0),
    "signed": ("PuOr", 0.97, 0.03),  # no blue, which is the water's
}
UNKNOWN = "#a9adb2"  # where a layer has no value
ROUND = np.array([1, 1.5, 2, 3, 4, 5, 6, 8, 10])
TICK_GAP = 0.06  # the least share of the bar between two ticks


@dataclass(frozen=True)
class ColourScale:
    """Colour is linear from `low` to `high`. They and `ticks` are in the mapped band's units."""

    palette: str
    low: float
    high: float
    ticks: tuple[float, ...]
    labels: tuple[str, ...]
    title: str
    asides: tuple[str, ...] = ()  # a second reading of each tick

    @property
    def colours(self) -> Pixels:
        """256 rows of red, green and blue, from low to high."""
        return _colours(self.palette)

    def colorizer(self, opacity: float = 1) -> Colorizer:
        """For matplotlib: the colours as they look on white at this opacity."""
        colours = ListedColormap(opacity * self.colours / 255 + 1 - opacity, bad=UNKNOWN)
        return Colorizer(colours, Normalize(self.low, self.high))

    def readings(self, separator: str) -> list[str]:
        """Each tick's label, with its aside if it has one."""
        rows = filter(None, [self.labels, self.asides])
        return [separator.join(tick) for tick in zip(*rows, strict=True)]

    def share(self, values: Floats) -> Floats:
        """How far along the bar each value lies. Values past an end take that end."""
        return np.clip((values - self.low) / (self.high - self.low), 0, 1)

    def levels(self, values: Floats) -> Pixels:
        """Each value's row in `colours`."""
        return np.rint(np.nan_to_num(self.share(values)) * 255).astype(np.uint8)


def rides_scale(
    scale: Scale,
    values: Floats,
    title: str,
    fixed: tuple[float, float] | None = None,
    gap: float = TICK_GAP,
) -> ColourScale:
    """For `values` in the model's units, labelled in rides. `fixed` is a range in rides."""
    least, most = scale.to_rides(np.array([values.min(), values.max()])).tolist()
    if fixed:
        low, high = fixed
    elif scale.signed:
        high = _round_up(max(-least, most, 1))
        low = -high
    else:
        low, high = _round_down(least) if least >= 2 else 0, _round_up(max(most, least * 1.01, 1))
    # A diverging palette has its neutral colour in the middle, and so must zero be.
    ends = (-max(-low, high), max(-low, high)) if scale.signed else (max(low, 0), high)
    often_below_one = bool(np.quantile(np.abs(values), 0.03) < scale.from_rides(np.ones(1))[0])
    candidates = _round_numbers(*ends, fractions=often_below_one and not scale.signed)
    rides = _spread(ends, candidates, scale.from_rides, gap)
    labels = [number(tick, scale.signed) for tick in rides]
    slack = 1e-3 * (ends[1] - ends[0])
    if most > ends[1] + slack:
        labels[-1] += " or more"
    if ends[0] != 0 and least < ends[0] - slack:
        labels[0] += " or less"
    ticks = scale.from_rides(np.array(rides)).tolist()
    palette = "signed" if scale.signed else "rides"
    return ColourScale(palette, ticks[0], ticks[-1], tuple(ticks), tuple(labels), title)


def variance_scale(values: Floats, title: str) -> ColourScale:
    """Each tick is also read as the factor that one standard deviation stands for."""
    # The few cells furthest from any station would otherwise take most of the colours.
    least, most = np.maximum(np.quantile(values, (0, 0.99)), 1e-6).tolist()
    low, high = _round_down(least) if least > most / 20 else 0, _round_up(max(most, 1.01 * least))
    ticks = _spread((low, high), even_ticks(low, high), np.asarray)
    labels = [f"{tick:.4g}" for tick in ticks]
    labels[-1] += " or more" * bool(values.max() > high)
    factors = tuple(f"×{np.exp(np.sqrt(tick)):.2f}" for tick in ticks)
    return ColourScale("variance", low, high, tuple(ticks), tuple(labels), title, factors)


def chance_scale(title: str) -> ColourScale:
    ticks = (0, 0.25, 0.5, 0.75, 1)
    return ColourScale("chance", 0, 1, ticks, tuple(f"{tick:.0%}" for tick in ticks), title)


def change_scale(log_ratio: Floats, title: str) -> ColourScale:
    """Halving and doubling are equally strong. The bar never shrinks to make noise look large."""
    steps = np.array([1.1, 1.25, 1.5, 2, 3, 5, 10])
    largest = np.abs(log_ratio).max()
    top = steps[np.clip(np.searchsorted(np.log(steps), largest), 2, len(steps) - 1)]
    inner = [ratio for step in steps[steps < top][::-1] for ratio in (step, 1 / step)]
    ratios = _spread((1 / top, top), [1, *inner], np.log)
    labels = [number(round(100 * (ratio - 1)), signed=True) + "%" for ratio in ratios]
    ticks = np.log(ratios).tolist()
    return ColourScale("signed", ticks[0], ticks[-1], tuple(ticks), tuple(labels), title)


def share_scale(log_odds: Floats, overall: float, title: str) -> ColourScale:
    """For log odds less those of the `overall` share, which takes the neutral colour."""

    def to_bar(share: Floats) -> Floats:
        return np.asarray(logit(share) - logit(overall))

    top = max(float(np.abs(log_odds).max()), np.log(1.5))  # so that noise never looks large
    low, high = expit(logit(overall) + np.array([-top, top])).tolist()
    percents = [p for step in (10, 5, 2, 1) for p in range(step, 100, step)]
    shares = _spread((low, high), [overall, *np.divide(percents, 100)], to_bar, gap=0.11)
    labels = tuple(f"{share:.{int(not 0.02 < share < 0.98)}%}" for share in shares)
    return ColourScale("signed", -top, top, tuple(to_bar(np.array(shares)).tolist()), labels, title)


def number(value: float, signed: bool = False) -> str:
    digits = f"{abs(value):,.0f}" if abs(value) >= 100 else f"{abs(value):.3g}"
    return ("−" if value < 0 else "+" if signed and value > 0 else "") + digits


def even_ticks(low: float, high: float) -> list[float]:
    """A few evenly spaced round numbers that span the range."""
    return list(map(float, MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)))


def _round_up(value: float) -> float:
    steps = ROUND * 10 ** np.floor(np.log10(value))
    return float(steps[steps >= value * (1 - 1e-9)][0])


def _round_down(value: float) -> float:
    steps = ROUND * 10 ** np.floor(np.log10(value))
    return float(steps[steps <= value * (1 + 1e-9)][-1])


def _round_numbers(low: float, high: float, fractions: bool) -> list[float]:
    """Candidates for ticks: whole numbers, roundest first, and then fractions."""
    numbers = [lead * 10.0**power for lead in (1, 5, 2) for power in range(8)]
    numbers += [0.5, 0.2, 0.1] if fractions or high <= 2 else []
    numbers += (
        [lead * 10.0**power for lead in (3, 15, 7) for power in range(8)] if high < 15 * low else []
    )
    inside = [value for value in [0, *np.outer(numbers, (1, -1)).flat] if low < value < high]
    return inside if len(inside) > 1 else even_ticks(low, high)


def _spread(
    ends: tuple[float, float],
    candidates: Iterable[float],
    to_bar: Callable[[Floats], Floats],
    gap: float = TICK_GAP,
) -> list[float]:
    """The ends, and each candidate that crowds no tick chosen before it."""
    ticks = list(ends)
    gap *= float(np.ptp(to_bar(np.array(ends))))
    for tick in candidates:
        if (
            ends[0] < tick < ends[1]
            and np.abs(to_bar(np.array(ticks)) - to_bar(np.array([tick]))).min() >= gap
        ):
            ticks.append(tick)
    return sorted(ticks)


@cache
def _colours(palette: str) -> Pixels:
    name, start, end = PALETTES[palette]
    return np.asarray(colormaps[name](np.linspace(start, end, 256), bytes=True))[:, :3]
