"""Reading trips, beside DuckDB and polars. The peers are given the CSVs already unzipped."""

import zipfile
from datetime import datetime
from functools import partial

from benchmarks import inputs
from benchmarks.timing import apart, call, faster, heading, scales

CSVS = inputs.WORK / "unzipped"
DEFLATED = inputs.WORK / "deflated/202406-citibike-tripdata.zip"
SLASHED = inputs.WORK / "slashed/201406-citibike-tripdata.zip"
TEN_MONTHS = inputs.WORK / "ten-months"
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
                for part in sorted(CSVS.iterdir()):
                    target.writestr(path.name[:6] + part.name[6:], change(part.read_bytes()))
            draft.rename(path)

    def slashed(text):
        times = pl.col("started_at", "ended_at").str.to_datetime().dt.offset_by("-10y")
        rides = pl.read_csv(text, infer_schema=False).select(*LEGACY)
        rides = rides.with_columns(times.dt.strftime("%-m/%-d/%Y %H:%M:%S")).rename(LEGACY)
        return rides.write_csv(quote_style="always")

    def moved(year, text):
        return text.replace(b",2024-", b",%d-" % year)

    if not CSVS.exists():
        zipfile.ZipFile(inputs.FULL_MONTH).extractall(CSVS)
    archive(DEFLATED, bytes, zipfile.ZIP_DEFLATED)
    archive(SLASHED, slashed)
    for year in range(2025, 2035):
        archive(TEN_MONTHS / f"{year}06-citibike-tripdata.zip", partial(moved, year))


def load(source):
    from pipeline.ingest.bucket.settings import Download
    from pipeline.ingest.options import Reading

    from pipeline.ingest.sources import find_files
    from pipeline.ingest.trips import load_trips

    cache = inputs.WORK / "ingest"
    return lambda: load_trips(find_files([str(source)], None, cache, Download()), Reading(), cache)


def first_read(source):
    import pipeline.ingest.reader.build  # noqa: F401 (the peers' imports are not timed either)

    inputs.clear("ingest")
    return load(source)


def later_window():
    from datetime import date, timedelta

    from pipeline.counts.counting import count_stations
    from pipeline.counts.window import Window

    trips = load(inputs.FULL_MONTH)
    window = Window((date(2024, 6, 18),), timedelta(hours=8), timedelta(hours=12))
    return lambda: count_stations(trips(), window, "returns")


def duckdb_to_parquet():
    import duckdb

    types = "{'start_station_id': 'VARCHAR', 'end_station_id': 'VARCHAR'}"
    query = f"COPY (FROM read_csv('{CSVS}/*.csv', types={types})) TO '{inputs.WORK}/rides.parquet'"
    return partial(duckdb.sql, query)


def polars_window():
    import polars as pl

    types = dict.fromkeys(("start_station_id", "end_station_id"), pl.String)
    start, end = (pl.lit(str(datetime(2024, 6, 18, hour))) for hour in (8, 12))
    rides = pl.scan_csv(CSVS / "*.csv", schema_overrides=types)
    return (
        rides.filter(pl.col("ended_at").is_between(start, end))
        .group_by("end_station_id")
        .len()
        .collect
    )


def main():
    apart(write_variants)
    heading("Ingest")
    duck, month = call(duckdb_to_parquet), call(first_read, inputs.FULL_MONTH)
    faster("first read of the zip", month, "DuckDB to Parquet", duck, "2x, under 600 MB")
    faster("a later window's counts", call(later_window), "polars scan", call(polars_window), "10x")
    ten = call(first_read, TEN_MONTHS, repeats=1)
    scales("ten months", ten, "one", month, "about 10x, same memory")
    scales("deflated zip", call(first_read, DEFLATED), "stored", month, "no cliff")
    scales("legacy layout, slash dates", call(first_read, SLASHED), "modern", month, "no cliff")
