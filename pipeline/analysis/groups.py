"""Two groups of rides set against each other: by rider, by bike or by day of the week."""

from calendar import day_name
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from pipeline.analysis.focus import Focus
from pipeline.analysis.hours import measured
from pipeline.analysis.unusual import GROUPING
from pipeline.arrays import Floats
from pipeline.counts.counting import WindowCounts
from pipeline.counts.window import Window
from pipeline.demand.share import ShareMap, fit_share
from pipeline.demand.surface import Surface
from pipeline.errors import ConfigError, DataError
from pipeline.progress import log

GroupedBy = Literal["riders", "bikes", "days"]
Group = str | Sequence[str]  # a word, or several

_WEEK = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_SPANS = {"weekdays": _WEEK[:5], "weekends": _WEEK[5:]}
_VERDICTS = {1: "higher", -1: "lower", 0: ""}
_WORTH_SAYING = 0.01  # of the rides, in neither group


@dataclass(frozen=True, repr=False, eq=False)
class Groups:
    """Shares are the first group's, of both groups' rides. Too few stations leave no bands."""

    by: GroupedBy
    names: tuple[str, ...]  # their columns in the table
    note: str
    system_share: float
    table: pd.DataFrame  # the focus's stations, or all; the first group's busiest first
    share: Floats | None
    differs: Floats | None  # 1 above the system's share beyond doubt, -1 below it, else 0
    means: Mapping[str, Floats]  # each group's own mean band, under its label

    def __repr__(self) -> str:
        counts = (f"{total:,} {name}" for total, name in zip(self.totals, self.names, strict=True))
        return f"<Groups by {self.by}: {' and '.join(counts)}>"

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.means)

    @property
    def totals(self) -> tuple[int, ...]:
        return tuple(int(self.table[name].sum()) for name in self.names)

    @property
    def overall_share(self) -> float | None:
        return self.totals[0] / sum(self.totals) if any(self.totals) else None

    def describe(self) -> dict[str, Any]:
        """For the manifest."""
        return {
            "by": self.by,
            "rides": dict(zip(self.names, self.totals, strict=True)),
            "share": self.overall_share,
            "system_share": self.system_share,
            "note": self.note,
        }


def compare_groups(
    counts: WindowCounts,
    by: GroupedBy,
    groups: Sequence[Group],
    surface: Surface,
    focus: Focus | None = None,
) -> Groups:
    """Every station teaches the model and sets the system's share, whatever the focus."""
    kinds = dict(_named(group) for group in groups)
    _require_in_window(counts.window, by, kinds)
    stations, events = counts.stations, counts.events
    rides = _by_station(measured(counts), events, _group_of(events, by, kinds), stations)
    if note := _note(rides, stations["count"].sum(), by):
        log.warning("compare: %s", note)
    if by == "days":
        daily = counts.daily
        days = _by_station(daily["is_open"], daily, _group_of(daily, by, kinds), stations)
    else:
        days = pd.DataFrame(dict.fromkeys(kinds, stations["open_days"]))
    first, second = (rides[name] for name in kinds)
    shares = _fit(stations, rides, days, surface)
    table = pd.DataFrame(stations[["station_id", "name", "longitude", "latitude"]]).round(6)
    table = table.join(rides).assign(share=(first / (first + second)).round(4))
    table = table.join(_estimates(shares, stations.index))[focus.inside if focus else slice(None)]
    system_share = float(first.sum() / (first + second).sum())
    typical = _typical_rides(counts, rides, shares.share if shares else system_share, surface)
    per_day = stations["open_days"].max() / days.max()  # above one where a group has only some days
    return Groups(
        by=by,
        names=tuple(kinds),
        note=note,
        system_share=system_share,
        table=table.sort_values([*kinds], ascending=False, ignore_index=True),
        share=shares.share if shares else None,
        differs=shares.differs if shares else None,
        means={
            _label(by, name): surface.scale.from_rides(band * per_day[name])
            for name, band in zip(kinds, typical, strict=True)
        },
    )


def _named(group: Group) -> tuple[str, tuple[str, ...]]:
    given = [group] if isinstance(group, str) else group
    words = tuple(kind for word in given for kind in _SPANS.get(word, (word,)))
    return next((name for name, days in _SPANS.items() if days == words), "_".join(words)), words


def _label(by: GroupedBy, name: str) -> str:
    if by == "days":
        days = dict(zip(_WEEK, day_name, strict=True))
        return " and ".join(days.get(word, word[:-1]) for word in name.split("_")) + " rides"
    return "members" if name == "member" else f"{name.replace('_', ' and ')} {by}"


def _group_of(rows: pd.DataFrame, by: GroupedBy, kinds: Mapping[str, Sequence[str]]) -> pd.Series:
    """Missing for a row of neither group."""
    group = {word: name for name, words in kinds.items() for word in words}
    if by == "days":
        words = pd.Series(pd.Categorical.from_codes(rows["date"].dt.day_of_week, _WEEK), rows.index)
    else:
        words = rows[by.removesuffix("s")]
    return words.map(group).astype(pd.CategoricalDtype([*kinds]))


def _by_station(
    values: pd.Series, rows: pd.DataFrame, group: pd.Series, stations: pd.DataFrame
) -> pd.DataFrame:
    sums = values.groupby([rows["station"], group], observed=False).sum().unstack()
    return sums.reindex(stations.index, fill_value=0).set_axis([*group.cat.categories], axis=1)


def _require_in_window(window: Window, by: GroupedBy, kinds: Mapping[str, Sequence[str]]) -> None:
    held = [_WEEK[day.weekday()] for day in window.dates] if by == "days" else getattr(window, by)
    for name, words in kinds.items():
        if held and {*words}.isdisjoint(held):
            fix = "Give it days of both kinds" if by == "days" else f"Remove `window.{by}`"
            raise ConfigError(f"compare.{by}: the window leaves out the group {name!r}. {fix}.")


def _fit(
    stations: pd.DataFrame, rides: pd.DataFrame, days: pd.DataFrame, surface: Surface
) -> ShareMap | None:
    """A station that missed some of one group's days is expected to have less of that group."""
    both = (days > 0).all(axis=1)
    first, second = rides[both].to_numpy().T
    if not (first.any() and second.any()):
        return None
    opening = days.iloc[:, 0][both] / days.iloc[:, 1][both]
    odds = opening * first.sum() / (second @ opening)
    pairs = stations[both].assign(first=first, second=second, odds=odds)
    return fit_share(pairs, surface.grid, dispersion=GROUPING)


def _estimates(shares: ShareMap | None, rows: pd.Index) -> pd.DataFrame:
    names = {"share": "estimated_share", "low": "share_p05", "high": "share_p95"}
    found = (shares.stations if shares else pd.DataFrame()).reindex(
        rows, columns=[*names, "differs"]
    )
    verdicts = found["differs"].fillna(0).map(_VERDICTS)
    return found.rename(columns=names).round(4).assign(differs=verdicts)


def _typical_rides(
    counts: WindowCounts, rides: pd.DataFrame, share: Floats | float, surface: Surface
) -> list[Floats]:
    """The map of all rides, split between the groups and any rides of neither."""
    stations, both = counts.stations, rides.sum(axis=1)
    part: Floats | float = both.sum() / stations["count"].sum()
    pairs = stations.assign(first=both, second=stations["count"] - both)
    if part < 1 - _WORTH_SAYING and (found := fit_share(pairs, surface.grid, dispersion=GROUPING)):
        part = found.share
    typical = surface.scale.to_rides(surface.bands["mean"]).clip(0) * part
    return [typical * share, typical * (1 - share)]


def _note(rides: pd.DataFrame, total: int, by: GroupedBy) -> str:
    neither, empty = total - rides.to_numpy().sum(), rides.columns[rides.sum() == 0]
    if len(empty) == 2:
        hint = f" Check that the trips give the {by[:-1]} type (`columns`, `ride_types`)."
        raise DataError(f"compare.{by}: no ride is in either group.{hint * (by != 'days')}")
    notes = [f"No ride is in the group {name!r}, so there is no map of shares." for name in empty]
    if neither > _WORTH_SAYING * total:
        notes.append(f"{neither:,} of the system's {total:,} rides are in neither group.")
    return " ".join(notes)
