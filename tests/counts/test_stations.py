import json
from dataclasses import replace

import numpy as np
import pytest

from pipeline.counts.exclusions import FAR_OFF, NO_POSITION, NOT_PUBLIC, OTHER_SYSTEM, STRAY
from pipeline.counts.inspection import inspect_trips
from tests.ingest.made import (
    MORNING,
    A,
    B,
    C,
    Dock,
    by_id,
    count,
    load,
    modern,
    morning,
    ride,
    write,
)


def with_rides_to(tmp_path, docks, both_ways=True, **reading):
    rides = [
        ride(f"2024-03-19 09:{n:02}", dock if both_ways else A, dock)
        for n, dock in enumerate(docks)
    ]
    return load(tmp_path, modern(morning() + rides), **reading)


@pytest.mark.parametrize(
    "alias",
    [
        *(replace(A, id=text) for text in ("5329.1", "5329.100", " 5329.10 ", "5329.10_")),
        replace(A, id="5329.10_Pillar", name="Café Pl (pillar)"),
        replace(A, id=""),
        replace(A, id="NULL", name=A.name.upper(), lat="", lon=""),
        replace(A, name=""),
        replace(A, lat=0, lon=0),
        replace(A, lat=40.79),
    ],
)
def test_one_identity_name_and_position(tmp_path, alias):
    trips = with_rides_to(tmp_path, [alias])
    stations = count(trips).stations
    assert by_id(trips) == MORNING | {A.id: 4}
    assert (stations.name[1], stations.latitude[1]) == (A.name, A.lat)


def test_whole_numbers_are_never_padded(tmp_path):
    ids = ("72", "72.0", "309", "3090", "JC072", "jc072")
    docks = [
        Dock(text, "", 40.76 + int(text[:3].strip(".") == "72") / 100 + len(text) / 1000)
        for text in ids
    ]
    found = by_id(with_rides_to(tmp_path, docks))
    assert found == MORNING | {"72": 2, "309": 1, "3090": 1, "JC072": 2}


def test_two_stations_may_share_a_name(tmp_path):
    twin = replace(A, id="5329.11", lat=A.lat + 0.0003)
    assert by_id(with_rides_to(tmp_path, [twin])) == MORNING | {twin.id: 1}


def test_a_reused_id_stands_where_it_stood_on_the_day(tmp_path):
    moved = replace(A, name="Elsewhere", lat=40.766)
    later = [ride(f"2024-03-21 09:{minute}", moved, moved) for minute in range(10, 50)]
    trips = load(tmp_path, modern(morning() + later))
    for day, dock in (("2024-03-19", A), ("2024-03-21", moved)):
        stations = count(trips, day).stations
        row = stations.station_id.tolist().index(A.id)
        assert (stations.name[row], stations.latitude[row]) == (dock.name, dock.lat)


def test_a_renumbered_station_is_one_station(tmp_path):
    renumbered = replace(A, id="5329.20")
    later = [ride(f"2024-03-20 09:{minute}", renumbered, renumbered) for minute in range(10, 20)]
    found = by_id(load(tmp_path, modern(morning() + later)), "2024-03-19", "2024-03-20")
    assert found == {renumbered.id: 13, B.id: 6, C.id: 3}


PRIVATE = [
    *("Lab - NYC", "Shop Morgan", "Morgan Bike Mechanics", "Morgan Loading Docks", "8D OPS 01"),
    *("NYCBS Depot - SSP", "JCBS Depot", "333 Johnson TEST 1", "LPI Facility", "MTL-ECO51-1"),
    *("LA Metro Demo", "Morgan HCT Charging", "GOW Tech Shop"),
    "Expansion Warehouse 333 Johnson Ave",
]


@pytest.mark.parametrize(
    ("dock", "reason"),
    [
        *((Dock("9000.01", name), NOT_PUBLIC) for name in PRIVATE),
        *((Dock(text, "Pier 40"), NOT_PUBLIC) for text in ("SYS016", "JCSYS", "1234.56")),
        (Dock("9000.01", "Null Island", 0, 0), NO_POSITION),
        (Dock("9000.01", "Rue Peel", 45.5, -73.57), FAR_OFF),
    ],
)
def test_what_is_not_a_public_station_is_listed_instead(tmp_path, dock, reason):
    trips = with_rides_to(tmp_path, [dock])
    assert by_id(trips) == MORNING
    for excluded in (count(trips).excluded, inspect_trips(trips).excluded):
        assert excluded.to_numpy().tolist() == [[dock.id, dock.name, reason, 2]]


def test_real_names_that_look_private_are_kept(tmp_path):
    names = (
        "Home Depot Plaza",
        "Stagg St & Morgan Ave",
        "Protest Sq",
        "Test Rd & Mill Ln",
        "Lab Ln",
    )
    docks = [Dock(f"900{n}.01", name) for n, name in enumerate(names)]
    assert len(by_id(with_rides_to(tmp_path, docks))) == 8


@pytest.mark.parametrize(("station_id", "reason"), [("JC005", OTHER_SYSTEM), ("3186", STRAY)])
def test_the_other_system_is_a_stray_unless_it_is_loaded(tmp_path, station_id, reason):
    grove = Dock(station_id, "Grove St PATH", 40.7196, -74.0431)
    ridden_to = count(with_rides_to(tmp_path, [grove], both_ways=False))
    assert [(e.station_id, e.reason) for e in ridden_to.excluded.itertuples()] == [
        (station_id, reason)
    ]
    assert by_id(with_rides_to(tmp_path, [grove])) == MORNING | {station_id: 1}


def test_a_station_within_the_system_needs_no_departures(tmp_path):
    trips = with_rides_to(tmp_path, [Dock("9000.01", "Hilltop")], both_ways=False)
    assert by_id(trips)["9000.01"] == 1


def test_a_fringe_station_with_departures_earlier_in_the_month_is_no_stray(tmp_path):
    fringe = Dock("9000.01", "Fringe St", 40.78)
    rides = [*morning(), ride("2024-03-19 09:00", to=fringe), ride("2024-03-02 09:00", fringe)]
    assert by_id(load(tmp_path, modern(rides))) == MORNING | {fringe.id: 1}


def test_distance_alone_never_drops_a_cluster(tmp_path):
    docks = [Dock(f"900{n}.01", f"Upstate {n}", 42.65 + n / 200, -73.75) for n in range(2)]
    assert len(by_id(with_rides_to(tmp_path, docks))) == 5


def test_gbfs_joins_on_short_name_and_zero_capacity_is_unknown(tmp_path):
    entries = [
        {"station_id": C.id, "short_name": "5329.1", "lat": A.lat, "lon": A.lon, "capacity": 31},
        {"station_id": "b", "short_name": B.id, "lat": B.lat, "lon": B.lon, "capacity": 0},
    ]
    feed = write(tmp_path, {"feed.json": json.dumps({"data": {"stations": entries}})}) / "feed.json"
    stations = count(with_rides_to(tmp_path, [], stations=feed)).stations
    np.testing.assert_array_equal(stations.capacity, [np.nan, 31, np.nan])


def test_an_odd_departure_does_not_make_a_stray_a_station_of_a_busy_system(tmp_path):
    grove, exchange = Dock("3186", "Grove", 40.7196, -74.0431), Dock("3183", "Exch", 40.716, -74.04)
    rides = [*morning(rides=400), ride("2024-03-19 09:00", grove, grove, number=1)]
    assert grove.id not in by_id(load(tmp_path, modern(rides)))
    rides.append(ride("2024-03-19 09:00", exchange, grove, number=2))
    assert by_id(load(tmp_path, modern(rides)))[grove.id] == 2
