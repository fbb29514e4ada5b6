"""Real processes: local workers, a Dask cluster, and kills."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from benchmarks.batch_kills import kill_repeatedly
from pipeline.batch.workers import WORKER_DIED, start_workers
from pipeline.errors import ConfigError
from tests.batch.town import Town, outputs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """With four reports already made in one process."""
    town = Town(tmp_path_factory.mktemp("town"))
    town.publish("2024-03-01", "2024-03-09")
    town.schedule("2024-03-01", "2024-03-04")
    assert town.states() == ["made"] * 4
    return town


@contextmanager
def running(command):
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(find, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def maker(out, processes):
    """The process that is in the middle of a report, if any is."""
    busy = (p for p in processes if any(f"{out}/.batch/20" in f.path for f in p.open_files()))
    return next(busy, None)


def test_two_workers_in_another_order_give_the_same_bytes(town, tmp_path):
    town.schedule("2024-03-03", "2024-03-04")
    town.run(out=tmp_path)
    town.schedule("2024-03-01", "2024-03-04")
    assert town.states(out=tmp_path, workers=2) == ["made"] * 2 + ["current"] * 2
    assert outputs(tmp_path) == outputs(town.out)


def test_a_local_worker_that_dies_costs_nothing(town, tmp_path):
    with running(town.command("--out", tmp_path, "--workers", 2)) as batch:
        wait_for(lambda: maker(tmp_path, psutil.Process(batch.pid).children())).kill()
        assert batch.wait(120) == 0
    assert outputs(tmp_path) == outputs(town.out)


def test_a_task_that_kills_its_worker_fails_alone(tmp_path):
    def halve(number):
        return os._exit(9) if number == 4 else number // 2

    with start_workers(2, None, tmp_path) as workers:
        assert dict(workers(halve, [2, 4, 6, 8, 10])) == {0: 1, 1: WORKER_DIED, 2: 3, 3: 4, 4: 5}


def test_workers_die_with_their_run(town, tmp_path):
    with running(town.command("--out", tmp_path, "--workers", 2)) as batch:
        wait_for(lambda: maker(tmp_path, psutil.Process(batch.pid).children()))
        workers = psutil.Process(batch.pid).children()
        os.kill(batch.pid, signal.SIGKILL)

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_for(lambda: all(map(has_ended, workers)), 20)


@contextmanager
def cluster(folder, workers, scheduler_start=""):
    """Its address and its workers, all on loopback. `scheduler_start` is code to run there."""
    address_file = folder / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", address_file]
    scheduler = f"{scheduler_start}\nfrom dask.__main__ import main; main()"
    worker = [sys.executable, "-m", "dask", "worker", *local, "--nthreads", "1", "--no-nanny"]
    with ExitStack() as stack:
        stack.enter_context(
            running([sys.executable, "-c", scheduler, "scheduler", "--port", "0", *local])
        )
        text = wait_for(lambda: address_file.exists() and address_file.read_text())
        started = [stack.enter_context(running(worker)) for _ in range(workers)]
        yield json.loads(text)["address"], [psutil.Process(one.pid) for one in started]


def test_a_dask_cluster_that_loses_a_worker(town, tmp_path):
    out = tmp_path / "out"
    with cluster(tmp_path, 2) as (address, workers):
        with running(town.command("--out", out, "--scheduler", address)) as batch:
            wait_for(lambda: list(out.glob("2024-*")))
            wait_for(lambda: maker(out, workers)).kill()
            assert batch.wait(180) == 0
        assert outputs(out) == outputs(town.out)

        with start_workers(1, address, out) as pool:
            ((_, failure),) = pool(int, ["not a number"])
        assert "ValueError: invalid literal" in failure.message and "died" not in failure.message
        unseen = start_workers(1, address, out / "elsewhere")
        with unseen as pool, pytest.raises(ConfigError, match="at that same path"):
            list(pool(int, ["1"]))


def test_a_dask_scheduler_that_lacks_the_package_is_named(town, tmp_path):
    without = cluster(tmp_path, 1, "import sys; sys.modules['pipeline'] = None")
    with without as (address, _), pytest.raises(ConfigError, match="scheduler needs version"):
        town.run(out=tmp_path / "out", scheduler=address)


def test_a_bad_scheduler_address(town, tmp_path):
    with pytest.raises(ConfigError, match="HOST:PORT"):
        town.run(out=tmp_path, scheduler="pigeon://127.0.0.1:1")


def test_a_few_kills_at_random_moments(tmp_path):
    assert kill_repeatedly(tmp_path, kills=3, days=2)["kills"] == 3
