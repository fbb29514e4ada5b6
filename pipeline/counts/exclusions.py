"""Places in the trips that are not public stations of the system being mapped."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from pipeline.arrays import Flags
from pipeline.counts.joining import flat_m
from pipeline.counts.labels import key_of
from pipeline.counts.window import Choices

NOT_PUBLIC = "depot, workshop or test dock"
NO_POSITION = "no position"
LISTED_TWICE = "listed at two places in the station table"
FAR_OFF = "far from every other station"
OTHER_SYSTEM = "belongs to another system"
STRAY = "outside the system: ridden to, but hardly from"
BY_CHOICE = "left out by `exclude_stations`"

_OPERATORS_OWN = (
    r"(?:nycbs|jcbs|8d (?:ops|qc|mobile)|mtl-\w+|lab - nyc|lpi facility|la metro demo|sys\d+|jcsys"
    r"|morgan (?:bike mechanics|loading docks?|hct charging)|1234\.56)\b|shop morgan$"
    r"|gow tech shop|expansion warehouse"
)
# Public stations have such names too, so use decides. Whole words only: "lab" is in Wallabout St.
_SERVICE_PHRASE = (
    r"\b(?:warehouse|workshop|(?:tech|repair|mechanics?) (?:shop|station)|bike mechanics"
    r"|loading docks?|test(?:ing)?(?: station| dock| kiosk)?[ \d)]*$)|^(?:8d\b|depot[ \d]*$)"
)
_SERVICE_WORD = (
    r"\b(?:depot|shop|lab|facility|ops|demo|test(?:ing)?|repairs?|mechanics?|maintenance"
    r"|werkstatt|atelier|taller|verksted)\b"
)
_ADDRESS = (
    r"[&/@]| at | and |\b(?:warehouse|workshop|depot|shop|lab|test|8d|mechanics?) (?:st|street|rd"
    r"|road|ave?|avenue|ln|lane|way|dr|drive|pl|place|plaza|sq|square|park|district|quarter)\b"
)
_NEW_JERSEY_ID = r"(?:JC|HB)\d+"
_FAR_M = 50_000
_STRAY_M, _STRAY_SPACINGS = 1000, 3
_FEW = 0.25
_ODD_RIDES, _ODD_SHARE = 2, 0.02  # next to no departures: in all, and beside a typical station


def reasons(
    places: pd.DataFrame, in_months: Callable[[], pd.DataFrame], choices: Choices
) -> pd.Series:
    """Why each place stays out of the model; an empty string for a public station.

    `places` has departures and returns near the window, and `in_months` over its whole months.
    """
    reason = pd.Series("", places.index, object)
    kept = is_among(places, choices.keep_stations)
    reason[places["longitude"].isna()] = NO_POSITION
    reason[places["ambiguous"]] = LISTED_TWICE
    in_months = cache(in_months)
    reason[_is_private(places, in_months) & ~kept] = NOT_PUBLIC

    def only_ridden_to(rest: pd.DataFrame) -> Flags:
        """A quiet station at the fringe can look like a stray for a week, but not for a month."""
        strays = _only_ridden_to(rest)
        return strays & _only_ridden_to(in_months().loc[rest.index]) if strays.any() else strays

    rules = {FAR_OFF: _far_off, OTHER_SYSTEM: _other_series, STRAY: only_ridden_to}
    for why, rule in rules.items():
        if len(rest := places[reason == ""]):
            reason[rest.index[rule(rest) & ~kept[rest.index]]] = why
    reason[is_among(places, choices.exclude_stations)] = BY_CHOICE
    return reason


def is_among(places: pd.DataFrame, words: Iterable[str]) -> Flags:
    """The places with these ids or names: as spelled if there is one, or else in any spelling."""
    found = np.zeros(len(places), bool)
    if words := list(words):
        texts = places[["station_id", "name"]]
        keys = texts.map(key_of)
        for word in words:
            exact = (texts == word).any(axis=1)
            found |= (exact if exact.any() else (keys == key_of(word)).any(axis=1)).to_numpy()
    return found


def _is_private(places: pd.DataFrame, in_months: Callable[[], pd.DataFrame]) -> Flags:
    """The operator's own names, and service words on a place that is not used as stations are."""
    ids, names = (places[field].str.lower() for field in ("station_id", "name"))
    private: Flags = (ids.str.match(_OPERATORS_OWN) | names.str.match(_OPERATORS_OWN)).to_numpy()
    phrase, word = (names.str.contains(words) for words in (_SERVICE_PHRASE, _SERVICE_WORD))
    suspect = (phrase | word) & ~names.str.contains(_ADDRESS) & ~private
    if not suspect.any():
        return private
    fewer, more = np.sort(in_months()[["departures", "returns"]].to_numpy(), axis=1).T
    is_quiet = fewer < max(3, _FEW * np.median(fewer[fewer > 0]) if fewer.any() else 0)
    is_lopsided = (more >= 5) & (fewer < more / 3)
    return np.asarray(private | suspect & (is_lopsided | phrase & is_quiet), bool)


def _far_off(places: pd.DataFrame) -> Flags:
    """Lone points. Two stations together with departures of their own are a cluster, and stay."""
    if len(places) <= 2:
        return np.zeros(len(places), bool)
    xy_m, departures = flat_m(places), places["departures"].to_numpy()
    far: Flags = np.hypot(*(xy_m - xy_m[departures.argmax()]).T) > _FAR_M
    if far.any():
        is_alone = KDTree(xy_m).query(xy_m[far], 2)[0][:, 1] > _FAR_M
        far[far] = is_alone | (KDTree(xy_m[departures > 0]).query(xy_m[far])[0] > _FAR_M)
    return far


def _other_series(places: pd.DataFrame) -> Flags:
    """Citi Bike's ids tell its two systems apart. One that is hardly ever left was not loaded."""
    in_new_jersey = np.asarray(places["station_id"].str.fullmatch(_NEW_JERSEY_ID), bool)
    departures, returns = places[["departures", "returns"]].to_numpy().T
    series: Flags
    for series in (in_new_jersey, ~in_new_jersey):
        left, reached = departures[series].sum(), returns[series].sum()
        if left < _FEW * reached and left < departures[~series].sum() and reached < returns.sum():
            return series
    return np.zeros_like(in_new_jersey)


def _only_ridden_to(places: pd.DataFrame) -> Flags:
    """A few returns, next to no departures, and well away from every station that has some."""
    departures, returns = places[["departures", "returns"]].to_numpy().T
    leaves = departures > 0
    if leaves.sum() < 2 or returns[~leaves].sum() > _FEW * returns.sum():
        return np.zeros(len(places), bool)
    strays: Flags = departures <= min(_ODD_RIDES, _ODD_SHARE * np.median(departures[leaves]))
    if not strays.any():
        return strays
    xy_m = flat_m(places)
    nearest_m = KDTree(xy_m[leaves]).query(xy_m, 2)[0]
    other_m = np.where(leaves, nearest_m[:, 1], nearest_m[:, 0])
    strays &= other_m > max(_STRAY_M, _STRAY_SPACINGS * np.median(other_m[leaves]))
    return strays
