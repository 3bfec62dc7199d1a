import math

import numpy as np
import pytest

from tests.harness.decisions import pod
from trimtab_core.errors import TrimtabError
from trimtab_scaler.forecast.advice import Advice, Choice, Floor, Standing
from trimtab_scaler.replay import running
from trimtab_scaler.replay.running import Conditions, Feed, run
from trimtab_scaler.replay.sample import generate_sample
from trimtab_scaler.replay.scoring import readings
from trimtab_scaler.replay.stepping import to_steps
from trimtab_scaler.replicas.decide import decide
from trimtab_scaler.replicas.memory import Memory
from trimtab_scaler.replicas.observation import Observation, Reading, Sample
from trimtab_scaler.resources.autoscaler import AutoscalerSpec

MONDAY = 1_767_571_200
NAN = math.nan
PODS = {
    "type": "Pods",
    "pods": {"metric": {"name": "x"}, "target": {"type": "AverageValue", "averageValue": 100}},
}


def total(kind="AverageValue"):
    return {"type": "Prometheus", "prometheus": {"query": "x", "target": {"type": kind, "averageValue": 100}}}


def spec_of(*metrics, **fields):
    target = {"kind": "Deployment", "name": "web"}
    return AutoscalerSpec.model_validate(
        {"scaleTargetRef": target, "maxReplicas": 100, "metrics": metrics} | fields
    )


def minutes(*stretches):
    return np.concatenate([np.full(4 * length, float(level)) for length, level in stretches])


def test_a_rise_is_seen_after_the_lag_and_served_after_the_start_up():
    result = run(spec_of(total()), minutes((10, 200), (10, 400)), 100, Conditions(MONDAY))
    # From step 43, the minute that ended 30 s before has one, two, then three steps of the new load.
    assert result.replicas.tolist() == [2] * 43 + [3] * 2 + [4] * 35
    assert result.ready.tolist() == [2] * 55 + [3] * 2 + [4] * 23
    assert result.score.unserved == pytest.approx((15 * 200 + 2 * 100) / (40 * 200 + 40 * 400))
    assert result.score.pod_hours == pytest.approx((2 * 43 + 3 * 2 + 4 * 35) / 240)


@pytest.mark.parametrize(
    ("fields", "in_the_gap"),
    [({}, 5), ({"fallback": {"afterSeconds": 60, "replicas": 8}}, 8)],
    ids=["holds", "falls back"],
)
def test_a_gap_is_a_failure_and_not_zero(fields, in_the_gap):
    result = run(spec_of(total(), **fields), minutes((10, 500), (60, NAN)), 100, Conditions(MONDAY))
    assert (result.replicas.min(), result.replicas[-1], result.score.unserved) == (5, in_the_gap, 0)


def test_a_schedule_opens_by_the_historys_own_clock():
    window = {"start": "0 2 * * 1", "end": "0 3 * * 1", "timeZone": "Europe/Paris", "minReplicas": 4}
    spec = spec_of(total(), {"type": "Schedule", "schedule": window})
    counts = run(spec, minutes((180, 100)), 100, Conditions(MONDAY)).replicas
    assert np.flatnonzero(counts == 4)[[0, -1]].tolist() == [4 * 60, 4 * 125 - 2]


def test_it_sleeps_when_idle_and_wakes_late():
    load = minutes((10, 100), (30, 0), (10, 50))
    result = run(spec_of(total(), minReplicas=0), load, 100, Conditions(MONDAY))
    assert np.flatnonzero(result.replicas == 0)[[0, -1]].tolist() == [46 + 20, 162]
    assert result.score.unserved == pytest.approx(15 * 50 / load.sum())


def test_a_per_pod_metric_cannot_wake_a_workload():
    idle, busy = minutes((40, 0)), minutes((20, 0), (20, 500))
    spec = spec_of(total(), PODS, minReplicas=0)
    result = run(spec, busy, 100, Conditions(MONDAY), feeds=[Feed(idle, 100), Feed(busy, 100)])
    assert result.replicas[20:].max() == 0


def test_a_per_pod_metric_as_a_total_decides_as_it_does_with_pods():
    load = to_steps(*generate_sample(), 15)[1500:3500] / 3
    spec = spec_of(PODS)
    replayed = run(spec, load, 100, Conditions(MONDAY, startup_seconds=0), feeds=[Feed(load, 100)]).replicas
    pods, memory, counts = [pod(f"web-{n}") for n in range(100)], Memory(), [int(replayed[0])]
    for step, seen in enumerate(readings(load, 15)):
        count = counts[-1]
        reading = Reading({each.metadata.name: Sample(int(1000 * seen / count)) for each in pods[:count]})
        decision = decide(
            spec, Observation(count, count, pods[:count], [reading]), memory, MONDAY + 15 * step
        )
        memory = decision.memory if decision.desired == count else decision.memory_once_written
        counts.append(decision.desired)
    assert len(set(counts)) > 8
    assert replayed.tolist() == counts[1:]


@pytest.mark.parametrize(("offset", "period"), [(0, 15), (7, 15), (20, 45), (1, 420)])
def test_each_step_has_the_latest_advice_at_or_before_it(monkeypatch, offset, period):
    given, first = {}, offset + 30  # when a reading covers a whole minute of the history

    class Counting:
        def __init__(self, goal):
            pass

        def advise(self, start, demand):
            times = start + 60 * np.arange(len(demand))
            assert not given.keys() & set(times)
            given.update(zip(times, demand, strict=True))
            return [
                Advice(t, Choice(Standing.OFF, 0), Floor(held=100 + int(t - MONDAY - first) // 60))
                for t in times
            ]

    monkeypatch.setattr(running, "Learner", Counting)
    times = offset + period * np.arange(87_000 // period)
    load = times / 100.0
    free = {"scaleUp": {"policies": [{"type": "Pods", "value": 9999, "periodSeconds": 1}]}}
    spec = spec_of(total("Capacity"), maxReplicas=9999, behavior=free)
    counts = run(spec, load, 100, Conditions(MONDAY + offset, period)).replicas
    assert counts[times >= first].tolist() == (100 + (times[times >= first] - first) // 60).tolist()
    seen = readings(load, period) / 100
    assert list(given.values()) == [seen[int(time - MONDAY - offset) // period] for time in given]


def test_changing_the_future_changes_no_earlier_decision():
    times, values = (each[: 4 * 1440] for each in generate_sample())
    change = 3 * 1440 + 11 * 60 + 37  # within a day that the learner is given whole
    other = np.concatenate([values[:change], values[change:] * 2])
    other[change + 100 : change + 200] = NAN
    spec = spec_of(total("Capacity"), forecast={"mode": "Active"})
    one, two = (
        run(spec, to_steps(times, each, 60), 100, Conditions(MONDAY + 7, 60)) for each in (values, other)
    )
    assert "the forecast is trusted" in one.notes[0]
    assert one.replicas[: change + 1].tolist() == two.replicas[: change + 1].tolist()
    assert one.replicas[change + 1 : change + 5].tolist() != two.replicas[change + 1 : change + 5].tolist()


@pytest.mark.parametrize(
    ("times", "values", "period", "expected"),
    [
        pytest.param([0, 60], [1, 2], 30, [1, 1, 2, 2], id="a sample holds until the next"),
        pytest.param([0, 5, 10, 15, 20, 25], [0, 9, 0, 1, 1, 4], 15, [3, 2], id="finer samples are averaged"),
        pytest.param([0, 45], [0, 4], 30, [0, 2, 4], id="a change within a step"),
        pytest.param([0, 60, 120], [1, NAN, 3], 60, [1, NAN, 3], id="a blank"),
        pytest.param([0, 60, 120, 300], [1, 2, 3, 4], 60, [1, 2, 3, 3, 3, 4], id="a few rows missing"),
        pytest.param([0, 60, 120, 540], [1, 2, 3, 4], 60, [1, 2, *[3] * 5, NAN, NAN, 4], id="a long gap"),
    ],
)
def test_samples_become_steps(times, values, period, expected):
    steps = to_steps(MONDAY + np.array(times, float), np.array(values, float), period)
    np.testing.assert_allclose(steps, expected)


def test_too_many_steps_are_refused():
    with pytest.raises(TrimtabError, match="the limit is 1,000,000"):
        to_steps(np.array([0, 1e9]), np.ones(2), 15)
