"""The fastest script that we could assemble: DuckDB, GPBoost's Vecchia model and matplotlib.

    python expert.py MONTH.zip DATE OUT CACHE

It keeps the month as Parquet in CACHE, and draws the mean and the variance but no sample.
"""

import sys
from datetime import date as Date
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import duckdb
import gpboost
import numpy as np
from matplotlib.figure import Figure

COUNTS = """
    select median(end_lng), median(end_lat), count(*) filter (hour(ended_at) between 8 and 11)
    from read_parquet($kept)
    where ended_at >= $day and ended_at < $day + 1 and end_station_id is not null
    group by end_station_id
"""


def keep(month, kept):
    kept.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=kept.parent) as folder, ZipFile(month) as archive:
        archive.extractall(folder)
        ids = {"start_station_id": "varchar", "end_station_id": "varchar"}
        duckdb.read_csv(f"{folder}/*.csv", dtype=ids).to_parquet(str(kept))


def main(month, date, out, cache):
    if not (kept := Path(cache) / "rides.parquet").exists():
        keep(month, kept)
    rows = duckdb.execute(COUNTS, {"kept": str(kept), "day": Date.fromisoformat(date)}).fetchall()
    longitude, latitude, returns = np.array(rows, float).T
    xy_km = 111.1 * np.c_[longitude * np.cos(np.radians(latitude.mean())), latitude]
    t = np.log1p(returns)
    model = gpboost.GPModel(
        gp_coords=xy_km,
        cov_function="matern",
        cov_fct_shape=1.5,
        gp_approx="vecchia",
        num_neighbors=20,
    )
    model.fit(t - t.mean())

    (west, south), (east, north) = xy_km.min(axis=0), xy_km.max(axis=0)
    y, x = np.mgrid[south:north:400j, west:east:250j]
    cells = np.c_[x.ravel(), y.ravel()]
    found = model.predict(gp_coords_pred=cells, predict_var=True, predict_response=False)
    Path(out).mkdir(parents=True, exist_ok=True)
    for name, values in {"mean": found["mu"] + t.mean(), "variance": found["var"]}.items():
        ax = Figure(figsize=(8, 10)).subplots()
        band = np.maximum(values, 0).reshape(x.shape)
        ax.figure.colorbar(ax.imshow(band, origin="lower", extent=(west, east, south, north)))
        ax.scatter(*xy_km.T, s=6, c="white", marker="*")
        ax.figure.savefig(Path(out) / f"{name}.png", dpi=150)


if __name__ == "__main__":
    main(*sys.argv[1:])
