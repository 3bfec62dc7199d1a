import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.harness.decisions import FAILED, FREE, NOW, SETTLED, observed, pod, reading, spec
from tests.harness.specs import (
    external_metric,
    object_metric,
    pods_metric,
    policy,
    resource_metric,
)
from trimtab_scaler.replicas.decide import Basis, decide
from trimtab_scaler.replicas.findings import findings_for
from trimtab_scaler.replicas.limits import Limit
from trimtab_scaler.replicas.memory import Change, Memory
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.resources.autoscaler import MAX_RECENT_CHANGES

QUEUE = external_metric("queue", average="1")


def desired(metric, observation, **fields):
    return decide(spec(metric, **{"behavior": FREE, **fields}), observation, SETTLED, NOW).desired


@pytest.mark.parametrize(
    ("current", "percent", "target", "expected"),
    [(3, 70, 60, 4), *((3, percent, 60, 3) for percent in range(54, 67)), (3, 67, 60, 4), (10, 53, 60, 9),
     (1, 108, 30, 4), pytest.param(25, 110, 50, 56, id="the HPA's float error is kept")],
)  # fmt: skip
def test_utilisation(current, percent, target, expected):
    observation = observed(current, reading(*[percent] * current))
    assert desired(resource_metric(percent=target), observation) == expected


def test_the_largest_proposal_wins():
    both = spec(pods_metric("qps", "100"), resource_metric(percent=60))
    decision = decide(both, observed(3, reading(100, 100, 100), reading(70, 70, 70)), SETTLED, NOW)
    assert [proposal.replicas for proposal in decision.proposals] == [3, 4]
    assert (decision.desired, decision.winner.metric.title) == (4, "cpu")


def test_no_metrics_means_cpu_at_80_percent():
    assert decide(spec(), observed(2, reading(120, 120)), SETTLED, NOW).desired == 3


@pytest.mark.parametrize(
    ("odd_pod", "values", "expected"),
    [
        pytest.param({}, (10, 10, 10, None), 3, id="missing counts as busy on the way down"),
        pytest.param({}, (100, 100, 100, None), 6, id="missing counts as idle on the way up"),
        pytest.param({}, (60, 60, 60, None), 4, id="stand-ins never turn the direction"),
        pytest.param({"phase": "Pending"}, (10, 10, 10, None), 1, id="pending is left out on the way down"),
        pytest.param({"phase": "Failed"}, (100, 100, 100, 900), 6, id="failed is dropped"),
        pytest.param({"deleted": True}, (100, 100, 100, 900), 6, id="terminating is dropped"),
        pytest.param({"age": 50, "ready_for": 40}, (50, 50, 50, 900), 4, id="start-up CPU is ignored"),
        pytest.param(
            {"age": 200, "ready_for": 100}, (50, 50, 50, 250), 8, id="until a whole window has passed"
        ),
        pytest.param({"ready": False, "ready_for": 3590}, (50, 50, 50, 250), 4, id="never ready"),
        pytest.param(
            {"ready": False, "ready_for": 10}, (50, 50, 50, 250), 8, id="unready from overload counts"
        ),
    ],
)
def test_unready_and_missing_pods(odd_pod, values, expected):
    pods = [pod(0), pod(1), pod(2), pod(3, **odd_pod)]
    assert desired(resource_metric(percent=50), observed(4, reading(*values), pods=pods)) == expected


SIDECAR = {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "300"}}}


@pytest.mark.parametrize(
    ("pod_spec", "container", "expected"),
    [
        pytest.param({"initContainers": [SIDECAR]}, None, 2, id="a sidecar's request counts"),
        pytest.param(
            {"initContainers": [SIDECAR | {"restartPolicy": ""}]}, None, 8, id="an init container's does not"
        ),
        pytest.param({"initContainers": [SIDECAR]}, "app", 8, id="one container"),
        pytest.param({"resources": {"requests": {"cpu": "200"}}}, None, 4, id="the pod's own request"),
        pytest.param({"containers": [{"name": "app"}]}, None, 1, id="no request holds"),
        pytest.param({}, "absent", 1, id="no such container holds"),
    ],
)
def test_requests(pod_spec, container, expected):
    observation = observed(1, reading(400), pods=[pod(0, **pod_spec)])
    assert desired(resource_metric(container=container, percent=50), observation) == expected


@pytest.mark.parametrize(
    ("metric", "observation"),
    [
        pytest.param(
            object_metric("p95", value="1"),
            observed(10, reading(2), pods=[pod(0), pod(1, ready=False)]),
            id="few ready pods under overload",
        ),
        pytest.param(
            pods_metric("qps", "100"),
            observed(10, reading(*[85] * 13), pods=[pod(n) for n in range(13)]),
            id="surge pods below target",
        ),
        pytest.param(
            pods_metric("qps", "100"),
            observed(10, reading(200, 200), pods=[pod(0), pod(1)]),
            id="pods refused by a quota",
        ),
        pytest.param(QUEUE, observed(10, reading(13), running=13), id="in band during a rollout"),
    ],
)
def test_a_metric_never_moves_the_count_the_wrong_way(metric, observation):
    assert desired(metric, observation) == 10


@pytest.mark.parametrize(
    ("healthy", "other", "expected", "basis"),
    [
        pytest.param(FAILED, FAILED, 5, Basis.METRIC_FAILED, id="all fail"),
        pytest.param(reading(1), FAILED, 5, Basis.METRIC_FAILED, id="a failure forbids shrinking"),
        pytest.param(reading(8), FAILED, 8, Basis.METRICS, id="but not growing"),
        pytest.param(
            reading(1), reading(2, problem="partial"), 5, Basis.METRIC_FAILED, id="partial data cannot lower"
        ),
        pytest.param(
            reading(1), reading(9, problem="partial"), 9, Basis.METRICS, id="partial data can raise"
        ),
    ],
)
def test_missing_data_is_not_zero(healthy, other, expected, basis):
    observation = observed(5, healthy, other)
    decision = decide(spec(QUEUE, QUEUE, behavior=FREE), observation, SETTLED, NOW)
    health = next(
        finding for finding in findings_for(decision, observation) if finding.type == "MetricsHealthy"
    )
    assert (decision.desired, decision.basis, health.holds) == (expected, basis, False)
    assert other.problem in health.message


@pytest.mark.parametrize(
    ("current", "expected", "limit"), [(0, 0, Limit.NONE), (1, 2, Limit.MINIMUM), (50, 9, Limit.MAXIMUM)]
)
def test_bounds_need_no_metrics_and_zero_is_a_pause(current, expected, limit):
    decision = decide(spec(QUEUE, minReplicas=2, maxReplicas=9), Observation(current, current), Memory(), NOW)
    assert (decision.desired, decision.limit) == (expected, limit)


def test_each_direction_has_its_own_tolerance():
    behavior = {
        "scaleUp": {"tolerance": 0.01},
        "scaleDown": {"tolerance": "500m", "stabilizationWindowSeconds": 0},
    }
    counts = [desired(QUEUE, observed(10, reading(load)), behavior=behavior) for load in (10.2, 5, 4.9)]
    assert counts == [11, 10, 5]


def play(autoscaler, current, value_at, seconds, period=2):
    """The (time, count) of each change, with pods that start at once."""
    memory, changes = Memory(), []
    for time in range(0, seconds, period):
        values = [value_at(time)] * (current if autoscaler.metrics[0].pods else 1)
        decision = decide(autoscaler, observed(current, reading(*values)), memory, NOW + time)
        memory = decision.memory_once_written
        if decision.desired != current:
            current = decision.desired
            changes.append((time, current))
    return changes


@pytest.mark.parametrize(
    ("behavior", "expected"),
    [
        pytest.param(None, [(0, 4), (15, 8), (30, 16), (45, 20)], id="absent"),
        pytest.param({}, [(0, 5), (15, 10), (30, 20)], id="empty"),
        pytest.param(
            {"scaleUp": {"selectPolicy": "Min"}},
            [(0, 2), (15, 4), (30, 8), (45, 12)],
            id="the gentler policy",
        ),
        pytest.param({"scaleUp": {"selectPolicy": "Disabled"}}, [], id="disabled"),
        pytest.param({"scaleUp": {"stabilizationWindowSeconds": 45}}, [(45, 5)], id="window"),
    ],
)
@pytest.mark.parametrize("period", [1, 15])
def test_a_short_period_climbs_no_faster(behavior, expected, period):
    assert play(spec(QUEUE, behavior=behavior), 1, lambda _: 20, 60, period) == expected


@pytest.mark.parametrize(("value", "expected"), [(1.5, [(0, 24), (15, 36)]), (0.5, [(0, 8), (15, 4)])])
@pytest.mark.parametrize("period", [1, 15])
def test_a_lagging_ratio_is_applied_no_more_often_than_the_hpa_would(value, expected, period):
    assert (
        play(spec(object_metric("p95", value="1"), behavior=FREE), 16, lambda _: value, 30, period)
        == expected
    )


@pytest.mark.parametrize("period", [1, 15])
def test_a_per_pod_metric_that_does_not_fall_compounds_no_faster(period):
    assert play(spec(pods_metric("p95", "1")), 10, lambda _: 1.25, 45, period) == [
        (0, 13),
        (15, 17),
        (30, 22),
    ]


@pytest.mark.parametrize(("outage", "shrinks_at"), [(4, 700), (250, 898), (1000, 1700)])
def test_time_without_data_does_not_count_toward_the_scale_down_window(outage, shrinks_at):
    def value_at(time):
        return 10 if time <= 400 else None if time < 400 + outage else 2

    assert play(spec(QUEUE), 10, value_at, 2000) == [(shrinks_at, 2)]


def test_up_once_in_three_minutes_and_down_once_in_five():
    behavior = {
        "scaleUp": {"policies": [policy("Pods", 1, 180)]},
        "scaleDown": {"stabilizationWindowSeconds": 0, "policies": [policy("Pods", 1, 300)]},
    }
    changes = play(spec(QUEUE, behavior=behavior), 2, lambda time: 5 if time < 700 else 1, 1400)
    assert changes == [(0, 3), (180, 4), (360, 5), (700, 4), (1000, 3), (1300, 2)]


def test_shrinking_waits_a_whole_window_from_the_start_and_from_the_last_peak():
    assert play(spec(QUEUE), 10, lambda time: 6 if time == 100 else 2, 500) == [(300, 6), (400, 2)]


@pytest.mark.parametrize(
    ("current", "expected"), [pytest.param(3, 3, id="made"), pytest.param(2, 3, id="never made")]
)
def test_a_saved_change_counts_after_a_restart_only_if_it_was_made(current, expected):
    slow = spec(QUEUE, behavior={"scaleUp": {"policies": [policy("Pods", 1, 180)]}})
    restored = Memory(changes=(Change(NOW - 10, 2, 3),)).unconfirmed()
    assert decide(slow, observed(current, reading(50)), restored, NOW).desired == expected


def test_bounding_the_saved_changes_forgets_no_replica():
    memory = SETTLED
    for step in range(100):
        memory = memory.with_change(Change(NOW + step, step, step + 1), 1800)
    assert (len(memory.changes), memory.net_change(1800, NOW + 100, rising=True)) == (MAX_RECENT_CHANGES, 100)


policies = st.lists(
    st.builds(policy, st.sampled_from(["Pods", "Percent"]), st.integers(1, 200), st.integers(1, 120)),
    min_size=1,
    max_size=2,
)
directions = st.fixed_dictionaries(
    {},
    optional={
        "policies": policies,
        "stabilizationWindowSeconds": st.integers(0, 60),
        "selectPolicy": st.sampled_from(["Max", "Min", "Disabled"]),
    },
)
behaviors = st.none() | st.fixed_dictionaries({"scaleUp": directions, "scaleDown": directions})


@given(
    behaviors,
    st.integers(2, 30),
    st.lists(st.tuples(st.integers(0, 60), st.booleans(), st.integers(1, 40)), max_size=30),
)
def test_whatever_happens_the_count_is_bounded_and_moves_only_with_its_metrics(behavior, current, steps):
    autoscaler, memory, now = (
        spec(QUEUE, QUEUE, minReplicas=2, maxReplicas=30, behavior=behavior),
        Memory(),
        NOW,
    )
    for load, other_fails, elapsed in steps:
        now += elapsed
        decision = decide(
            autoscaler, observed(current, reading(load), FAILED if other_fails else reading(0)), memory, now
        )
        assert 2 <= decision.desired <= 30
        assert decision.desired >= current or (load < 0.9 * current and not other_fails)
        assert decision.desired <= current or load > 1.1 * current
        current, memory = decision.desired, decision.memory_once_written
