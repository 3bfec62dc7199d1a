"""The plan goes by what a pod will request once it is made again. A node has 4 cores."""

import msgspec
import pytest

from tests.harness.clusters import (
    NOW,
    cluster,
    controller,
    expecting,
    group,
    launches,
    node,
    owned_by,
    plan,
    pod,
    pods,
    verdicts,
)
from trimtab_core.times import format_time
from trimtab_scaler.nodes.scheduling.traits import requests_of
from trimtab_scaler.nodes.sizers import Sizers
from trimtab_scaler.nodes.successors import next_spec
from trimtab_scaler.resources.pause import PAUSED, PAUSED_UNTIL
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.sizing.admission_mark import SIZED_BY

SINCE = NOW - 7200
RESIZED = {"managedFields": [{"subresource": "resize"}]}
LATE = {"creationTimestamp": format_time(SINCE + 60)}
ADMITTED = LATE | {"annotations": {SIZED_BY: "web"}}


def containers(**cpus):
    return [{"name": n, "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}} for n, cpu in cpus.items()]


def maker(cpu, kind="ReplicaSet", name="web"):
    owners = owned_by("Deployment", name) if kind == "ReplicaSet" else []
    return controller(kind, name, {"spec": {"containers": containers(app=cpu)}}, ownerReferences=owners)


def sizer(cpu, mode="Initial", kind="Deployment", name="web", container="app", **metadata):
    applying = {"type": "Applying", "status": "True", "reason": "Applying", "observedGeneration": 1}
    manifest = {
        "metadata": {"name": name, "namespace": "shop", "generation": 1, **metadata},
        "spec": {"targetRef": {"kind": kind, "name": name}, "mode": mode},
        "status": {
            "containers": [{"name": container, "target": {"cpu": cpu}}],
            "conditions": [applying | {"lastTransitionTime": format_time(SINCE)}],
        },
    }
    return msgspec.convert(manifest, Stored)


def in_force(sizers):
    return Sizers().in_force(sizers, NOW)


LAPSED = {PAUSED: "true", PAUSED_UNTIL: format_time(NOW - 1)}
INJECTED = pod(containers=containers(app="1", proxy="500m"))
SUCCESSORS = {  # of a template that asks for 1 core
    "as written": (pod(), [], [], 1000),
    "admission added to it": (pod(cpu="2"), [], [], 2000),
    "only its status was written": (
        pod(cpu="2", metadata={"managedFields": [{"subresource": "status"}]}),
        [],
        [],
        2000,
    ),
    "grown in place": (pod(cpu="2", metadata=RESIZED), [], [], 1000),
    "shrunk in place": (pod(cpu="200m", metadata=RESIZED), [], [], 1000),
    "grown by a VPA": (
        pod(cpu="2", metadata=RESIZED | {"annotations": {"vpaObservedContainers": "app"}}),
        [],
        [],
        2000,
    ),
    "a Sizer shrinks it": (pod(), [], [sizer("200m")], 200),
    "a Sizer grows it": (pod(), [], [sizer("3")], 3000),
    "a Sizer has resized it": (pod(cpu="200m", metadata=RESIZED), [], [sizer("200m", "InPlace")], 200),
    "a Sizer only recommends": (pod(cpu="200m"), [], [sizer("200m", "Recommend")], 1000),
    "a Sizer is paused": (pod(cpu="200m"), [], [sizer("200m", annotations={PAUSED: "true"})], 1000),
    "its pause has run out": (pod(), [], [sizer("3", annotations=LAPSED)], 3000),
    "a Sizer's status is out of date": (pod(), [], [sizer("200m", generation=2)], 1000),
    "another workload's Sizer": (pod(), [], [sizer("200m", name="api")], 1000),
    "admission sized the newest": (pod(), [pod(cpu="300m", metadata=ADMITTED)], [sizer("200m")], 200),
    "admission missed the newest": (pod(cpu="200m"), [pod(metadata=LATE)], [sizer("200m")], 1000),
    "and it was put right in place": (
        pod(),
        [pod(cpu="200m", metadata=LATE | RESIZED)],
        [sizer("200m")],
        1000,
    ),
    "a miss does not hide growth": (pod(), [pod(metadata=LATE)], [sizer("3")], 3000),
    "an injected container stays": (INJECTED, [], [sizer("200m")], 700),
    "and may not be shrunk": (INJECTED, [], [sizer("100m", container="proxy")], 1500),
}


@pytest.mark.parametrize(("subject", "others", "sizers", "cpu"), SUCCESSORS.values(), ids=SUCCESSORS)
def test_what_a_successor_requests(subject, others, sizers, cpu):
    world = cluster([], [subject, *others], [maker("1")], sizings=in_force(sizers))
    assert requests_of(next_spec(subject, world))["cpu"] == cpu


def test_a_sizer_is_read_again_when_it_changes_or_its_pause_ends():
    sizers, paused = Sizers(), sizer("1", annotations=LAPSED)
    passes = [(sizer("1"), NOW), (sizer("1", "Recommend"), NOW), (paused, NOW - 60), (paused, NOW)]
    assert [len(sizers.in_force([each], now)) for each, now in passes] == [1, 0, 0, 1]


MOVES = {  # to a node with 2 cores free
    "shrunk, and its Sizer is in force": ("3", [sizer("1")], "Unneeded"),
    "shrunk, and its Sizer is gone": ("3", [], "NoRoomElsewhere"),
    "about to grow": ("1", [sizer("3")], "NoRoomElsewhere"),
    "shrunk from more than any node has": ("5", [sizer("1")], "NoRoomElsewhere"),
}


@pytest.mark.parametrize(("written", "sizers", "reason"), MOVES.values(), ids=MOVES)
def test_a_move(written, sizers, reason):
    nodes, residents = [node("n"), node("stays")], [pod(on="n"), pod("anchor", "2", on="stays")]
    world = cluster(nodes, residents, [maker(written)], sizings=in_force(sizers))
    assert verdicts(plan([group("a", nodes)], world))["n"].reason == reason


@pytest.mark.parametrize(("cpu", "reason"), [("1", "Draining"), ("3", "Busy")])
def test_a_shrunk_workload_lets_busy_nodes_merge(cpu, reason):
    nodes, residents = [node("n"), node("stays")], [*pods(2, on="n"), pod(kind=None, cpu="2", on="stays")]
    world = cluster(nodes, residents, [maker("3")], sizings=in_force([sizer(cpu)]))
    assert verdicts(plan([group("a", nodes, consolidation={})], world))["n"].reason == reason


@pytest.mark.parametrize("running", [0, 4])
@pytest.mark.parametrize(("cpu", "bought"), [("500m", 1), ("1", 2), ("2", 4)])
def test_expected_pods(running, cpu, bought):
    nodes = [node("full")] if running else []
    more = {"autoscalers": [expecting({60: running + 8})], "sizings": in_force([sizer(cpu)])}
    world = cluster(nodes, pods(running, on="full"), [maker("1")], **more)
    assert launches(plan([group("a", nodes)], world)) == {"a": bought}


DAEMONS = {  # whose template asks for 1 core
    "from its template": (None, None, 2),
    "from its template, and sized": (None, "3", 6),
    "like a running one, and sized": (pod("logs", kind="DaemonSet", on="n"), "3", 6),
    "like one that was resized by hand": (
        pod("logs", "3", kind="DaemonSet", on="n", metadata=RESIZED),
        None,
        2,
    ),
}


@pytest.mark.parametrize(("running", "cpu", "bought"), DAEMONS.values(), ids=DAEMONS)
def test_daemons_on_new_nodes(running, cpu, bought):
    nodes, residents = ([node("n")], [running, pod("anchor", "3", on="n")]) if running else ([], [])
    sizers = [sizer(cpu, kind="DaemonSet", name="logs")] if cpu else []
    daemon_set = maker("1", "DaemonSet", "logs")
    world = cluster(
        nodes, [*residents, *pods(6)], [daemon_set], daemon_sets=[daemon_set], sizings=in_force(sizers)
    )
    assert launches(plan([group("a", nodes)], world)) == {"a": bought}
