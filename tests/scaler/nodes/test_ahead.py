"""Nodes for replicas that do not exist yet. A node holds four of the usual pods."""

from dataclasses import replace

import msgspec
import pytest

from tests.harness.clusters import (
    NOW,
    ZONE,
    anti_affinity,
    cluster,
    controller,
    expecting,
    group,
    in_cloud,
    launches,
    node,
    owned_by,
    plan,
    pod,
    pods,
    remembering,
    verdicts,
)
from tests.harness.paper import Paper
from trimtab.providers import Instance, InstanceState, LaunchFailure, NodeTemplate
from trimtab_core.times import format_time
from trimtab_scaler.nodes.outcomes import launch_refused
from trimtab_scaler.nodes.scheduling.volumes import Claim, PersistentVolume, StorageClass
from trimtab_scaler.nodes.state import Policy
from trimtab_scaler.resources.node_group import StartUpStatus

LEAD = 318  # for a group that has not been measured
OFF = {"enabled": False}
FULL = [node("full")]
RUNNING = pods(4, on="full")


def template(cpu="1", app="web", **spec):
    container = {"name": "app", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}
    return {"metadata": {"labels": {"app": app}}, "spec": {"containers": [container], **spec}}


def world(autoscaler, more_pods=(), more_nodes=()):
    return cluster([*FULL, *more_nodes], [*RUNNING, *more_pods], autoscalers=[autoscaler])


def at_zero(counts, spec=None, nodes=(), others=()):
    return cluster(
        nodes, others, [controller("ReplicaSet", "web", spec or template())], autoscalers=[expecting(counts)]
    )


def measured(subject, seconds):
    start_up = StartUpStatus(seconds=seconds, recent_seconds=(seconds,))
    return replace(subject, status=subject.status.model_copy(update={"start_up": start_up}))


def young(name, seconds=0, **options):
    return node(name, metadata={"creationTimestamp": format_time(NOW + seconds)}, **options)


BUYING = {
    "one start-up time before": (expecting({LEAD: 12}), {}, 2),
    "no sooner": (expecting({LEAD + 1: 12}), {}, 0),
    "only the step that is due": (expecting({60: 8, 600: 40}), {}, 1),
    "steps are counts, and do not add up": (expecting({30: 12, 60: 8, 90: 12}), {}, 2),
    "nothing is missing": (expecting({60: 4}), {}, 0),
    "a little late, as under a rate limit": (expecting({-299: 8}), {}, 1),
    "left by a loop that died": (expecting({-300: 8}), {}, 0),
    "beyond maxReplicas": (expecting({60: 2**31 - 1}, maxReplicas=8), {}, 1),
    "beyond maxSize": (expecting({60: 2**31 - 1}, maxReplicas=2**31 - 1), {"maxSize": 4}, 3),
    "a negative count": (expecting({60: -8}), {}, 0),
    "an Autoscaler that only observes": (expecting({60: 8}, mode="Observe"), {}, 0),
    "one that is paused": (expecting({60: 8}, annotations={"trimtab.dev/paused": "true"}), {}, 0),
    "a workload that does not exist": (expecting({60: 8}, "typo"), {}, 0),
    "one of another kind": (expecting({60: 8}, kind="StatefulSet"), {}, 0),
    "a group that has opted out": (expecting({60: 8}), {"ahead": OFF}, 0),
    "a stated start-up time": (expecting({750: 8}), {"ahead": {"startupSeconds": 600}}, 1),
}


@pytest.mark.parametrize(("autoscaler", "spec", "nodes"), BUYING.values(), ids=BUYING)
def test_what_is_bought(autoscaler, spec, nodes):
    assert launches(plan([group("a", FULL, **spec)], world(autoscaler))).get("a", 0) == nodes


def test_the_clusters_limits_count_what_was_bought_for_real_pods():
    groups = [group("a", FULL), group("big", cpu="16", labels={"big": "yes"}, priority=-1)]
    waiting = [pod("job", "16", nodeSelector={"big": "yes"})]
    last = plan(groups, world(expecting({60: 100}), waiting), limits={"nodes": 4000})
    assert launches(last) == {"big": 1, "a": 2}


def test_one_runaway_leaves_the_others_their_share():
    names = [f"greedy{n}" for n in range(7)]
    makers = [controller("ReplicaSet", name, template("64", name)) for name in names]
    greedy = [expecting({1: 10**9}, name, maxReplicas=10**9) for name in names]
    crowded = cluster(FULL, RUNNING, makers, autoscalers=[*greedy, expecting({60: 12})])
    assert launches(plan([group("a", FULL)], crowded)) == {"a": 2}


@pytest.mark.parametrize(("seconds", "bought"), [(400, {}), (103, {}), (102, {"quick": 1})])
def test_the_group_that_would_be_chosen_goes_by_its_own_start_up_time(seconds, bought):
    groups = [measured(group("quick", FULL, priority=1), 60), measured(group("slow"), 600)]
    assert launches(plan(groups, world(expecting({seconds: 8})))) == bought


def test_opting_out_does_not_send_the_pods_to_a_worse_group():
    groups = [group("best", FULL, priority=1, ahead=OFF), group("worse")]
    assert launches(plan(groups, world(expecting({60: 8})))) == {}


@pytest.mark.parametrize("arrived", [0, 3, 8])
@pytest.mark.parametrize("status", [{}, {"conditions": []}], ids=["unschedulable", "not tried yet"])
def test_nothing_is_bought_twice_as_the_real_pods_arrive(arrived, status):
    groups, surge = [group("a", FULL)], expecting({60: 12})
    (ordered,) = remembering(groups, plan(groups, world(surge)))
    last = plan([in_cloud(ordered, target_size=3)], world(surge, pods(arrived, status=status)), NOW + 60)
    assert (launches(last), last.groups["a"].status.upcoming_nodes) == ({}, 2)


def test_a_packing_that_first_fit_would_miss_is_not_bought_twice():
    sizes = {"x": ("2", 6), "y": ("1100m", 6), "z": ("900m", 6)}
    makers = [controller("ReplicaSet", app, template(cpu, app)) for app, (cpu, _) in sizes.items()]
    surge = cluster([], [], makers, autoscalers=[expecting({60: n}, app) for app, (_, n) in sizes.items()])
    first = plan([group("a")], surge)
    (ordered,) = remembering([group("a")], first)
    assert (launches(first), launches(plan([in_cloud(ordered, target_size=6)], surge, NOW + 5))) == (
        {"a": 6},
        {},
    )


def test_real_pods_get_a_launch_of_their_own_and_the_expected_ones_the_next():
    groups, both = [group("a", FULL)], world(expecting({60: 14}), pods(2, "job"))
    first = plan(groups, both)
    second = plan([in_cloud(remembering(groups, first)[0], target_size=2)], both, NOW + 2)
    assert [(each.groups["a"].launch.count, each.groups["a"].launch.ahead) for each in (first, second)] == [
        (1, False),
        (2, True),
    ]


def test_a_refused_surge_falls_back_and_does_not_back_the_group_off_for_real_pods():
    groups, surge = [group("a", FULL, priority=1), group("b")], expecting({60: 12})
    a, b = remembering(groups, plan(groups, world(surge)))
    groups = [replace(a, status=launch_refused("over quota", Policy(), NOW, a.status)), b]
    last = plan(groups, world(surge), NOW + 2)
    assert launches(last) == {"b": 2}
    groups = [remembering(groups, last)[0], b]
    assert launches(plan(groups, world(surge, pods(4, "job")), NOW + 4)) == {"a": 1, "b": 2}


def test_at_the_clusters_limit_no_node_is_held_against_a_real_pod():
    idle = [node("idle")]
    groups = [group("a", FULL + idle), group("big", cpu="16")]
    last = plan(groups, world(expecting({60: 8}), [pod("job", "16")], idle), limits={"nodes": 2000})
    assert verdicts(last)["idle"].reason == "Unneeded"


def test_they_are_not_waiting_pods_and_the_status_says_whom_the_nodes_are_for():
    groups, surge = [group("a", FULL, maxSize=3)], world(expecting({60: 100}))
    last = plan(groups, surge)
    own, whom = last.groups["a"], f"8 pods that the Autoscaler shop/web expects from {format_time(NOW + 60)}"
    assert (own.status.waiting, last.unhelped, last.helped) == ((), [], {})
    assert (own.launch_reason, own.status.summary) == (f"for {whom}", f"adding 2 for {whom}")
    assert [(e.autoscaler, e.time.timestamp(), e.pods) for e in own.status.expected] == [("web", NOW + 60, 8)]
    later = plan([in_cloud(remembering(groups, last)[0], target_size=3)], surge, NOW + 5)
    assert later.groups["a"].status.summary == f"2 on the way, with room for {whom}"


def test_a_group_that_observes_only_says_what_it_would_do():
    last = plan([group("a", FULL, mode="Observe")], world(expecting({60: 8})))
    assert (launches(last), last.groups["a"].status.summary[:27]) == ({}, "would add 1 for 4 pods that")


def revision(name, number, cpu, created=0):
    return controller(
        "ReplicaSet",
        name,
        template(cpu),
        ownerReferences=owned_by("Deployment", "web"),
        annotations={"deployment.kubernetes.io/revision": str(number)},
        creationTimestamp=format_time(NOW - 999 + created),
    )


MODELS = {
    "at zero, the template": ([revision("v1", 1, "2")], [], 4),
    "after a rollback, the older template": ([revision("v1", 10, "2"), revision("v2", 9, "1", 5)], [], 4),
    "a pod, with what admission added": ([revision("v1", 1, "1")], [pod("v1", "4", on="full")], 7),
    "but not one of an earlier revision": (
        [revision("v1", 1, "4"), revision("v2", 2, "1")],
        [pod("v1", "4", on="full")],
        2,
    ),
    "an expendable pod brings no node": (
        [revision("v1", 1, "4")],
        [pod("v1", "4", on="full", priority=-11)],
        0,
    ),
}


@pytest.mark.parametrize(("makers", "running", "nodes"), MODELS.values(), ids=MODELS)
def test_what_the_pods_are_like(makers, running, nodes):
    present = FULL if running else []
    surge = cluster(present, running, makers, autoscalers=[expecting({60: 8}, kind="Deployment")])
    assert launches(plan([group("a", present)], surge)).get("a", 0) == nodes


def test_their_rules_hold():
    assert launches(plan([group("a")], at_zero({60: 3}, template(**anti_affinity("web"))))) == {"a": 3}


def storage_class(name, zone=None, mode="WaitForFirstConsumer", default=False):
    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": [zone]}]}] if zone else []
    annotations = {"storageclass.kubernetes.io/is-default-class": str(default).lower()}
    manifest = {"metadata": {"name": name, "annotations": annotations}, "volumeBindingMode": mode}
    return msgspec.convert({**manifest, "allowedTopologies": allowed}, StorageClass)


def disk(claim, zone):
    return (
        msgspec.convert(
            {"metadata": {"name": claim, "namespace": "shop"}, "spec": {"volumeName": claim}}, Claim
        ),
        msgspec.convert({"metadata": {"name": claim, "labels": {ZONE: zone}}}, PersistentVolume),
    )


CLAIMS = {
    "new claims go anywhere, not where the first pod's is": ({"storageClassName": "any"}, [], {"x": 2}),
    "a claim that was left ties its pod": (
        {"storageClassName": "any"},
        [disk("data-db-2", "y")],
        {"x": 1, "y": 1},
    ),
    "the default class's zones": ({}, [], {"y": 2}),
    "a class that binds at once": ({"storageClassName": "eager"}, [], {"x": 2}),
}


@pytest.mark.parametrize(("claim", "left", "bought"), CLAIMS.values(), ids=CLAIMS)
def test_a_stateful_sets_pods_have_claims_of_their_own(claim, left, bought):
    nodes, volumes = (
        [node("n", zone="z")],
        [{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}],
    )
    first = pod("db", "4", on="n", kind="StatefulSet", metadata={"name": "db-0"}, volumes=volumes)
    spec = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]}
    claims, disks = zip(disk("data-db-0", "z"), *left, strict=True)
    classes = [
        storage_class("any"),
        storage_class("usual", "y", default=True),
        storage_class("eager", mode="Immediate"),
    ]
    surge = cluster(
        nodes,
        [first],
        [controller("StatefulSet", "db", template("4", "db"), spec=spec)],
        autoscalers=[expecting({60: 3}, "db", "StatefulSet")],
        claims=claims,
        volumes=disks,
        storage_classes=classes,
    )
    groups = [group("x", zone="x", priority=2), group("y", zone="y", priority=1), group("z", nodes, zone="z")]
    assert launches(plan(groups, surge)) == bought


def test_idle_nodes_that_wait_for_a_surge_have_not_missed_their_zone():
    nodes = [young(f"n{n}", zone="xy"[n % 2]) for n in range(4)]
    subject = in_cloud(
        group("a", nodes), template=NodeTemplate({"cpu": "4", "memory": "16Gi"}, zones=["x", "y"])
    )
    assert launches(plan([subject], at_zero({60: 20}, nodes=nodes))) == {"a": 1}


KEEPING = {
    "further ahead than buying": ({LEAD + 600: 8}, {}, ["Expected", "Unneeded"]),
    "but no further": ({LEAD + 601: 8}, {}, ["Unneeded", "Unneeded"]),
    "as many as are needed": ({60: 9}, {}, ["Expected", "Expected"]),
    "not in a group that has opted out": ({60: 9}, {"ahead": OFF}, ["Unneeded", "Unneeded"]),
}


@pytest.mark.parametrize(("counts", "spec", "reasons"), KEEPING.values(), ids=KEEPING)
def test_what_is_kept(counts, spec, reasons):
    idle = [node("m"), node("n")]
    groups = [group("a", FULL + idle, **spec), group("elsewhere", cpu="500m")]
    last = plan(groups, world(expecting(counts), more_nodes=idle))
    assert (launches(last), [verdicts(last)[name].reason for name in "mn"]) == ({}, reasons)


def test_room_on_a_busy_node_counts_even_where_its_group_has_opted_out():
    groups = [group("off", FULL, ahead=OFF), group("on", priority=1)]
    assert launches(plan(groups, cluster(FULL, RUNNING[:3], autoscalers=[expecting({60: 4})]))) == {}


def test_a_kept_node_says_why_and_goes_as_usual_if_the_surge_never_comes():
    nodes = [*FULL, node("idle")]
    paper = Paper([group("a", nodes)], nodes, RUNNING, autoscalers=[expecting({900: 8})]).begin().run()
    why = f"its room is kept for 4 pods that the Autoscaler shop/web expects from {format_time(NOW + 900)}"
    assert (paper.verdict("idle").message, paper.marks, paper.deleted) == (why, {}, [])
    assert paper.step(600).step(600).run().deleted == ["idle"]


@pytest.mark.parametrize(("expected", "removals"), [({}, 1), ({900: 7}, 0)])
def test_no_drain_or_merge_begins_that_would_use_up_their_room(expected, removals):
    nodes, running = [node("m"), node("n")], [*pods(2, on="m"), *pods(2, on="n")]
    subject = group("a", nodes, consolidation={"evictionCost": 0})
    assert (
        len(Paper([subject], nodes, running, autoscalers=[expecting(expected)]).step().removals) == removals
    )


def test_a_drain_under_way_is_not_undone_for_them():
    nodes = [node("m"), node("n")]
    paper = Paper([group("a", nodes)], nodes, [*pods(3, on="m"), pod(on="n")]).begin()
    paper.others["autoscalers"] = [expecting({700: 8})]
    assert (list(paper.step().removals), launches(paper.last)) == (["n"], {"a": 1})


def start_up_after(subject, *steps):
    """A launch of two nodes, and then a pass at each time with those nodes."""
    waiting = pods(8)
    (subject,) = remembering([subject], plan([subject], cluster(pods=waiting)))
    for seconds, nodes, changes in steps:
        instances = [Instance(each.spec.provider_id, InstanceState.RUNNING) for each in nodes]
        subject = in_cloud(subject, target_size=2, instances=instances, **changes)
        (subject,) = remembering([subject], plan([subject], cluster(nodes), NOW + seconds))
    return subject.status.start_up


BOTH = [young("m", 40), young("n", 50)]
TIMINGS = {
    "until the last node can take pods": (
        [
            (45, BOTH[:1], {}),
            (55, [BOTH[0], young("n", 50, ready=False)], {}),
            (70, BOTH, {}),
            (99, BOTH, {}),
        ],
        (70,),
    ),
    "a launch that failed in part": (
        [(45, BOTH[:1], {"failure": LaunchFailure("no stock", NOW + 9)}), (400, BOTH, {})],
        None,
    ),
    "one that ended long before a leader looked": ([(901, BOTH, {})], None),
}


@pytest.mark.parametrize(("steps", "recent"), TIMINGS.values(), ids=TIMINGS)
def test_what_is_timed(steps, recent):
    start_up = start_up_after(group("a"), *steps)
    assert (start_up and start_up.recent_seconds) == recent


def test_the_start_up_time_is_a_high_one_of_the_last_ten():
    before = StartUpStatus(recent_seconds=(800, 700, 600, *range(61, 68)))
    subject = group("a")
    subject = replace(subject, status=subject.status.model_copy(update={"start_up": before}))
    start_up = start_up_after(subject, (70, BOTH, {}))
    assert (start_up.seconds, len(start_up.recent_seconds)) == (70, 10)
