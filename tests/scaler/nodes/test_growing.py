from collections import Counter
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness.clusters import (
    HOSTNAME,
    NOW,
    REQUIRED,
    ZONE,
    affinity,
    anti_affinity,
    cluster,
    controller,
    group,
    in_cloud,
    launches,
    node,
    plan,
    pod,
    pods,
    remembering,
    spread,
)
from trimtab.providers import Instance, InstanceState, Taint
from trimtab_core.times import format_time
from trimtab_scaler.nodes.objects import CA
from trimtab_scaler.nodes.scheduling.volumes import Claim, CsiNode, PersistentVolume, StorageClass
from trimtab_scaler.resources.pause import Pause

GPU = "nvidia.com/gpu"
PORT = {"containers": [{"name": "app", "ports": [{"hostPort": 80}]}]}
TOLERANT = {"tolerations": [{"key": "gpu", "operator": "Exists"}]}
SIDECAR = {"name": "s", "restartPolicy": "Always", "resources": {"requests": {"cpu": "2"}}}
GPU_TAINT = [Taint("gpu", "NoSchedule")]


def zonal(**spec):
    return [group(zone, zone=zone, **spec) for zone in "abc"]


GROWTH = {
    "nothing waits": ([group("a")], [], {}),
    "from zero": ([group("a")], pods(9), {"a": 3}),
    "up to maxSize": ([group("a", maxSize=2)], pods(40), {"a": 2}),
    "the cloud's bound holds too": ([in_cloud(group("a"), max_size=1)], pods(40), {"a": 1}),
    "no bound at all": ([group("a", maxSize=None)], pods(4), {}),
    "up to minSize": ([group("a", minSize=2)], [], {"a": 2}),
    "minSize's nodes serve the pods": ([group("a", minSize=2), group("b", priority=1)], pods(8), {"a": 2}),
    "priority beats price": (
        [group("a", pricePerHour=1), group("b", pricePerHour=9, priority=1)],
        pods(4),
        {"b": 1},
    ),
    "the rest go to the next": ([group("a", priority=1, maxSize=1), group("b")], pods(12), {"a": 1, "b": 2}),
    "the ConfigMap's priority": ([group("a"), replace(group("b"), priority=5)], pods(8), {"b": 2}),
    "price": ([group("a", pricePerHour=1), group("b", cpu="8", pricePerHour=1.5)], pods(16), {"b": 2}),
    "a mix: the tail gets a small node": (
        [group("small", cpu="2", pricePerHour=1), group("big", cpu="16", memory="64Gi", pricePerHour=6)],
        pods(34),
        {"big": 2, "small": 1},
    ),
    "a price beats none": ([group("a"), group("b", cpu="64", pricePerHour=9)], pods(4), {"b": 1}),
    "least waste": ([group("a", cpu="16"), group("b", memory="4Gi")], pods(4), {"b": 1}),
    "a GPU is not bought for its cores": (
        [group("a", cpu="8"), group("b", extra={GPU: "1"})],
        pods(4),
        {"a": 1},
    ),
    "GPUs": (
        [group("a"), group("b", extra={GPU: "2"}, taints=GPU_TAINT)],
        pods(3, requests={GPU: "1"}, **TOLERANT),
        {"b": 2},
    ),
    "a taint": ([group("a", taints=GPU_TAINT)], pods(1), {}),
    "a start-up taint": (
        [group("a", taints=[Taint(f"startup-taint.{CA}x", "NoSchedule")])],
        pods(1),
        {"a": 1},
    ),
    "a selector": (zonal(), pods(8, nodeSelector={ZONE: "b"}), {"b": 2}),
    "zones are balanced": (zonal(), pods(24), {"a": 2, "b": 2, "c": 2}),
    "a host port": ([group("a")], pods(3, **PORT), {"a": 3}),
    "anti-affinity over nodes": ([group("a")], pods(3, **anti_affinity("web")), {"a": 3}),
    "anti-affinity over zones": (zonal(), pods(5, **anti_affinity("web", ZONE)), {"a": 1, "b": 1, "c": 1}),
    "anti-affinity binds both sides": ([group("a")], [pod("db"), pod(**anti_affinity("db"))], {"a": 2}),
    "affinity to a waiting pod": (
        [group("small", cpu="1", pricePerHour=1), group("a", pricePerHour=4)],
        [pod("db"), pod(**affinity("db"))],
        {"a": 1},
    ),
    "affinity to no pod": ([group("a")], pods(1, **affinity("db")), {}),
    "affinity to itself fills one node": ([group("a")], pods(9, **affinity("web")), {"a": 1}),
    "a spread over zones": (zonal(), pods(3, **spread("web")), {"a": 1, "b": 1, "c": 1}),
    "a spread over nodes buys no node for each pod": (
        [group("a")],
        pods(12, **spread("web", HOSTNAME)),
        {"a": 3},
    ),
    "unless minDomains asks for it": (
        [group("a")],
        pods(6, **spread("web", HOSTNAME, 2, minDomains=99)),
        {"a": 3},
    ),
    "a spread takes priority where it can": (
        [group("spot", zone="a", priority=1), *zonal()],
        pods(24, **spread("web")),
        {"spot": 2, "b": 2, "c": 2},
    ),
    "a spread stops where a zone does": (
        [group("a", zone="a"), group("b", zone="b", maxSize=1)],
        pods(40, **spread("web")),
        {"a": 2, "b": 1},
    ),
    "a sidecar counts": ([group("a")], pods(2, initContainers=[SIDECAR]), {"a": 2}),
    "pods with no requests fill the slots": ([group("a")], pods(111, cpu=None, memory=None), {"a": 2}),
    "an expendable pod": ([group("a")], pods(1, priority=-11), {}),
    "a delay": ([group("a")], pods(1, metadata={"annotations": {f"{CA}pod-scale-up-delay": "48h"}}), {}),
    "a gated pod": ([group("a")], pods(1, status={"conditions": []}), {}),
    "a resource claim": ([group("a")], pods(1, resourceClaims=[{}]), {}),
    "an absurd request": ([group("a")], [pod(cpu="1e30"), pod()], {"a": 1}),
    "observing": ([group("a", mode="Observe", priority=9), group("b")], pods(4), {"b": 1}),
    "a rival": ([replace(group("a"), rival="CA runs")], pods(4), {}),
    "paused": ([replace(group("a", priority=1), pause=Pause()), group("b")], pods(4), {"b": 1}),
    "only shrinking is paused": ([replace(group("a"), pause=Pause(True))], pods(4), {"a": 1}),
    "no groups": ([], pods(4), {}),
}


@pytest.mark.parametrize(("groups", "waiting", "expected"), GROWTH.values(), ids=GROWTH)
def test_growth(groups, waiting, expected):
    assert launches(plan(groups, cluster(pods=waiting))) == expected


@pytest.mark.parametrize(("limits", "expected"), [({"nodes": 3000}, 2), ({"cpu": 9000}, 1), ({GPU: 0}, 5)])
def test_the_clusters_limits_count_nodes_outside_every_group(limits, expected):
    world = cluster([node("outsider", unschedulable=True)], pods(20))
    assert launches(plan([group("a")], world, limits=limits)) == {"a": expected}


def test_room_that_a_spread_barred_is_used_once_the_full_zone_grows():
    nodes = [node("a1", "32", "64Gi", zone="a"), node("b1", zone="b"), node("c1", "32", "64Gi", zone="c")]
    world = cluster(nodes, [pod("other", "4", on="b1"), *pods(24, **spread("web"))])
    assert launches(plan(zonal(), world)) == {"b": 2}


def test_a_group_over_several_zones_grows_until_one_node_is_in_the_zone_wanted():
    wide = group("wide")
    wide = in_cloud(wide, template=replace(wide.cloud.template, zones=["a", "b"]))
    world = cluster(pods=pods(1, nodeSelector={ZONE: "b"}))
    bought = [launches(plan([in_cloud(wide, target_size=size)], world)) for size in range(3)]
    assert bought == [{"wide": 1}, {"wide": 1}, {}]


def test_daemon_sets_take_their_share_and_their_ports():
    limited = {
        "containers": [{"name": "d", "resources": {"limits": {"cpu": "2"}}, "ports": [{"hostPort": 80}]}]
    }
    elsewhere = {**limited, "nodeSelector": {"pool": "other"}}
    daemons = [
        controller("DaemonSet", name, {"spec": spec}) for name, spec in (("a", limited), ("b", elsewhere))
    ]
    last = plan([group("a")], cluster(pods=[*pods(4), pod("proxy", **PORT)], daemon_sets=daemons))
    assert launches(last) == {"a": 2}
    assert [notice.message for notice in last.unhelped] == [
        "no node group can grow for this pod. a: a new node has the host port in use"
    ]


def test_a_pod_being_resized_keeps_the_room_that_it_has():
    shrinking = pod(
        on="n", status={"containerStatuses": [{"name": "app", "allocatedResources": {"cpu": "4"}}]}
    )
    nodes = [node("n")]
    assert launches(plan([group("a", nodes)], cluster(nodes, [shrinking, pod()]))) == {"a": 1}


def stored(shape, name, namespace="", labels=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return msgspec.convert({"metadata": metadata, **fields}, shape)


def claiming(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def terms(key, operator, *values):
    return {
        "nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": operator, "values": values}]}]
    }


def late_class(**fields):
    return stored(
        StorageClass, "late", provisioner="disk", volumeBindingMode="WaitForFirstConsumer", **fields
    )


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        pytest.param({"volumeName": "affine"}, {"b": 1}, id="a driver's zone label"),
        pytest.param({"volumeName": "labelled"}, {"b": 1}, id="an old zone label"),
        pytest.param({"storageClassName": "late"}, {"c": 1}, id="a class's topologies"),
        pytest.param({"storageClassName": "unknown"}, {}, id="not bound"),
    ],
)
def test_a_volume_chooses_the_zone(claim, expected):
    in_b = {"nodeAffinity": {"required": terms("topology.ebs.csi.aws.com/zone", "In", "b")}}
    world = cluster(
        pods=[pod(**claiming("data"))],
        claims=[stored(Claim, "data", "shop", spec=claim)],
        volumes=[
            stored(PersistentVolume, "affine", spec=in_b),
            stored(PersistentVolume, "labelled", labels={"failure-domain.beta.kubernetes.io/zone": "b"}),
        ],
        storage_classes=[
            late_class(allowedTopologies=[{"matchLabelExpressions": [{"key": ZONE, "values": ["c"]}]}])
        ],
    )
    assert launches(plan(zonal(), world)) == expected


def test_attach_limits_are_learnt_from_a_member_and_kept_for_an_empty_group():
    names = [f"data-{number}" for number in range(6)]
    storage = {
        "claims": [stored(Claim, name, "shop", spec={"storageClassName": "late"}) for name in names],
        "storage_classes": [late_class()],
        "csi_nodes": [
            stored(CsiNode, "n", spec={"drivers": [{"name": "disk", "allocatable": {"count": 2}}]})
        ],
    }
    nodes, waiting = [node("n")], [pod(cpu="10m", **claiming(name)) for name in names]
    assert launches(plan([group("a", nodes)], cluster(nodes, waiting, **storage))) == {"a": 2}
    (empty,) = remembering([group("a")], plan([group("a", nodes)], cluster(nodes, **storage)))
    assert launches(plan([empty], cluster([], waiting, **storage))) == {"a": 3}
    changed = in_cloud(empty, template=replace(empty.cloud.template, revision="2"))
    assert launches(plan([changed], cluster([], waiting, **storage))) == {"a": 1}


def test_a_real_node_outranks_a_template_unless_it_is_outdated():
    nodes = [node("n", cpu="2")]
    world, current = cluster(nodes, [pod(cpu="2", on="n"), pod(cpu="3")]), group("a", nodes)
    outdated = in_cloud(current, instances=[Instance("cloud://n", InstanceState.RUNNING, outdated=True)])
    assert (launches(plan([current], world)), launches(plan([outdated], world))) == ({}, {"a": 1})


def test_what_a_person_put_on_one_node_is_not_expected_of_the_next():
    nodes = [
        node("m", labels={"special": "yes"}),
        node("n", taints=[{"key": "mine", "effect": "NoSchedule"}]),
    ]
    full = [pod(cpu="4", on="m"), pod(cpu="4", on="n")]
    last = plan(
        [group("a", nodes)], cluster(nodes, [*full, pod(cpu="4"), pod(nodeSelector={"special": "yes"})])
    )
    assert (launches(last), len(last.unhelped)) == ({"a": 1}, 1)


@pytest.mark.parametrize(
    "unfinished",
    [
        pytest.param({"ready": False, "extra": {GPU: "1"}}, id="not ready"),
        pytest.param({}, id="no GPU yet"),
        pytest.param(
            {"extra": {GPU: "1"}, "taints": [{"key": "agent", "effect": "NoSchedule"}]}, id="an agent's taint"
        ),
    ],
)
def test_a_young_node_that_is_not_finished_is_still_on_its_way(unfinished):
    nodes = [node("n", metadata={"creationTimestamp": format_time(NOW - 60)}, **unfinished)]
    last = plan([group("a", nodes, extra={GPU: "1"})], cluster(nodes, pods(1, requests={GPU: "1"})))
    assert (launches(last), last.groups["a"].status.upcoming_nodes) == ({}, 1)


def test_a_pod_that_fits_no_group_is_told_why_group_by_group():
    groups = [
        group("small", cpu="2"),
        group("tiny", cpu="1"),
        group("tainted", taints=GPU_TAINT),
        group("old", labels={"old": "yes"}),
        group("full", maxSize=0),
        in_cloud(group("vague"), template=None),
    ]
    wanted = {"nodeAffinity": {REQUIRED: terms("old", "DoesNotExist")}}
    last = plan(groups, cluster(pods=[pod(cpu="3", affinity=wanted)]))
    assert last.unhelped[0].message == (
        "no node group can grow for this pod. small, tiny: a new node has too little cpu; "
        "tainted: a new node has the taint gpu; old: a new node does not match the pod's node affinity; "
        "full: at maxSize; vague: its nodes' size is unknown. Set spec.template.allocatable"
    )
    assert last.groups["full"].status.waiting[0].message == "at maxSize"


def test_every_one_of_very_many_unhelped_pods_is_told_in_turn():
    world = cluster(pods=pods(450, cpu="64"))
    told = Counter(
        n.pod.name for turn in range(5) for n in plan([group("a")], world, NOW + 2 * turn).unhelped
    )
    assert (len(told), max(told.values())) == (450, 1)


def test_an_observing_group_says_what_it_would_do():
    status = plan([group("a", mode="Observe")], cluster(pods=pods(5))).groups["a"].status
    assert (status.desired_size, status.launch, status.summary) == (
        2,
        None,
        "would add 2 for 5 unschedulable pods",
    )


RULES = [
    {},
    PORT,
    anti_affinity("x"),
    anti_affinity("y", ZONE),
    spread("x"),
    spread("x", HOSTNAME, 2),
    affinity("x", ZONE),
]
workloads = st.lists(
    st.tuples(st.integers(1, 12), st.sampled_from("xyz"), st.integers(1, 6), st.sampled_from(RULES)),
    max_size=5,
)
shapes = st.lists(
    st.tuples(st.sampled_from([2, 4, 16]), st.sampled_from("ab"), st.integers(0, 9)), min_size=1, max_size=4
)


def groups_of(shapes):
    return [
        group(f"g{n}", cpu=str(cpu), zone=zone, maxSize=most) for n, (cpu, zone, most) in enumerate(shapes)
    ]


@settings(max_examples=150)
@given(workloads, shapes, st.integers(0, 12))
def test_no_plan_passes_a_limit_and_each_pod_is_helped_or_told(workloads, shapes, most_nodes):
    waiting = [each for count, app, cpu, rule in workloads for each in pods(count, app, str(cpu), **rule)]
    groups = groups_of(shapes)
    last = plan(groups, cluster(pods=waiting), limits={"nodes": most_nodes * 1000})
    bought = launches(last)
    assert sum(bought.values()) <= min(most_nodes, len(waiting) - len(last.unhelped))
    assert all(bought.get(each.name, 0) <= each.spec.max_size for each in groups)
    assert bool(bought) == (len(last.unhelped) < len(waiting))


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(1, 6)), min_size=1, max_size=4),
    st.sampled_from(RULES),
    shapes,
)
def test_pods_are_not_bought_for_twice(sizes, rule, shapes):
    waiting = [
        each
        for app, (count, cpu) in zip("xyzw", sizes, strict=False)
        for each in pods(count, app, str(cpu), **(rule if app == "x" else {}))
    ]
    groups, world = groups_of(shapes), cluster(pods=waiting)
    first = plan(groups, world)
    grown = [
        in_cloud(each, target_size=launches(first).get(each.name, 0)) for each in remembering(groups, first)
    ]
    assert launches(plan(grown, world, NOW + 2)) == {}


def test_a_group_whose_nodes_keep_landing_in_another_zone_stops_growing():
    nodes = [node(name, zone="a", metadata={"creationTimestamp": format_time(NOW - 60)}) for name in "mn"]
    wide = group("wide", nodes)
    wide = in_cloud(wide, template=replace(wide.cloud.template, zones=["a", "b"]))
    last = plan([wide], cluster(nodes, pods(1, nodeSelector={ZONE: "b"})))
    assert (launches(last), "land in other zones" in last.unhelped[0].message) == ({}, True)


def test_rules_hold_among_more_workloads_than_there_are_counts_kept(monkeypatch):
    waiting = [each for app in "abcd" for each in pods(3, app, "500m", **anti_affinity(app))]
    monkeypatch.setattr("trimtab_scaler.nodes.scheduling.peers._MOST_COUNTED", 1)
    assert launches(plan([group("any")], cluster(pods=waiting))) == {"any": 3}
