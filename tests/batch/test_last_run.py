"""Every run that can find its output folder says when it was and how it ended."""

import json
import shutil
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from pipeline.batch import tasks
from pipeline.errors import ConfigError, NetworkDown
from tests.browser import opened
from tests.bucket.servers import serving


def recorded(town):
    summary = json.loads((town.out / "summary.json").read_text())
    notices = (town.out / "index.html").read_text().split('<section id="last-run"')[1:]
    assert len(notices) == 1
    return summary, notices[0].partition("</section>")[0]


def test_a_bad_config_is_recorded_until_it_is_mended(town):
    town.run()
    town.settings["<i>seed</i>"] = 1
    failed = subprocess.run(town.command(), capture_output=True, text=True)
    summary, _ = recorded(town)
    assert failed.returncode == summary["exit_status"] == 2 and summary["error"] in failed.stderr
    assert len(summary["periods"]) == 2
    ended = datetime.fromisoformat(summary["finished_at"])
    assert datetime.now().astimezone() - ended < timedelta(minutes=5)
    with opened(town.out / "index.html", within=town.out) as page:
        page.clock.set_fixed_time(ended + timedelta(days=9.5))
        page.reload()
        assert page.get_attribute("#last-run time", "datetime") == summary["finished_at"]
        for words in ("exit 2", "<i>seed</i>: unknown key", "9 days ago"):
            assert words in page.inner_text("#last-run")

    del town.settings["<i>seed</i>"]
    town.run()
    summary, notice = recorded(town)
    assert (summary["exit_status"], summary["error"]) == (0, None) and "finished:" in notice


def test_a_failure_is_recorded_in_a_folder_of_the_first_release(town):
    shutil.copytree(Path(__file__).with_name("made-by-0.1.0"), town.out)
    town.settings["trips"] = "nowhere"
    with pytest.raises(ConfigError):
        town.run()
    summary, notice = recorded(town)
    assert summary["exit_status"] == 2 and "nowhere" in notice
    assert "2024-03-11/report.html" in (town.out / "index.html").read_text()


def test_a_bucket_that_is_down_shows_even_if_nothing_is_due(town):
    with serving() as server:
        download = {"url": server.download.url, "retries": 0}
        town.settings |= {"trips": "citibike", "download": download}
        server.files = {"202401-citibike-tripdata.zip": b""}
        town.run("2024-03-01")
    assert "bucket" not in recorded(town)[1]
    assert town.run("2024-03-01").exit_status == 0
    assert "The bucket was not checked" in recorded(town)[1]

    shutil.rmtree(town.folder / "cache")
    with pytest.raises(NetworkDown):
        town.run()
    summary, notice = recorded(town)
    assert summary["exit_status"] == 75 and "exit 75" in notice


def test_a_run_shows_as_unfinished_while_it_works_and_as_interrupted_after(town, monkeypatch):
    def interrupt(*_):
        assert "not finished" in recorded(town)[1]
        raise KeyboardInterrupt

    town.run()
    town.publish("2024-03-01", "2024-03-09")
    monkeypatch.setattr(tasks, "make", interrupt)
    with pytest.raises(KeyboardInterrupt):
        town.run()
    assert "interrupted" in recorded(town)[1]


def test_a_dry_run_records_nothing(town):
    town.run()
    before = recorded(town)
    town.settings["trips"] = "nowhere"
    with pytest.raises(ConfigError):
        town.run(dry_run=True)
    assert recorded(town) == before
