"""A batch folder of release 0.1.0 is taken up whole.

made-by-0.1.0 is that release's output for the town and the config below, less the files of which
batch reads only the names.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.batch.town import outputs

MADE = Path(__file__).with_name("made-by-0.1.0")
WEEKS = ["2024-03-04", "2024-03-11"]


@pytest.fixture
def old(town):
    shutil.copytree(MADE, town.out)
    for manifest in town.out.glob("*/manifest.json"):
        for name in json.loads(manifest.read_bytes())["files"]:
            manifest.with_name(name).touch()
    town.schedule("2024-03-04", "2024-03-17", "week", allow_missing_days=1)
    town.settings["window"] |= {"days": "weekdays", "riders": "member"}
    return town


def test_reports_whose_trips_are_gone_stay_as_they_were(old):
    before = [outputs(old.out / week) for week in WEEKS]
    summary = old.run()
    assert [(e.state, e.report.rides, e.report.missing_days) for e in summary.entries] == [
        ("current", 200, []),
        ("current", 160, ["2024-03-13"]),
    ]
    assert [outputs(old.out / week) for week in WEEKS] == before
    assert outputs(old.out / "latest") == before[-1]
    assert (old.out / "counts.csv").read_bytes() == (MADE / "counts.csv").read_bytes()
    assert all(f"{week}/report.html" in (old.out / "index.html").read_text() for week in WEEKS)


def test_reports_whose_trips_remain_are_remade_in_place(old):
    old.publish("2024-03-01", "2024-03-19", without=[13])
    assert [why.startswith("results version") for why in old.plan().values()] == [True, True]
    assert old.states() == ["made", "made"]
    table, earlier = ((folder / "counts.csv").read_text() for folder in (old.out, MADE))
    assert table == earlier
    assert old.plan() == {}


def test_they_do_not_stand_in_for_other_riders(old):
    old.settings["window"]["riders"] = "casual"
    assert old.states() == ["waiting", "waiting"]
