import json
import os
import subprocess
import sys
import time
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path

import pytest
from pipeline.ingest.reader import blocks, build, parts

from pipeline.errors import ConfigError, DataError, TryLater
from pipeline.ingest.cache import clear_cache, list_cache
from pipeline.ingest.sources import find_files
from pipeline.ingest.store import stored
from tests.ingest.made import (
    MORNING,
    NOWHERE,
    B,
    Dock,
    by_id,
    load,
    modern,
    morning,
    read,
    write,
    zipped,
)
from tests.ingest.test_archives import parquet

TEXT = modern(morning())
DAY = [date(2024, 3, 19)]
SCRIPT = """
import sys
from pathlib import Path
from tests.ingest.made import by_id, read
{before}
print(by_id(read([sys.argv[1]], Path(sys.argv[2])))["6140.05"], *sorted(sys.modules))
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
    monkeypatch.setattr(build, "build", lambda *given: (sources.append(given[0]), real(*given)))
    return sources


def test_a_file_is_parsed_once_for_each_reader_and_setting(tmp_path, builds, monkeypatch):
    load(tmp_path, TEXT)
    assert (by_id(load(tmp_path, {})), len(builds)) == (MORNING, 1)
    load(tmp_path, {}, date_order="day-first")
    monkeypatch.setattr(stored, "_reader_version", lambda: "next")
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


@pytest.mark.parametrize("suffix", [".rides", ".repeats"])
def test_damage_anywhere_is_rebuilt(tmp_path, suffix):
    held = load(tmp_path, {"a.csv": TEXT, "b.csv": modern(morning()[:5])})
    path = max((tmp_path / "cache/rides").glob(f"*{suffix}"), key=lambda p: p.stat().st_size)
    good = path.read_bytes()
    flips = [good[:n] + bytes([good[n] ^ 64]) + good[n + 1 :] for n in range(0, len(good), 37)]
    for damaged in (b"", good[:-9], bytes(len(good)), *flips):
        path.write_bytes(damaged)
        assert by_id(load(tmp_path, {})) == MORNING
    clear_cache(tmp_path / "cache")
    assert by_id(held) == MORNING


def test_the_entry_is_the_same_however_threads_take_turns(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "HEAD_BYTES", 1000)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)
    docks = [Dock(str(n), f"Dock {n}") for n in range(400)]
    rides = [replace(one, to=dock) for one, dock in zip(morning(rides=400), docks, strict=True)]
    write(
        tmp_path / "in", {"a.zip": zipped({"1.csv": modern(rides[:200]), "2.csv": modern(rides)})}
    )
    entries = set()
    for threads in (1, 8):
        monkeypatch.setattr(build, "THREADS", threads)
        monkeypatch.setattr(parts, "THREADS", threads)
        entries.add(load(tmp_path, {}).shelf.files[0].path.read_bytes())
        clear_cache(tmp_path / "cache")
    assert len(entries) == 1


def test_concurrent_runs_parse_once(tmp_path):
    write(tmp_path / "in", {"a.csv": modern(morning(rides=4000))})
    outputs = [output(process) for process in [start(tmp_path) for _ in range(3)]]
    assert [words[0] for words in outputs] == ["2000"] * 3
    assert sum("pyarrow" in words for words in outputs) == 1


def test_a_killed_run_leaves_nothing_that_the_next_believes(tmp_path):
    write(tmp_path / "in", {"a.csv": TEXT})
    stall = (
        "import time, pipeline.ingest.reader.build as b; b.write_index = lambda *_: time.sleep(99)"
    )
    with start(tmp_path, stall) as process:
        while process.poll() is None and not list(tmp_path.glob("cache/rides/*.scratch/*.rides")):
            time.sleep(0.02)
        process.kill()
    assert [entry.description for entry in list_cache(tmp_path / "cache")] == ["an unfinished read"]
    assert by_id(load(tmp_path, {})) == MORNING
    assert [entry.path.suffix for entry in list_cache(tmp_path / "cache")] == [".rides"]


def test_no_read_imports_pandas_and_a_warm_one_needs_no_pyarrow(tmp_path):
    odd = modern(morning("2024-03-20"), lambda t: f"{t:%m/%d/%Y %H:%M}") + "bad\n" + "x," * 12
    files = {"a.csv": TEXT, "b.csv": odd, "c.parquet": parquet(modern(morning("2024-03-21")))}
    write(tmp_path / "in", files)
    cold, warm = output(start(tmp_path)), output(start(tmp_path))
    assert cold[0] == warm[0] == "6"
    assert "pyarrow" in cold and "pandas" not in cold
    assert not {"pyarrow", "pandas"} & set(warm)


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


def test_fingerprints_follow_only_the_months_that_matter(tmp_path):
    def prints(files):
        trips = load(tmp_path, files)
        found = find_files([str(tmp_path / "in")], DAY, tmp_path / "cache", NOWHERE)
        return found.fingerprint, trips.fingerprint(DAY)

    first = prints({"202403-trips.csv": TEXT})
    assert prints({"202404-trips.csv": modern(morning("2024-04-19"))}) == first
    assert not set(prints({"202403-trips.csv": modern(morning(rides=8))})) & set(first)


def test_the_tally_and_inputs_are_json(tmp_path):
    trips = load(tmp_path, {"JC-202403-citbike-tripdata.csv": TEXT})
    assert json.loads(json.dumps(asdict(trips.inputs[0])))["rows"] == 12
    assert json.loads(json.dumps(asdict(trips.tally)))["rows_kept"] == 12
    assert (trips.credit, trips.simulated) == ("Citi Bike trip data (Lyft)", False)


def test_simulated_rides_stay_simulated_and_never_mix_with_real_ones(tmp_path):
    renamed = TEXT.replace("\n00000000", "\nSIM")
    trips = load(tmp_path, {"202403-citibike-tripdata.csv": renamed})
    assert (trips.simulated, trips.credit) == (True, "Simulated trips")
    with pytest.raises(ConfigError, match="cannot be mixed"):
        load(tmp_path, {"real.csv": TEXT})
    for real in ("citibike", str(tmp_path / "in/real.csv")):
        with pytest.raises(ConfigError, match="cannot be mixed"):
            find_files(["simulated", real], DAY, tmp_path / "cache", NOWHERE)


def test_a_folder_that_holds_the_cache_does_not_read_it(tmp_path):
    write(tmp_path, {"a.csv": TEXT, "simulated/v1/2024-03-19-simulated-tripdata.csv": TEXT})
    assert [file.name for file in read([tmp_path], tmp_path).inputs] == ["a.csv"]


def test_sources_that_name_nothing(tmp_path):
    with pytest.raises(ConfigError, match=r"No file or folder matches .*nope\.csv"):
        read([tmp_path / "nope.csv"], tmp_path)
    with pytest.raises(DataError, match="holds no CSV"):
        read([tmp_path], tmp_path)
