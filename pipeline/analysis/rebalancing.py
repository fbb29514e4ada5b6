"""How far riders alone drain or fill each station within the window."""

import numpy as np
import pandas as pd

from pipeline.counts.counting import WindowCounts


def rebalancing_table(counts: WindowCounts) -> pd.DataFrame:
    """Largest swing first, indexed as the stations are. Each date starts from zero."""
    stations, balances = counts.stations, _running_balances(counts.events)
    deficit, surplus = (_daily_peaks(balances, sign) for sign in (-1, 1))
    swing = deficit["bikes"].add(surplus["bikes"], fill_value=0).groupby("station").max()
    table = pd.DataFrame(stations[["station_id", "name", "returns", "departures"]]).assign(
        net=stations["returns"] - stations["departures"],
        swing=swing.reindex(stations.index, fill_value=0).astype(int),
        capacity=stations["capacity"].round().astype("Int64"),
    )
    for name, peaks in (("deficit", deficit), ("surplus", surplus)):
        by_station = peaks.reset_index()
        worst = by_station.loc[by_station.groupby("station")["bikes"].idxmax()].set_index("station")
        table[name] = worst["bikes"].reindex(stations.index, fill_value=0)
        table[f"{name}_at"] = (worst["date"] + worst["time"]).dt.strftime("%Y-%m-%d %H:%M")
        total = peaks["bikes"].groupby("station").sum().reindex(stations.index, fill_value=0)
        table[f"{name}_daily_mean"] = (total / stations["open_days"]).round(2)
        table[f"{name}_over_capacity"] = (table[name] / stations["capacity"]).round(3)
    return table.sort_values("swing", ascending=False, kind="stable")


def _running_balances(events: pd.DataFrame) -> pd.DataFrame:
    """Returns less departures so far, as `bikes`, in order within each station's `day`."""
    dates, chosen = pd.factorize(events["date"], sort=True)
    day = events["station"].to_numpy(np.int64) * len(chosen) + dates
    time_ms = events["time"].to_numpy("m8[ms]").view(np.int64)
    moment = day * (time_ms.max(initial=0) + 1) + time_ms
    order = moment.argsort()
    steps = events[["station", "date", "time"]].take(order).assign(day=day[order])
    steps["bikes"] = events["change"].take(order).astype(int).groupby(day[order]).cumsum()
    # Events that share a time have no known order, so they count together.
    return steps[np.diff(moment[order], append=-1) != 0]


def _daily_peaks(balances: pd.DataFrame, sign: int) -> pd.DataFrame:
    """The most `bikes` past zero at each station and date, and the `time` it is first reached."""
    bikes = sign * balances["bikes"]
    first = bikes.groupby(balances["day"]).idxmax()
    peaks = balances.loc[first].assign(bikes=bikes.loc[first])
    return peaks[peaks["bikes"] > 0].set_index(["station", "date"])
