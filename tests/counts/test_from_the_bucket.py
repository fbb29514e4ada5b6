from pipeline.counts.window import days_needed
from pipeline.ingest.cache import clear_cache
from pipeline.ingest.trips import read_trips
from tests.bucket.servers import serving
from tests.ingest.made import MORNING, Dock, by_id, modern, morning, ride, window, zipped


def test_both_series_from_the_listing_to_counts(tmp_path):
    grove = Dock("JC005", "Grove St PATH", 40.7196, -74.0431)
    months = {
        "202403-citibike-tripdata.zip": morning(),
        "202404-citibike-tripdata.zip": morning("2024-04-19"),
        "JC-202403-citibike-tripdata.csv.zip": [ride("2024-03-19 09:00", grove, grove)],
    }
    with serving() as server:
        server.files |= {key: zipped({"a.csv": modern(rides)}) for key, rides in months.items()}
        series = ["citibike", "citibike-jc"]
        days = days_needed(window())
        trips = read_trips(series, days=days, cache=tmp_path, download=server.download)
    assert (len(trips.paths), trips.credit) == (2, "Citi Bike trip data (Lyft)")
    assert by_id(trips) == MORNING | {grove.id: 1}
    clear_cache(tmp_path, downloads=True)
    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} <= {".lock"}
