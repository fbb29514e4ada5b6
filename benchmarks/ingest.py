"""Reading trips, beside DuckDB and polars. The peers are given the CSVs already unzipped."""

import zipfile
from datetime import datetime, time, timedelta
from functools import partial

from benchmarks import inputs
from benchmarks.timing import apart, call, faster, heading, scales

WORK = inputs.WORK / f"{inputs.FULL_MONTH.stem}-variants"
CSVS, PARQUET, TEN_MONTHS = WORK / "unzipped", WORK / "rides.parquet", WORK / "ten-months"
DEFLATED, SLASHED = WORK / "deflated/trips.zip", WORK / "slashed/trips.zip"
DAY = inputs.day(18)
LEGACY = {
    "started_at": "starttime",
    "ended_at": "stoptime",
    **{
        f"{end}_station_{part}": f"{end} station {part}"
        for end in ("start", "end")
        for part in ("id", "name")
    },
    **{f"{end}_lat": f"{end} station latitude" for end in ("start", "end")},
    **{f"{end}_lng": f"{end} station longitude" for end in ("start", "end")},
    "member_casual": "usertype",
}


def write_variants():
    """The full-size month unzipped, deflated, in the legacy layout, and in ten other years."""
    import polars as pl

    def archive(path, change, compression=zipfile.ZIP_STORED):
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with zipfile.ZipFile(draft := inputs.WORK / "draft", "w", compression) as target:
                for part in sorted(CSVS.glob("*.csv")):
                    target.writestr(part.name, change(part.read_bytes()))
            draft.rename(path)

    def slashed(text):
        times = pl.col("started_at", "ended_at").str.to_datetime()
        rides = pl.read_csv(text, infer_schema=False).select(*LEGACY)
        rides = rides.with_columns(times.dt.strftime("%-m/%-d/%Y %H:%M:%S")).rename(LEGACY)
        return rides.write_csv(quote_style="always")

    def moved(year, text):
        return text.replace(b",%d-" % DAY.year, b",%d-" % year)

    if not CSVS.exists():
        zipfile.ZipFile(inputs.FULL_MONTH).extractall(CSVS)
    archive(DEFLATED, bytes, zipfile.ZIP_DEFLATED)
    archive(SLASHED, slashed)
    for year in range(DAY.year + 4, DAY.year + 44, 4):
        archive(TEN_MONTHS / f"{year}.zip", partial(moved, year))


def load(source):
    from pipeline.ingest.trips import read_trips

    return partial(read_trips, source, cache=inputs.WORK / "ingest")


def first_read(source):
    import pipeline.ingest.build  # noqa: F401 (the peers' imports are not timed either)

    inputs.clear("ingest")
    return load(source)


def later_window():
    from pipeline.counts.counting import count_window
    from pipeline.counts.window import Window

    trips, window = load(inputs.FULL_MONTH), Window((DAY,), timedelta(hours=8), timedelta(hours=12))
    return lambda: count_window(trips(), window, "returns")


def duckdb_to_parquet():
    import duckdb

    types = "{'start_station_id': 'VARCHAR', 'end_station_id': 'VARCHAR'}"
    query = f"COPY (FROM read_csv('{CSVS}/*.csv', types={types})) TO '{PARQUET}'"
    return partial(duckdb.sql, query)


def polars_window():
    """Returns and a position for each station, from the Parquet file that DuckDB wrote."""
    import polars as pl

    start, end = (datetime.combine(DAY, time(hour)) for hour in (8, 12))
    rides = pl.scan_parquet(PARQUET).filter(pl.col("ended_at").is_between(start, end))
    return rides.group_by("end_station_id").agg(pl.len(), pl.median("end_lat", "end_lng")).collect


def main():
    apart(write_variants)
    heading("Ingest")
    duck, month = call(duckdb_to_parquet), call(first_read, inputs.FULL_MONTH)
    faster("first read of the zip", month, "DuckDB to Parquet", duck)
    faster("a later window's counts", call(later_window), "polars on Parquet", call(polars_window))
    scales("ten months", call(first_read, TEN_MONTHS, repeats=1), "one", month)
    scales("deflated zip", call(first_read, DEFLATED), "stored", month)
    scales("legacy layout, slash dates", call(first_read, SLASHED), "modern", month)
