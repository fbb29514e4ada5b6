import json

import geopandas
import pandas as pd
import pytest

from pipeline.run import run_plan, run_sites
from tests.browser import opened

HOSTILE = "=1+1 <img src=x onerror=alert(1)> $x^$"


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return {
        "trips": "simulated",
        "window": {"date": "2019-06-30", "start": "08:00", "end": "12:00"},
        "model": {"likelihood": "log-normal"},
        "map": {"cells": 10_000},
        "cache": tmp_path_factory.mktemp("cache"),
    }


def test_a_plan_and_scores_of_its_sites_share_a_folder(config, tmp_path):
    pledged = pd.DataFrame({"name": [HOSTILE], "lon": [-73.9904], "lat": [40.7359]})
    run_plan(config, 5, goal="residents", include=pledged, out=tmp_path)
    run_sites(config, tmp_path / "plan.csv", out=tmp_path)
    plan, sites = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("plan", "sites"))
    assert plan.name[0] == f"'{HOSTILE}" and (plan.source == "Simulated trips").all()
    assert plan.new_residents[0] == 0 and (plan.new_residents[1:] > 5000).all()
    assert sites.expected.to_numpy() == pytest.approx(plan.expected_alone, rel=0.02)
    assert sites.diverted_rides[0] > 0.9 * sites.expected[0]
    assert geopandas.read_file(tmp_path / "plan.geojson").geometry.x.tolist() == pytest.approx(
        plan.longitude
    )
    lost = pd.read_csv(tmp_path / "neighbours.csv").rides_lost.sum()
    assert lost == pytest.approx(plan.diverted_rides.sum(), abs=0.1)
    manifest = json.loads((tmp_path / "manifest.json").read_text())["plan"]
    assert manifest["new_residents"] == plan.new_residents.sum()
    assert manifest["diversion"]["source"].startswith("New York")
    with opened(tmp_path / "plan.html", 390) as page:
        text = page.inner_text("body")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        with page.expect_download() as download:
            page.click("a[download='neighbours.csv']")
        assert download.value.path().read_text("utf-8-sig") == (
            tmp_path / "neighbours.csv"
        ).read_text("utf-8-sig")
    for words in (
        HOSTILE,
        "Simulated",
        "New York's values",
        "short run",
        "full docks",
        f"{plan.new_residents.sum():,}",
    ):
        assert words in text
