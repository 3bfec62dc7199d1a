"""Forecasts and Capacity targets, as pure decisions on made-up advice."""

import math

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.harness.advice import CAPACITY, advice
from tests.harness.decisions import FAILED, FREE, NOW, SETTLED, observed, reading, spec
from tests.harness.specs import pods_metric, policy, query_metric, resource_metric, source
from tests.harness.story import Story
from trimtab_core.mode import Mode
from trimtab_scaler.forecast.advice import Floor, Standing
from trimtab_scaler.replicas.advised import goal_for
from trimtab_scaler.replicas.decide import decide
from trimtab_scaler.replicas.memory import Memory
from trimtab_scaler.replicas.observation import Reading, Surge
from trimtab_scaler.replicas.rules import Defaults
from trimtab_scaler.replicas.wording import winner_title
from trimtab_scaler.resources.pause import Pause

PLAIN = query_metric("load", average="100") | {"name": "load"}
ACTIVE, OBSERVE = {"forecast": {}}, {"forecast": {"mode": "Observe"}}
PENDING, BROKEN = {"advice_pending": True}, {"advice_problem": "Prometheus refuses range queries"}
SLOW = {"scaleUp": {"policies": [policy("Pods", 2, 60)]}}
row = pytest.param


def schedule(start, end="0 20 * * *", **bounds):
    """NOW is 08:00."""
    return source("Schedule", start=start, end=end, **bounds)


def decided(metrics, current, values, given=(), fields=None, memory=SETTLED, now=NOW, **more):
    readings = [v if isinstance(v, Reading) else reading(v) for v in values]
    readings += [Reading()] * (len(metrics) - len(values))
    given = [*given, *[None] * (len(metrics) - len(given))] if given else ()
    observation = replace(observed(current, *readings), advice=given, **more)
    return decide(spec(*metrics, **{"behavior": FREE, **(fields or {})}), observation, memory, now)


@pytest.mark.parametrize(
    ("current", "load", "given", "more", "desired"),
    [
        row(10, 1001, advice(Floor(slope=1)), {}, 11, id="no tolerance going up"),
        row(20, 1890, advice(Floor(slope=1)), {}, 19, id="nor going down"),
        row(5, 1000, advice(Floor(slope=1.25)), {}, 13, id="headroom follows the reading"),
        row(5, 100, advice(Floor(7, 1.25)), {}, 7, id="a held count"),
        row(5, 1000, advice(Floor(slope=0.5)), {}, 10, id="never below the load"),
        row(5, 1000, advice(), {}, 10, id="advice with no floor"),
        row(5, 1000, None, {}, 15, id="untuned"),
        row(5, 1000, advice(30, at=-300), {}, 30, id="five minutes old"),
        row(5, 1000, advice(30, at=-301), {}, 15, id="lapsed"),
        row(30, 100, advice(30, at=-301), {}, 27, id="lapsed, so down by a tenth"),
        row(30, 100, None, BROKEN, 27, id="no history, so down by a tenth"),
        row(5, 1000, None, BROKEN, 15, id="no history, and busy"),
        row(5, 1000, advice(12), BROKEN, 12, id="fresh advice outlasts a problem"),
        row(30, 100, None, PENDING, 30, id="loading: no fall"),
        row(11, 1000, None, PENDING, 11, id="loading: no needless rise"),
        row(9, 1000, None, PENDING, 15, id="loading, and overloaded"),
        row(9, FAILED, advice(3), {}, 9, id="a failure holds"),
        row(9, reading(100, problem="partial"), advice(3), {}, 9, id="partial data holds"),
        row(9, -500, advice(Floor(slope=2)), {}, 1, id="a negative load"),
        row(9, 1e15, advice(Floor(slope=1e6)), {}, 100, id="a huge load"),
    ],
)
def test_a_capacity_target(current, load, given, more, desired):
    assert decided([CAPACITY], current, [load], [given], **more).desired == desired


@pytest.mark.parametrize(
    ("fields", "load", "given", "more", "desired", "winner"),
    [
        row(ACTIVE, 500, advice(forecast=9), {}, 9, "forecast", id="ahead of a rise"),
        row(ACTIVE, 800, advice(forecast=2), {}, 8, "load", id="never below the load"),
        row(ACTIVE, 800, advice(forecast=8), {}, 8, "load", id="a tie goes to the present"),
        row(ACTIVE, 800, advice(forecast=Floor(slope=1.25)), {}, 10, "forecast", id="follows the reading"),
        row(OBSERVE, 500, advice(forecast=9), {}, 5, "load", id="Observe"),
        row({}, 500, advice(forecast=9), {}, 5, "load", id="off, with advice left over"),
        row(ACTIVE, 500, advice(forecast=9, standing=Standing.WORSE), {}, 5, "load", id="worse"),
        row(ACTIVE, 500, advice(forecast=9, standing=Standing.LEARNING), {}, 5, "load", id="learning"),
        row(ACTIVE, 500, advice(forecast=9, at=-400), {}, 5, "load", id="lapsed"),
        row(ACTIVE, FAILED, advice(forecast=2), {}, 5, None, id="a failure holds"),
        row(ACTIVE, FAILED, advice(forecast=9), {}, 9, "forecast", id="and may still rise"),
        row(ACTIVE, FAILED, advice(forecast=Floor(2, 1), expected=6.5), {}, 7, "forecast", id="blind"),
        row(ACTIVE, 100, None, PENDING, 5, "load", id="loading"),
        row(OBSERVE, 100, None, PENDING, 1, "load", id="loading, in Observe"),
        row(ACTIVE, 100, None, BROKEN, 1, "load", id="no history, so it reacts"),
        row(ACTIVE | {"maxReplicas": 7}, 500, advice(forecast=9), {}, 7, "forecast", id="bounds"),
        row(ACTIVE | {"behavior": SLOW}, 500, advice(forecast=9), {}, 7, "forecast", id="behavior"),
        row(ACTIVE, 500, advice(forecast=9), {"pause": Pause()}, 5, None, id="a pause"),
    ],
)
def test_a_forecast(fields, load, given, more, desired, winner):
    decision = decided([PLAIN], 5, [load], [given], fields, **more)
    assert (decision.desired, winner_title(decision)) == (desired, winner)


def test_a_silent_forecast_does_not_take_the_headroom_with_it():
    assert decided([CAPACITY], 30, [1000], [advice(2, 12)], ACTIVE).desired == 12
    assert decided([CAPACITY], 30, [1000], [advice(2)], ACTIVE).desired == 27
    assert decided([CAPACITY], 8, [1000], [advice(2, headroom=1.25)], ACTIVE).desired == 13


def test_the_largest_trusted_forecast_counts():
    given = [advice(forecast=7), advice(forecast=9), advice(forecast=30, standing=Standing.WORSE)]
    assert decided([PLAIN] * 3, 5, [500] * 3, given, ACTIVE).desired == 9


@pytest.mark.parametrize("more", [{}, PENDING], ids=["advised", "loading"])
def test_a_ceiling_beats_what_was_learned(more):
    metrics = [CAPACITY, schedule("0 7 * * *", maxReplicas=4)]
    assert decided(metrics, 9, [100], [advice(20, 30)], ACTIVE, **more).desired == 4


@pytest.mark.parametrize("metric", [resource_metric(percent=50), pods_metric("busy", 50)])
def test_a_per_pod_metrics_demand_is_its_ratio_times_the_pods_measured(metric):
    decision = decided([metric], 4, [reading(25, 50, 75, None)], [advice(forecast=Floor(slope=3))], ACTIVE)
    assert decision.desired == 9


@pytest.mark.parametrize(
    ("metric", "given", "desired"),
    [
        row(PLAIN, advice(forecast=3, expected=2.1), 3, id="real demand ahead"),
        row(PLAIN, advice(forecast=1, expected=0.01), 0, id="a forecast of next to nothing"),
        row(query_metric("q", average=100, activation=50), advice(forecast=1, expected=0.4), 0, id="idle"),
        row(query_metric("q", average=100, activation=1), advice(forecast=1, expected=0.02), 1, id="active"),
        row(PLAIN, advice(forecast=3, expected=2.1, standing=Standing.WORSE), 0, id="not trusted"),
        row(CAPACITY, advice(2, minimum=2), 2, id="a learned minimum"),
        row(CAPACITY, advice(1, minimum=0), 0, id="a hold alone"),
    ],
)
def test_what_wakes_a_workload_and_keeps_it_up(metric, given, desired):
    fields = ACTIVE | {"minReplicas": 0, "idleSeconds": 60}
    assert decided([metric], 0, [0], [given], fields, Memory(asleep=True)).desired == desired
    assert Story(spec(metric, behavior=FREE, **fields), 1).run(120, 0, advice=[given]).count == desired


def test_at_zero_an_idle_forecast_does_not_hide_a_real_one():
    given = [advice(forecast=5, expected=0), advice(forecast=2, expected=1.5)]
    fields = ACTIVE | {"minReplicas": 0}
    assert decided([PLAIN] * 2, 0, [0, 0], given, fields, Memory(asleep=True)).desired == 2


def test_a_restart_changes_nothing():
    story = Story(spec(CAPACITY), 20).run(60, 300, advice=[advice(20)]).restart()
    story.run(900, 300, **PENDING)
    assert "AwaitingHistory" in story.reasons
    assert story.run(60, 300, advice=[advice(20, at=story.time)]).changes == []


def test_without_history_the_count_comes_down_a_step_in_each_window():
    changes = Story(spec(CAPACITY), 20).run(4000, 1000, **BROKEN).changes
    assert [count for _, count in changes] == [18, 17, 16, 15]
    assert [time for time, _ in changes] == [300, 600, 900, 1200]


@pytest.mark.parametrize(
    ("metric", "more"),
    [
        row(CAPACITY, {"advice": [advice(6)]}, id="tuned"),
        row(PLAIN, {"advice": [advice(forecast=6)]}, id="forecast"),
        row(CAPACITY, PENDING, id="loading"),
        row(CAPACITY, BROKEN, id="no history"),
    ],
)
def test_a_drains_spare_goes_and_what_was_learned_stays(metric, more):
    story = Story(spec(metric, surgeOnDrain=True, **ACTIVE), 6).run(10, 300, **more)
    story.run(20, 300, surge=Surge(7, "node-a"), **more).run(60, 300, **more)
    assert story.changes == [(10, 7), (30, 6)]


RISING = advice(forecast=5, outlook=[(-60, 40), (330, 5), (630, 8), (930, 7), (1230, 12), (1830, 30)])


@pytest.mark.parametrize(
    ("others", "fields", "more", "expected"),
    [
        row([], ACTIVE, {}, [(600, 8), (1200, 12)], id="rises in the next half hour"),
        row([], ACTIVE | {"maxReplicas": 7}, {}, [(600, 7)], id="bounds"),
        row([], ACTIVE | {"maxReplicasFrom": {"query": "n"}}, {"cap": reading(6)}, [(600, 6)], id="a cap"),
        row([], OBSERVE, {}, [], id="Observe"),
        row([], ACTIVE, {"in_charge": False}, [], id="not in charge"),
        row([], ACTIVE, {"pause": Pause()}, [], id="paused"),
        row([], ACTIVE | {"behavior": {"scaleUp": {"selectPolicy": "Disabled"}}}, {}, [], id="cannot grow"),
        row([schedule("15 8 * * *", minReplicas=9)], {}, {}, [(900, 9)], id="a schedule"),
        row([schedule("31 8 * * *", minReplicas=9)], {}, {}, [], id="too far off"),
        row([schedule("15 8 * * *", minReplicas=5)], {}, {}, [], id="no higher"),
        row([schedule("15 8 * * *", minReplicas=20)], ACTIVE, {}, [(600, 8), (900, 20)], id="both"),
        row([schedule("15 8 * * *", maxReplicas=9)], ACTIVE, {}, [(600, 8), (1200, 9)], id="a ceiling opens"),
        row(
            [schedule("0 7 * * *", "5 8 * * *", maxReplicas=5), schedule("0 7 * * *", minReplicas=9)],
            {},
            {},
            [(300, 9)],
            id="a ceiling closes",
        ),
    ],
)
def test_what_is_expected(others, fields, more, expected):
    decision = decided([PLAIN, *others], 5, [500], [RISING], fields, **more)
    assert [(time - NOW, count) for time, count in decision.expected] == expected


@pytest.mark.parametrize(
    ("fields", "given", "more", "expected"),
    [
        row(ACTIVE, None, PENDING, [(600, 8)], id="loading"),
        row(ACTIVE, advice(forecast=5), {}, [], id="new advice"),
        row(ACTIVE, advice(forecast=5, at=-250), PENDING, [], id="late advice that still stands"),
        row(ACTIVE, None, BROKEN, [], id="no history"),
        row(OBSERVE, None, PENDING, [], id="Observe"),
    ],
)
def test_what_was_expected_stands_while_history_loads(fields, given, more, expected):
    earlier = [(NOW - 60, 7), (NOW + 600, 8)]
    decision = decided([PLAIN], 5, [500], [given], fields, expected=earlier, **more)
    assert [(time - NOW, count) for time, count in decision.expected] == expected


def test_what_is_expected_is_the_same_from_pass_to_pass():
    seen = {decided([PLAIN], 5, [500 + n], [RISING], ACTIVE, now=NOW + n).expected for n in range(0, 30, 2)}
    assert len(seen) == 1


@seed(7)
@given(st.lists(st.integers(0, 150), min_size=30, max_size=30), st.integers(1, 100))
def test_no_expected_count_comes_late(counts, current):
    outlook = [(60 * (n + 1), count) for n, count in enumerate(counts)]
    steps = decided([PLAIN], current, [100 * current], [advice(outlook=outlook)], ACTIVE).expected
    assert len(steps) <= 8
    assert list(steps) == sorted(steps)
    assert all(current < count <= min(100, max(counts)) for _, count in steps)
    for seconds, count in outlook:
        assert max([current, *(n for time, n in steps if time <= NOW + seconds)]) >= min(count, 100)


floors = st.none() | st.builds(Floor, st.integers(0, 150), st.floats(0, 3))
advices = st.none() | st.builds(
    advice, floors, floors, standing=st.sampled_from(Standing), at=st.integers(-600, 0)
)
circumstances = st.sampled_from([{}, PENDING, BROKEN])
loads = st.integers(0, 20_000) | st.just(FAILED)


@seed(7)
@given(st.sampled_from([PLAIN, CAPACITY]), st.integers(3, 40), loads, advices, circumstances)
def test_a_forecast_only_adds_and_observe_adds_nothing(metric, current, load, given, more):
    def desired(fields):
        bounds = {"minReplicas": 3, "maxReplicas": 40}
        return decided([metric], current, [load], [given], fields | bounds, **more).desired

    reacting = desired({})
    assert desired(OBSERVE) == reacting
    assert 3 <= reacting <= desired(ACTIVE) <= 40
    if load is FAILED or more is PENDING:
        assert desired(ACTIVE) >= current
    if load is not FAILED and metric is CAPACITY:
        assert reacting >= min(40, math.ceil(load / 100))


@seed(7)
@given(st.lists(st.tuples(loads, advices, circumstances), max_size=12))
def test_whatever_is_advised_the_rate_limits_hold(passes):
    behavior = SLOW | {"scaleDown": {"stabilizationWindowSeconds": 0, "policies": [policy("Pods", 1, 60)]}}
    story, counts = Story(spec(CAPACITY, behavior=behavior, **ACTIVE), 10), [10]
    for load, given_advice, more in passes:
        fresh = given_advice and replace(given_advice, time=given_advice.time + story.time)
        counts.append(story.run(60, load, advice=[fresh], **more).count)
        assert -1 <= counts[-1] - counts[-2] <= 2


def test_only_demand_that_is_forecast_or_tuned_has_a_goal():
    metrics = PLAIN, CAPACITY, resource_metric("memory", percent=50), query_metric("latency", value=1)

    def goals(**fields):
        autoscaler = spec(*metrics, **fields)
        found = (goal_for(autoscaler, metric, Defaults(), 90, 60) for metric in autoscaler.metrics)
        return [goal and (goal.forecast, goal.max_unserved, goal.startup_seconds) for goal in found]

    assert goals() == [None, (None, 0.001, 90), None, None]
    stated = {"mode": "Observe", "startupSeconds": 200}
    assert goals(forecast=stated) == [(Mode.OBSERVE, None, 200), (Mode.OBSERVE, 0.001, 200), None, None]
