import pytest

from tests.harness.fitting import MI, container, live, node, quota, sidecar, spec
from trimtab_scaler.fitting.objects import oom_kills
from trimtab_scaler.fitting.room import room_for

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NODES = [
    node("2", name="small", labels={"pool": "a"}),
    node(
        "4",
        name="cordoned",
        labels={"pool": "b"},
        taints=[{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}],
    ),
    node("8", name="tainted", taints=[{"key": "gpu", "effect": "NoSchedule"}]),
    node("0", "0"),
]


def requiring(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


PLACES = {
    "a passing taint is no bar": ({}, {4}),
    "a toleration": ({"tolerations": [{"operator": "Exists"}]}, {8}),
    "a selector": ({"nodeSelector": {"pool": "a"}}, {2}),
    "no such node yet": ({"nodeSelector": {"pool": "c"}}, set()),
    "an affinity": (
        requiring({"matchExpressions": [{"key": "pool", "operator": "NotIn", "values": ["a"]}]}),
        {4},
    ),
    "a name": (
        requiring({}, {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["small"]}]}),
        {2},
    ),
}


@pytest.mark.parametrize(("fields", "cores"), PLACES.values(), ids=PLACES)
def test_the_largest_node_that_a_pod_could_be_on(fields, cores):
    assert {each.cpu // 1000 for each in room_for(spec(**fields), [], [], NODES).capacities} == cores


def by_priority(operator, *values):
    return {
        "scopeSelector": {
            "matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": values}]
        }
    }


HIGH = {"priorityClassName": "high"}
ABROAD = {"podAffinityTerm": {"topologyKey": "zone", "namespaceSelector": {}}}
SHUNS_ABROAD = {
    "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [ABROAD]}}
}


@pytest.mark.parametrize(
    ("scopes", "fields", "covered"),
    [
        ({"scopes": ["BestEffort"]}, {}, False),
        ({"scopes": ["NotBestEffort", "NotTerminating"]}, {}, True),
        ({"scopes": ["NotBestEffort", "Terminating"]}, {}, False),
        ({"scopes": ["Terminating"]}, {"activeDeadlineSeconds": 5}, True),
        ({"scopes": ["CrossNamespacePodAffinity"]}, {}, False),
        ({"scopes": ["CrossNamespacePodAffinity"]}, SHUNS_ABROAD, True),
        ({"scopes": ["PriorityClass"]}, HIGH, True),
        ({"scopes": ["VolumeAttributesClass"]}, {}, False),
        (by_priority("In", "high"), HIGH, True),
        (by_priority("In", "low"), HIGH, False),
        (by_priority("NotIn", "high"), {}, True),
        (by_priority("DoesNotExist"), HIGH, False),
    ],
)
def test_a_quotas_scopes(scopes, fields, covered):
    assert bool(room_for(spec(**fields), [], [quota("cpu", "1", **scopes)], []).quotas) == covered


def ended(reason="OOMKilled", minute=5):
    return {"terminated": {"reason": reason, "finishedAt": f"2030-01-01T00:0{minute}:00Z"}}


KILLS = {
    "at its limit": ("128Mi/256Mi", {"lastState": ended()}, 256),
    "not yet restarted": ("128Mi/256Mi", {"state": ended()}, 256),
    "with no limit": ("128Mi", {"lastState": ended()}, 128),
    "with no size": ("", {"lastState": ended()}, None),
    "at the limit in force": (
        "/1Gi",
        {"lastState": ended(), "resources": {"limits": {"memory": "64Mi"}}},
        64,
    ),
    "before the resize": ("/1Gi", {"lastState": ended(minute=1)}, None),
    "another end": ("/1Gi", {"lastState": ended("Error")}, None),
}


@pytest.mark.parametrize(("memory", "status", "killed_at"), KILLS.values(), ids=KILLS)
def test_oom_kills(memory, status, killed_at):
    writes = [
        {"subresource": "resize", "time": "2030-01-01T00:03:00Z"},
        {"subresource": "status", "time": "2030-01-01T00:09:00Z"},
    ]
    pod = live(
        spec(container(memory=memory), init=[sidecar(memory=memory), container("setup", memory=memory)]),
        {"managedFields": writes},
        containerStatuses=[{"name": "app", **status}],
        initContainerStatuses=[{"name": name, **status} for name in ("proxy", "setup")],
    )
    assert oom_kills(pod) == (dict.fromkeys(("app", "proxy"), killed_at * MI) if killed_at else {})
