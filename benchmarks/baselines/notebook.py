"""The job as an analyst's notebook does it, in pandas, scikit-learn and matplotlib.

    python notebook.py MONTH.zip DATE OUT [CACHE]

With CACHE it keeps the rides that it has parsed, as Parquet.
"""

import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

COLUMNS = {"end_station_id": str, "end_lng": float, "end_lat": float}


def read(month):
    with ZipFile(month) as archive:
        parts = [name for name in archive.namelist() if name.endswith(".csv") and "__" not in name]
        options = {"usecols": [*COLUMNS, "ended_at"], "dtype": COLUMNS, "parse_dates": ["ended_at"]}
        return pd.concat(pd.read_csv(archive.open(name), **options) for name in parts)


def rides_of(month, day, cache):
    if cache is None:
        rides = read(month)
        return rides[rides.ended_at.between(day, day + pd.Timedelta(days=1), "left")]
    if not (kept := cache / "rides.parquet").exists():
        cache.mkdir(parents=True, exist_ok=True)
        read(month).to_parquet(kept, index=False)
    that_day = [("ended_at", ">=", day), ("ended_at", "<", day + pd.Timedelta(days=1))]
    return pd.read_parquet(kept, filters=that_day)


def main(month, date, out, cache=None):
    rides = rides_of(month, pd.Timestamp(date), cache and Path(cache))
    by_station = rides.assign(morning=rides.ended_at.dt.hour.between(8, 11)).groupby(
        "end_station_id"
    )
    degrees = by_station[["end_lng", "end_lat"]].median().to_numpy()
    xy_km = degrees * 111.1 * [np.cos(np.radians(degrees[:, 1].mean())), 1]
    model = GaussianProcessRegressor(
        ConstantKernel() * Matern(nu=1.5) + WhiteKernel(0.3), normalize_y=True
    ).fit(xy_km, np.log1p(by_station.morning.sum()))

    (west, south), (east, north) = xy_km.min(axis=0), xy_km.max(axis=0)

    def cells(rows, columns):
        y, x = np.mgrid[south : north : rows * 1j, west : east : columns * 1j]
        return np.c_[x.ravel(), y.ravel()]

    strips = [model.predict(strip, return_std=True) for strip in np.split(cells(400, 250), 20)]
    mean, sd = np.concatenate(strips, axis=1).reshape(2, 400, 250)
    sample = model.sample_y(cells(64, 40)).reshape(64, 40)  # it needs the whole covariance
    Path(out).mkdir(parents=True, exist_ok=True)
    for name, values in {"mean": mean, "variance": sd**2, "sample": sample}.items():
        ax = Figure(figsize=(8, 10)).subplots()
        image = ax.imshow(np.maximum(values, 0), origin="lower", extent=(west, east, south, north))
        ax.figure.colorbar(image)
        ax.scatter(*xy_km.T, s=6, c="white", marker="*")
        ax.figure.savefig(Path(out) / f"{name}.png", dpi=150)


if __name__ == "__main__":
    main(*sys.argv[1:])
