"""Who is served: residents from the shipped layer, a property or a table."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from pipeline.analysis.areas import read_areas
from pipeline.errors import DataError
from pipeline.geo.layers import DATA
from pipeline.run import analyse, run
from tests.analysis import city

WARDS = geopandas.GeoDataFrame(
    {"fid": [1, 2, 3], "code": ["007", "012", "013"], "name": ["West", "East", "Newark"]},
    geometry=[
        shapely.box(-73.96, 40.66, -73.92, 40.74),
        shapely.box(-73.92, 40.66, -73.84, 40.74),
        shapely.box(-74.20, 40.72, -74.16, 40.74),
    ],
    crs=4326,
).rename(columns={"fid": "number"})


def test_new_york_s_residents_docks_and_rates_match_geopandas(tmp_path):
    docks = city.stations(60).assign(capacity=np.arange(60) + 10)
    table = docks.rename(columns={"station_name": "name"}).drop(columns="rate")
    window = {"from": city.DAYS[0], "to": city.DAYS[1], "start": "06:00", "end": "18:00"}
    result = run(city.config(city.rides(docks), tmp_path, window, areas=WARDS, stations=table))
    found = geopandas.read_file(tmp_path / "out/areas.geojson").set_index("area")
    stations = result.stations.drop(columns="name").to_crs(32618)
    homes = geopandas.read_parquet(DATA / "residents.parquet").to_crs(32618)
    homes["near"] = homes.residents * homes.within(stations.buffer(400, 64).union_all())
    people, served = (
        own.sjoin(WARDS.to_crs(32618)).groupby("name")[columns].sum()
        for own, columns in ((homes, ["residents", "near"]), (stations, ["count", "capacity"]))
    )
    expected = {
        "residents": people.residents,
        "docks": served.capacity,
        "rides_per_1000_residents": 1000 * served["count"] / 2 / people.residents,
        "docks_per_1000_residents": 1000 * served.capacity / people.residents,
        "residents_within_walk": people.near / people.residents,
    }
    for column, values in expected.items():
        assert [*found.loc[values.index, column]] == pytest.approx([*values], abs=0.006, rel=0.002)
    assert pd.isna(found.residents["Newark"])  # not known, which is not nobody
    assert found.geometry["West"].symmetric_difference(WARDS.geometry[0]).area < 1e-6
    assert (tmp_path / "out/areas.png").exists()


def test_a_property_gives_residents_anywhere(tmp_path):
    docks = city.stations(30)
    wards = WARDS.assign(Pop=[2000, 50, 3000], geometry=WARDS.translate(-10))
    rides = city.rides(docks.assign(lng=docks.lng - 10))
    result = analyse(city.config(rides, tmp_path, areas={"file": wards, "residents": "pop"}))
    table = result.tables["areas"].set_index("area")
    assert table.residents.to_dict() == {"West": 2000, "East": 50, "Newark": 3000}
    assert table.rides_per_1000_residents["West"] == table["count"]["West"] / 2
    assert pd.isna(table.rides_per_1000_residents["East"])  # too few to divide by
    assert table.docks.isna().all()
    assert table.residents_within_walk["West"] == table.share_within_walk["West"]


def joined(folder, text, wards=WARDS, **keys):
    (file := folder / "people.csv").write_text(text)
    return read_areas(wards, "name", city.PROJECTION, {"file": file, **keys}).residents.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "ward,population\n13,900\n7,12345\n12,2000\n99,5\n",
        'Census\n\nWard,Residents\nWEST,"12,345"\n east ,"2,000"\nNewark,900\n',
        "ward;pop\n007;12.345\n012;2.000\n013;900\n",
        "ward;pop\n7,0;12345,0\n12,0;2000,0\n13,0;900,0\n",
        "row,ward,population\n1,Newark,900\n2,West,12 345\n3,East,2 000\n",
        "row,code,population\n1,13,900\n2,7,12345\n3,12,2000\n",
    ],
)
def test_a_table_joins_however_it_was_saved(text, tmp_path):
    assert joined(tmp_path, text) == [12345, 2000, 900]


def test_the_parts_of_one_area_count_its_row_once(tmp_path):
    wards = pd.concat([WARDS, WARDS[:1].assign(geometry=WARDS.translate(0, 0.1))])
    text = "ward,adults\nWest,10\nEast,20\n"
    assert joined(tmp_path, text, wards, key="ward", column="adults")[:2] == [10, 20]
    assert np.isnan(joined(tmp_path, text, wards, column="adults")[2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ward,pop\nWest,1\nEast,2\nwest,3\n", "line 4: west is listed twice"),
        ("ward,pop\nWest,many\n", "line 2: pop is 'many'"),
        ("ward,pop\nWest,-666666666\n", "line 2.*cannot be negative"),
        ("row,ward,pop\n1,13,9\n2,7,1\n3,12,2\n", "joined by row to number or ward to code"),
        ("ward,pop\nNorth,1\n", "no column of .*people.csv .* shares its values"),
        ("ward,adults\nWest,1\n", "no column for residents"),
    ],
)
def test_a_table_that_cannot_be_joined_says_why(text, message, tmp_path):
    with pytest.raises(DataError, match=message):
        joined(tmp_path, text)
