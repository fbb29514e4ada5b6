"""Filters, and saying aloud which rides are not on the map."""

import pytest

from pipeline.counts.inspection import daily_rides
from pipeline.errors import DataError
from tests.counts.systems import count, in_window, rides, stations, trips_of

END = ["end_station_id", "end_station_name"]


def test_nothing_is_said_of_a_whole_map_or_of_under_one_percent():
    table = rides(a_day=1000)
    assert not count(table).cautions
    table.loc[in_window(table).index[:1], END] = None
    counts = count(table)
    assert (counts.dockless, counts.cautions) == (1, ())


def test_each_reason_is_given_with_its_number():
    places = stations(name={0: "NYCBS Depot"})
    table = rides(places, without=["lat", "lon"])
    table.loc[table.to >= 25, END] = None
    to = in_window(table).to
    (caution,) = count(table, listed=places.drop([1, 2])).cautions
    assert f"{(~to.between(3, 24)).sum()} of the window's {len(to)} returns" in caution
    assert f"{(to >= 25).sum()} at no station" in caution
    assert f"{to.isin([1, 2]).sum()} at 2 stations with no position" in caution
    assert f"{(to == 0).sum()} at 1 station (depot, workshop or test dock): NYCBS Depot" in caution


def test_a_day_or_a_system_with_no_ride_at_a_station():
    table, stations_named = rides(), [*END, "start_station_id", "start_station_name"]
    table.loc[table.ended_at.between("2024-05-09", "2024-05-10 01:00"), stations_named] = None
    counts = count(table)
    assert counts.dockless == len(in_window(table)) and "(100%)" in counts.cautions[0]
    with pytest.raises(DataError, match="station"):
        count(table.assign(**dict.fromkeys(stations_named, "")))


def test_words_in_place_of_a_station_are_dockless():
    table = rides(without=["lat", "lon"])
    table.loc[table.to == 0, END] = [None, "Left in the street"]
    counts = count(table, listed=stations())
    assert counts.excluded.empty and counts.dockless == (in_window(table).to == 0).sum()


@pytest.mark.parametrize(
    ("column", "word", "filters"),
    [
        *(
            ("member_casual", word, {"riders": ("casual",)})
            for word in ("Day Pass", "Casual Member", "Walk-up", "Non-Member", "24-Hour Pass")
        ),
        *(
            ("rideable_type", word, {"bikes": ("electric",)})
            for word in ("electric bicycle", "E-Bike", "PBSC_EBIKE", "EFIT G5")
        ),
    ],
)
def test_operators_words_for_riders_and_bikes(column, word, filters):
    table = rides(days=4)
    table.loc[table.to < 10, column] = word
    assert count(table, **filters).stations["count"].sum() == (in_window(table).to < 10).sum()


def test_a_filter_asks_about_a_word_that_it_does_not_know():
    table = rides()
    table.loc[table.to < 10, "member_casual"] = "Flex Pass"
    flex, everyone = (in_window(table).to < 10).sum(), len(in_window(table))
    assert count(table).stations["count"].sum() == everyone
    with pytest.raises(DataError, match=r'ride_types: \{"Flex Pass": casual\}'):
        count(table, riders=("member",))
    for kind, members in (("member", everyone), ("other", everyone - flex)):
        counts = count(table, riders=("member",), choices={"ride_types": {"flex pass": kind}})
        assert (counts.stations["count"].sum(), counts.cautions) == (members, ())


def test_rides_with_no_type_are_counted_aloud():
    table = rides()
    table.loc[table.to < 5, "member_casual"] = None
    (caution,) = count(table, riders=("member",)).cautions
    assert f"{(in_window(table).to < 5).sum()} with no rider or bike type" in caution


def test_daily_rides_are_those_of_public_stations():
    table = rides(stations(name={0: "NYCBS Depot"}))
    daily = daily_rides(trips_of(table)).set_index(["station_id", "date"]).rides
    plain = sum(
        ((table[f"{end}_station_id"] == "2") & (table[f"{end}ed_at"].dt.day == 9)).sum()
        for end in ("start", "end")
    )
    assert daily["2", "2024-05-09"] == plain and "1" not in daily
