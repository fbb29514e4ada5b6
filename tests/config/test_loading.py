import contextlib
from datetime import date, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import gp
from pipeline.config.loading import load_config
from pipeline.config.model import COVARIATES, KernelTerm
from pipeline.days import dated_window
from pipeline.demand.covariates import BUILT_IN
from pipeline.errors import ConfigError

SHIPPED = sorted((Path(__file__).parents[2] / "configs").glob("*.yaml"))
CLEAN = "trips: simulated\nwindow:\n  date: 2019-06-30\n  start: 08:00\n  end: 12:00\n"


def window_in(config):
    return dated_window(config.window)


@pytest.fixture
def load(tmp_path):
    def loaded(text, encoding="utf-8", **overrides):
        (tmp_path / "job.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "job.yaml", **overrides)

    return loaded


def test_the_clean_config(load):
    window = window_in(load(CLEAN))
    assert window.dates == (date(2019, 6, 30),)
    assert (window.start, window.end) == (timedelta(hours=8), timedelta(hours=12))


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        *(
            ("08:00", t)
            for t in ("8:00", '"08:00"', "8", "08", "8am", "8:00 AM", "08:00:00", "8.00")
        ),
        *(("12:00", t) for t in ('"12:00"', "12 pm", "12h00")),
        *(
            ("2019-06-30", t)
            for t in (
                *("2019/06/30", "2019-6-30", "20190630", "6/30/2019", "30.06.2019", "6/30/19"),
                *("30 June 2019", "June 30, 2019", "30-Jun-2019", "2019-06-30 00:00:00"),
            )
        ),
        ("trips: simulated", "Trips: Simulated  "),
        ("trips: simulated", "---\n\n# é\ntrips: [simulated]\nmap:"),
        ("\n", "\r\n"),
        ("  ", "\t"),
    ],
)
def test_other_spellings_give_the_same_config(load, clean, typed):
    assert load(CLEAN.replace(clean, typed)).model_dump() == load(CLEAN).model_dump()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(load, encoding):
    assert load(CLEAN + "map:\n  title: Café rides\n", encoding).map.title == "Café rides"


def test_numbers_as_people_type_them(load):
    config = load(CLEAN + "threshold: 2,5\nmap:\n  cells: 50,000\n  mask: no\n  title: 2019\n")
    assert (config.threshold, config.map.cells) == (2.5, 50_000)
    assert (config.map.mask, config.map.title) == (False, "2019")


def test_a_range_with_weekdays_past_midnight(load):
    text = (
        "window: {from: 2024-03-01, to: 2024-03-11, days: [Mon, friday], start: 22:00, end: 2:00}"
    )
    window = window_in(load(f"trips: simulated\n{text}"))
    assert [day.day for day in window.dates] == [1, 4, 8, 11]
    assert window.end == timedelta(hours=26)


def test_paths_follow_the_config_and_overrides_the_working_folder(load, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    text = CLEAN.replace("simulated", "rides/*.csv") + "output: out\ncache: kept\n"
    assert load(text).trips == (str(tmp_path / "rides/*.csv"),)
    config = load(text, trips=["a.zip", "citibike"], out="there", date="2020-01-02")
    assert config.trips == (str(elsewhere / "a.zip"), "citibike")
    assert (config.output, config.cache) == (elsewhere / "there", tmp_path / "kept")
    assert window_in(config).dates == (date(2020, 1, 2),)
    assert window_in(load_config(config, out="other")) == window_in(config)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "mesure: net", r"line 6: mesure: unknown key. Rename it to measure"),
        (CLEAN + "dpi: 300", r"line 6: dpi: .* below map"),
        (CLEAN + "measure: arrivals", r"line 6: measure: .*'returns', 'departures' or 'net'"),
        (CLEAN + "trips: citibike", r"line 6: trips is given twice"),
        (CLEAN + "model: counts", r"line 6: model: is a section.*likelihood"),
        (CLEAN + "measure: net\nmodel:\n  likelihood: counts", r"line 8: model.likelihood: .*net"),
        (
            CLEAN.replace("simulated", "a.csv") + "model:\n  covariates: [capacity]",
            r"line 7: model.covariates: .*stations",
        ),
        (CLEAN + "model:\n  covariates: [trams]", r"line 7: model.covariates\[0\]: .*subway"),
        (CLEAN + "model:\n  kernel:\n    type: cosine", r"model.kernel\[0\].type: .*matern32"),
        (CLEAN + "model:\n  fit: false", r"line 6: model: .*length_scale_m"),
        (CLEAN + "model: {theta: [1, 1, 1], noise: 2}", r"theta fixes the whole model"),
        (CLEAN + "map:\n  cells: 1000000000", r"line 7: map.cells: .*4000000"),
        (CLEAN + "map:\n  dpi: 5000", r"line 7: map.dpi: .*600"),
        (CLEAN + "map:\n  extent: [-73, 40, -74, 41]", r"line 7: map.extent: .*west, south"),
        (CLEAN + "map:\n  land: none.geojson", r"line 7: map.land: .*does not exist"),
        (CLEAN + "threshold: 1,500", r"line 6: threshold: .*ambiguous"),
        (CLEAN + "timezone: Mars", r"line 6: timezone: .*Europe/London"),
        (
            CLEAN.replace("2019-06-30", "6/7/2019"),
            r"line 3: window.date: .*2019-06-07 or 2019-07-06",
        ),
        (CLEAN.replace("2019-06-30", "2019-06-31"), r"line 3: window.date: .*YYYY-MM-DD"),
        (CLEAN.replace("2019-06-30", "June 2019"), r"line 3: window.date: .*not a whole date"),
        (CLEAN.replace("2019-06-30", "2019-30-06"), r"line 3: window.date: .*not a whole date"),
        (CLEAN.replace("12:00", "25:00"), r"line 5: window.end: .*HH:MM"),
        (CLEAN.replace("12:00", "8:00"), r"line 2: window: start must differ"),
        (CLEAN.replace("  date: 2019-06-30\n", ""), r"line 2: window.date: is missing"),
        (CLEAN.replace("trips: simulated\n", ""), r"trips: is missing"),
        (CLEAN + "  days: [s]", r"line 6: window.days: .*weekends"),
        (CLEAN + " oops: [", r"line 6: not valid YAML"),
        ("just text", r"no `key: value` lines"),
        ("#" * 200_000, r"over 100,000 bytes"),
        ("a: &a [*a]", r"aliases"),
        ("a: " + "[" * 5000, r"brackets"),
        (
            "k0: &k0 [1]\n" + "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n},' * 9}]\n" for n in range(9)),
            r"aliases",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_errors_name_the_line_the_key_and_the_fix(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_configs_write_beside_their_folder(path):
    config = load_config(path, trips="simulated")
    assert config.output == path.parents[1] / "outputs" / path.stem
    assert config.cache == path.parents[1] / "data"


PIECES = [*"[]{}:-,&*!|>'\"#?\t\0", "\n", "\n  ", ": ", "1e999", "<<", "~", "!!binary ", "window"]


@settings(max_examples=300)
@given(st.integers(0, 140), st.integers(0, 12), st.lists(st.sampled_from(PIECES), max_size=5))
def test_damaged_configs_load_or_give_a_config_error(tmp_path_factory, at, cut, pieces):
    text = CLEAN + "output: out\nmodel:\n  kernel: [{type: rbf}]\nmap:\n  range: [0, 9]\n"
    path = tmp_path_factory.getbasetemp() / "fuzzed.yaml"
    path.write_text(text[:at] + "".join(pieces) + text[at + cut :])
    with contextlib.suppress(ConfigError):
        assert window_in(load_config(path)).dates


def test_chosen_and_excepted_dates(load):
    window = "window: {from: 2024-03-01, to: 2024-03-08, days: weekdays, except: [2024-03-05]}"
    assert [day.day for day in window_in(load(f"trips: x.csv\n{window}")).dates] == [1, 4, 6, 7, 8]
    config = load("trips: x.csv\nwindow: {dates: [2024-03-09, 2024-03-02, 2024-03-09]}")
    assert [day.day for day in window_in(config).dates] == [2, 9]
    assert window_in(load_config(config, date="2024-04-01")).dates == (date(2024, 4, 1),)


def test_the_config_knows_every_kernel_and_covariate():
    assert {*KernelTerm.model_json_schema()["properties"]["type"]["enum"]} == gp.SHAPES.keys()
    assert {*COVARIATES} == BUILT_IN.keys()
