"""Operators' own headings, with invented rides."""

import pytest

from pipeline.errors import DataError
from tests.ingest.made import LEGACY, MODERN, A, B, C, ends, load, morning, table

RIDES = morning()
# A layout's name or city -> its headings, and what each holds.
HEADERS = {
    "modern": (MODERN, "# kind t0 t1 n0 i0 n1 i1 y0 x0 y1 x1 rider"),
    "legacy": (LEGACY, "s t0 t1 i0 n0 y0 x0 i1 n1 y1 x1 # rider - -"),
    "Ford GoBike": (
        "duration_sec,start_time,end_time,start_station_id,start_station_latitude,"
        "start_station_longitude,end_station_id,end_station_latitude,end_station_longitude,"
        "bike_id,user_type",
        "s t0 t1 i0 y0 x0 i1 y1 x1 # rider",
    ),
    "Urban Sharing": (
        "started_at,ended_at,duration,start_station_id,start_station_description,"
        "start_station_latitude,end_station_id,end_station_description,end_station_latitude",
        "t0 t1 s i0 - y0 i1 - y1",
    ),
    "start and duration": (
        "start_ts,duration,start_station,end_station,subscriber",
        "t0 s i0 i1 rider",
    ),
    "names only": (
        "datetime_start,datetime_end,station_start,station_end,lat_start,lon_start,lat_end,lon_end,"
        "rider_type,bike_type",
        "t0 t1 n0 n1 y0 x0 y1 x1 rider kind",
    ),
    "Chicago 2019": (
        "trip_id,start_time,end_time,bikeid,tripduration,from_station_id,from_station_name,"
        "to_station_id,to_station_name,usertype",
        "# t0 t1 # s i0 n0 i1 n1 rider",
    ),
    "Chicago 2019, second quarter": (
        "01 - Rental Details Rental ID,01 - Rental Details Local Start Time,"
        "01 - Rental Details Local End Time,03 - Rental Start Station ID,"
        "03 - Rental Start Station Name,02 - Rental End Station ID,02 - Rental End Station Name",
        "# t0 t1 i0 n0 i1 n1",
    ),
    "Washington": (
        "Duration,Start date,End date,Start station number,Start station,End station number,"
        "End station,Bike number,Member Type",
        "ms t0 t1 i0 n0 i1 n1 # rider",
    ),
    "Los Angeles": (
        "trip_id,duration,start_time,end_time,start_station,start_lat,start_lon,end_station,"
        "end_lat,end_lon,bike_id,plan_duration,passholder_type,bike_type",
        "# min t0 t1 i0 y0 x0 i1 y1 x1 # - rider kind",
    ),
    "Pittsburgh": (
        "Trip id,Starttime,Stoptime,Bikeid,Tripduration,From station id,From station name,"
        "To station id,To station name,Usertype",
        "# t0 t1 # s i0 n0 i1 n1 rider",
    ),
    "Toronto 2017": (
        "trip_id,trip_start_time,trip_stop_time,trip_duration_seconds,from_station_name,"
        "to_station_name,user_type",
        "# t0 t1 s n0 n1 rider",
    ),
    "London 2016": (
        "Rental Id,Duration,Bike Id,End Date,EndStation Id,EndStation Name,Start Date,"
        "StartStation Id,StartStation Name",
        "# s # t1 i1 n1 t0 i0 n0",
    ),
    "Helsinki": (
        "Departure,Return,Departure station id,Departure station name,Return station id,"
        "Return station name,Covered distance (m),Duration (sec.)",
        "t0 t1 i0 n0 i1 n1 - s",
    ),
    "capitals": (
        "STARTSTATIONNAME,STARTSTATIONARRONDISSEMENT,STARTSTATIONLATITUDE,STARTSTATIONLONGITUDE,"
        "ENDSTATIONNAME,ENDSTATIONLATITUDE,ENDSTATIONLONGITUDE,STARTTIME,ENDTIME",
        "n0 - y0 x0 n1 y1 x1 t0 t1",
    ),
    "bare": ("From,To,Start,End,from_x,from_y,to_x,to_y", "n0 n1 t0 t1 x0 y0 x1 y1"),
    "date and time apart": (
        "CheckoutKioskName,ReturnKioskName,CheckoutDateLocal,ReturnDateLocal,CheckoutTimeLocal,"
        "ReturnTimeLocal",
        "n0 n1 d0 d1 c0 c1",
    ),
    "a spare date": ("start_date,start_time,end_date,end_time,from_id,to_id", "d0 t0 d1 t1 i0 i1"),
    "minutes": ("Start Time,Duration (min),Origin,Destination", "t0 min n0 n1"),
    "milliseconds": ("Start Time,Total duration (ms),Origin,Destination", "t0 ms n0 n1"),
    "h:mm:ss": ("Start Time,Duration,Origin,Destination", "t0 span n0 n1"),
}


def text_of(header, codes, rides=RIDES):
    def row(r):
        cells = {"#": r.number, "kind": r.bike, "rider": r.rider, "-": "x", "span": r.end - r.start}
        cells |= {"s": 600, "ms": 600_000, "min": 10}
        for n, (time, dock) in enumerate([(r.start, r.origin), (r.end, r.to)]):
            own = time, f"{time:%m/%d/%Y}", time.time(), dock.id, dock.name, dock.lon, dock.lat
            cells |= {f"{letter}{n}": cell for letter, cell in zip("tdcinxy", own, strict=True)}
        return [cells[code] for code in codes.split()]

    return table(header, map(row, rides))


def assert_holds_the_rides(trips, codes):
    rides = trips.rides().sort_values("started_at")
    assert rides["started_at"].tolist() == [r.start for r in RIDES]
    assert rides["ended_at"].tolist() == [r.end for r in RIDES]
    for n, (side, own) in enumerate([("start", "origin"), ("end", "to")]):
        docks = trips.docks.take(rides[f"{side}_dock"])
        for code, column, field in (
            ("i", "station_id", "id"),
            ("n", "name", "name"),
            ("x", "longitude", "lon"),
        ):
            if f"{code}{n}" in codes.split():
                assert docks[column].tolist() == [getattr(getattr(r, own), field) for r in RIDES]
    assert rides["rider"].notna().all() == ("rider" in codes)
    assert rides["bike"].notna().all() == ("kind" in codes)


@pytest.mark.parametrize("name", HEADERS)
def test_headings_are_known_by_their_words(tmp_path, name):
    trips = load(tmp_path, text_of(*HEADERS[name]))
    assert_holds_the_rides(trips, HEADERS[name][1])
    assert trips.inputs["layouts"][0] == (name if name in list(HEADERS)[:6] else "custom",)


def test_a_mapping_reads_any_layout(tmp_path):
    text = text_of("Départ,Durée,De,À", "t0 s n0 n1")
    columns = {"started_at": "départ", "duration_s": "Durée"}
    columns |= {"start_station_name": "De", "end_station_name": "À"}
    assert_holds_the_rides(load(tmp_path, text, columns=columns), "n0 n1")
    with pytest.raises(DataError, match=r"'Fin' \(`columns.ended_at`\).*Départ"):
        load(tmp_path, text, columns=columns | {"ended_at": "Fin"})


def test_a_mapping_joins_a_date_to_a_time(tmp_path):
    text = text_of("Fecha_R,Hora_R,Fecha_A,Hora_A,from_id,to_id", "d0 c0 d1 c1 i0 i1")
    columns = {"started_at": ["Fecha_R", "Hora_R"], "ended_at": ["Fecha_A", "Hora_A"]}
    assert_holds_the_rides(load(tmp_path, text, columns=columns), "i0 i1")


def test_a_mapping_applies_only_to_the_files_that_have_its_headings(tmp_path, caplog):
    files = {"a.csv": text_of("Von,Bis,from_id,to_id", "t0 t1 i0 i1", RIDES[:5])}
    files["b.csv"] = text_of(*HEADERS["Pittsburgh"], RIDES[5:])
    trips = load(tmp_path, files, columns={"started_at": "Von", "ended_at": "Bis", "bike": "Rad"})
    assert_holds_the_rides(trips, "i0 i1")
    assert caplog.messages == ["No file has the column 'Rad', so `columns.bike` was not used."]


def test_one_error_names_all_that_is_missing(tmp_path):
    with pytest.raises(DataError, match=r"ended_at.*start_station_id.*end_station_id.*Wo, Wohin"):
        load(tmp_path, text_of("start_time,Bis,Wo,Wohin", "t0 t1 i0 i1"))


@pytest.mark.parametrize(
    ("header", "codes", "message"),
    [
        ("Start,Duration,From,To,Fin", "t0 s n0 n1 t1", r"'Fin'\. Set `columns\.ended_at`"),
        ("Start,Duration,From,To", "t0 ms n0 n1", "600000 is unlikely to be in seconds"),
        ("Start,Duration,From,To", "t0 min n0 n1", "10 is unlikely to be in seconds"),
    ],
)
def test_a_duration_of_unknown_unit_is_not_guessed_at(tmp_path, header, codes, message):
    with pytest.raises(DataError, match=message):
        load(tmp_path, text_of(header, codes))


def test_a_heading_that_says_utc_is_believed(tmp_path):
    text = text_of("start_time_utc,end_time_utc,from_id,to_id", "t0 t1 i0 i1")
    assert load(tmp_path, text, timezone="Europe/Oslo").rides()["started_at"].min().hour == 9


def test_end_names_that_copy_the_start_names_are_not_used(tmp_path):
    header = (
        "Start_Time,End_Time,Start_Station_Id,Start_Station_Name,End_Station_Id,End_Station_Name"
    )
    docks = load(tmp_path, text_of(header, "t0 t1 i0 n0 i1 n0")).docks.query("name != ''")
    assert set(zip(docks["station_id"], docks["name"], strict=True)) == {
        (d.id, d.name) for d in (A, B, C)
    }


def test_a_bikes_number_in_place_of_a_station_is_no_station(tmp_path):
    text = text_of(*HEADERS["Pittsburgh"]).replace(f"{C.id},{C.name},member", ",BIKE 70012,member")
    trips = load(tmp_path, text)
    assert (trips.tally.dockless, ends(trips)) == (3, {A.id: 3, B.id: 6})
