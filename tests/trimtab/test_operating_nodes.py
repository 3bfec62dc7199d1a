"""status, explain, pause and resume for node groups, nodes and pods. The tests write the statuses."""

import asyncio
import json
import time

import msgspec
import pytest

from tests.harness.services import condition, eventually, run, status
from tests.harness.specs import autoscaler, scaler_spec
from trimtab.commands.parameters import Kind, Target, one_target
from trimtab.operating.node_explanation import group_explanation, node_explanation, stray_explanation
from trimtab.operating.pod_explanation import PodReport, find_waiting, why_not_waiting
from trimtab.operating.report import GroupReport
from trimtab.sandbox.install import PROGRAM
from trimtab.sandbox.manifests import manifest, pod_template
from trimtab_core.kube.client import Request
from trimtab_core.times import format_time
from trimtab_scaler.resources.autoscaler import AUTOSCALERS
from trimtab_scaler.resources.node_group import MAX_TRACKED_NODES, MAX_WAITING
from trimtab_scaler.resources.pause import PAUSED, PAUSED_REPLICAS
from trimtab_scaler.resources.stored import Stored

NOW = 1_800_000_000
RBAC = "rbac.authorization.k8s.io"
DELAY = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
SPEC = {"provider": "aws", "pricePerHour": 0.12, "maxSize": 20}
UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


def at(seconds, now=NOW):
    return format_time(now + seconds)


def waiting(message, *examples, namespace="shop", owner="ReplicaSet/web", count=None):
    alike = {"namespace": namespace, "owner": owner, "examples": examples}
    return alike | {"count": count or len(examples), "message": message}


def busy(now=NOW):
    removal = {"node": "b", "instance": "i-b", "cause": "Underused", "phase": "Draining", "pods": 2}
    surge = {"namespace": "shop", "autoscaler": "web", "replicas": 2}
    failing = {"status": "False", "reason": "BackedOff", "message": "no", "lastTransitionTime": at(-60, now)}
    return {
        "observedTime": at(-7200, now),
        "state": "Draining",
        "summary": "b is draining",
        "minSize": 1,
        "maxSize": 9,
        "targetSize": 4,
        "desiredSize": 3,
        "readyNodes": 3,
        "upcomingNodes": 1,
        "priority": 0,
        "capacityType": "Spot",
        "launch": {"token": "t", "fromSize": 3, "count": 1, "time": at(-5, now)},
        "awaitedMachines": [{"name": "i-d", "since": at(-4, now)}],
        "backOff": {"reason": "sold out", "failedAt": at(-60, now), "until": at(240, now)},
        "nodes": [
            {"name": "a", "reason": "Busy", "message": "it is over 50%", "utilization": 80},
            {"name": "b", "reason": "Removing", "utilization": 0, "unneededSince": at(-660, now)},
            {"name": "c", "reason": "Busy", "keptUntil": at(120, now)},
        ],
        "removals": [removal | {"started": at(-60, now), "progressed": at(-10, now), "surges": [surge]}],
        "waiting": [waiting("it is too small", "web-1", count=7)],
        "conditions": [
            failing | {"type": "Ready", "status": "True"},
            failing | {"type": "AbleToGrow"},
            failing | {"type": "AbleToShrink"},
        ],
    }


def group(group_status, annotations=None, **spec):
    metadata = {"name": "spot", "annotations": annotations or {}}
    written = {"metadata": metadata, "spec": SPEC | spec, "status": group_status}
    return GroupReport.of(msgspec.convert(written, Stored), NOW)


def pod(name="web-1", owner="web", spec=None, status=UNSCHEDULABLE, **metadata):
    owners = [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": "u", "controller": True}]
    metadata |= {"name": name, "namespace": "shop", "ownerReferences": owners if owner else []}
    return msgspec.convert({"metadata": metadata, "spec": spec or {}, "status": status}, Stored)


def lines(rows):
    return [f"{label} {line}" for label, line in rows]


@pytest.mark.parametrize(
    ("kind", "spellings"),
    [
        (Kind.NODE, "node/x nodes/x no/x Node/x"),
        (Kind.POD, "pod/x pods/x po/x pods.v1./x"),
        (Kind.NODE_GROUP, "nodegroup/x NodeGroups/x nodegroup.trimtab.dev/x"),
        (Kind.AUTOSCALER, "x autoscalers.v1alpha1.trimtab.dev/x"),
    ],
)
def test_kubectls_spellings(kind, spellings):
    assert set(map(one_target, spellings.split())) == {Target(kind, "x")}


def test_a_whole_group():
    assert lines(group_explanation(group(busy()), None)) == [
        "NodeGroup: spot at aws, in Active mode",
        "Decided: just now, by the leader",
        "Size: 3 ready, 1 upcoming, 3 desired (min 1, max 9): Draining",
        "Why: b is draining",
        "Machines: Spot, 0.12 an hour each, priority 0",
        "Growing: 1 machine ordered 5s ago: not accepted yet",
        " 1 machine with no node yet, the first seen 4s ago",
        " backed off until 2027-01-15T08:04:00Z (in 4m): sold out",
        "Nodes: 2 Busy, 1 Removing",
        "Removing: b: draining, with 2 pods yet to leave",
        "Waiting: 7 pods of ReplicaSet/web in shop: it is too small",
        "Faults: BackedOff, since 2027-01-15T07:59:00Z: no",
    ]


def test_a_group_names_the_pods_that_it_prepares_for():
    ahead = {
        "expected": [{"namespace": "shop", "autoscaler": "web", "time": at(240), "pods": 4}],
        "aheadBackOff": busy()["backOff"],
    }
    shown = lines(group_explanation(group(ahead), None))
    assert "Expected: 4 pods of shop/web at 2027-01-15T08:04:00Z (in 4m)" in shown
    assert "Growing: backed off for expected pods until 2027-01-15T08:04:00Z (in 4m): sold out" in shown


def test_a_whole_node():
    assert lines(node_explanation("b", group(busy() | {"conditions": []}), None)) == [
        "Node: b, of nodegroup/spot, in Active mode",
        "Decided: just now, by the leader",
        "Requested: 0% of its room",
        "Verdict: Removing",
        " unneeded since 2027-01-15T07:49:00Z (11m ago)",
        "Removal: begun 1m ago, as it is underused, and its pods fit elsewhere",
        " draining, with 2 pods yet to leave; last progress 10s ago",
        "Surges: autoscaler/web in shop is asked for 2 replicas",
        "Group size: 3 ready, 1 upcoming, 3 desired (min 1, max 9): Draining",
    ]


FULL = busy() | {"nodes": [{"name": "n", "reason": "Busy"}] * MAX_TRACKED_NODES}
CROWDED = {"waiting": [waiting("no", "other", owner="Job/x")] * MAX_WAITING}


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (group_explanation(group({}), "nobody"), "never: this NodeGroup has no status yet"),
        (group_explanation(group({"nodes": 3}), None), "cannot be read"),
        (group_explanation(group({}, {PAUSED_REPLICAS: "3"}), None), "the size is held where it is"),
        (group_explanation(group(CROWDED), None), "and more"),
        (node_explanation("a", group(busy()), None), "Verdict: Busy: it is over 50%"),
        (node_explanation("c", group(busy()), None), "may be tried from 2027-01-15T08:02:00Z"),
        (stray_explanation("z", [group(busy())], None), "trimtab will not remove it"),
        (stray_explanation("z", [group(FULL)], None), "But: nodegroup/spot lists only 1000"),
        (stray_explanation("z", [group({})], None), "But: nodegroup/spot may not know"),
        (PodReport(pod(), NOW).rows(), "there is no NodeGroup"),
        (PodReport(pod(spec={"priority": -20}), NOW).rows(), "nodes.expendablePriority"),
        (PodReport(pod(annotations={DELAY: "10m"}), NOW).rows(), "until it is 10m old"),
        (PodReport(pod(), NOW, [(group(busy(), mode="Observe"), None)]).rows(), "(Observe mode): it is too"),
        (PodReport(pod(), NOW, [(group(CROWDED), None)]).rows(), "lists only the 50 kinds"),
        (PodReport(pod(), NOW, [(group({}), None), (group(busy()), "nobody")]).rows(), "Decided: 2h ago"),
        (
            PodReport(pod(status=UNSCHEDULABLE | {"nominatedNodeName": "a"}), NOW).rows(),
            "room for it on node/a",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_said(rows, words):
    assert words in "\n".join(lines(rows))


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (pod(spec={"nodeName": "a"}, status={"phase": "Running"}), "running on node/a"),
        (pod(spec={"nodeName": "a"}, status={"phase": "Pending"}), "not running yet"),
        (pod(spec={"nodeName": "a"}, status={"phase": "Failed"}), "has finished"),
        (pod(deletionTimestamp=at(0)), "being deleted"),
        (pod(spec={"schedulingGates": [{"name": "quota"}]}, status={}), "gated by quota"),
        (pod(spec={"schedulerName": "other"}, status={}), "other has not found it unschedulable"),
    ],
)
def test_pods_that_wait_for_no_node(subject, words):
    assert words in why_not_waiting(subject)


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        pytest.param(pod("web-9"), "named", id="its name outranks its owner"),
        pytest.param(pod("web-5"), "many", id="by its owner, where not all are named"),
        pytest.param(pod("web-5", owner="api"), None, id="another owner's"),
        pytest.param(pod("web-5", owner=None), None, id="pods with no owner are not alike"),
    ],
)
def test_finding_a_pod_among_the_waiting(subject, message):
    entries = [
        waiting("elsewhere", "web-5", "web-9", namespace="other"),
        waiting("bare", "x", owner="", count=9),
        waiting("few", "web-1"),
        waiting("many", "web-2", count=9),
        waiting("named", "web-9"),
    ]
    found = find_waiting(group({"waiting": entries}), subject.metadata)
    assert (found and found.message) == message


@pytest.fixture
async def trimtab(sandbox, admin, namespace):
    """Runs the program beside the groups `spot`, with a status, and `fresh`, without."""
    await admin.apply(
        autoscaler(namespace, "web", scaler_spec()),
        *(manifest("trimtab.dev/v1alpha1", "NodeGroup", "", name, spec=SPEC) for name in ("spot", "fresh")),
    )
    await admin.patch("nodegroups", "", "spot", {"status": busy(time.time())}, "status")

    async def command(arguments, kubeconfig=sandbox.control_plane.kubeconfig):
        where = [] if "-A" in arguments else ["-n", namespace]
        code, output, errors = await run(*PROGRAM, *arguments.split(), *where, f"--kubeconfig={kubeconfig}")
        assert "Traceback" not in errors
        return code, "\n".join(" ".join(line.split()) for line in output.splitlines()), errors

    yield command
    await admin.kube.send(Request("DELETE", AUTOSCALERS.path(namespace)))
    for name in ("spot", "fresh"):
        await admin.delete("nodegroups", "", name)


@pytest.fixture
async def tenant(sandbox, admin, namespace):
    """The kubeconfig of someone who may read their own namespace, and no more."""
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "tenant"},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": "tenant"}],
    }
    await admin.apply(
        manifest(f"{RBAC}/v1", "Role", namespace, "tenant", rules=rules),
        manifest(f"{RBAC}/v1", "RoleBinding", namespace, "tenant", **binding),
    )
    return sandbox.control_plane.certificate_kubeconfig("tenant")


async def test_status(trimtab, tenant):
    table, data, limited, refused = await asyncio.gather(
        trimtab("status"),
        trimtab("status -ojson"),
        trimtab("status", tenant),
        trimtab("status nodegroups", tenant),
    )
    autoscalers, groups = table[1].split("\n\n")
    assert groups.splitlines() == [
        "NODEGROUP MODE MIN MAX READY UPCOMING DESIRED PRICE STATE PAUSED DECIDED WHY",
        "fresh Active - 20 - - - 0.12 NoDecision - - -",
        "spot Active 1 9 3 1 3 0.12 Draining - 2h b is draining",
    ]
    names = {key: [each["name"] for each in listed] for key, listed in json.loads(data[1]).items()}
    assert names == {"items": ["web"], "nodeGroups": ["fresh", "spot"]}
    assert limited == (0, autoscalers, "")
    assert refused[0] == 1
    assert "you may not list NodeGroups in this cluster" in refused[2]


async def test_explaining_nodes_with_no_leader(trimtab):
    draining, stray, misspelt = await asyncio.gather(
        trimtab("explain no/b -ojson"), trimtab("explain node/roomy"), trimtab("explain node/romy")
    )
    record = json.loads(draining[1])
    assert (record["nodeGroup"], record["removal"]["surges"][0]["autoscaler"]) == ("spot", "web")
    assert "running its nodes role" in record["notLiveBecause"]
    assert "Verdict: no NodeGroup lists it\nBut: no leader answered" in stray[1]
    assert misspelt[:2] == (1, "")
    assert "Did you mean 'roomy'?" in misspelt[2]


async def test_a_pod_that_no_group_lists_is_explained_from_its_events(trimtab, admin, namespace, tenant):
    await admin.apply(manifest("v1", "Pod", namespace, "huge", spec=pod_template("huge", cpu="9999")["spec"]))
    await eventually(lambda: status(admin, namespace, "huge", "pods"), lambda s: condition(s, "PodScheduled"))
    uid = (await admin.get("pods", namespace, "huge"))["metadata"]["uid"]
    for name, whose, age in (("old", uid, 600), ("new", uid, 300), ("namesake", "another", 0)):
        event = {
            "involvedObject": {"kind": "Pod", "namespace": namespace, "name": "huge", "uid": whose},
            "reason": "NotTriggerScaleUp",
            "message": f"the {name} event",
            "lastTimestamp": at(-age, time.time()),
        }
        await admin.apply(manifest("v1", "Event", namespace, name, **event))
    whole, limited = await asyncio.gather(trimtab("explain po/huge -A"), trimtab("explain po/huge", tenant))
    for code, output, _ in (whole, limited):
        assert code == 0
        assert "Insufficient cpu" in output
        assert [name for name in ("old", "new", "namesake") if f"the {name} event" in output] == ["new"]
    assert "spot: it does not list this pod. Its state is Draining" in whole[1]
    assert "Not read: you may not list NodeGroups" in limited[1]


async def test_pause_and_resume(trimtab, admin, namespace):
    async def pauses():
        everything = [*await admin.items("autoscalers", namespace), *await admin.items("nodegroups")]
        return [each["metadata"].get("annotations", {}).get(PAUSED) for each in everything]

    assert "Did you mean 'spot'?" in (await trimtab("pause web nodegroup/spto"))[2]
    assert await pauses() == [None, None, None]
    _, output, _ = await trimtab("pause web nodegroup/spot --scale-down-only")
    assert "nodegroup/spot paused: the size may rise but not fall" in output
    assert await pauses() == ["scale-down", None, "scale-down"]
    assert "Some node groups are still paused" in (await trimtab("resume --all -A"))[2]
    assert await pauses() == [None, None, "scale-down"]
    await trimtab("pause nodegroups --all")
    assert await pauses() == [None, "true", "true"]
    await trimtab("resume autoscalers nodegroups --all")
    assert await pauses() == [None, None, None]
