import os
import subprocess
import sys
import time
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from pipeline.errors import TryLater
from pipeline.ingest import build, cache, delimited, parts, store
from pipeline.ingest.cache import clear_cache, code_in, list_cache
from pipeline.ingest.sources import find_files
from tests.ingest.made import (
    MORNING,
    NOWHERE,
    B,
    Dock,
    by_id,
    load,
    modern,
    morning,
    ride,
    write,
    zipped,
)

TEXT = modern(morning())
DAY = [date(2024, 3, 19)]
SCRIPT = """
import sys
from pathlib import Path
from tests.ingest.made import ends, read
{before}
print(ends(read([sys.argv[1]], Path(sys.argv[2])))["6140.05"], *sorted(sys.modules))
"""


def start(folder, before=""):
    command = [sys.executable, "-c", SCRIPT.format(before=before), folder / "in", folder / "cache"]
    root = Path(__file__).parents[2]
    return subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True)


def output(process):
    return process.communicate(timeout=120)[0].split()


@pytest.fixture
def builds(monkeypatch):
    sources, real = [], build.build
    monkeypatch.setattr(build, "build", lambda *given: (sources.append(given[0]), real(*given))[1])
    return sources


def test_a_file_is_parsed_once_for_each_reader_and_setting(tmp_path, builds, monkeypatch):
    load(tmp_path, TEXT)
    assert (by_id(load(tmp_path, {})), len(builds)) == (MORNING, 1)
    load(tmp_path, {}, date_order="day-first")
    monkeypatch.setattr(cache, "_reader_version", lambda: "next")
    load(tmp_path, {})
    assert len(builds) == 3


def test_a_change_that_keeps_size_and_date_is_noticed_and_replaces_the_old_rows(tmp_path):
    load(tmp_path, TEXT)
    path = tmp_path / "in/trips.csv"
    before = path.stat()
    path.write_text(TEXT.replace(B.id, "6140.06"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert by_id(load(tmp_path, {}))["6140.06"] == 6
    assert len(list_cache(tmp_path / "cache")) == 1


def test_a_file_that_changes_while_it_is_read_is_not_cached(tmp_path, monkeypatch):
    real = build.build
    monkeypatch.setattr(build, "build", lambda *given: (real(*given), given[0].write_text("x")))
    with pytest.raises(TryLater, match="changed while"):
        load(tmp_path, TEXT)
    assert not list_cache(tmp_path / "cache")


@pytest.mark.parametrize("name", ["rides", "visits", "docks", "hours", "contents", "overlaps"])
def test_damage_anywhere_is_rebuilt(tmp_path, name):
    def tables(trips):
        return [t.to_csv() for t in (trips.rides(), trips.visits(), trips.docks, trips.hours)]

    held = load(tmp_path, {"a.csv": TEXT, "b.csv": modern(morning()[:5])})
    path = max((tmp_path / "cache/rides").rglob(f"*{name}*"), key=lambda p: p.stat().st_size)
    good, expected = path.read_bytes(), tables(held)
    places = range(0, len(good), len(good) // 5)
    flips = [good[:n] + bytes([good[n] ^ 64]) + good[n + 1 :] for n in places]
    for damaged in (b"", good[:-9], bytes(len(good)), *flips):
        path.write_bytes(damaged)
        assert tables(load(tmp_path, {})) == expected
    clear_cache(tmp_path / "cache")
    assert by_id(held) == MORNING


def test_the_entry_is_the_same_however_threads_take_turns(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "HEAD_BYTES", 1000)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)
    docks = [Dock(str(n), f"Dock {n}") for n in range(400)]
    rides = [replace(one, to=dock) for one, dock in zip(morning(rides=400), docks, strict=True)]
    write(
        tmp_path / "in", {"a.zip": zipped({"1.csv": modern(rides[:200]), "2.csv": modern(rides)})}
    )
    entries = set()
    for threads in (1, 8):
        for module in (build, parts):
            monkeypatch.setattr(module, "threads", lambda count=threads: count)
        load(tmp_path, {})
        entries.add(tuple(p.read_bytes() for p in sorted(tmp_path.glob("cache/rides/*/*"))))
        clear_cache(tmp_path / "cache")
    assert len(entries) == 1


def test_concurrent_runs_parse_once(tmp_path):
    write(tmp_path / "in", {"a.csv": modern(morning(rides=4000))})
    outputs = [output(process) for process in [start(tmp_path) for _ in range(2)]]
    assert [words[0] for words in outputs] == ["2000"] * 2
    assert sum("pipeline.ingest.build" in words for words in outputs) == 1


def test_a_killed_run_leaves_nothing_that_the_next_believes(tmp_path):
    write(tmp_path / "in", {"a.csv": TEXT})
    stall = "import time, pipeline.ingest.build as b; b.write_note = lambda *_: time.sleep(99)"
    with start(tmp_path, stall) as process:
        while process.poll() is None and not list(tmp_path.glob("cache/rides/*.scratch/*/rides*")):
            time.sleep(0.02)
        process.kill()
    assert [entry.description for entry in list_cache(tmp_path / "cache")] == ["an unfinished read"]
    assert by_id(load(tmp_path, {})) == MORNING
    assert [entry.path.suffix for entry in list_cache(tmp_path / "cache")] == [".trips"]


def test_clearing_removes_only_what_we_wrote(tmp_path):
    cache = tmp_path / "cache"
    download = "downloads/citibike/2024-03/0123456789ab/202403-citibike-tripdata.zip"
    theirs = {f"{folder}/mine.csv": "x" for folder in (".", "rides", "simulated", "downloads")}
    write(cache, theirs | {download: "zip"})
    load(tmp_path, TEXT)
    find_files(["simulated"], DAY, cache, NOWHERE)
    assert [entry.kind for entry in list_cache(cache)] == ["rides", "simulated", "downloads"]
    assert [entry.kind for entry in clear_cache(cache)] == ["rides", "simulated"]
    assert [entry.path for entry in clear_cache(cache, downloads=True)] == [cache / download]
    assert not list_cache(cache)
    assert all((cache / name).exists() for name in theirs)


def test_files_of_an_outdated_format_go_at_the_next_read(tmp_path):
    old = {f"rides/{'a' * 16}-{'b' * 16}.{suffix}": "x" for suffix in ("rides", "repeats")}
    write(tmp_path / "cache", old | {"rides/mine.rides": "x"})
    assert len(list_cache(tmp_path / "cache")) == 2
    load(tmp_path, TEXT)
    assert [path.name for path in tmp_path.glob("cache/rides/*.r*")] == ["mine.rides"]


def test_only_a_change_to_the_code_changes_the_readers_version():
    code = 'def f():\n    """Why."""\n    # How.\n    return "#n/a"  # What.\n'
    assert code_in(code) == code_in('def f():\n\n    return "#n/a"\n')
    assert code_in(code) != code_in(code.replace("n/a", "na"))


def test_a_window_reads_only_its_days_and_the_rides_that_run_into_them(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "STRETCH_ROWS", 12)
    rides = [one for day in (18, 19, 20) for one in morning(f"2024-03-{day}")]
    trips, rows, real = load(tmp_path, modern([*rides, ride("2024-03-18 23:55")])), [], store._read
    monkeypatch.setattr(store, "_read", lambda *given: (rows.append(given[2]), real(*given))[1])
    assert [len(trips.rides(DAY))] == rows == [13]
