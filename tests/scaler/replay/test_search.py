import math

import numpy as np
import pytest

from tests.harness.decisions import FAILED, NOW, observed, reading, spec
from tests.harness.specs import external_metric
from trimtab_scaler.replay.result import PlainHpa, Score
from trimtab_scaler.replay.scoring import readings, ready_of, score
from trimtab_scaler.replay.search import cheapest, frontier, plain_hpas, pod_hours_at
from trimtab_scaler.replicas.decide import decide
from trimtab_scaler.replicas.memory import Memory

CAPACITY, HISTORY = 140, 301


@pytest.fixture(scope="module")
def load():
    """Four noisy waves and a gap. Multiples of 12 keep every reading whole."""
    steps = np.arange(1200)
    waves = 100 + 80 * np.sin(steps / 48) + np.random.default_rng(0).normal(0, 5, len(steps))
    return np.where((steps > 700) & (steps < 730), np.nan, 12 * np.rint(waves))


@pytest.fixture(scope="module")
def hpas(load):
    return plain_hpas(load, CAPACITY, min_replicas=2, max_replicas=40, scored_from=HISTORY)


def score_by_decide(hpa, load):
    autoscaler = spec(
        external_metric("requests", average=str(hpa.target)),
        minReplicas=hpa.min_replicas,
        maxReplicas=40,
        behavior={"scaleDown": {"stabilizationWindowSeconds": hpa.window_seconds}},
    )
    current, memory, counts = min(40, max(hpa.min_replicas, math.ceil(load[0] / hpa.target))), Memory(), []
    for step, total in enumerate(readings(load, 15).tolist()):
        seen = observed(current, FAILED if math.isnan(total) else reading(total), pods=())
        decision = decide(autoscaler, seen, memory, NOW + 15 * step)
        current, memory = decision.desired, decision.memory_once_written
        counts.append(current)
    return score(load / CAPACITY, np.array(counts), ready_of(np.array(counts), 12), 15, HISTORY)


def test_a_setting_written_as_a_manifest_scores_as_reported(load, hpas):
    for hpa in [cheapest(hpas, 0.001), *hpas[::199]]:
        expected = score_by_decide(hpa, load)
        assert (hpa.score.pod_hours, hpa.score.changes_a_day) == (expected.pod_hours, expected.changes_a_day)
        assert hpa.score.unserved == pytest.approx(expected.unserved, abs=1e-12)


def test_the_grid_follows_the_capacity_the_load_and_the_bounds(load, hpas):
    targets, minimums = {hpa.target for hpa in hpas}, {hpa.min_replicas for hpa in hpas}
    assert (min(targets), max(targets)) == (14, 154)
    assert (min(minimums), max(minimums)) == (2, math.ceil(np.nanmax(load[HISTORY:]) / CAPACITY))


@pytest.mark.parametrize(
    ("value", "pods"),
    [
        pytest.param(0, 1, id="idle, and a plain HPA does not sleep"),
        pytest.param(np.nan, 1, id="all gaps"),
        pytest.param(25, 3, id="steady"),
        pytest.param(1e12, None, id="beyond the maximum"),
    ],
)
def test_a_flat_load(value, pods):
    shares = []
    found = plain_hpas(np.full(60, float(value)), 10, period=60, min_replicas=0, progress=shares.append)
    best = cheapest(found, 0.001)
    assert (best and best.score.pod_hours) == pods
    assert shares == sorted(shares)
    assert 0 < shares[0] < shares[-1] == 1


def test_a_capacity_of_nothing_is_refused():
    with pytest.raises(ValueError, match="capacity must be above 0"):
        plain_hpas(np.ones(9), 0)


def setting(pod_hours, unserved):
    return PlainHpa(1, 300, 1, Score(pod_hours, unserved, 0))


SETTINGS = [setting(*each) for each in [(30, 0.1), (10, 0.5), (29, 0.3), (35, 0.2), (10, 0.6), (40, 0.1)]]


def test_the_frontier_leaves_out_what_is_beaten():
    assert frontier(SETTINGS) == [setting(10, 0.5), setting(29, 0.3), setting(30, 0.1)]


@pytest.mark.parametrize(
    ("unserved", "real", "interpolated"),
    [
        pytest.param(0.05, None, None, id="out of reach"),
        pytest.param(0.1, 30, 30, id="on a setting"),
        pytest.param(0.2, 30, 25, id="between two"),
        pytest.param(0.3, 29, 20, id="a setting above the hull is passed over"),
        pytest.param(0.9, 10, 10, id="beyond the cheapest"),
    ],
)
def test_the_cost_of_an_objective(unserved, real, interpolated):
    best = cheapest(SETTINGS, unserved)
    assert (best and best.score.pod_hours) == real
    assert pod_hours_at(SETTINGS, unserved) == pytest.approx(interpolated)
