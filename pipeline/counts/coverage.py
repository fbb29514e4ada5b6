"""Which hours the trips hold. Missing data is never taken for hours without riders.

A day is missing if it has next to no rides. Within a day, a silence is a gap if the days around it
and the hours beside it say that many rides should have started, even in foul weather.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd

from pipeline.arrays import Flags, Floats
from pipeline.counts.window import DAY, HOUR, Measure, Window, describe_days
from pipeline.errors import NotCovered

Span = tuple[datetime, datetime]

_THIN_DAY, _THIN_HOUR = 0.04, 0.02  # of the usual rides: stragglers, not a day or an hour of data
_FEW_RIDES = 5
_GAP_RIDES = 20  # a silence in which so many rides were due is no accident
_SHORTEST_GAP_H = 0.5
_NIGHT = [22, 23, 0, 1, 2, 3, 4, 5]
_FLANK_H = 3  # these hours on each side of a silence show the weather,
_WEATHER = 0.25, 1.5  # which scales the usual rides within these bounds
_SPILL = timedelta(minutes=30)  # most rides are over by then
_SPILL_SHARE = 0.25  # of an hour's returns began in the hour before
_SHORT_WINDOW, _MOST_SPILL = timedelta(hours=2), 0.05


class Coverage:
    """The one rule for what can be counted, from `Trips.hours`.

    With New York and Jersey City both loaded, one's rides do not fill a gap in the other's month.
    """

    def __init__(self, hours: pd.DataFrame) -> None:
        names = sorted(set(hours["series"]) - {""}) or [""] if len(hours) else []
        self._series = [_Record.of(hours[hours["series"].isin([name, ""])]) for name in names]
        self._series = [series for series in self._series if series.days]
        self.days_with_rides = frozenset(
            day
            for series in self._series
            for day in series.days
            if all(day in other.days for other in self._running(day))
        )
        self.days = frozenset(day for day in self.days_with_rides if not self._gaps_on(day))

    @property
    def ends(self) -> datetime | None:
        """Where the data stops. A series has been given up after a month without rides."""
        ends = [series.ends for series in self._series]
        return min((end for end in ends if max(ends) - end < 62 * DAY), default=None)

    def gaps(self, window: Window, measure: Measure) -> dict[date, str]:
        """The window's dates that cannot be counted, and why."""
        problems = {day: self._problem(window, day, measure) for day in window.dates}
        return {day: problem for day, problem in problems.items() if problem}

    def require(self, window: Window, measure: Measure) -> Window:
        """The window without its missing days, if it allows that many."""
        gaps = self.gaps(window, measure)
        dates = tuple(day for day in window.dates if day not in gaps)
        if dates and len(gaps) <= window.allow_missing_days:
            return replace(window, dates=dates)
        whole = {day for day in gaps if day not in self.days_with_rides}
        problems = [f"The trips do not cover {describe_days(whole)}."] * bool(whole)
        problems += dict.fromkeys(why for day, why in gaps.items() if day not in whole)
        problems[5:] = ["There are more gaps."] * (len(problems) > 5)
        fix = f" To map the other days, set `window.allow_missing_days: {len(gaps)}`."
        raise NotCovered(
            f"{' '.join(problems)} The trips cover {describe_days(self.days)}. "
            f"Change the window, or add the missing files to `trips`.{fix * bool(dates)}"
        )

    def cautions(self, window: Window, measure: Measure) -> Iterator[str]:
        """What may be missing, on evidence too slight to refuse the window for."""
        spills = [spill for day in window.dates for spill in self._spills(window, day, measure)]
        if (rides := round(sum(spill.rides for spill in spills))) > 0:
            yield f"{spills[0]} About {rides:,} may be missing from the counts."
        starts = Counter[int]()
        for series in self._series:
            for hour, rides_then in series.starts.items():
                starts[hour.hour] += rides_then
        hours = range(max(window.start // HOUR, 8), min(window.end // HOUR, 19))
        idle = [hour for hour in hours if not starts[hour] and not starts[hour - 1]]
        if len(self.days) > 1 and len(idle) > 2 and starts.total() > 24 * _GAP_RIDES:
            yield (
                f"No ride starts in {len(idle)} of the hours from {idle[0]:02}:00 to "
                f"{idle[-1] + 1:02}:00 on any day. The trips may be an extract of other hours."
            )

    def _running(self, day: date) -> list["_Record"]:
        return [series for series in self._series if day.replace(day=1) in series.months]

    def _gaps_on(self, day: date) -> list[Span]:
        if day not in self.days_with_rides:
            return [(_midnight(day), _midnight(day + DAY))]
        return sorted(gap for series in self._running(day) for gap in series.gaps.get(day, ()))

    def _gaps_within(self, start: datetime, end: datetime) -> list[Span]:
        days = (start.date() + n * DAY for n in range((end.date() - start.date()).days + 1))
        return [(a, b) for day in days for a, b in self._gaps_on(day) if a < end and start < b]

    def _problem(self, window: Window, day: date, measure: Measure) -> str:
        start, end = _midnight(day) + window.start, _midnight(day) + window.end
        if gaps := self._gaps_within(start, end):
            return f"The trips do not cover {', '.join(map(_describe, gaps))}."
        for spill in self._spills(window, day, measure):
            is_much = spill.rides > _MOST_SPILL * self._starts(start, end)
            # An edge within a day may be no cut, but the hour at which the system opened.
            if end - start <= HOUR or (spill.is_day and (is_much or end - start <= _SHORT_WINDOW)):
                return str(spill)
        return ""

    def _spills(self, window: Window, day: date, measure: Measure) -> Iterator["_Spill"]:
        """A file cut by start time lacks its first returns; by end time, its last departures."""
        start, end = _midnight(day) + window.start, _midnight(day) + window.end
        if measure != "departures" and (gaps := self._gaps_within(start - _SPILL, start)):
            edge = gaps[-1][1]
            if not any(edge in series.crossed for series in self._series):
                yield _Spill(gaps[-1], edge, _SPILL_SHARE * self._starts(edge, edge + HOUR))
        if measure != "returns" and (gaps := self._gaps_within(end, end + _SPILL)):
            edge = gaps[0][0]
            if not any(edge in series.crossed for series in self._series):
                yield _Spill(gaps[0], edge, _SPILL_SHARE * self._starts(edge - HOUR, edge))

    def _starts(self, start: datetime, end: datetime) -> int:
        """In the clock hours that a span touches."""
        first = start.replace(minute=0, second=0, microsecond=0)
        hours = [first + n * HOUR for n in range(-((first - end) // HOUR))]
        return sum(series.starts.get(hour, 0) for series in self._series for hour in hours)


@dataclass(frozen=True)
class _Spill:
    """Rides of the window that would be filed under the gap beside it."""

    gap: Span
    edge: datetime
    rides: float

    @property
    def is_day(self) -> bool:
        return self.gap[1] - self.gap[0] == DAY

    def __str__(self) -> str:
        return (
            f"Rides under way at {self.edge:%H:%M on %Y-%m-%d} may be in the file for "
            f"{_describe(self.gap)}, which the trips lack."
        )


@dataclass(frozen=True)
class _Record:
    """What one series of files holds."""

    days: frozenset[date]
    months: frozenset[date]
    gaps: dict[date, list[Span]]  # within those days
    starts: dict[datetime, int]  # by hour
    crossed: frozenset[datetime]  # whole hours at which some ride is known to be under way

    @staticmethod
    def of(rows: pd.DataFrame) -> "_Record":
        totals = dict.fromkeys(("starts", "ends", "same_day"), "sum")
        hours = rows.groupby("hour").agg(totals | {"first": "min", "last": "max"})
        held = _days_held(hours["same_day"])
        gaps: dict[date, list[Span]] = defaultdict(list)
        for start, end in sorted(_silences(hours, held)):
            own = gaps[start.date()]
            if own and start <= own[-1][1]:
                start, end = own[-1][0], max(end, own.pop()[1])
            own.append((start, end))
        overnight = hours.index[(hours.index.hour == 23) & (hours["starts"] > hours["same_day"])]
        arriving = hours.index[hours["ends"] > 2 * hours["starts"]]
        return _Record(
            frozenset(held.date),
            frozenset(day.replace(day=1) for day in held.date),
            dict(gaps),
            dict(zip(hours.index.to_pydatetime(), hours["starts"].tolist(), strict=True)),
            frozenset(arriving.union(overnight + HOUR).to_pydatetime()),
        )

    @property
    def ends(self) -> datetime:
        midnight = _midnight(max(self.days) + DAY)
        return next((a for a, b in self.gaps.get(max(self.days), ()) if b == midnight), midnight)


def _days_held(rides: pd.Series) -> pd.DatetimeIndex:
    """Days with more than a few rides, or whose few carry on from the day beside them."""
    daily = rides.groupby(rides.index.normalize()).sum().loc[lambda total: total > 0]
    usual = daily.rolling(29, 1, center=True).quantile(0.75, interpolation="higher")
    held = daily >= _THIN_DAY * usual
    for day in daily.index[~held & (daily >= _FEW_RIDES)]:
        own = rides[day : day + 23 * HOUR].loc[lambda total: total > 0].index
        spans = {-DAY: (day, own[-1]), DAY: (own[0], day + 23 * HOUR)}
        held[day] = any(
            daily.get(day + step, 0) >= _THIN_DAY * usual[day]
            and daily[day] >= _WEATHER[0] * rides[first + step : last + step].sum()
            for step, (first, last) in spans.items()
        )
    return daily.index[held]


def _silences(hours: pd.DataFrame, days: pd.DatetimeIndex) -> Iterator[Span]:
    """The gaps within these days, in starts or in ends, since files are cut by either."""
    clock = days.repeat(24) + pd.to_timedelta(np.tile(np.arange(24), len(days)), "h")
    hours = hours.reindex(clock)
    whole = np.zeros(len(clock)), np.ones(len(clock))
    lead = _unusual((hours["first"] - clock) / HOUR)
    trail = _unusual((clock + HOUR - hours["last"]) / HOUR)
    for field, within in {"starts": (lead, 1 - trail), "ends": whole}.items():
        rides = hours[field].fillna(0).to_numpy(float)
        for a, b in _unlikely_silences(rides, *within, days) if rides.any() else ():
            for n in range(int(a // 24), int(np.ceil(b / 24))):
                minutes = (round(60 * np.clip(hour - 24 * n, 0, 24)) for hour in (a, b))
                since, until = (days[n].to_pydatetime() + timedelta(minutes=m) for m in minutes)
                yield since, until


def _unusual(idle_h: pd.Series) -> Floats:
    """The idle part of each hour, or 0 where that is the way: times rounded, or closing time."""
    idle = pd.DataFrame(idle_h.to_numpy().reshape(-1, 24))
    week = idle.rolling(7, 1, center=True).quantile(0.5, interpolation="lower")
    usual = week if len(idle) > 1 else idle_h.median()
    return np.asarray(idle.where(idle > usual + 0.1, 0)).ravel()


def _unlikely_silences(
    rides: Floats, first: Floats, last: Floats, days: pd.DatetimeIndex
) -> Iterator[tuple[float, float]]:
    """From each hour's rides and how far into it they lie. Times are hours along `days`."""
    usual = _usual_rides(rides.reshape(-1, 24), days).ravel()
    busy = np.flatnonzero(rides > _THIN_HOUR * usual)
    breaks = 24.0 * (np.flatnonzero(days[1:] - days[:-1] > DAY) + 1)
    begin = np.sort(np.concatenate([[0], busy + last[busy], breaks]))
    end = np.sort(np.concatenate([busy + first[busy], breaks, [len(rides)]]))

    def total(hourly: Floats, a: Floats, b: Floats) -> Floats:
        so_far = np.interp([a, b], np.arange(len(rides) + 1), np.append(0, hourly.cumsum()))
        return np.asarray(so_far[1] - so_far[0])

    left, right = np.ceil(begin), np.floor(end)
    seen, due = (
        total(hourly, left - _FLANK_H, left) + total(hourly, right, right + _FLANK_H)
        for hourly in (rides, usual)
    )
    weather = np.clip((seen + 1) / (due + 1), *_WEATHER)

    def lacks(a: Floats, b: Floats, least: int) -> Flags:
        return weather * total(usual, a, b) >= least

    found = lacks(begin, end, _GAP_RIDES) & (end - begin > _SHORTEST_GAP_H)
    # An hour with some rides is held, unless the rest of it plainly lacks many.
    begin = np.where(lacks(begin, left, 3 * _GAP_RIDES), np.ceil(begin * 12) / 12, left)
    end = np.where(lacks(right, end, 3 * _GAP_RIDES), np.floor(end * 12) / 12, right)
    found &= begin < end
    return zip(begin[found], end[found], strict=True)


def _usual_rides(rides: Floats, days: pd.DatetimeIndex) -> Floats:
    """Days x hours: a low estimate, so that a holiday's morning is held to a weekend's."""
    if len(days) > 1:
        week, month = (pd.DataFrame(rides).rolling(n, 1, center=True) for n in (7, 29))
        low = week.quantile(0.25, interpolation="higher").to_numpy()
        usual = np.maximum(low, month.median().to_numpy() / 3)  # if the week lacks the same hours
    elif rides[0, 7:21].any() and np.convolve(rides[0] > 0, np.ones(3)).max() < 3:
        usual = rides.copy()  # a lone day of bursts, which says nothing of the hours between
    else:  # with no day to compare, any system is busy by day, and some close for the night
        late = 0.1 * bool(rides[0, 23] or rides[0, :5].any())
        shape = np.repeat([0, late, 0.2, 0.5, 0.2, late], [5, 2, 1, 11, 2, 3])
        usual = shape[None] * rides[rides > 0].mean()
    usual[:, _NIGHT] /= 2  # few ride then, and by whim
    # The hour that the clocks skip: in spring, north or south, early on a Friday or a Sunday.
    may_skip = days.month.isin([3, 4, 9, 10]) & days.day_of_week.isin([4, 6])
    alone = (rides[:, :4] == 0) & (rides[:, 1:5] > 0)
    alone[:, 1:] &= rides[:, :3] > 0
    usual[:, :4][alone & may_skip[:, None]] = 0
    return np.asarray(usual)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time())


def _describe(gap: Span) -> str:
    day, midnight = gap[0].date(), _midnight(gap[0].date())
    hours = Window((day,), gap[0] - midnight, gap[1] - midnight).hours_label
    return f"{day}" if gap[1] - gap[0] == DAY else f"{hours} on {day}"
