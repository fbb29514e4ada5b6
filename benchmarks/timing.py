"""Time and peak memory of one job, each run in a new process."""

import multiprocessing
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.inputs import ROOT

REPEATS = int(os.environ.get("BENCHMARK_REPEATS", 3))


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.3g} s, {self.megabytes:,.0f} MB"


def middle(costs):
    return Cost(*map(median, zip(*costs, strict=True)))


def command(*arguments, before=lambda: None, status=0, repeats=REPEATS, env=None):
    """A whole Python command, imports and all. Memory is that of its largest process."""

    def once():
        before()
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=ROOT,
            env=os.environ | (env or {}),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        errors = process.stderr.read().decode()
        _, ended, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(ended) != status:
            raise RuntimeError(errors)
        return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)

    return middle(once() for _ in range(repeats))


def call(prepare, *arguments, repeats=REPEATS):
    """`prepare` does the imports and set-up, and returns the function to time."""
    return middle(apart(_timed, prepare, *arguments) for _ in range(repeats))


def apart(function, *arguments):
    """In a new process, so that this one stays small and no cache carries over."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _off_the_tables) as pool:
        return pool.submit(function, *arguments).result()


def _off_the_tables():
    """What the peers print goes to standard error."""
    os.dup2(2, 1)


def _timed(prepare, *arguments):
    job = prepare(*arguments)
    started = time.perf_counter()
    job()
    seconds = time.perf_counter() - started
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return Cost(seconds, int(kilobytes) / 1024)


def heading(title):
    print(f"\n### {title}\n\n| Work | Ours | Beside | Ratio |\n|---|---|---|---|")


def faster(work, ours, name, theirs):
    gain = theirs.seconds / ours.seconds
    ratio = f"{gain:.1f}x faster" if gain >= 1 else f"{1 / gain:.1f}x slower"
    row(work, ours, f"{name}: {theirs}", ratio)


def scales(work, ours, name, smaller):
    row(work, ours, f"{name}: {smaller}", f"{ours.seconds / smaller.seconds:.2f}x the time")


def row(work, ours, beside="", ratio=""):
    print(f"| {work} | {ours} | {beside} | {ratio} |", flush=True)
