import json

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod

from pipeline.run import run_sites
from tests.towns import command, hill, hill_town

SITES = [("edge", -73.925, 40.655), ("centre", -73.95, 40.67), ("=far()", -73.85, 40.72)]
CLEAN = "name,longitude,latitude\n" + "".join(f"{n},{x},{y}\n" for n, x, y in SITES)


@pytest.fixture
def score(tmp_path):
    config = hill_town(tmp_path, threshold=10)

    def scored(text, name="candidates.csv"):
        (tmp_path / name).write_text(text)
        return command("sites", config, tmp_path / name)

    return scored


def read(tmp_path):
    return pd.read_csv(tmp_path / "out/sites/sites.csv")


def test_scores(score, tmp_path):
    assert score(CLEAN).exit_code == 0
    sites, trips = read(tmp_path), pd.read_csv(tmp_path / "trips.csv")
    assert list(sites)[:9] == [
        *CLEAN.split()[0].split(","),
        "expected",
        "p05",
        "p25",
        "p50",
        "p75",
        "p95",
    ]
    assert list(sites.name) == ["edge", "centre", "'=far()"]
    assert sites.expected[:2].to_numpy() == pytest.approx(
        hill(np.array([s[1:] for s in SITES[:2]])), rel=0.3
    )
    assert (np.diff(sites[["p05", "p25", "p50", "p75", "p95"]]) >= 0).all()
    assert list(sites["rank"].fillna(0)) == [2, 1, 0]
    assert sites.chance[0] < 0.05 < 0.95 < sites.chance[1]
    assert list(sites.extrapolated) == [False, False, True]
    for (_, x, y), nearest_m in zip(SITES, sites.nearest_station_m, strict=True):
        here = np.full((2, len(trips)), [[x], [y]])
        metres = Geod(ellps="WGS84").inv(*here, trips.end_lng, trips.end_lat)[2]
        assert nearest_m == pytest.approx(metres.min(), rel=0.001, abs=0.2)
    assert (tmp_path / "out/sites/sites.png").stat().st_size > 1000


def geojson(sites):
    features = [
        {
            "type": "Feature",
            "properties": {"name": n},
            "geometry": {"type": "Point", "coordinates": xy},
        }
        for n, *xy in sites
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "semicolons.csv"),
        (
            "Spring list\n\n" + CLEAN.replace("longitude,latitude", " LON ,Lat") + ",,\n",
            "title.csv",
        ),
        (geojson(SITES), "sites.geojson"),
    ],
    ids=["semicolons", "title", "geojson"],
)
def test_files_as_people_save_them(score, tmp_path, text, name):
    score(CLEAN)
    clean = read(tmp_path)
    assert score(text, name).exit_code == 0
    pd.testing.assert_frame_equal(read(tmp_path), clean, check_like=True)


def test_an_earlier_result_can_be_scored_again(score, tmp_path):
    score(CLEAN)
    score((tmp_path / "out/sites/sites.csv").read_text())
    assert list(read(tmp_path).input_expected) == list(read(tmp_path).expected)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (CLEAN.replace("longitude,latitude", "latitude,longitude"), "a.csv", "are swapped"),
        (CLEAN + "one,40.67,-73.95\n", "a.csv", "line 5: latitude and longitude are swapped"),
        (geojson([(n, y, x) for n, x, y in SITES]), "a.geojson", "swapped"),
        (
            geojson([*SITES, ("one", 40.67, -73.95)]),
            "a.geojson",
            "feature 4: latitude and longitude",
        ),
        (CLEAN + "one,73.95,40.67\n", "a.csv", "west negative"),
        (CLEAN + "one,,\n", "a.csv", "line 5: the position is missing"),
        ("name,longitude,latitude\n", "a.csv", "0 candidates"),
        ("name,address\nA,1 Main St\n", "a.csv", "no column for longitude"),
    ],
    ids=range(8),
)
def test_bad_candidates_are_named(score, text, name, message):
    outcome = score(text, name)
    assert outcome.exit_code == 65
    assert message in outcome.output


def test_a_sites_own_capacity_counts(tmp_path):
    config = {"trips": "simulated", "stations": "unread.json", "cache": tmp_path / "cache"}
    config |= {"window": {"date": "2019-06-30"}, "model": {"covariates": ["capacity"]}}
    (tmp_path / "c.csv").write_text(
        "lon,lat,docks\n-73.99,40.74,19\n-73.99,40.74,\n-73.99,40.74,70"
    )
    small, unknown, large = run_sites(config, tmp_path / "c.csv", out=tmp_path / "o").sites.expected
    assert small < unknown < large
