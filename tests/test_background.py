"""Each in a process of its own: the test runner has threads, beside which nothing is forked."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.geo.layers import DATA
from tests.towns import command, hill_town

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)
SCRIPT = """
import logging, os, signal
from pipeline.background import side_by_side
from pipeline.errors import DataError, PipelineError
from pipeline.progress import log

logging.basicConfig(format="%(message)s from %(process)d")

def refuse():
    log.warning("said")
    raise DataError("refused")

print(len(set(side_by_side([os.getpid] * 3))))
for task in (refuse, lambda: os.kill(os.getpid(), signal.SIGKILL)):
    try:
        side_by_side([int, task])
    except PipelineError as error:
        print(error.exit_status)
"""


def python(*arguments, threads):
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    options = {"env": environment, "cwd": Path(__file__).parents[1], "text": True, "check": True}
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, **options)


def test_results_warnings_errors_and_deaths_come_back():
    done = python("-c", SCRIPT, threads=2)
    assert done.stdout.split() == ["3", "65", "1"]
    assert done.stderr.count("said from") == 1


def test_a_second_core_changes_no_byte(tmp_path):
    config = hill_town(tmp_path, 60, areas=str(DATA / "borough.parquet"))
    config["map"]["hourly"] = True
    command("run", config)
    python("-m", "pipeline", "run", tmp_path / "job.yaml", "--out", tmp_path / "two", threads=2)
    one, two = ({p.name: p.read_bytes() for p in (tmp_path / n).iterdir()} for n in ("out", "two"))
    assert one.keys() == two.keys()
    assert {name for name in one if one[name] != two[name]} == {"manifest.json"}
