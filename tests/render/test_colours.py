import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.demand.distributions import ASINH, LOG
from pipeline.render.colours import change_scale, rides_scale, variance_scale


def read(label):
    return float(label.split()[0].strip("%×").replace("−", "-").replace(",", ""))


def values(low, high):
    return st.lists(st.floats(low, high), min_size=1, max_size=4).map(np.array)


@given(values(-9, 9), st.sampled_from([LOG, ASINH]))
def test_a_rides_legend_covers_the_values_and_its_labels_are_true(band, scale):
    colours = rides_scale(scale, band, "")
    shown = band if scale.signed else np.maximum(band, 0)
    assert colours.low - 1e-6 <= shown.min() and shown.max() <= colours.high + 1e-6
    assert np.all(np.diff(colours.ticks) > 0)
    rides = scale.to_rides(np.array(colours.ticks))
    assert [read(label) for label in colours.labels] == pytest.approx(rides, rel=5e-3)


def test_a_fixed_range_says_which_ends_are_passed():
    labels = rides_scale(LOG, np.log1p([1, 90]), "", fixed=(5, 50)).labels
    assert (labels[0], labels[-1]) == ("5 or less", "50 or more")
    labels = rides_scale(LOG, np.log1p([5, 50]), "", fixed=(5, 50)).labels
    assert (labels[0], labels[-1]) == ("5", "50")


def test_a_legend_has_ticks_below_one_where_many_values_lie_there():
    assert "0.5" in rides_scale(LOG, np.log1p([0.2, 0.4, 0.7, 50]), "").labels
    assert "0.5" not in rides_scale(LOG, np.log1p([0.2, *range(2, 50)]), "").labels


def test_a_lopsided_range_keeps_zero_neutral():
    colours = rides_scale(ASINH, np.zeros(1), "", fixed=(-5, 20))
    assert colours.share(np.zeros(1)) == 0.5


@given(values(0, 30))
def test_variance_is_also_read_as_a_factor(band):
    colours = variance_scale(band, "")
    assert colours.low < colours.high
    factors = [np.exp(read(label) ** 0.5) for label in colours.labels]
    assert [read(aside) for aside in colours.asides] == pytest.approx(factors, rel=0.01)


@given(values(-4, 4))
def test_change_is_read_in_percent(band):
    colours = change_scale(band, "")
    assert colours.low == pytest.approx(-colours.high)
    percent = 100 * np.expm1(colours.ticks)
    assert [read(label) for label in colours.labels] == pytest.approx(percent, abs=0.51)
