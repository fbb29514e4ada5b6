"""Files that are cut off, and sets of parts that lack one."""

import pytest

from pipeline.errors import NotCovered
from pipeline.ingest import flaws
from tests.ingest.made import MORNING, by_id, count, load, modern, morning, zipped
from tests.ingest.test_layouts import text_of

RIDES = morning()
TEXT = modern(RIDES)
LAST = len(TEXT.splitlines()[-1])


@pytest.mark.parametrize("kept", [3, 17, 25, 45, 80, LAST - 12, LAST - 6, LAST - 1])
def test_a_file_cut_in_a_row_is_refused_for_its_own_days_only(tmp_path, kept):
    trips = load(
        tmp_path, {"a.csv": TEXT[: kept - LAST - 1], "b.csv": modern(morning("2024-04-19"))}
    )
    with pytest.raises(NotCovered, match=r"a\.csv is cut off.* from 2024-03-19 to 2024-03-19"):
        count(trips)
    assert by_id(trips, "2024-04-19") == MORNING


@pytest.mark.parametrize("ending", ["", "\nTotal rides: 12", "\nExported by Zoë, March", "\n\x1a"])
def test_a_last_line_with_no_line_end_may_be_whole(tmp_path, ending):
    assert by_id(load(tmp_path, TEXT.rstrip() + ending)) == MORNING


@pytest.mark.parametrize(
    "text",
    [TEXT[:-60] + "\n", TEXT[:-60] + "\0" * 99, text_of("from,to,start,end", "i0 i1 t0 t1")[:-4]],
    ids=["given a line end", "padded by a download", "within a time"],
)
def test_other_cuts(tmp_path, text):
    assert "is cut off" in load(tmp_path, text).flaws[0]


def parts(pattern, numbers):
    return {pattern.format(n): modern(RIDES[n - 1 :: 3]) for n in numbers}


@pytest.mark.parametrize(
    "pattern", ["202403-citibike-tripdata.csv_{}.csv", "a-part{}.csv", "a_{}.csv"]
)
@pytest.mark.parametrize("pack", [dict, lambda files: {"a.zip": zipped(files)}])
@pytest.mark.parametrize(("present", "missing"), [((1, 3), 2), ((2, 3), 1)])
def test_a_missing_part_is_named(tmp_path, pattern, pack, present, missing):
    with pytest.raises(NotCovered, match=f"lacks part {missing}, .* 2024-03-19"):
        count(load(tmp_path, pack(parts(pattern, present))))
    assert by_id(load(tmp_path, parts(pattern, [missing]))) == MORNING


def test_a_namesake_with_other_days_is_no_whole_copy(tmp_path):
    files = {"march/a.csv": TEXT[:-60], "april/a.csv": modern(morning("2024-04-19"))}
    assert load(tmp_path, files).flaws
    assert not load(tmp_path, {"again/a.csv": TEXT}).flaws


def test_a_full_last_part_is_not_the_last(tmp_path, monkeypatch):
    monkeypatch.setattr(flaws, "FULL_PART_ROWS", 4)
    assert "lacks part 3" in load(tmp_path, parts("a_{}.csv", (1, 2))).flaws[0]


def test_a_whole_copy_makes_up_for_a_missing_part(tmp_path):
    assert by_id(load(tmp_path, parts("a_{}.csv", (1, 3)) | {"a.csv": TEXT})) == MORNING


@pytest.mark.parametrize("stem", ["trips-2024-03-", "tripdata_"])
def test_days_in_file_names_are_not_parts(tmp_path, stem):
    files = {f"{stem}{day:02}.csv": modern(morning(f"2024-03-{day:02}")) for day in (1, 3, 19)}
    assert not load(tmp_path, files).flaws
