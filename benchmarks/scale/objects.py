"""The objects: for each workload a Deployment, an Autoscaler and a Sizer, and a node for every 30 pods."""

import time
import uuid
from collections.abc import Iterator

from benchmarks.fleet import PODS_EACH, Workload
from tests.harness.specs import autoscaler, pods_metric, query_metric, scaler_spec
from trimtab.providers import NodeTemplate
from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.manifests import manifest, pod_template, workload
from trimtab_core.times import format_time

PODS_A_NODE = 30
# Pods ask for three cores of each node, so those of the first group are weighed for removal.
GROUPS = {
    f"pool-{number}": NodeTemplate(
        {"cpu": "4" if number else "8", "memory": "32Gi", "pods": "110"},
        {"pool": f"pool-{number}", "topology.kubernetes.io/zone": "abc"[number % 3]},
    )
    for number in range(10)
}
_TRIMTAB = "trimtab.dev/v1alpha1"


def node_name(number: int) -> str:
    return f"node-{number}"


def group_of(node_number: int) -> str:
    return f"pool-{node_number % len(GROUPS)}"


def node_group(name: str) -> Manifest:
    return manifest(_TRIMTAB, "NodeGroup", "", name, spec={"provider": "sandbox", "maxSize": 1000})


def mean_rate(each: Workload) -> float:
    return sum(map(each.rate, range(PODS_EACH))) / PODS_EACH


def is_sized_on_creation(each: Workload) -> bool:
    """The others are resized in place, and have their size already."""
    return each.number // 2 % 2 == 0


def of_workload(each: Workload) -> Iterator[Manifest]:
    deployment = workload(each.namespace, each.name, PODS_EACH)
    replica_set = workload(each.namespace, _replica_set(each), PODS_EACH, _template(each), "ReplicaSet")
    replica_set["metadata"]["ownerReferences"] = [_owner("Deployment", each.name)]
    for controller in deployment, replica_set:
        controller["metadata"]["uid"] = _uid(controller["metadata"]["name"])
        yield controller | {"status": {"replicas": PODS_EACH, "readyReplicas": PODS_EACH}}
    yield _autoscaler(each)
    yield _sizer(each)


def pod(each: Workload, serial: int, node: str) -> Manifest:
    made = {"apiVersion": "v1", "kind": "Pod"} | _template(each)
    owners = [_owner("ReplicaSet", _replica_set(each))]
    made["metadata"] |= {
        "namespace": each.namespace,
        "name": each.pod_name(serial),
        "ownerReferences": owners,
    }
    made["spec"]["nodeName"] = node
    return made


def running() -> Manifest:
    now = format_time(time.time())
    conditions = [
        {"type": name, "status": "True", "lastTransitionTime": now}
        for name in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
    ]
    return {"status": {"phase": "Running", "startTime": now, "conditions": conditions}}


def _autoscaler(each: Workload) -> Manifest:
    """Half have a query, and half a rule's metric. The target leaves the count at its minimum."""
    target = str(round(1.5 * mean_rate(each)))
    query = f'sum(rate(http_requests_total{{namespace="{each.namespace}",service="{each.name}"}}[1m]))'
    metric = (
        query_metric(query, average=target)
        if each.number % 2
        else pods_metric("http_requests_per_second", target)
    )
    return autoscaler(each.namespace, each.name, scaler_spec(metric, target=each.name, minReplicas=PODS_EACH))


def _sizer(each: Workload) -> Manifest:
    spec: Manifest = {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": each.name}}
    if is_sized_on_creation(each):
        spec["mode"] = "Initial"
    else:
        size = _template(each)["spec"]["containers"][0]["resources"]["requests"]
        spec |= {"mode": "InPlace", "containers": [{"name": "*", "minAllowed": size, "maxAllowed": size}]}
    return manifest(_TRIMTAB, "Sizer", each.namespace, each.name, spec=spec)


def _template(each: Workload) -> Manifest:
    template = pod_template(each.name)
    template["metadata"]["labels"]["pod-template-hash"] = each.revision
    return template


def _replica_set(each: Workload) -> str:
    return f"{each.name}-{each.revision}"


def _owner(kind: str, name: str) -> Manifest:
    return {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": _uid(name), "controller": True}


def _uid(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))
