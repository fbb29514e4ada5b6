"""Small trip files of our own making, and short ways to read them."""

import csv
import io
import zipfile
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from pipeline.connection import Download
from pipeline.counts.counting import count_window
from pipeline.counts.window import Window
from pipeline.ingest.trips import read_trips

NOWHERE = Download("http://127.0.0.1:9/", 1, 0)
MODERN = (
    "ride_id,rideable_type,started_at,ended_at,start_station_name,start_station_id,"
    "end_station_name,end_station_id,start_lat,start_lng,end_lat,end_lng,member_casual"
)
LEGACY = (
    "tripduration,starttime,stoptime,start station id,start station name,start station latitude,"
    "start station longitude,end station id,end station name,end station latitude,"
    "end station longitude,bikeid,usertype,birth year,gender"
)


@dataclass(frozen=True)
class Dock:
    id: str
    name: str
    lat: float | str = 40.7512
    lon: float | str = -73.9934


A = Dock("5329.10", "Café Pl & 1 Ave", 40.7501, -73.9901)
B = Dock("6140.05", "Pier 2, North", 40.7532, -73.9872)
C = Dock("4001.01", "Wallabout St", 40.7473, -73.9853)
NONE = Dock("", "", "", "")


@dataclass(frozen=True)
class Ride:
    start: datetime
    end: datetime
    origin: Dock
    to: Dock
    number: int
    rider: str
    bike: str


def ride(start, origin=A, to=B, minutes=10, number=None, rider="member", bike="classic_bike"):
    start = datetime.fromisoformat(start) if isinstance(start, str) else start
    number = int((start - datetime(2000, 1, 1)).total_seconds()) if number is None else number
    return Ride(start, start + timedelta(minutes=minutes), origin, to, number, rider, bike)


def morning(day="2024-03-19", rides=12):
    """Rides from 08:00 on that end at A, B, B, C in turn."""
    first, docks = datetime.fromisoformat(f"{day} 08:00:07"), (A, B, B, C)
    return [
        ride(first + timedelta(seconds=n * 12_000 // rides), docks[n % 4 - 1], docks[n % 4])
        for n in range(rides)
    ]


MORNING = {A.id: 3, B.id: 6, C.id: 3}


def modern(rides, spell=str, **dialect):
    def row(r):
        a, b = r.origin, r.to
        head = f"{r.number:016X}", r.bike, spell(r.start), spell(r.end)
        return *head, a.name, a.id, b.name, b.id, a.lat, a.lon, b.lat, b.lon, r.rider

    return table(MODERN, map(row, rides), **dialect)


def legacy(rides, spell=str, **dialect):
    def row(r):
        docks = [cell for d in (r.origin, r.to) for cell in (d.id, d.name, d.lat, d.lon)]
        rider = "Subscriber" if r.rider == "member" else "Customer"
        seconds = int((r.end - r.start).total_seconds())
        return seconds, spell(r.start), spell(r.end), *docks, r.number, rider, "\\N", 0

    return table(LEGACY, map(row, rides), **dialect)


def table(header, rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows([header.split(","), *rows])
    return text.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read(sources, cache, **reading):
    return read_trips(sources, cache=cache, download=NOWHERE, **reading)


def load(folder, files, **reading):
    """`files` maps names to contents, or is the content of trips.csv."""
    files = files if isinstance(files, dict) else {"trips.csv": files}
    return read([write(folder / "in", files)], folder / "cache", **reading)


def window(*days, start=8, end=12, **filters):
    dates = tuple(date.fromisoformat(day) for day in days or ["2024-03-19"])
    return Window(dates, timedelta(hours=start), timedelta(hours=end), **filters)


def count(trips, *days, measure="returns", **hours):
    return count_window(trips, window(*days, **hours), measure)


def by_id(trips, *days, **options):
    return count(trips, *days, **options).stations.set_index("station_id")["count"].to_dict()


def ends(trips, by="station_id"):
    """The rides that end at each station, whatever the hours that the trips cover."""
    docks = trips.rides()["end_dock"]
    return trips.docks[by].take(docks[docks >= 0]).value_counts().to_dict()


def end_times(trips):
    return sorted(map(str, trips.rides()["ended_at"]))
