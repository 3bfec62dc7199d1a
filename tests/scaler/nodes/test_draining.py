"""Drains and consolidations, pass by pass. Each pass starts from saved status, as a new leader's would."""

from dataclasses import replace

import pytest
from msgspec import structs

from tests.harness.clusters import NOW, autoscaler, budget, group, in_cloud, launches, node, pod, pods
from tests.harness.paper import Paper
from trimtab.providers import Instance, InstanceState
from trimtab_core.times import format_time
from trimtab_scaler.nodes.markers import DELETING
from trimtab_scaler.nodes.objects import CA
from trimtab_scaler.nodes.outcomes import removal_failed
from trimtab_scaler.resources.conditions import Finding
from trimtab_scaler.resources.node_group import NodeGroupStatus
from trimtab_scaler.resources.pause import Pause


def small(app="web", on="n", **options):
    return pod(app, "100m", "128Mi", on=on, **options)


def draining(residents, names=("n",), subject=None, **others):
    nodes = [*(node(name, **(subject or {})) for name in names), node("stays")]
    return Paper([group("a", nodes)], nodes, [pod("anchor", "2", on="stays"), *residents], **others).begin()


def respec(paper, **changes):
    paper.groups = [replace(each, spec=each.spec.model_copy(update=changes)) for each in paper.groups]


def test_pods_leave_by_priority_then_class_and_daemons_last():
    def qos(name, **options):
        return small(name, status={"qosClass": name}, **options)

    paper = draining(
        [
            small("logs", kind="DaemonSet"),
            small("cni", kind="DaemonSet", metadata={"annotations": {f"{CA}enable-ds-eviction": "false"}}),
            small("critical", priority=2_000_000_000),
            small("important", priority=5, status={"qosClass": "BestEffort"}),
            *map(qos, ["Guaranteed", "BestEffort", "Burstable"]),
        ]
    )
    assert (paper.marks, paper.step(4).waves) == ({"n": "REMOVING"}, [])
    assert paper.run().waves == [
        ["BestEffort", "Burstable", "Guaranteed", "important"],
        ["critical"],
        ["logs"],
    ]
    assert paper.deleted == ["n"]


def test_a_budget_is_shared_by_all_drains():
    residents = [small(), small(), small(on="o"), small("other", on="p")]
    paper = draining(residents, "nop", budgets=[budget("web", 1)])
    assert sorted(paper.removals) == ["o", "p"]
    assert "PodDisruptionBudget shop/web has no eviction to spare" in paper.verdict("n").message
    paper.step()
    paper.others["budgets"] = [budget("web", 0, maxUnavailable=1)]
    assert (paper.run().waves, sorted(paper.deleted)) == ([["web"], ["other"]], ["o", "p"])
    paper.others["budgets"] = [budget("web", 1)]
    assert (paper.run().waves[2:], paper.deleted[2:]) == ([["web"], ["web"]], ["n"])


def test_only_so_many_nodes_drain_at_once():
    paper = draining([small(on=name) for name in "nopq"], "nopqr", policy={"max_drains": 2})
    assert sorted(paper.removals) == ["n", "o", "r"]


def test_a_lone_replica_is_evicted_only_once_its_twin_is_ready():
    paper = draining([small()], autoscalers=[autoscaler("web", 1)]).run()
    assert [(each.autoscaler, each.replicas) for each in paper.removals["n"].surges] == [("web", 2)]
    paper.others["autoscalers"] = [autoscaler("web", 2)]
    paper.pods.append(small(on="stays", status={"phase": "Pending"}))
    assert (paper.run().waves, paper.removals["n"].surges[0].replicas) == ([], 2)
    paper.pods[-1] = small(on="stays")
    assert paper.step().waves == [["web"]]
    assert paper.step().removals["n"].surges == ()


def test_a_drain_that_gets_nowhere_is_undone_and_not_tried_again_soon():
    paper = draining([small()], autoscalers=[autoscaler("web", 1)]).run().step(600)
    assert (paper.marks, paper.removals, paper.waves) == ({}, {}, [])
    assert "no pod left for 10m (waiting for the Autoscaler shop/web to have 2" in paper.verdict("n").message
    assert paper.step(1700).step(5).marks == {}
    assert paper.step(100).marks == {"n": "UNNEEDED"}


def regroup(paper, **changes):
    paper.groups = [replace(each, **changes) for each in paper.groups]


INTERRUPTIONS = {
    "paused by a person": lambda paper: regroup(paper, pause=Pause()),
    "paused": lambda paper: regroup(paper, pause=Pause(scale_down_only=True)),
    "CA runs": lambda paper: regroup(paper, rival="CA runs"),
    "Observe mode": lambda paper: respec(paper, mode=group("x", mode="Observe").spec.mode),
    "minSize": lambda paper: respec(paper, min_size=2),
    "surging": lambda paper: regroup(paper, cloud=replace(paper.groups[0].cloud, upgrade="surging")),
    "cordoned": lambda paper: paper.change("n", unschedulable=True),
    "no controller": lambda paper: paper.pods.append(small(kind=None)),
    "fits on no other node": lambda paper: paper.pods.append(pod("filler", "2", on="stays")),
    "needs its room": lambda paper: paper.pods.append(pod("big", "3")),
}


@pytest.mark.parametrize("words", INTERRUPTIONS)
def test_a_drain_is_undone_when_things_change(words):
    paper = draining([small()])
    INTERRUPTIONS[words](paper)
    paper.step()
    assert (paper.marks, paper.removals, paper.waves, launches(paper.last)) == ({}, {}, [], {})
    assert words in paper.verdict("n").message


def test_a_node_that_was_to_go_empty_is_kept_if_a_pod_slips_in():
    paper = draining([])
    paper.pods.append(small())
    assert (paper.run().deleted, paper.waves, paper.marks) == ([], [], {})


def test_a_drain_holds_still_while_the_provider_is_down():
    paper = draining([small()])
    regroup(paper, problem=Finding("Ready", False, "ProviderFailed", "no answer"))
    assert (paper.run().waves, paper.marks) == ([], {"n": "REMOVING"})
    regroup(paper, problem=None)
    assert paper.run().deleted == ["n"]


def test_a_terminating_pod_is_waited_for_until_it_is_overdue():
    paper = draining([small(metadata={"deletionTimestamp": format_time(NOW + 2000)})])
    assert paper.step(1420).deleted == []
    assert paper.step(10).deleted == ["n"]


def test_delay_deletion_holds_for_two_minutes():
    paper = draining([], subject={"metadata": {"annotations": {f"delay-deletion.{CA}backup": ""}}})
    assert (list(paper.step(119).deleted), paper.step(1).deleted) == ([], ["n"])


def unsent():
    """The deletion was saved, and then the leader died."""
    paper = draining([])
    nodes, cloud = dict(paper.nodes), paper.groups[0].cloud
    paper.step()
    paper.nodes, paper.deleted = nodes, []
    regroup(paper, cloud=cloud)
    return paper


def doom(paper):
    doomed = paper.nodes["n"]
    metadata = structs.replace(doomed.metadata, annotations={DELETING: str(int(paper.now))})
    paper.nodes["n"] = structs.replace(doomed, metadata=metadata)


def unanswered():
    doom(paper := unsent())
    return paper


def test_a_deletion_that_was_never_sent_holds_nothing_up():
    assert unsent().step(1).deleted == ["n"]
    paper = unsent()
    paper.pods.append(pod("big", "3"))
    assert (launches(paper.step(1).last), paper.deleted) == ({"a": 1}, [])


def test_a_deletion_that_may_not_have_arrived_is_sent_again():
    paper = unanswered()
    assert (list(paper.step(14).deleted), paper.step(1).deleted) == ([], ["n"])


def test_a_machine_that_may_be_ending_stays_closed_until_a_listing_would_have_shown_it():
    paper = unanswered()
    regroup(paper, pause=Pause())
    assert (paper.step(119).marks, paper.deleted) == ({"n": "REMOVING"}, [])
    assert paper.step(1).marks == {}


def test_a_machine_that_is_ending_keeps_its_taint_and_takes_no_pods():
    paper = unanswered()
    left = [Instance("cloud://n", InstanceState.DELETING), Instance("cloud://stays", InstanceState.RUNNING)]
    paper.groups = [in_cloud(paper.groups[0], instances=left, target_size=1)]
    paper.pods.append(pod("big", "3"))
    assert (paper.step().marks, launches(paper.last)) == ({"n": "REMOVING"}, {"a": 1})


def orphaned():
    """The provider has been told to delete the machine, and the NodeGroup has lost its status."""
    paper = unanswered()
    regroup(paper, status=NodeGroupStatus())
    return paper


FATES = {
    "deleted": lambda paper: paper.groups.clear(),
    "made again, paused": lambda paper: regroup(paper, pause=Pause()),
    "made again, observing": lambda paper: respec(paper, mode=group("x", mode="Observe").spec.mode),
}


@pytest.mark.parametrize("fate", FATES.values(), ids=FATES)
def test_a_machine_that_may_be_ending_stays_closed_whatever_becomes_of_its_group(fate):
    paper = orphaned()
    fate(paper)
    assert (paper.step(119).marks, paper.deleted) == ({"n": "REMOVING"}, [])
    assert paper.step(1).marks == {}


def test_a_group_that_is_made_again_finishes_a_deletion():
    assert orphaned().run().deleted == ["n"]


def test_a_group_that_is_made_again_keeps_a_slowly_ending_machine_closed():
    paper = orphaned()
    left = [Instance("cloud://n", InstanceState.DELETING), Instance("cloud://stays", InstanceState.RUNNING)]
    paper.groups = [in_cloud(paper.groups[0], instances=left, target_size=1)]
    assert paper.step(300).marks == {"n": "REMOVING"}


def test_a_refused_deletion_opens_the_node_at_once():
    paper = orphaned().step(1)
    regroup(paper, status=removal_failed({"n"}, "refused", paper.now + 60, paper.groups[0].status))
    assert (paper.step(1).marks, paper.removals) == ({}, {})


def test_a_deletion_that_was_sent_late_is_waited_for_from_then():
    paper = unanswered()
    paper.now += 100
    doom(paper)
    regroup(paper, pause=Pause())
    assert (paper.step(119).marks, paper.step(1).marks) == ({"n": "REMOVING"}, {})


def test_a_node_does_not_inherit_the_clock_of_an_earlier_one_of_its_name():
    paper = Paper([group("a", [node("n")])], [node("n")]).step()
    paper.nodes["n"] = node("n", metadata={"creationTimestamp": format_time(paper.now + 590)})
    assert (list(paper.step(600).removals), list(paper.step(600).removals)) == ([], ["n"])


def replaceable(dear=None, cheap=None, count=1, **others):
    nodes = [node(f"n{number}") for number in range(count)]
    groups = [
        group("dear", nodes, **{"pricePerHour": 10, "consolidation": {}, **(dear or {})}),
        group("cheap", **{"pricePerHour": 3, **(cheap or {})}),
    ]
    return Paper(groups, nodes, [each for n in nodes for each in pods(3, on=n.name)], **others)


def join(paper, name="new"):
    paper.nodes[name] = node(name, metadata={"creationTimestamp": format_time(paper.now)})
    paper.groups[1] = in_cloud(
        paper.groups[1], instances=[Instance(f"cloud://{name}", InstanceState.RUNNING)]
    )


def test_a_node_is_replaced_with_a_cheaper_one_that_is_started_first():
    paper = replaceable().step()
    assert (launches(paper.last), paper.removals["n0"].phase) == ({"cheap": 1}, "Replacing")
    assert "saves 7 an hour for 3 evictions" in paper.last.groups["dear"].news[0][1]
    assert (paper.run().waves, launches(paper.last)) == ([], {})
    join(paper)
    assert (paper.run().waves, paper.deleted) == ([["web"] * 3], ["n0"])


def test_a_replacement_that_fails_costs_no_eviction():
    paper = replaceable().step()
    paper.groups[1] = in_cloud(paper.groups[1], instances=[Instance("m", InstanceState.FAILED, "no stock")])
    assert (paper.run().waves, paper.marks) == ([], {})


SPOT = {"capacityType": "Spot"}
NOT_WORTH_IT = {
    "not opted in": {"dear": {"consolidation": None}},
    "the saving is not worth the evictions": {"cheap": {"pricePerHour": 6}},
    "a trifling saving": {"dear": {"consolidation": {"evictionCost": 0}}, "cheap": {"pricePerHour": 9.5}},
    "a lower priority": {"cheap": {"priority": -1}},
    "spot for spot": {"dear": SPOT, "cheap": SPOT},
    "the cheap node is too small": {"cheap": {"cpu": "2"}},
    "the cheap group only observes": {"cheap": {"mode": "Observe"}},
    "the dear group only observes": {"dear": {"mode": "Observe"}, "cheap": {"mode": "Observe"}},
    "at minSize": {"dear": {"minSize": 1}},
    "a budget allows nothing": {"budgets": [budget("web", 0)]},
    "the node has had a pod lately": {"dear": {"scaleDown": {"unneededSeconds": 10**6}}},
}


@pytest.mark.parametrize("options", NOT_WORTH_IT.values(), ids=NOT_WORTH_IT)
def test_a_settled_cluster_is_left_alone(options):
    paper = replaceable(**options).begin().run()
    assert (paper.removals, paper.waves, paper.groups[1].cloud.target_size) == ({}, [], 0)


@pytest.mark.parametrize(("most", "expected"), [(1, {}), (2, {"n0": "Merge", "n1": "Merge"})])
def test_nodes_are_merged_within_the_groups_budget(most, expected):
    dear = {"consolidation": {"maxNodes": most, "evictionCost": 0.2}}
    paper = replaceable(dear, {"cpu": "6", "pricePerHour": 12}, count=2).step()
    assert {name: removal.cause for name, removal in paper.removals.items()} == expected


def test_a_busy_node_is_merged_into_the_room_on_the_others():
    paper = replaceable(cheap={"maxSize": 0}, count=4).step()
    assert ([removal.cause for removal in paper.removals.values()], launches(paper.last)) == (["Merge"], {})
    assert len(paper.step().removals) == 1


def test_a_price_missing_elsewhere_does_not_turn_prices_off():
    paper = replaceable()
    paper.groups.append(group("found", cpu="3", mode="Observe"))
    assert launches(paper.step().last) == {"cheap": 1}


def test_two_nodes_of_one_surging_workload_are_not_merged_at_once():
    dear = {"consolidation": {"maxNodes": 2, "evictionCost": 0.2}}
    paper = replaceable(
        dear, {"cpu": "8", "pricePerHour": 12}, count=2, autoscalers=[autoscaler("web", 6, maxReplicas=6)]
    )
    assert paper.step().removals == {}


def test_a_consolidation_that_comes_undone_is_not_tried_again_soon():
    paper = replaceable().step()
    join(paper)
    paper.pods.append(pod("filler", "4", on="new"))
    assert (paper.step().removals, paper.step(1700).removals) == ({}, {})
    assert list(paper.step(100).removals) == ["n0"]


def test_a_stateful_set_keeps_its_spare_until_the_evicted_pod_is_back():
    target = {"kind": "StatefulSet", "name": "db"}
    paper = draining(
        [small("db", kind="StatefulSet")], autoscalers=[autoscaler("db", 1, scaleTargetRef=target)]
    ).step()
    paper.pods.append(small("db", "stays", kind="StatefulSet"))
    assert (paper.run().waves, len(paper.removals["n"].surges), paper.deleted) == ([["db"]], 1, [])
    paper.pods.append(small("db", "stays", kind="StatefulSet"))
    assert paper.run().deleted == ["n"]


def test_a_deletion_that_keeps_failing_does_not_stop_growth():
    paper = unanswered()
    paper.pods.append(pod("big", "3"))
    assert (launches(paper.step(15).last), paper.deleted) == ({"a": 1}, [])
