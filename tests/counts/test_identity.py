"""Which rides are at which station, from the rides alone and with a station table."""

import numpy as np
import pandas as pd
import pytest

from pipeline.counts.exclusions import BY_CHOICE, LISTED_TWICE, NOT_PUBLIC
from tests.counts.systems import assert_each_at_its_place, count, in_window, rides, stations

POSITION = ("lat", "lon")


@pytest.mark.parametrize(
    ("changes", "without"),
    [
        ({"station_id": {0: "1.1", 29: "1.10"}}, ()),
        ({"station_id": {0: "1.1", 29: "1.10"}}, ["name"]),
        ({"station_id": {0: "1.1", 1: "1.10"}, "lon": {1: -87.6500}}, ()),
        ({"station_id": {0: "007"}}, ()),
        ({"station_id": {29: "1"}}, ()),
        ({"station_id": {29: "1", 14: "1"}}, ["name"]),
        ({"name": {0: "City Hall", 29: "City Hall"}}, ["station_id"]),
        ({"name": {0: "City Hall", 29: "CITY HALL"}}, ()),
    ],
)
def test_two_places_are_two_stations_however_alike_their_labels(changes, without):
    places = stations(**changes)
    table = rides(places, without=without)
    assert_each_at_its_place(count(table), table, places)


def test_ids_stay_as_spelled_and_a_shared_one_is_numbered():
    places = stations(station_id={0: "1.1", 29: "1.10", 1: "009", 8: "90", 28: "3"})
    ids = set(count(rides(places)).stations.station_id)
    assert {"1.1", "1.10", "009", "3", "3 (2)"} <= ids


@pytest.mark.parametrize("without", [(), ["name"]])
def test_one_place_is_one_station_however_its_id_is_spelled(without):
    table = rides(without=without)
    for end in ("start_station_id", "end_station_id"):
        table.loc[::3, end] = table[end].str.zfill(3)
    counts = count(table)
    assert_each_at_its_place(counts, table, stations())
    assert counts.stations.station_id[0] == "001"


@pytest.mark.parametrize("without", [(), ["station_id"]])
def test_stray_and_rounded_fixes_make_no_station(without):
    table, rng = rides(without=without), np.random.default_rng(1)
    table.loc[::25, "start_lat"] += rng.normal(0, 0.02, len(table[::25]))
    for column in ("start_lat", "start_lng", "end_lat", "end_lng"):
        table.loc[1::7, column] = table[column].round(2)
    assert_each_at_its_place(count(table), table, stations())


def listed(places, **columns):
    return pd.DataFrame(columns | {"lat": places.lat, "lon": places.lon})


PLACES = stations()
IDS, NAMES, BACKWARDS = PLACES.station_id, PLACES.name, PLACES.station_id[::-1].to_numpy()


@pytest.mark.parametrize(
    ("columns", "without"),
    [
        ({"ID": IDS + "00", "TERMINAL_NUMBER": IDS}, ["name"]),
        ({"_id": BACKWARDS, "Id": IDS}, ["name"]),
        ({"OBJECTID": BACKWARDS, "Nummer": IDS.str.zfill(3)}, ["name"]),
        ({"short_name": BACKWARDS, "station_id": IDS}, ["name"]),
        ({"station_id": BACKWARDS, "short_name": IDS, "name": NAMES}, ()),
        ({"id": BACKWARDS, "name": NAMES}, ()),
        ({"bikes": ["5", "9"] * 15, "ADDRESS": NAMES.str.upper()}, ()),
        ({"name": NAMES}, ["station_id"]),
    ],
)
def test_a_table_is_joined_on_the_column_that_matches(columns, without):
    table = rides(without=[*POSITION, *without])
    assert_each_at_its_place(count(table, listed=listed(PLACES, **columns)), table, PLACES)


@pytest.mark.parametrize(("ids", "without"), [({0: "1.1", 29: "1.10"}, ["name"]), ({29: "1"}, ())])
def test_the_table_tells_apart_stations_whose_rides_have_no_position(ids, without):
    places = stations(station_id=ids)
    table = rides(places, without=[*POSITION, *without])
    assert_each_at_its_place(count(table, listed=places), table, places)


def test_an_id_that_the_table_lacks_does_not_take_a_look_alike():
    table = rides(without=[*POSITION, "name"])
    feed = listed(
        PLACES,
        station_id=IDS.replace("7", "70"),
        short_name=IDS.replace("9", "90")[::-1].to_numpy(),
    )
    assert count(table, listed=feed).excluded.station_id.tolist() == ["7"]


def test_names_join_across_spacing_and_accents():
    places = stations(name={0: "Ivy Road , Fenside", 1: "Caf\u00e9/Mill"})
    table, feed = rides(places, without=POSITION), places.drop(columns="station_id")
    feed.loc[:1, "name"] = ["Ivy Road, Fenside", "Cafe\u0301 / Mill"]
    assert_each_at_its_place(count(table, listed=feed), table, places)


def test_numbers_under_a_heading_for_names_are_joined_as_ids():
    table = rides(PLACES.assign(name=IDS), without=[*POSITION, "station_id"])
    feed = listed(PLACES, FID=BACKWARDS, code=IDS)
    assert_each_at_its_place(count(table, listed=feed), table, PLACES)


def test_rides_that_share_an_id_are_placed_by_their_listed_names():
    table = rides(stations(station_id={29: "1"}), without=POSITION)
    assert_each_at_its_place(count(table, listed=PLACES), table, PLACES)


def test_the_id_outweighs_a_wrong_name():
    table = rides(without=POSITION)
    counts = count(table.assign(end_station_name=table.start_station_name), listed=PLACES)
    assert_each_at_its_place(counts, table, PLACES)
    assert dict(counts.stations[["station_id", "name"]].values) == dict(
        zip(IDS, NAMES, strict=True)
    )


def test_an_id_listed_at_two_places_is_left_off_aloud():
    feed = pd.concat([PLACES, PLACES[:2].assign(lat=[41.88, PLACES.lat[1]])])
    counts = count(rides(without=[*POSITION, "name"]), listed=feed)
    assert counts.excluded[["station_id", "reason"]].to_numpy().tolist() == [["1", LISTED_TWICE]]
    assert "lists 1 at two or more places" in counts.cautions[-1]


def test_a_second_bank_adds_its_docks_and_a_repeated_entry_does_not():
    places = stations(station_id={0: "5303.06", 1: "5329.10"}).assign(capacity=20)
    more = places[:2].assign(station_id=["5303.06_", "5329.1"], capacity=[11, 20])
    found = count(rides(places), listed=pd.concat([more, places])).stations.set_index("station_id")
    assert found.capacity[["5303.06", "5329.10", "3"]].tolist() == [31, 20, 20]


SERVICE = [
    "Depot",
    "Warehouse",
    "River Test",
    "Harbor Tech Shop",
    "North Warehouse 33 Mill Ave",
]
PUBLIC = ["Union Depot", "Warehouse District", "Shop Morgan Hill", "8D Avenue", "Test Rd & Mill Ln"]


def test_use_decides_whether_a_name_means_a_depot():
    places = stations(name=dict(enumerate(SERVICE + PUBLIC)))
    assert count(rides(places)).excluded.empty
    quiet = count(rides(places, weights=[0.12] * 10 + [1] * 20, a_day=1500)).excluded
    assert dict(quiet[["name", "reason"]].values) == dict.fromkeys(SERVICE, NOT_PUBLIC)
    table = rides(places)
    one_way = table[(table.start_station_name != "Union Depot") | (table.index % 10 == 0)]
    assert count(one_way).excluded.name.tolist() == ["Union Depot"]


def test_the_config_keeps_or_leaves_out_any_station():
    table = rides(stations(name={0: "NYCBS Depot"}, lat={1: 45.5}))
    choices = {"keep_stations": ["nycbs depot", "2"], "exclude_stations": ["005", "Nowhere"]}
    counts = count(table, choices=choices)
    assert counts.excluded[["station_id", "reason"]].to_numpy().tolist() == [["5", BY_CHOICE]]
    assert counts.stations["count"].sum() == (in_window(table).to != 4).sum()
    assert "`exclude_stations` names no station" in counts.cautions[-1]
    assert len(count(table).excluded) == 2
