import numpy as np
import pytest

from trimtab_scaler.replay.result import Score
from trimtab_scaler.replay.scoring import readings, ready_of, score

GAP = np.nan


@pytest.mark.parametrize(
    ("load", "period", "options", "expected"),
    [
        pytest.param([4, *[8] * 8], 15, {}, [4, 4, 4, 4, 5, 6, 7, 8, 8], id="the minute that ended 30 s ago"),
        pytest.param([4, 8, 16, 0], 60, {}, [4, 4, 6, 12], id="parts of steps count in proportion"),
        pytest.param([4, 8, 16], 300, {}, [4, 4, 8], id="a window inside one step"),
        pytest.param([4, GAP, GAP, 8, 8], 60, {}, [4, 4, 4, GAP, 8], id="gaps are left out"),
        pytest.param([4, 8, 16], 15, {"window": 0, "delay": 15}, [4, 4, 8], id="no window"),
        pytest.param([4, 8, 16], 15, {"window": 0, "delay": 0}, [4, 8, 16], id="no lag at all"),
        pytest.param([1e15, 0.1, 0, 0, 0], 60, {"delay": 0}, [1e15, 1e15, 0.1, 0, 0], id="zero stays zero"),
        pytest.param([], 15, {}, [], id="nothing"),
    ],
)
def test_readings(load, period, options, expected):
    np.testing.assert_array_equal(readings(np.array(load, float), period, **options), expected)


@pytest.mark.parametrize(
    ("counts", "startup_steps", "expected"),
    [
        pytest.param([2, 5, 5, 5, 5], 2, [2, 2, 2, 5, 5], id="a pod serves after its start-up"),
        pytest.param([2, 5, 3, 3, 1], 2, [2, 2, 2, 3, 1], id="starting pods are removed first"),
        pytest.param([2, 5, 3], 0, [2, 5, 3], id="no start-up"),
    ],
)
def test_ready_pods(counts, startup_steps, expected):
    assert ready_of(np.array(counts), startup_steps).tolist() == expected


@pytest.mark.parametrize(
    ("load", "scored_from", "expected"),
    [
        pytest.param([1, 3, 2, 2], 0, Score(60, 0.25, 3), id="load above the ready pods is unserved"),
        pytest.param([9, 3, 2, 3], 1, Score(54, 0.375, 4), id="history is not scored"),
        pytest.param([GAP, 3, GAP, 1], 0, Score(60, 0.5, 3), id="a gap is paid for, and has no load"),
        pytest.param([0, 0, 0, 0], 0, Score(60, 0, 3), id="no load"),
        pytest.param([1, 3, 2, 2], 4, Score(0, 0, 0), id="nothing to score"),
    ],
)
def test_score(load, scored_from, expected):
    counts, ready = np.array([1, 3, 4, 2]), np.array([1, 1, 3, 2])
    assert score(np.array(load, float), counts, ready, 6 * 3600, scored_from) == expected
