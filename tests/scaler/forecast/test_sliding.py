import numpy as np
import pytest

from trimtab_scaler.forecast.sliding import RunningMax, sliding_max, sliding_min


@pytest.mark.parametrize("width", [1, 2, 3, 4, 7, 13, 40, 41, 500])
@pytest.mark.parametrize("shape", [(40,), (40, 3), (0, 3)])
def test_each_element_is_taken_with_those_before_it(width, shape):
    values = np.random.default_rng(width).integers(-50, 50, shape, np.int16)
    windows = [values[max(0, end - width) : end] for end in range(1, len(values) + 1)]
    assert sliding_max(values, width).tolist() == [window.max(axis=0).tolist() for window in windows]
    assert sliding_min(values, width).tolist() == [window.min(axis=0).tolist() for window in windows]
    assert not np.shares_memory(sliding_max(values, width), values)


def test_gaps_are_passed_over():
    values = np.array([1, np.nan, np.nan, 3, 2])
    np.testing.assert_array_equal(sliding_max(values, 2), [1, 1, np.nan, 3, 3])
    np.testing.assert_array_equal(sliding_min(values, 2), [1, 1, np.nan, 3, 2])


def test_rows_may_come_one_at_a_time_with_a_width_for_each_lane():
    widths = np.array([1, 5, 5, 2, 7, 2, 12])
    values = np.random.default_rng(0).integers(0, 99, (200, len(widths)))
    running = RunningMax(widths, np.zeros_like(widths))
    found = np.array([running.add(row) for row in values])
    for lane, width in enumerate(widths):
        assert found[:, lane].tolist() == sliding_max(values[:, lane], width).tolist()
