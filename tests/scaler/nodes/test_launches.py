"""Machines between the order and the node, and what happens when they never arrive."""

from dataclasses import replace

import pytest

from tests.harness.clusters import NOW, cluster, group, in_cloud, launches, node, plan, pod, pods, remembering
from tests.harness.paper import Paper
from trimtab.providers import Instance, InstanceState, LaunchFailure, NodeTemplate
from trimtab_core.times import format_time
from trimtab_scaler.nodes.back_offs import backed_off
from trimtab_scaler.nodes.outcomes import launch_accepted, launch_refused
from trimtab_scaler.nodes.state import Policy
from trimtab_scaler.resources.conditions import Finding

STARTING, RUNNING, FAILED = InstanceState.STARTING, InstanceState.RUNNING, InstanceState.FAILED
WAITING = cluster(pods=pods(4))
DOWN = Finding("Ready", False, "ProviderFailed", "no answer")


def ordered():
    """Just after the spot group was told to grow by one."""
    groups = [group("spot", priority=1), group("dear")]
    return remembering(groups, plan(groups, WAITING))


def showing(subject, *instances, **changes):
    return in_cloud(subject, target_size=1, instances=list(instances), **changes)


def test_a_launch_that_may_not_have_been_sent_is_repeated_as_it_was():
    spot, dear = ordered()
    assert plan([spot, dear], WAITING, NOW + 5).groups["spot"].launch == spot.status.launch
    sent = replace(spot, status=launch_accepted(spot.status.launch.token, spot.status))
    assert launches(plan([sent, dear], WAITING, NOW + 5)) == {}
    assert launches(plan([sent, dear], WAITING, NOW + 120)) == {"dear": 1}


@pytest.mark.parametrize("instances", [[], [Instance("m", STARTING)], [Instance("m", RUNNING)]])
def test_a_node_on_its_way_is_not_bought_twice_even_by_a_leader_whose_provider_is_down(instances):
    spot, dear = ordered()
    groups = [showing(spot, *instances), dear]
    last = plan(groups, WAITING, NOW + 5)
    spot, dear = remembering(groups, last)
    blind = plan([replace(spot, cloud=None, problem=DOWN), dear], WAITING, NOW + 10)
    assert (launches(last), launches(blind), blind.groups["spot"].status.upcoming_nodes) == ({}, {}, 1)


@pytest.mark.parametrize(
    ("instances", "changes", "discarded", "cancelled"),
    [
        pytest.param([Instance("m", FAILED, "no stock")], {}, ["m"], 0, id="a failed machine"),
        pytest.param(
            [], {"failure": LaunchFailure("no stock", NOW + 1)}, [], 1, id="a failure in the background"
        ),
        pytest.param([Instance("m", FAILED, "no stock")], {"upgrade": "surge"}, [], 0, id="in mid-upgrade"),
    ],
)
def test_a_failure_backs_off_and_the_next_group_grows_in_the_same_pass(
    instances, changes, discarded, cancelled
):
    spot, dear = ordered()
    last = plan([showing(spot, *instances, **changes), dear], WAITING, NOW + 5)
    own = last.groups["spot"]
    assert (launches(last), [each.id for each in own.discard], own.cancel) == (
        {"dear": 1},
        discarded,
        cancelled,
    )
    assert (own.status.state, "no stock" in own.status.summary) == ("BackedOff", True)


def test_a_machine_that_the_cloud_cannot_bring_back_is_not_waited_for():
    assert launches(plan([showing(group("spot"), Instance("m", RUNNING, "no stock"))], WAITING)) == {
        "spot": 1
    }


def test_capacity_that_cannot_be_withdrawn_is_not_waited_for_again():
    groups = [showing(ordered()[0], failure=LaunchFailure("no stock", NOW + 1))]
    groups = remembering(groups, plan(groups, WAITING, NOW + 5))
    last = plan(groups, WAITING, NOW + 305)
    assert (launches(last), last.groups["spot"].status.upcoming_nodes) == ({"spot": 1}, 1)


def test_an_old_failure_is_not_held_against_a_new_launch():
    spot, dear = ordered()
    assert (
        launches(plan([showing(spot, failure=LaunchFailure("old", NOW - 600)), dear], WAITING, NOW + 5)) == {}
    )


STRANGER = node("x", unschedulable=True, metadata={"creationTimestamp": format_time(NOW + 60)})


@pytest.mark.parametrize(
    ("was_ordered", "others", "discarded", "state"),
    [
        pytest.param(True, [], ["m"], "BackedOff", id="we saw it start"),
        pytest.param(True, [STRANGER], [], "MachinesNotJoined", id="an unclaimed node might be it"),
        pytest.param(False, [], [], "MachinesNotJoined", id="it was there before us"),
    ],
)
def test_a_machine_that_never_joins_is_ended_only_if_it_cannot_be_busy(was_ordered, others, discarded, state):
    spot, dear = ordered() if was_ordered else (group("spot", priority=1), group("dear"))
    groups = [showing(spot, Instance("m", RUNNING)), dear]
    last = plan(
        remembering(groups, plan(groups, WAITING, NOW + 5)), replace(WAITING, nodes=others), NOW + 905
    )
    own = last.groups["spot"]
    assert (launches(last), [each.id for each in own.discard], own.status.state) == (
        {"dear": 1},
        discarded,
        state,
    )


def test_a_node_that_registers_but_never_gets_ready_backs_its_group_off():
    nodes = [node("n", ready=False, metadata={"creationTimestamp": format_time(NOW - 901)})]
    groups = [group("spot", nodes, priority=1), group("dear")]
    assert launches(plan(groups, replace(WAITING, nodes=nodes))) == {"dear": 1}


def test_ids_match_in_any_case():
    nodes = [node("n")]
    subject = in_cloud(group("a", nodes), instances=[Instance("CLOUD://N", RUNNING)])
    assert plan([subject], cluster(nodes)).groups["a"].status.ready_nodes == 1


def test_a_group_that_failed_these_pods_stays_behind_but_is_first_again_for_later_ones():
    spot, dear = ordered()
    groups = [replace(spot, status=launch_refused("no stock", Policy(), NOW, spot.status)), dear]
    later = cluster(pods=[pod(metadata={"creationTimestamp": format_time(NOW + 200)})])
    assert launches(plan(groups, later, NOW + 299)) == {"dear": 1}
    assert launches(plan(groups, later, NOW + 300)) == {"spot": 1}
    assert launches(plan(groups, WAITING, NOW + 300)) == {"dear": 1}
    assert launches(plan(groups[:1], WAITING, NOW + 300)) == {"spot": 1}


def test_back_offs_double_up_to_half_an_hour_and_are_forgotten_after_three():
    back_off, now, lengths = None, NOW, []
    for _ in range(5):
        back_off = backed_off(backed_off(back_off, "first", Policy(), now), "again", Policy(), now + 1)
        lengths.append(back_off.until.timestamp() - now)
        now = back_off.until.timestamp()
    assert lengths == [300, 600, 1200, 1800, 1800]
    subject = group("a")
    subject = replace(subject, status=subject.status.model_copy(update={"back_off": back_off}))
    remembered = [
        plan([subject], cluster(), now + hours * 3600).groups["a"].status.back_off for hours in (2, 3)
    ]
    assert remembered == [back_off, None]


def test_an_accepted_launch_is_waited_for_while_the_listing_is_down():
    spot, dear = ordered()
    spot = replace(spot, status=launch_accepted(spot.status.launch.token, spot.status), problem=DOWN)
    assert [launches(plan([spot, dear], WAITING, NOW + wait)) for wait in (200, 900)] == [{}, {"dear": 1}]


def test_an_outage_of_the_provider_leaves_no_back_off():
    spot, dear = ordered()
    groups = [replace(spot, problem=DOWN), dear]
    last = plan(groups, WAITING, NOW + 120)
    assert (launches(last), last.groups["spot"].status.back_off) == ({"dear": 1}, None)
    recovered = replace(remembering(groups, last)[0], problem=None)
    assert launches(plan([recovered], WAITING, NOW + 125)) == {"spot": 1}


def test_a_machine_that_cannot_be_deleted_backs_its_group_off_once():
    groups = [showing(group("spot"), Instance("m", FAILED))]
    assert launches(plan(remembering(groups, plan(groups, WAITING)), WAITING, NOW + 300)) == {"spot": 1}


def test_a_short_listing_does_not_make_an_old_machine_look_ordered():
    old = Instance("m", RUNNING)
    groups = [showing(group("a"))]
    groups = [showing(each, old) for each in remembering(groups, plan(groups, cluster()))]
    groups = remembering(groups, plan(groups, cluster(), NOW + 5))
    assert plan(groups, cluster(), NOW + 2000).groups["a"].discard == []


def test_a_node_that_never_gets_its_promised_device_backs_its_group_off():
    nodes = [node("n", metadata={"creationTimestamp": format_time(NOW - 901)})]
    status = plan([group("a", nodes, extra={"nvidia.com/gpu": "1"})], cluster(nodes)).groups["a"].status
    assert "the new node n has no nvidia.com/gpu" in status.summary


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param(
            {"instances": [Instance("cloud://n", RUNNING), Instance("cloud://n", InstanceState.DELETING)]},
            id="listed twice",
        ),
        pytest.param({"options": {"scaledownunneededtime": "9999y"}}, id="an endless wait"),
        pytest.param(
            {"instances": [], "template": NodeTemplate({"cpu": "4", "memory": "-1Ei"})}, id="negative memory"
        ),
    ],
)
def test_nonsense_from_one_provider_stops_no_other_group(changes):
    nodes = [node("n")]
    groups = [in_cloud(group("odd", nodes, maxSize=1), **changes), group("b", cpu="8")]
    assert launches(plan(groups, cluster(nodes, pods(1, cpu="8")))) == {"b": 1}


def test_a_deleted_machine_that_a_stale_listing_still_shows_is_not_on_its_way():
    subject = group("a", [node("n")])
    paper = Paper([subject], [node("n")]).begin()
    while not paper.deleted:
        paper.step()
    paper.groups = [replace(paper.groups[0], cloud=subject.cloud)]
    upcoming = [paper.step(seconds).groups[0].status.upcoming_nodes for seconds in (1, 1, 120)]
    assert upcoming == [0, 0, 1]
