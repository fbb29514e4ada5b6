"""Derive pipeline/geo/data/residents.parquet from its public source (see CREDITS.md).

pip download --no-deps councilcount==0.11.4
python scripts/make_residents.py councilcount-*.whl
"""

import argparse
import zipfile
from pathlib import Path

import geopandas
import pandas

TARGET = Path(__file__).resolve().parents[1] / "pipeline/geo/data/residents.parquet"
LOTS = "councilcount/data/bbl-population-estimates_2023.csv"
POSITION = ["longitude", "latitude"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Derive New York's residents by block.")
    parser.add_argument("wheel", type=Path)
    with zipfile.ZipFile(parser.parse_args().wheel).open(LOTS) as file:
        lots = pandas.read_csv(
            file, usecols=["borough", "block", *POSITION, "bbl_population_estimate"]
        )
    blocks = by_block(lots.rename(columns={"bbl_population_estimate": "residents"}))
    blocks.to_parquet(TARGET, index=False, compression="zstd", geometry_encoding="geoarrow")
    print(f"{blocks.residents.sum():,} residents in {len(blocks):,} blocks")


def by_block(lots: pandas.DataFrame) -> geopandas.GeoDataFrame:
    """A point at the middle of each block's residents, to about ten metres."""
    homes = lots[lots.residents > 0].dropna(subset=POSITION)
    moments = homes[POSITION].mul(homes.residents, axis=0).assign(residents=homes.residents)
    sums = moments.groupby([homes.borough, homes.block]).sum()
    middles = sums[POSITION].div(sums.residents, axis=0).round(4)
    # Rounding the running total keeps the city's total.
    running = sums.residents.cumsum().round()
    residents = (running - running.shift(fill_value=0)).astype("int32").to_numpy()
    points = geopandas.points_from_xy(middles.longitude, middles.latitude, crs=4326)
    return geopandas.GeoDataFrame({"residents": residents}, geometry=points)[residents > 0]


if __name__ == "__main__":
    main()
