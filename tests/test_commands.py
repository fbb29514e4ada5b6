import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from click.testing import CliRunner
from matplotlib.figure import Figure
from PIL import Image

from pipeline import outputs
from pipeline.cli.commands import main
from pipeline.run import run
from tests.towns import DAY, command, hill_town, scatter, settings

ROOT = Path(__file__).parents[1]
ALWAYS = {"mean.png", "variance.png", "sample.png", "stations.csv", "surface.tif", "report.html"}


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def simulated_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("name", ["june30", "june30-citibike", "textbook", "siting"])
def test_shipped_configs_run_on_simulated_trips_and_say_so(tmp_path, simulated_cache, name):
    options = "--trips", "simulated", "--out", tmp_path, "--cache", simulated_cache
    outcome = invoke("run", ROOT / f"configs/{name}.yaml", *options)
    assert outcome.exit_code == 0
    assert "--trips FILE" in outcome.stdout and "june30-citibike.yaml" in outcome.stdout
    files = contents(tmp_path)
    assert files.keys() >= ALWAYS
    assert [name for name, content in files.items() if b"Simulated trips" not in content] == []


def test_outputs_agree_with_each_other(tmp_path):
    config = hill_town(tmp_path, threshold=10)
    config["map"] |= {"formats": ["svg", "pdf"], "quantiles": [0.9], "cells": 40_000}
    result, out = run(config), tmp_path / "out"
    stations, manifest = (
        pd.read_csv(out / "stations.csv"),
        json.loads((out / "manifest.json").read_text()),
    )
    assert list(stations)[:5] == ["station_id", "name", "longitude", "latitude", "count"]
    assert {*manifest["files"], "manifest.json"} == contents(out).keys()
    assert {"mean.svg", "mean.pdf", "p90.png", "chance.png", "overview.png"} <= set(
        manifest["files"]
    )
    assert manifest["window"]["rides"] == stations["count"].sum()
    assert list(result.stations["count"]) == list(stations["count"])
    assert result.stations.crs == "EPSG:4326" and isinstance(result.figures["mean"], Figure)
    with rasterio.open(out / "surface.tif") as raster:
        assert raster.descriptions[:3] == ("mean", "variance", "sample")
        points = result.stations.to_crs(raster.crs).get_coordinates().to_numpy()
        at_stations = np.array(list(raster.sample(points)))
    assert at_stations[:, 0] == pytest.approx(stations["mean"], abs=0.05)


def test_a_rerun_is_identical_and_removes_only_its_own_files(tmp_path):
    config, out = hill_town(tmp_path), tmp_path / "out"
    run(config | {"threshold": 5})
    (out / "notes.txt").write_text("mine")
    run(config)
    first = contents(out)
    run(config)
    assert "chance.png" not in first and first["notes.txt"] == b"mine"
    assert {name for name, content in contents(out).items() if content != first[name]} <= {
        "manifest.json"
    }


def test_a_failed_run_leaves_the_earlier_outputs(tmp_path, monkeypatch):
    config = hill_town(tmp_path)
    command("run", config)
    before = contents(tmp_path / "out")

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setitem(outputs.RUN_OUTPUTS, "raster", full_disk)
    outcome = command("run", config | {"measure": "departures"})
    assert (outcome.exit_code, contents(tmp_path / "out")) == (1, before)
    assert "No space left" in outcome.stderr


@pytest.mark.parametrize(
    ("changes", "arguments", "status", "message"),
    [
        ({"colour": "red"}, (), 2, "unknown key"),
        ({}, ("--date", "someday"), 2, "YYYY-MM-DD"),
        ({}, ("--trips", "missing.csv"), 2, "missing.csv"),
        ({}, ("--date", "2024-06-20"), 65, "2024-05-15"),
        (
            {"download": {"url": "http://127.0.0.1:9/", "retries": 0}},
            ("--trips", "citibike"),
            75,
            "127.0.0.1",
        ),
    ],
)
def test_exit_statuses(tmp_path, changes, arguments, status, message):
    outcome = command("run", hill_town(tmp_path) | changes, *arguments)
    assert (outcome.exit_code, (tmp_path / "out").exists()) == (status, False)
    assert message in outcome.stderr


def test_names_stay_text(tmp_path):
    names = ["=cmd|' /C calc'!A0", "$\\frac$ & <b>", "@home", *(f"Dock {n}" for n in range(9))]
    config = settings(tmp_path, scatter(12), range(12, 0, -1), names)
    config["map"]["title"] = "$\\oops{$"
    assert command("run", config).exit_code == 0
    written = set(pd.read_csv(tmp_path / "out/stations.csv").name)
    assert {f"'{names[0]}", names[1], "'@home"} <= written
    assert "$\\oops{$" in Image.open(tmp_path / "out/mean.png").info["Title"]


def test_keys_stay_out_of_the_manifest_and_the_log(tmp_path):
    config = hill_town(tmp_path, download={"url": "http://me:SECRET@127.0.0.1:9/"})
    config["map"]["tiles"] = "http://127.0.0.1:9/{z}/{x}/{y}.png?key=SECRET"
    outcome = command("run", config)
    assert outcome.exit_code == 0 and "No base map" in outcome.stderr
    assert "SECRET" not in outcome.output
    assert not any(b"SECRET" in content for content in contents(tmp_path / "out").values())


def test_inspect_and_cache(tmp_path):
    trips, cache = hill_town(tmp_path)["trips"], tmp_path / "cache"
    output = invoke("inspect", trips, "--cache", cache).stdout
    assert f"Rows read: {len(pd.read_csv(trips)):,}" in output
    assert "Stations: 150" in output and "2024-05-15" in output
    assert "trips.csv" in invoke("cache", "--cache", cache).stdout
    invoke("cache", "--clear", "--cache", cache)
    assert "trips.csv" not in invoke("cache", "--cache", cache).stdout


def test_init_keeps_a_users_edits(tmp_path):
    invoke("init", tmp_path)
    assert contents(tmp_path / "configs") == contents(ROOT / "configs")
    (tmp_path / "configs/june30.yaml").write_text("mine")
    invoke("init", tmp_path)
    assert (tmp_path / "configs/june30.yaml").read_text() == "mine"


def imported_by(*arguments):
    process = [sys.executable, "-X", "importtime", "-m", "pipeline", *map(str, arguments)]
    trace = subprocess.run(process, capture_output=True, text=True, cwd=ROOT).stderr
    return {line.rpartition("|")[2].strip() for line in trace.splitlines()}


def test_help_and_config_errors_load_no_numpy(tmp_path):
    (tmp_path / "bad.yaml").write_text("trips: simulated\nwindw: 1")
    assert not {"numpy", "pydantic"} & imported_by("--help")
    assert {"numpy", "pydantic"} & imported_by("run", tmp_path / "bad.yaml") == {"pydantic"}


def test_a_one_off_map_needs_no_config(tmp_path):
    config = hill_town(tmp_path, 30)
    expected = run(config).stations["count"].tolist()
    window = "--date", DAY, "--start", "8:00", "--end", "12:00", "--cache", config["cache"]
    for n, trips in enumerate([("--trips", config["trips"]), (config["trips"],)]):
        assert invoke("run", *trips, *window, "--out", tmp_path / str(n)).exit_code == 0
        assert pd.read_csv(tmp_path / f"{n}/stations.csv")["count"].tolist() == expected
    assert "--trips FILE" in invoke("run").stderr
    assert "--date" in invoke("run", config["trips"]).stderr


@pytest.mark.parametrize("encoding", ["cp437", "ascii", "cp932"])
def test_output_in_a_legacy_code_page(tmp_path, encoding):
    config = hill_town(tmp_path, 12)
    process = [sys.executable, "-m", "pipeline", "inspect", config["trips"] + "–따릉이.csv"]
    Path(config["trips"]).rename(process[-1])
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    done = subprocess.run([*process, "--cache", tmp_path], capture_output=True, env=environment)
    assert done.returncode == 0 and b"Stations: 12" in done.stdout


def test_sites_and_plans_leave_a_runs_files_and_their_own_inputs(tmp_path):
    config, out = hill_town(tmp_path, 40), tmp_path / "out"
    command("run", config)
    before = contents(out)
    (tmp_path / "new.csv").write_text("name,lon,lat\nMiddle,-73.95,40.67\nEdge,-73.97,40.66\n")
    assert command("sites", config, tmp_path / "new.csv", "--out", out).exit_code == 0
    assert command("plan", config, "--add", 2, "--out", out).exit_code == 0
    assert before.items() <= contents(out).items()
    assert list(pd.read_csv(out / "plan.csv")["order"]) == [1, 2]
    scored = contents(out)["sites.csv"]
    assert command("sites", config, out / "sites.csv", "--out", out).exit_code == 2
    assert contents(out)["sites.csv"] == scored
    assert "--add N" in command("plan", config).stderr
