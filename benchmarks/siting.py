"""Sites scored as a planner would score them: with no trace of the station in the trips."""

import numpy as np
import pandas as pd

import pipeline
from benchmarks import inputs
from benchmarks.accuracy import DAYTIME, scikit_learn, setups
from pipeline.demand.covariates import best_setup
from pipeline.demand.distributions import LOG, QUANTILES, NormalForecast, quantile_name
from pipeline.demand.sites import score_sites

HEADINGS = {
    "datetime_start": "started_at",
    "datetime_end": "ended_at",
    "station_start": "start_station_name",
    "station_end": "end_station_name",
    "lat_start": "start_lat",
    "lon_start": "start_lng",
    "lat_end": "end_lat",
    "lon_end": "end_lng",
}
POSITION = ["longitude", "latitude"]
JERSEY_CITY = inputs.SHARED / "data/jersey-city"


def quantile_loss(sites, observed):
    """Each site's pinball loss in rides, averaged over the quantiles of sites.csv."""
    error = observed.to_numpy()[:, None] - sites[[*map(quantile_name, QUANTILES)]].to_numpy()
    return np.maximum(QUANTILES * error, (np.array(QUANTILES) - 1) * error).mean(axis=1)


def peer_sites(model, sites):
    known_km, new_km = model.network.xy_m / 1000, model.network.project(sites) / 1000
    mean, sd = scikit_learn(known_km, np.log1p(model.stations["rate"].to_numpy()), new_km)
    return NormalForecast(mean, sd, np.ones(len(sites)), LOG).summary()


def thinned(date, start, end, seed):
    """Counts without a fifth of the stations or any ride that touches them, and those stations."""
    path = inputs.SHARED / f"data/nyc-2024-03/trips-{date}.parquet"
    rides = pd.read_parquet(path, columns=[*HEADINGS]).rename(columns=HEADINGS)

    def counted(rides):
        trips = pipeline.read_trips(rides, stations=inputs.STATION_FEED)
        return pipeline.count(trips, date=date, start=start, end=end)

    removed = counted(rides).sample(frac=0.2, random_state=seed)
    starts, ends = (
        rides[f"{side}_station_name"].isin(removed["name"]) for side in ("start", "end")
    )
    in_window = rides.ended_at.between(f"{date} {start}", f"{date} {end}", inclusive="left")
    from_the_rest = rides.end_station_name[in_window & ~starts].astype(str).value_counts()
    removed["alone"] = removed["name"].map(from_the_rest).fillna(0)
    return counted(rides[~starts & ~ends]), removed


def removals():
    print("\n### A fifth of the stations removed\n")
    losses = []
    for seed, (_, _, date, start, end) in enumerate(DAYTIME):
        kept, removed = thinned(date, start, end, seed)
        candidates, no_feed = removed[[*POSITION, "capacity"]], kept.drop(columns="capacity")
        models = {name: pipeline.fit(kept, **setup) for name, setup in setups().items()}
        sites = {name: score_sites(model, candidates) for name, model in models.items()}
        sites["siting, the sites' docks unknown"] = score_sites(models["siting"], removed[POSITION])
        model = pipeline.fit(no_feed, **best_setup(no_feed))
        sites["plan's default with no feed"] = score_sites(model, removed[POSITION])
        sites["peer"] = peer_sites(model, removed)
        for name, table in sites.items():
            alone, whole = (quantile_loss(table, removed[truth]) for truth in ("alone", "count"))
            held = removed["alone"].between(table.p05.to_numpy(), table.p95.to_numpy())
            losses.append(pd.DataFrame({"model": name, "alone": alone, "all": whole, "held": held}))
    means = pd.concat(losses).groupby("model", sort=False).mean()
    print("| Model | Quantile loss | Against the peer | Against it, on all rides | p05–p95 holds |")
    print("|---" * 5 + "|")
    for name, own in means.iterrows():
        alone, whole = (own / means.loc["peer"] - 1)[["alone", "all"]]
        print(f"| {name} | {own.alone:.3f} | {alone:+.1%} | {whole:+.1%} | {own.held:.0%} |")


def month(number, last_day):
    path = JERSEY_CITY / f"JC-2021{number:02}-citibike-tripdata.csv.zip"
    trips = pipeline.read_trips(path, cache=inputs.WORK / "cache")
    days = {"from_": f"2021-{number:02}-01", "to": f"2021-{number:02}-{last_day}"}
    counts = pipeline.count(trips, **days, start="00:00", end="24:00")
    counts["rate"] = counts["count"] / counts.open_days
    return counts[counts.open_days >= 14]  # a stray ride's far end is no station of this system


def openings():
    """Fit Jersey City in March 2021, and predict the stations that Hoboken had by June."""
    march, june = month(3, 31), month(6, 30)
    old = march.merge(june, on="name", suffixes=("", "_later"))
    growth = old.rate_later.sum() / old.rate.sum()
    opened = june[june.station_id.str.startswith("HB")]
    print(f"\n### Real openings\n\n{len(opened)} stations in Hoboken, with a mean of")
    print(f"{opened.rate.mean():.1f} returns a day. The {len(old)} old ones grew {growth:.2f}x.\n")
    models = {"default": pipeline.fit(march), "plan's": pipeline.fit(march, **best_setup(march))}
    sites = {name: score_sites(model, opened[POSITION]) for name, model in models.items()}
    print(f"{sites['default'].extrapolated.sum()} are flagged as extrapolated.\n")
    sites["peer"] = peer_sites(models["default"], opened)
    print("| Model | Mean absolute error | Quantile loss | Expected / observed | p05–p95 holds |")
    print("|---" * 5 + "|")
    for name, table in sites.items():
        rides = growth * table.filter(regex=r"^(expected|p\d\d)$").set_axis(opened.index)
        print(
            f"| {name} | {(rides.expected - opened.rate).abs().mean():.1f} |",
            f"{quantile_loss(rides, opened.rate).mean():.2f} |",
            f"{rides.expected.sum() / opened.rate.sum():.2f} |",
            f"{opened.rate.between(rides.p05, rides.p95).mean():.0%} |",
        )


def main():
    openings()
    removals()
