import errno
import json
import os
import signal
import subprocess
import sys
from itertools import count, permutations
from pathlib import Path

import pytest

from pipeline.errors import ConfigError, TryLater
from pipeline.publish import exclusive, publishing

OLD = {"a.txt": "old a", "b.txt": "old b"}
NEW = {"a.txt": "new a", "c.txt": "new c"}

KILLED = """
import json, os, signal, sys
from pathlib import Path
from pipeline.publish import exclusive, publishing

steps = iter(range(int(sys.argv[2])))
def die_in_turn(event, arguments):
    if event in ("os.rename", "os.remove", "os.rmdir") and next(steps, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)

with publishing(Path(sys.argv[1])) as staging:
    for name, text in json.loads(sys.argv[3]).items():
        (staging / name).write_text(text)
    sys.addaudithook(die_in_turn)
"""


def with_manifest(files):
    return {**files, "manifest.json": json.dumps({"format_version": 1, "files": list(files)})}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def publish(folder, files, inputs=()):
    with publishing(folder, inputs) as staging:
        write(staging, with_manifest(files))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def visible(folder):
    return {name: text for name, text in contents(folder).items() if not name.startswith(".")}


@pytest.mark.parametrize("own", [{}, {"notes.txt": "mine"}, {"sites/sites.csv": "mine"}])
def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path, own):
    out = tmp_path / "out"
    publish(out, OLD)
    write(out, own)
    inode = out.stat().st_ino
    publish(out, NEW)
    assert contents(out) == with_manifest(NEW) | own
    assert out.stat().st_ino == inode  # a shell standing in the folder still sees it
    assert not list(tmp_path.rglob(".*"))


def test_an_edited_manifest_reaches_nothing_outside(tmp_path):
    out = tmp_path / "out"
    publish(out, OLD)
    write(tmp_path, {"keep.txt": "mine", "elsewhere/keep.txt": "mine", "out/sites/x": "mine"})
    (out / "link").symlink_to(tmp_path / "elsewhere")
    names = ["../keep.txt", str(tmp_path / "keep.txt"), "link/keep.txt", "sites", "", 7, "a\0/b"]
    names += ["sites/../../keep.txt", *OLD]
    (out / "manifest.json").write_text(json.dumps({"format_version": 1, "files": names}))
    publish(out, NEW)
    kept = ["keep.txt", "elsewhere/keep.txt", "out/sites/x"]
    assert [(tmp_path / name).read_text() for name in kept] == ["mine"] * 3
    assert not (out / "b.txt").exists()


@pytest.mark.parametrize("own", [{"a.txt": "mine"}, {"manifest.json": '{"files": ["x"]}', "x": ""}])
def test_a_users_file_is_never_overwritten(tmp_path, own):
    write(tmp_path, own)
    with pytest.raises(ConfigError, match=next(iter(own))):
        publish(tmp_path, NEW)
    assert contents(tmp_path) == own


@pytest.mark.parametrize("order", list(permutations(["stations", "sites", "plan"])))
def test_commands_that_share_a_folder_replace_only_their_own_files(tmp_path, order):
    outputs = {}
    for turn in "12":
        for command in order:
            outputs[command] = {f"{command}.csv": turn, f"{command}{turn}.png": turn}
            publish(tmp_path, outputs[command])
            left = {k: v for k, v in contents(tmp_path).items() if "manifest" not in k}
            assert left == {k: v for files in outputs.values() for k, v in files.items()}
    manifests = {"stations": "", "sites": "sites.", "plan": "plan."}
    for command, prefix in manifests.items():
        listed = json.loads((tmp_path / f"{prefix}manifest.json").read_text())["files"]
        assert listed == list(outputs[command])


def test_an_input_that_a_run_once_wrote_is_neither_overwritten_nor_removed(tmp_path):
    out = tmp_path / "out"
    publish(out, OLD)
    (tmp_path / "link.txt").symlink_to(out / "a.txt")
    for name in out / "a.txt", tmp_path / "link.txt":
        with pytest.raises(ConfigError, match=r"a\.txt is an input"):
            publish(out, NEW, [name])
        assert contents(out) == with_manifest(OLD)
    publish(out, NEW, [out / "b.txt", tmp_path / "absent.txt"])
    publish(out, NEW)
    assert contents(out) == with_manifest(NEW) | {"b.txt": "old b"}


def test_a_lock_file_removed_between_opening_and_locking_lets_no_second_run_in(
    tmp_path, monkeypatch
):
    fcntl, lock = pytest.importorskip("fcntl"), tmp_path / "lock"
    first, second, flock = exclusive(lock), exclusive(lock), fcntl.flock
    first.__enter__()

    def overtaken(*arguments):
        monkeypatch.setattr(fcntl, "flock", flock)
        first.__exit__(None, None, None)
        second.__enter__()
        flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", overtaken)
    with pytest.raises(TryLater), exclusive(lock):
        pass
    second.__exit__(None, None, None)


@pytest.mark.skipif(sys.platform == "win32", reason="a held file cannot be removed")
def test_a_run_that_leaves_does_not_remove_the_next_ones_lock(tmp_path, monkeypatch):
    lock, unlink = tmp_path / "lock", Path.unlink
    second = exclusive(lock)

    def followed_at_once(path):
        monkeypatch.setattr(Path, "unlink", unlink)
        unlink(path)
        second.__enter__()

    with exclusive(lock):
        monkeypatch.setattr(Path, "unlink", followed_at_once)
    with pytest.raises(TryLater), exclusive(lock):
        pass
    second.__exit__(None, None, None)


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), publishing(tmp_path / "out"):
        raise ZeroDivisionError
    assert not list(tmp_path.iterdir())


def test_a_file_is_not_an_output_folder(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(ConfigError, match="--out"):
        publish(tmp_path / "out", NEW)


@pytest.mark.parametrize("failing", range(6))
def test_a_full_disk_during_the_swap_is_undone(tmp_path, monkeypatch, failing):
    publish(tmp_path / "out", OLD)
    calls, rename = count(), Path.rename

    def flaky(source, target):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", flaky)
    with pytest.raises(OSError, match="space"):
        publish(tmp_path / "out", NEW)
    assert contents(tmp_path / "out") == with_manifest(OLD)


def test_two_runs_exclude_each_other(tmp_path):
    with publishing(tmp_path) as staging:
        write(staging, with_manifest(OLD))
        with pytest.raises(TryLater, match="Another run"):
            publish(tmp_path, NEW)
    assert contents(tmp_path) == with_manifest(OLD)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_at_every_step(tmp_path):
    own = {"notes.txt": "mine", "sites/sites.csv": "mine"}
    old, new = with_manifest(OLD) | own, with_manifest(NEW) | own
    for step in count():
        out = tmp_path / str(step) / "out"
        write(out, old)
        command = [sys.executable, "-c", KILLED, out, str(step), json.dumps(with_manifest(NEW))]
        status = subprocess.run(command).returncode
        assert status in (0, -signal.SIGKILL)
        left = visible(out)
        assert own.items() <= left.items() <= old.items() or left.items() <= new.items()
        if "manifest.json" in left:
            assert left in (old, new)
        with pytest.raises(ZeroDivisionError), publishing(out):
            raise ZeroDivisionError
        assert contents(out) in (old, new)
        assert not list(out.parent.rglob(".*"))
        if status == 0:
            break
    assert step > 6
