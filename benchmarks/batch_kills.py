"""Kill `batch` at random moments, and check that nothing is ever lost or half-written.

    python -m benchmarks.batch_kills [KILLS]

Two configs take turns on simulated trips, so kills land on first makes and on remakes. After each
kill every published report must equal an undisturbed run's, under one config or the other, once any
half-made swap is undone as the next run would undo it. When a run survives, the whole output folder
must.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from pipeline.batch.last_run import NO_INDEX, NOTICE
from pipeline.publish import tidy

Files = dict[str, bytes]
ABOUT_THE_RUN = ("summary.json", ".batch/inventory.parquet")


def kill_repeatedly(folder: Path, kills: int, days: int = 4) -> Counter[str]:
    rng, tally = random.Random(6), Counter[str]()
    out, configs = folder / "out", [write_config(folder, seed, days) for seed in (0, 1)]
    references, seconds = zip(*(undisturbed(config, out) for config in configs), strict=True)
    turn = 0
    while tally["kills"] < kills:
        if turn % 2 == 0:  # from cold
            shutil.rmtree(out, ignore_errors=True)
            shutil.rmtree(folder / "cache" / "rides")
        while True:
            published = set(reports(read(out)))
            moment = rng.uniform(0.05, 0.8) * min(seconds) if tally["kills"] < kills else None
            if run(configs[turn % 2], rng.choice((1, 2)), moment, rng.random() < 0.5):
                break
            tally["kills"] += 1
            tally["kills that left work in hand"] += any(out.rglob(".publishing"))
            for lock in list(out.glob("*/.publishing.lock")):
                tidy(lock.parent)
            tally["reports checked"] += check(read(out), references, published)
        assert read(out) == references[turn % 2], "the outputs differ from an undisturbed run's"
        tally["finished runs equal to undisturbed ones"] += 1
        turn += 1
    return tally


def write_config(folder: Path, seed: int, days: int) -> Path:
    config = {
        "trips": "simulated",
        "schedule": {"every": "day", "from": "2024-03-01", "to": f"2024-03-{days:02}"},
        "window": {"start": "08:00", "end": "12:00"},
        "map": {"cells": 2000, "dpi": 40},
        "seed": seed,
        "output": "out",
        "cache": "cache",
    }
    path = folder / f"seed{seed}.yaml"
    path.write_text(json.dumps(config))
    return path


def undisturbed(config: Path, out: Path) -> tuple[Files, float]:
    shutil.rmtree(out, ignore_errors=True)
    started = time.monotonic()
    run(config, 1, None, False)
    return read(out), time.monotonic() - started


def run(config: Path, workers: int, kill_after_s: float | None, workers_too: bool) -> bool:
    """Whether the run finished."""
    command = [sys.executable, "-m", "pipeline", "batch", config, "--workers", str(workers)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
    ) as process:
        try:
            said, _ = process.communicate(timeout=kill_after_s)
        except subprocess.TimeoutExpired:
            (os.killpg if workers_too else os.kill)(process.pid, signal.SIGKILL)
            process.communicate()  # until the last worker has gone
            return False
    assert process.returncode == 0, said.decode()
    return True


def read(out: Path) -> Files:
    """All files, hidden ones too, less the two that describe the run itself, and the timings."""
    files = {p.relative_to(out).as_posix(): p.read_bytes() for p in out.rglob("*") if p.is_file()}
    for name in files:
        if name.endswith("/manifest.json") and "/." not in f"/{name}":
            files[name] = json.dumps(json.loads(files[name]) | {"timings_s": None}).encode()
        elif name == "index.html":
            files[name] = NOTICE.sub(b"", files[name])
    return {name: data for name, data in files.items() if name not in ABOUT_THE_RUN}


def reports(files: Files) -> dict[str, Files]:
    found: dict[str, Files] = {}
    for name, data in files.items():
        folder, _, file = name.partition("/")
        if file and "/." not in f"/{name}" and folder != "index-files":
            found.setdefault(folder, {})[file] = data
    return found


def check(files: Files, references: tuple[Files, ...], published: set[str]) -> int:
    found = reports(files)
    assert published <= found.keys(), "a published report was lost"
    for name, report in found.items():
        assert any(report == reports(other)[name] for other in references), f"{name} is not whole"
    for name in files.keys() & {"index.html", "counts.csv"}:
        wholes = [NO_INDEX, *(other[name] for other in references)]
        assert files[name] in wholes, f"{name} is not whole"
    return len(found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = kill_repeatedly(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 50)
    for what, number in results.items():
        print(f"{number:5} {what}")
