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
FAILURES = """
import logging, os, signal
from pipeline.background import side_by_side
from pipeline.errors import DataError, PipelineError
from pipeline.progress import log

logging.basicConfig(format="%(message)s from %(process)d")
parent = os.getpid()

def refuse():
    log.warning("said")
    raise DataError("refused")

for task in (refuse, lambda: os.kill(os.getpid(), signal.SIGKILL)):
    has_begun = os.pipe()
    def in_a_child():
        if os.getpid() == parent:
            return os.read(has_begun[0], 1)
        os.write(has_begun[1], b"1")
        task()
    try:
        side_by_side([in_a_child] * 2)
    except PipelineError as error:
        print(error.exit_status)
"""
RESULTS = """
import os, time
from functools import partial
import numpy as np
from pipeline.background import in_background, side_by_side

def slow(number):
    time.sleep(0.002)
    return number, os.getpid()

numbers, processes = zip(*side_by_side([partial(slow, number) for number in range(300)]))
print(numbers == tuple(range(300)), len(set(processes)) > 1)

square = np.arange(35.0).reshape(5, 7)
arrays = [np.arange(3, dtype="u1"), square, square.T, square[::2, ::3], np.empty((0, 4))]
with in_background(lambda: arrays) as result:
    back = result()
print(all(map(np.array_equal, back, arrays)))
print(all(array.flags.aligned and array.flags.writeable for array in back))
"""


def python(*arguments, threads):
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    options = {"env": environment, "cwd": Path(__file__).parents[1], "text": True, "check": True}
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, **options)


def test_results_come_back_in_order_and_arrays_whole():
    assert python("-c", RESULTS, threads=2).stdout.split() == ["True"] * 4


def test_warnings_errors_and_deaths_come_back():
    done = python("-c", FAILURES, threads=2)
    assert done.stdout.split() == ["65", "1"]
    assert done.stderr.count("said from") == 1


def test_a_second_core_changes_no_byte(tmp_path):
    config = hill_town(tmp_path, 60, areas=str(DATA / "borough.parquet"))
    config["map"]["hourly"] = True
    command("run", config)
    python("-m", "pipeline", "run", tmp_path / "job.yaml", "--out", tmp_path / "two", threads=2)
    one, two = ({p.name: p.read_bytes() for p in (tmp_path / n).iterdir()} for n in ("out", "two"))
    assert one.keys() == two.keys()
    assert {name for name in one if one[name] != two[name]} == {"manifest.json"}
