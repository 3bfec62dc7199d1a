"""Spare replicas for a node's drain, as pure decisions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.harness.decisions import FAILED, FREE, pod, reading, spec
from tests.harness.specs import pods_metric, policy, query_metric, resource_metric, source
from tests.harness.story import Story
from trimtab_scaler.replicas.observation import Surge
from trimtab_scaler.replicas.wording import reason
from trimtab_scaler.resources.pause import Pause

LOAD = query_metric("load", average="1")
LATENCY = query_metric("latency", value="1")
CEILING = source("Schedule", start="0 0 1 1 *", end="59 23 31 12 *", maxReplicas=4)
UNSEEN = Surge(problem="cannot watch nodegroups")
SLUGGISH = {
    "scaleUp": {"stabilizationWindowSeconds": 600, "policies": [policy("Pods", 1, 600)]},
    "scaleDown": {"selectPolicy": "Disabled"},
}


def story(*metrics, count=4, **fields):
    return Story(spec(*metrics or [LOAD], surgeOnDrain=True, **fields), count)


def asking(replicas):
    return Surge(replicas, "node-a")


@pytest.mark.parametrize(
    ("metric", "count", "value", "fields"),
    [
        pytest.param(LOAD, 1, 0.2, {}, id="one quiet replica"),
        pytest.param(LOAD, 20, 20, {}, id="in tolerance with the spare too"),
        pytest.param(LOAD, 4, 4.3, {}, id="rounding up would keep the spare"),
        pytest.param(LATENCY, 1, 1, {}, id="a metric that the count does not move"),
        pytest.param(LATENCY, 2, 0.8, {}, id="the same, below its tolerance"),
        pytest.param(resource_metric("memory", average="80"), 1, reading(80, 80), {}, id="per pod"),
        pytest.param(LOAD, 4, 4, {"behavior": SLUGGISH}, id="past windows and rate limits"),
        pytest.param(LOAD, 3, 0, {"minReplicas": 3}, id="at the minimum"),
    ],
)
def test_each_drain_borrows_one_replica_and_gives_it_back(metric, count, value, fields):
    told = story(metric, count=count, **fields).run(10, value)
    for _ in range(3):
        told.run(20, value, surge=asking(told.count + 1)).run(5, value)
    there_and_back = [(start + lag, count + (not lag)) for start in (10, 35, 60) for lag in (0, 20)]
    assert told.run(600, value).changes == there_and_back
    assert told.memory.loan is None


def test_overlapping_drains_give_everything_back():
    told = story(LATENCY).run(10, 1, surge=asking(5)).run(10, 1, surge=asking(6)).run(10, 1, surge=asking(5))
    assert told.run(10, 1).changes == [(0, 5), (10, 6), (20, 5), (30, 4)]


@pytest.mark.parametrize(("load", "count"), [(4.9, 5), (7, 7)])
def test_load_that_grew_meanwhile_keeps_what_it_needs(load, count):
    told = story().run(10, 4, surge=asking(5)).run(60, load, surge=asking(5))
    assert told.run(600, load).count == count


@pytest.mark.parametrize("metric", [resource_metric("cpu", average="100"), pods_metric("requests", "100")])
@pytest.mark.parametrize(
    ("values", "count"),
    [
        pytest.param([80] * 5, 4, id="the same load"),
        pytest.param([96] * 5, 5, id="more load"),
        pytest.param([89] * 3, 5, id="more load, and two pods just evicted"),
    ],
)
def test_a_spare_stays_if_the_other_pods_could_not_take_its_share(metric, values, count):
    told = story(metric, behavior=FREE).run(10, reading(*[100] * 4), surge=asking(5))
    assert told.run(5, reading(*values), pods=[pod(n) for n in range(len(values))]).count == count


@pytest.mark.parametrize("load", [7, reading(7, problem="partial")])
def test_a_spare_is_not_given_back_while_growth_waits_out_its_window(load):
    assert story(behavior=SLUGGISH).run(10, 4, surge=asking(5)).run(60, load).changes == [(0, 5)]


def test_the_window_still_holds_the_workloads_own_count():
    told = story(count=6).run(10, 2).run(10, 2, surge=asking(7)).run(400, 2)
    assert told.changes == [(10, 7), (20, 6), (300, 2)]


@pytest.mark.parametrize(
    ("told", "values", "more", "count", "why"),
    [
        pytest.param(story(maxReplicas=4), [4], {}, 4, "TooManyReplicas", id="maxReplicas"),
        pytest.param(story(LOAD, CEILING), [4, None], {}, 4, "ScheduleCeiling", id="a ceiling"),
        pytest.param(story(), [4], {"pause": Pause()}, 4, "Paused", id="a pause"),
        pytest.param(story(), [4], {"pause": Pause(True)}, 5, "Surging", id="a scale-down pause"),
        pytest.param(story(), [FAILED], {}, 5, "Surging", id="a failing metric"),
        pytest.param(story(count=0), [4], {}, 0, "ScalingDisabled", id="a person's zero"),
    ],
)
def test_what_outranks_a_surge(told, values, more, count, why):
    assert told.run(20, *values, surge=asking(5), **more).count == count
    assert why in told.reasons


def test_it_neither_wakes_a_workload_nor_counts_as_work():
    told = story(count=1, minReplicas=0, idleSeconds=30).run(60, 0, surge=asking(2)).run(600, 0)
    assert [count for _, count in told.changes] == [2, 1, 0]
    assert told.run(20, 0, surge=asking(2)).count == 0


@pytest.mark.parametrize(
    ("value", "more"),
    [
        pytest.param(1, {"surge": UNSEEN}, id="NodeGroups out of sight"),
        pytest.param(FAILED, {}, id="a failing metric"),
        pytest.param(1, {"pause": Pause()}, id="a pause"),
        pytest.param(1, {"pause": Pause(True)}, id="a scale-down pause"),
    ],
)
def test_the_spare_outlasts_a_restart_and_what_forbids_shrinking(value, more):
    told = story(LATENCY).run(10, 1, surge=asking(5)).restart().run(900, value, **more)
    assert told.count == 5
    assert told.run(5, 1).count == 4


def test_unseen_node_groups_hold_the_count_only_in_mid_surge():
    assert story().run(600, 1, surge=UNSEEN).count == 1
    assert story().run(10, 4, surge=asking(4)).run(600, 1, surge=UNSEEN).count == 4


def test_a_count_set_by_hand_is_not_a_spare():
    assert story(LATENCY).run(10, 1, surge=asking(5)).set_to(9).run(600, 1).count == 9


def test_in_words():
    told = story().run(5, 4, surge=asking(5))
    assert told.outlook == ("node node-a is being drained, so a surge proposes 5", None)
    assert reason(told.run(5, 4).decision).endswith("proposes 4; no drain needs the spare replicas any more")


@given(
    st.integers(1, 30), st.lists(st.sampled_from(["ask", "end", "unseen", "restart", "wait"]), max_size=20)
)
def test_a_floor_holds_while_asked_and_nothing_is_left_after(count, events):
    told, surge, floor = story(LATENCY, count=count, maxReplicas=32), None, 0
    for event in events:
        if event == "ask":
            surge, floor = asking(told.count + 1), min(32, told.count + 1)
        elif event == "end":
            surge, floor = None, 0
        elif event == "unseen":
            surge = UNSEEN
        elif event == "restart":
            told.restart()
        assert floor <= told.run(5, 1, surge=surge).count <= 32
    assert told.run(5, 1).count == count
