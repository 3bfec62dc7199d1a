from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.providers import GroupState, Instance, InstanceState, NodeTemplate, Taint
from trimtab_core.times import format_time
from trimtab_scaler.nodes.decide import decide
from trimtab_scaler.nodes.markers import REMOVAL_TAINT
from trimtab_scaler.nodes.objects import Node, PlacedPod, PlacementSpec
from trimtab_scaler.nodes.state import UNFILLED, Cluster, Group, GroupMemory, Launch, Timing
from trimtab_scaler.nodes.status import build_status, restore_memory
from trimtab_scaler.resources.conditions import Finding
from trimtab_scaler.resources.node_group import NodeGroupSpec, NodeGroupStatus

NOW = 1_800_000_000
LONG_AGO = NOW - 10_000


def pod_spec(cpu="1", **fields):
    return {"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}], **fields}


def pod(node="", owner="ReplicaSet", reason="Unschedulable", status=None, **spec):
    owners = [{"apiVersion": "apps/v1", "kind": owner, "name": "o", "uid": "o", "controller": True}]
    waiting = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]}
    written = {
        "metadata": {"name": "pod", "ownerReferences": owners},
        "spec": pod_spec(nodeName=node, **spec),
        "status": ({"phase": "Running"} if node else waiting) | (status or {}),
    }
    return msgspec.convert(written, PlacedPod)


def node(name, ready=True, created=LONG_AGO, marked=None, annotations=None, cpu="4", taints=(), **spec):
    mark = [{"key": REMOVAL_TAINT, "effect": "NoSchedule", "value": str(marked)}] if marked else []
    written = {
        "metadata": {
            "name": name,
            "creationTimestamp": format_time(created),
            "annotations": annotations or {},
        },
        "spec": {"providerID": name, "taints": [*taints, *mark], **spec},
        "status": {
            "allocatable": {"cpu": cpu, "pods": "110"},
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    }
    return msgspec.convert(written, Node)


def group(
    name="g", machines=(), size=None, cpu="4", labels=None, taints=(), memory=None, problem=None, **spec
):
    instances = [m if isinstance(m, Instance) else Instance(m, InstanceState.RUNNING) for m in machines]
    cloud = GroupState(
        len(instances) if size is None else size, instances, NodeTemplate({"cpu": cpu}, labels or {}, taints)
    )
    written = NodeGroupSpec.model_validate({"provider": "test", "maxSize": 10, **spec})
    return Group(name, written, memory or GroupMemory(), cloud, problem)


def plan(groups, pods=(), nodes=(), daemons=(), now=NOW):
    daemon_specs = [msgspec.convert(daemon, PlacementSpec) for daemon in daemons]
    return decide(groups, Cluster(nodes, pods, daemon_specs), Timing(), now, "token")


def launches(*arguments, **options):
    return {
        name: each.launch.count for name, each in plan(*arguments, **options).groups.items() if each.launch
    }


def affinity(*expressions):
    terms = {"nodeSelectorTerms": [{"matchExpressions": list(expressions)}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


GPU = {"name": "gpu", "labels": {"gpu": "2"}, "taints": [Taint("gpu", "NoSchedule")]}
TOLERANT = {"tolerations": [{"key": "gpu", "operator": "Exists"}]}
UNREACHABLE = Finding("Ready", False, "ProviderFailed", "down")


@pytest.mark.parametrize(
    ("groups", "pods", "expected"),
    [
        pytest.param([group()], [pod()] * 5, {"g": 2}, id="as many as the pods need"),
        pytest.param(
            [group()], [pod(cpu="1"), pod(cpu="1"), pod(cpu="3"), pod(cpu="3")], {"g": 2}, id="largest first"
        ),
        pytest.param([group(maxSize=1)], [pod()] * 9, {"g": 1}, id="within maxSize"),
        pytest.param([group(minSize=2)], [], {"g": 2}, id="up to minSize"),
        pytest.param([group("a", maxSize=1), group("b")], [pod()] * 8, {"a": 1, "b": 1}, id="overflow"),
        pytest.param([group("big", cpu="64"), group("small")], [pod()], {"small": 1}, id="least waste"),
        pytest.param(
            [group("big", cpu="64", priority=1), group("small")], [pod()], {"big": 1}, id="priority"
        ),
        pytest.param(
            [group(), group(**GPU)], [pod(nodeSelector={"gpu": "2"}, **TOLERANT)], {"gpu": 1}, id="selector"
        ),
        pytest.param(
            [group(), group(**GPU)],
            [pod(affinity=affinity({"key": "gpu", "operator": "Gt", "values": ["1"]}), **TOLERANT)],
            {"gpu": 1},
            id="affinity",
        ),
        pytest.param([group(**GPU)], [pod()], {}, id="taint"),
        pytest.param([group()], [pod(affinity=affinity())], {}, id="an empty term matches nothing"),
        pytest.param(
            [group()],
            [pod(reason="SchedulingGated"), pod(owner="DaemonSet")],
            {},
            id="not waiting for a node",
        ),
        pytest.param([group()], [pod(status={"nominatedNodeName": "n"})], {}, id="pre-empting"),
        pytest.param(
            [group("a", mode="Observe", priority=9), group("b")],
            [pod()],
            {"b": 1},
            id="an observer starves nobody",
        ),
        pytest.param(
            [group("a", problem=UNREACHABLE), group("b")], [pod()], {"b": 1}, id="one provider's fault"
        ),
        pytest.param(
            [group("a", memory=GroupMemory(back_off_until=NOW + 1)), group("b")],
            [pod()],
            {"b": 1},
            id="backed off",
        ),
        pytest.param([group(memory=GroupMemory(back_off_until=NOW))], [pod()], {"g": 1}, id="back-off over"),
    ],
)
def test_growth(groups, pods, expected):
    assert launches(groups, pods) == expected


def test_daemon_sets_take_their_share_of_a_new_node():
    daemons = [pod_spec("1"), pod_spec("3", nodeSelector={"elsewhere": "yes"})]
    assert launches([group()], [pod()] * 4, daemons=daemons) == {"g": 2}


STARTING = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}


@pytest.mark.parametrize(
    ("state", "nodes"),
    [
        pytest.param(
            {"memory": GroupMemory(Launch("t", 0, 1, NOW, accepted=True))}, [], id="the listing lags"
        ),
        pytest.param({"size": 1}, [], id="no instance yet"),
        pytest.param({"machines": ["n1"]}, [], id="no node yet"),
        pytest.param({"machines": ["n1"]}, [node("n1", ready=False, created=NOW)], id="not ready yet"),
        pytest.param({"machines": ["n1"]}, [node("n1", created=NOW, taints=[STARTING])], id="still tainted"),
        pytest.param({"machines": ["n1"]}, [node("n1")], id="the scheduler has not noticed"),
        pytest.param({"size": 1, "problem": UNREACHABLE}, [], id="the provider has stopped answering"),
    ],
)
def test_a_node_on_its_way_is_not_bought_twice(state, nodes):
    assert launches([group(**state), group("other")], [pod()] * 4, nodes) == {}


def test_a_young_node_that_an_agent_has_not_finished_is_still_on_its_way():
    nodes = [
        node("old"),
        node("new", created=NOW, taints=[{"key": "storage/agent-not-ready", "effect": "NoExecute"}]),
    ]
    assert launches([group(machines=["old", "new"])], [pod("old", cpu="4"), pod()], nodes) == {}


def test_a_launch_that_may_not_have_been_sent_is_repeated_as_it_was():
    saved = Launch("old token", 0, 1, NOW - 5)
    assert plan([group(memory=GroupMemory(saved))], [pod()] * 40).groups["g"].launch == saved


def test_a_real_node_outranks_a_template_that_promises_more():
    result = plan([group(machines=["n1"])], [pod(cpu="4")], [node("n1", cpu="3900m")])
    assert result.groups["g"].launch is None
    assert result.unhelped[0][1].endswith("g: has too little cpu")


def test_a_pod_that_is_not_simulated_buys_nothing_and_is_told_why():
    result = plan([group()], [pod(volumes=[{"persistentVolumeClaim": {"claimName": "data"}}])])
    assert result.groups["g"].launch is None
    assert "persistent volume" in result.unhelped[0][1]


def test_overdue_machines_are_given_up_but_one_that_runs_is_never_ended():
    machines = [Instance("slow", InstanceState.STARTING), Instance("broken", InstanceState.FAILED), "unknown"]
    since = dict.fromkeys(["slow", "unknown", UNFILLED], LONG_AGO)
    late = group(
        machines=[*machines, Instance("fresh", InstanceState.STARTING)],
        size=5,
        memory=GroupMemory(awaited_since=since),
    )
    result = plan([late, group("other")], [pod()] * 5).groups
    assert (sorted(result["g"].discard), result["g"].cancel, result["other"].launch.count) == (
        ["broken", "slow"],
        1,
        1,
    )
    assert result["g"].findings[1].reason == "MachinesNotJoined"


DUE = GroupMemory(unneeded_since={"n1": NOW - 600})
BEGUN = replace(DUE, deleting=frozenset({"n1"}))
KEEP = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}


@pytest.mark.parametrize(
    ("state", "the_node", "pods", "step"),
    [
        pytest.param({}, {}, [], "mark", id="empty for long enough"),
        pytest.param({"memory": GroupMemory(unneeded_since={"n1": NOW - 599})}, {}, [], None, id="not yet"),
        pytest.param(
            {},
            {},
            [pod("n1", "DaemonSet"), pod("n1", status={"phase": "Succeeded"})],
            "mark",
            id="pods that need no node",
        ),
        pytest.param({}, {}, [pod("n1")], None, id="busy"),
        pytest.param({"minSize": 1}, {}, [], None, id="minSize"),
        pytest.param({"mode": "Observe"}, {}, [], None, id="observing"),
        pytest.param({"problem": UNREACHABLE}, {}, [], None, id="the provider is down"),
        pytest.param({}, {"annotations": KEEP}, [], None, id="annotated"),
        pytest.param({}, {"unschedulable": True}, [], None, id="cordoned by a person"),
        pytest.param({}, {"ready": False}, [], None, id="not ready"),
        pytest.param({}, {"marked": NOW - 1}, [], None, id="the taint must settle"),
        pytest.param({}, {"marked": NOW - 5}, [], "delete", id="still empty"),
        pytest.param({}, {"marked": NOW - 5}, [pod("n1")], "unmark", id="a pod landed"),
        pytest.param({}, {"marked": NOW - 5}, [pod()], "unmark", id="a pod needs it"),
        pytest.param({"mode": "Observe"}, {"marked": NOW - 5}, [], "unmark", id="switched to observing"),
        pytest.param(
            {"memory": BEGUN},
            {"marked": NOW - 5},
            [pod()],
            "delete",
            id="too late to take back",
        ),
        pytest.param(
            {"memory": BEGUN},
            {"marked": NOW - 5, "annotations": KEEP},
            [],
            "unmark",
            id="unless a person asks",
        ),
    ],
)
def test_removal(state, the_node, pods, step):
    result = plan(
        [group(machines=["n1"], **{"memory": DUE, **state})], pods, [node("n1", **the_node)]
    ).groups["g"]
    assert [name for name in ("mark", "unmark", "delete") if getattr(result, name)] == (
        [step] if step else []
    )


def test_a_node_outside_every_group_is_only_ever_untainted():
    stray = node("stray", marked=LONG_AGO)
    assert plan([group()], nodes=[stray, node("plain")]).unmark == [stray]
    assert not plan([replace(group(problem=UNREACHABLE), cloud=None)], nodes=[stray]).unmark


def test_memory_survives_status():
    memory = GroupMemory(
        Launch("t", 1, 2, NOW + 0.5), {"i": NOW}, NOW + 9, "quota", {"n1": NOW - 3}, frozenset({"n2"})
    )
    status = build_status(NodeGroupStatus(), 1, replace(plan([group()]).groups["g"], memory=memory), NOW)
    assert restore_memory(NodeGroupStatus.model_validate_json(status.model_dump_json())) == memory


@given(
    st.lists(st.integers(1, 9), max_size=40),
    st.lists(st.tuples(st.integers(1, 8), st.integers(0, 9)), min_size=1, max_size=3),
)
def test_a_plan_stays_in_bounds_and_carrying_it_out_leaves_nothing_more_to_buy(cpus, shapes):
    pods = [pod(cpu=str(cpu)) for cpu in cpus]
    groups = [group(f"g{n}", cpu=str(cpu), maxSize=most) for n, (cpu, most) in enumerate(shapes)]
    first = plan(groups, pods).groups
    assert all(first[each.name].desired_size <= each.spec.max_size for each in groups)
    grown = [
        replace(
            g, memory=first[g.name].memory, cloud=replace(g.cloud, target_size=first[g.name].desired_size)
        )
        for g in groups
    ]
    assert launches(grown, pods) == {}
