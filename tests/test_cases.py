"""Each folder of ../shared/cases, from its config to its counts."""

import pytest

from pipeline import analyse
from pipeline.errors import DataError

# Returns, stations, and one station with its returns.
COUNTED = {
    "bixi-rides-with-no-end": (266, 24, "Ivy / Ste-Hélène", 26),
    "dc-duration-in-ms": (60, 24, "31109", 7),
    "dc-table-terminal-number": (240, 24, "31108", 26),
    "divvy-from-to-unknown": (240, 24, "10", 26),
    "divvy-two-headers-one-year": (140, 24, "308", 22),
    "dockless": (24, 30),
    "gbfs-numeric-id-empty-name": (240, 24, "308", 26),
    "gbfs-one-id-many-stations": (214, 23),
    "gbfs-one-null-position": (240, 24, "308", 26),
    "gbfs-short-name": (300, 10),
    "hangul-labels-are-boxes": (240, 24, "ST-12", 26),
    "helsinki-table-x-y": (240, 24, "009", 26),
    "id-shared-by-two-places": (240, 24, "308 (2)", 9),
    "ids-1_1-and-1_10": (82, 30),
    "ids-lose-leading-zeros": (240, 24, "108", 26),
    "london-2022-numbers-mapped": (240, 24, "300008", 26),
    "lost-rides-not-announced": (174, 20),
    "mexico-date-and-time-apart": (57, 24, "3", 7),
    "noise-fitted-to-zero": (240, 24, "308", 26),
    "pittsburgh-bike-number-as-station": (210, 24),
    "real-names": (85, 30),
    "rider-words": (48, 30),
    "row-number-ids": (498, 30),
    "same-name": (82, 30),
    "seoul-cp949-headings": (240, 24, "ST-12", 26),
    "table-with-_id-and-Id": (240, 24, "9", 26),
    "toronto-end-name-is-start-name": (240, 24, "7008", 26),
    "xlsx-month": (240, 24, "9", 26),
    "zero-pad-copy": (82, 30),
}
NAMED = {
    "gbfs-numeric-id-empty-name": ("308", "308"),
    "gbfs-short-name": ("1", "Street 0 & Main"),
    "id-shared-by-two-places": ("308 (2)", "Public Rack - Zelkova Sq"),
    "toronto-end-name-is-start-name": ("7000", "Alder St & 1 Ave"),
}
SAID = {
    "dockless": "58 of the window's 82 returns",
    "gbfs-one-id-many-stations": "lists 308 at two or more places",
    "lost-rides-not-announced": "66 at 4 stations with no position",
    "pittsburgh-bike-number-as-station": "30 at no station",
}
REFUSED = {
    "ambiguous-example-repeats": "2017-01-02.*2017-02-01",
    "missing-part": "part 2",
    "one-day-cut": "10:00–24:00 on 2024-05-09",
    "one-ride-day": "do not cover 2024-05-09",
    "swapped": "exchanged",
}


@pytest.fixture
def result_of(real_data, tmp_path):
    cases = real_data.with_name("cases")
    return lambda name: analyse(cases / name / "config.yaml", out=tmp_path / "out", cache=tmp_path)


@pytest.mark.parametrize("name", COUNTED)
def test_counted(result_of, name):
    result, (returns, size, *one) = result_of(name), COUNTED[name]
    stations = result.counts.stations.set_index("station_id")
    assert (stations["count"].sum(), len(stations)) == (returns, size)
    if one:
        assert stations["count"][one[0]] == one[1]
    if name in NAMED:
        assert stations["name"][NAMED[name][0]] == NAMED[name][1]
    if name in SAID:
        assert SAID[name] in " ".join(result.cautions)
    else:
        assert not result.counts.cautions


@pytest.mark.parametrize("name", REFUSED)
def test_refused(result_of, name):
    with pytest.raises(DataError, match=REFUSED[name]):
        result_of(name)
