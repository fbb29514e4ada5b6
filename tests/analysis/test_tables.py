"""Rebalancing, hours and areas against plain counts and closed forms."""

import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from pipeline.errors import ConfigError
from pipeline.run import analyse
from tests import towns


@pytest.fixture(scope="module")
def jersey_city(real_data, tmp_path_factory):
    """Two weekdays' result, and each return (+1) and departure (-1) as pandas reads them."""
    path = real_data / "jersey-city/JC-201711-citibike-tripdata.csv"
    window = {"from": "2017-11-14", "to": "2017-11-15", "start": "06:00", "end": "20:00"}
    cache, small = tmp_path_factory.mktemp("cache"), {"cells": 2000, "hourly": True}
    result = analyse({"trips": path, "window": window, "cache": cache, "map": small})
    rides = pd.read_csv(path, dtype=str)
    events = pd.concat(
        pd.DataFrame({"station": rides[station], "at": pd.to_datetime(rides[at]), "change": change})
        for station, at, change in (
            ("end station id", "stoptime", 1),
            ("start station id", "starttime", -1),
        )
    )
    is_kept = events.station.isin(result.counts.stations.ids)
    return result, events[is_kept & events["at"].between("2017-11-14", "2017-11-16", "left")]


def test_running_deficits_and_surpluses_match_pandas(jersey_city):
    result, events = jersey_city
    events = events[events["at"].dt.hour.between(6, 19)]
    steps = events.groupby(["station", events["at"].dt.day.rename("day"), "at"]).change.sum()
    balance = steps.groupby(["station", "day"]).cumsum().groupby("station")
    table = (
        pd.DataFrame(result.tables["rebalancing"]).set_index("station_id").loc[[*balance.groups]]
    )
    assert table.deficit.tolist() == (-balance.min()).clip(lower=0).tolist()
    assert table.surplus.tolist() == balance.max().clip(lower=0).tolist()
    assert (
        table.surplus_at[table.surplus.idxmax()]
        == str(balance.idxmax()[table.surplus.idxmax()][2])[:16]
    )
    assert (table.swing > 2 * table.net.abs() + 20).any()  # one drains and refills


def test_the_hourly_profile_matches_pandas(jersey_city):
    result, events = jersey_city
    hours = pd.crosstab(events["at"].dt.hour, events.change).reindex(range(24), fill_value=0)
    table = result.tables["hourly"]
    assert [*table["returns"]] == [*hours[1]] and [*table["departures"]] == [*hours[-1]]
    assert np.flatnonzero(table["in_window"]).tolist() == [*range(6, 20)]


def test_hourly_maps_rise_and_fall_with_the_rides(jersey_city):
    result, _ = jersey_city
    levels = [band[result.surface.shown].mean() for band in result.hourly.values()]
    assert next(iter(result.hourly)) == "06:00–07:00"
    assert np.corrcoef(levels, np.log(result.tables["hourly"]["returns"][6:20]))[0, 1] > 0.8


def test_neighbourhood_totals_match_geopandas(real_data, operator_files, tmp_path):
    file = real_data / "areas/nta-2010.geojson"
    trips, window = operator_files / "201706-citibike-tripdata.csv", {"date": "2017-06-09"}
    result = analyse({"trips": trips, "window": window, "areas": file, "cache": tmp_path})
    areas, table = geopandas.read_file(file), pd.DataFrame(result.areas).set_index("area")
    joined = result.stations.sjoin(areas).groupby("NTAName")["count"].agg(["sum", "size"])
    assert (
        table.loc[joined.index, ["count", "stations"]].to_numpy().tolist()
        == joined.to_numpy().tolist()
    )
    assert set(areas.NTAName) <= set(table.index)
    assert table["count"].sum() == result.counts.count.sum()
    assert table.stations.sum() == len(result.stations)


def town_with_areas(folder, **settings):
    """Five stations 2 km apart in Brooklyn: a box round the first, and one with none."""
    degrees = np.array([(-73.97 + 0.024 * (n % 3), 40.65 + 0.018 * (n // 3)) for n in range(5)])
    boxes = {"Round one": (-73.98, 40.643, -73.96, 40.657), "Empty": (-73.9, 40.69, -73.89, 40.7)}
    features = [
        {
            "type": "Feature",
            "properties": {"label": k},
            "geometry": shapely.box(*box).__geo_interface__,
        }
        for k, box in boxes.items()
    ]
    (file := folder / "areas.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    return towns.settings(folder, degrees, [7, 1, 2, 3, 4], areas={"file": file, **settings})


def test_the_share_within_a_walk_is_a_circle_over_the_land(tmp_path):
    table = pd.DataFrame(analyse(town_with_areas(tmp_path, walk_m=500)).areas)
    assert table.area.tolist() == ["Round one", "Empty", "Outside every area"]
    assert table["count"].tolist() == [7, 0, 10]
    box_km2 = 0.02 * 84.57 * 0.014 * 111.05
    assert table.share_within_walk[:2].tolist() == pytest.approx(
        [np.pi / 4 / box_km2, 0], abs=0.003
    )


def test_a_wrong_name_lists_the_properties(tmp_path):
    with pytest.raises(ConfigError, match=r"areas\.name.*'ward'.*label"):
        analyse(town_with_areas(tmp_path, name="ward"))
