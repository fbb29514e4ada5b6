"""Areas against plain counts and closed forms."""

import json

import geopandas
import numpy as np
import pytest
import shapely

from pipeline.errors import ConfigError
from pipeline.run import analyse
from tests import towns


def test_neighbourhood_totals_match_geopandas(real_data, operator_files, tmp_path):
    file = real_data / "areas/nta-2010.geojson"
    trips, window = operator_files / "201706-citibike-tripdata.csv", {"date": "2017-06-09"}
    result = analyse({"trips": trips, "window": window, "areas": file, "cache": tmp_path})
    areas, table = geopandas.read_file(file), result.tables["areas"].set_index("area")
    joined = result.stations.sjoin(areas).groupby("NTAName")["count"].agg(["sum", "size"])
    assert (
        table.loc[joined.index, ["count", "stations"]].to_numpy().tolist()
        == joined.to_numpy().tolist()
    )
    assert set(areas.NTAName) <= set(table.index)
    assert table["count"].sum() == result.stations["count"].sum()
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
    table = analyse(town_with_areas(tmp_path, walk_m=500)).tables["areas"]
    assert table["area"].tolist() == ["Round one", "Empty", "Outside every area"]
    assert table["count"].tolist() == [7, 0, 10]
    box_km2 = 0.02 * 84.57 * 0.014 * 111.05
    assert table.share_within_walk[:2].tolist() == pytest.approx(
        [np.pi / 4 / box_km2, 0], abs=0.003
    )


def test_a_wrong_name_lists_the_properties(tmp_path):
    with pytest.raises(ConfigError, match=r"areas\.name.*'ward'.*label"):
        analyse(town_with_areas(tmp_path, name="ward"))
