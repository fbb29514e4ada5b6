"""Simulated files on disk, written once. Nothing heavy is imported when they are all there."""

import json
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from pathlib import Path

from filelock import FileLock

from pipeline.progress import advance
from pipeline.publish import write_whole

VERSION = 1  # raise it whenever the rides or the stations change


def simulated_files(days: Sequence[date], cache: Path) -> list[Path]:
    """A CSV a day in the operator's modern layout. A day is the same whichever others are made."""
    return [
        _once(f"{day}-simulated-tripdata.csv", partial(_trips_csv, day), cache)
        for day in sorted(set(days))
    ]


def simulated_stations_file(cache: Path) -> Path:
    """The stations and their capacities as a GBFS station_information feed."""
    return _once("simulated-station_information.json", _station_feed, cache)


def _once(name: str, text: Callable[[], str], cache: Path) -> Path:
    path = cache / "simulated" / f"v{VERSION}" / name
    if not path.exists():
        with FileLock(cache / "simulated" / "writing.lock"):  # never replace one that is being read
            for draft in path.parent.glob(".*.draft"):  # of a killed run
                draft.unlink()
            if not path.exists():
                advance("Simulating trips")
                write_whole(path, text().encode())
    return path


def _trips_csv(day: date) -> str:
    from pipeline.ingest.simulator.rides import rides

    columns = rides(day)  # no field holds a comma or a quote
    return "\n".join([",".join(columns), *map(",".join, zip(*columns.values(), strict=True)), ""])


def _station_feed() -> str:
    from pipeline.ingest.simulator.network import network

    made = network()
    columns = {
        "station_id": made.ids,
        "short_name": made.ids,
        "name": made.names,
        "lon": made.longitude.tolist(),
        "lat": made.latitude.tolist(),
        "capacity": made.capacity.tolist(),
    }
    stations = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return json.dumps(
        {"last_updated": 0, "ttl": 0, "version": "2.3", "data": {"stations": stations}}
    )
