"""Choosing the days to compare with, and the statistics behind a flag."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pipeline.analysis.like_days import is_day_off, like_days
from pipeline.analysis.unusual import GROUPING, Expectation, Period, discoveries, find_unusual
from tests import towns


def test_holidays_are_the_federal_ones_that_empty_the_commute():
    off = [f"{day:%m-%d}" for day in pd.bdate_range("2021", "2022") if is_day_off(day.date(), True)]
    assert " ".join(off) == "01-01 01-18 02-15 05-31 06-18 07-05 09-06 11-25 11-26 12-24 12-31"
    assert not is_day_off(date(2021, 7, 5), False)


@pytest.mark.parametrize(
    ("day", "missing", "expected"), [(9, (), [3, 5, 8]), (9, (5,), [2, 3, 8]), (13, (), [4, 6, 7])]
)
def test_like_days_pass_over_other_kinds_and_gaps(day, missing, expected):
    chosen = like_days([date(2024, 7, day)], 3, True, lambda other: other.day not in missing)
    assert [other.day for other in chosen] == expected


def test_tails_are_negative_binomial():
    mean, count = np.array([0.5, 8.0, 90.0]), np.array([3.0, 0.0, 60.0])
    variance = GROUPING * mean + (0.3 * mean) ** 2
    reference = stats.nbinom(mean**2 / (variance - mean), mean / variance)
    expectation = Expectation(mean, np.zeros(3), 0.3)
    assert expectation.at_most(count) == pytest.approx(reference.cdf(count))
    assert expectation.at_least(count) == pytest.approx(reference.sf(count - 1))


def test_discoveries_match_scipy():
    chances = np.random.default_rng(0).random(500) ** 3
    assert (
        discoveries(chances).tolist() == (stats.false_discovery_control(chances) <= 0.05).tolist()
    )


def test_chance_alone_rarely_flags_any_of_2000_stations():
    rng = np.random.default_rng(0)
    rate = rng.lognormal(1.5, 1.2, 2000)

    def period(weather):
        count = rng.negative_binomial(np.outer(weather, rate) / 1.2, 1 / 2.2) * 1.0
        return Period(np.ones(count.shape, bool), count, count, count + 30)

    runs = (
        find_unusual(period([0.6]), period([1, 1.3, 0.7, 1, 1]), np.full(5, 0.2)) for _ in range(20)
    )
    assert sum(any(found.kind) for found in runs) <= 1


def test_dates_outside_the_trips_name_the_key(tmp_path):
    done = towns.command("run", towns.hill_town(tmp_path, 20, baseline={"dates": ["2024-05-08"]}))
    assert done.exit_code == 65 and "baseline.dates" in done.output


def test_with_no_like_day_the_report_says_so(tmp_path):
    assert (
        towns.command("run", towns.hill_town(tmp_path, 20, baseline={"like_days": 3})).exit_code
        == 0
    )
    assert "0 of the 3 like days" in (tmp_path / "out/report.html").read_text()
