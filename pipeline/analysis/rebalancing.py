"""How far riders alone drain or fill each station within the window."""

import pandas as pd

from pipeline.counts.counting import WindowCounts


def rebalancing_table(counts: WindowCounts) -> pd.DataFrame:
    """Largest swing first, indexed as the stations are. Each date starts from zero."""
    stations, balances = counts.stations, _running_balances(counts.events)
    deficit, surplus = (_daily_peaks(sign * balances) for sign in (-1, 1))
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


def _running_balances(events: pd.DataFrame) -> pd.Series:
    """Returns less departures so far, by station, date and time."""
    # Events that share a time have no known order, so they count together.
    steps = events.astype({"change": int}).groupby(["station", "date", "time"])["change"].sum()
    return steps.groupby(["station", "date"]).cumsum()


def _daily_peaks(balances: pd.Series) -> pd.DataFrame:
    """The most `bikes` above zero at each station and date, and the `time` it is first reached."""
    above = balances[balances > 0].reset_index(name="bikes")
    first = above.groupby(["station", "date"])["bikes"].idxmax()
    return above.loc[first].set_index(["station", "date"])
