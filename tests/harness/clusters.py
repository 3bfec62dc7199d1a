"""Clusters on paper for the node decision, built from the same JSON as the API server's."""

import itertools
from dataclasses import replace

import msgspec

from trimtab.providers import GroupState, Instance, InstanceState, NodeTemplate
from trimtab_core.times import format_time
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.decide import decide
from trimtab_scaler.nodes.objects import (
    Autoscaler,
    Controller,
    DisruptionBudget,
    Node,
    PlacedPod,
    ReplicaSet,
    StatefulSet,
)
from trimtab_scaler.nodes.scheduling.rooms import HOSTNAME
from trimtab_scaler.nodes.state import Group, Policy
from trimtab_scaler.providers.shapes import ZONE_LABEL as ZONE
from trimtab_scaler.resources.node_group import NodeGroupSpec, NodeGroupStatus

NOW = 1_900_000_000.0
LONG_AGO = NOW - 86_400
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_numbers = itertools.count()


def owned_by(kind, name, api_version="apps/v1"):
    return [
        {"apiVersion": api_version, "kind": kind, "name": name, "uid": f"{kind}/{name}", "controller": True}
    ]


def pod(
    app="web",
    cpu="1",
    memory="1Gi",
    *,
    on="",
    kind="ReplicaSet",
    metadata=None,
    status=None,
    requests=None,
    **spec,
):
    """Ready if it is `on` a node, and otherwise unschedulable."""
    name = f"{app}-{next(_numbers)}"
    wanted = {
        key: value for key, value in {"cpu": cpu, "memory": memory, **(requests or {})}.items() if value
    }
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    waiting = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
    manifest = {
        "metadata": {
            "name": name,
            "namespace": "shop",
            "uid": name,
            "labels": {"app": app},
            "creationTimestamp": format_time(LONG_AGO),
            "ownerReferences": owned_by(kind, app) if kind else [],
            **(metadata or {}),
        },
        "spec": {"containers": [{"name": "app", "resources": {"requests": wanted}}], "nodeName": on, **spec},
        "status": {**(running if on else waiting), **(status or {})},
    }
    return msgspec.convert(manifest, PlacedPod)


def pods(count, *arguments, **options):
    return [pod(*arguments, **options) for _ in range(count)]


def node(
    name, cpu="4", memory="16Gi", *, zone=None, labels=None, ready=True, metadata=None, extra=None, **spec
):
    labels = {HOSTNAME: name, "kubernetes.io/os": "linux", **({ZONE: zone} if zone else {}), **(labels or {})}
    manifest = {
        "metadata": {
            "name": name,
            "uid": name,
            "labels": labels,
            "creationTimestamp": format_time(LONG_AGO),
            **(metadata or {}),
        },
        "spec": {"providerID": f"cloud://{name}", **spec},
        "status": {
            "allocatable": {"cpu": cpu, "memory": memory, "pods": "110", **(extra or {})},
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    }
    return msgspec.convert(manifest, Node)


def group(name, nodes=(), cpu="4", memory="16Gi", *, zone=None, labels=None, taints=(), extra=None, **spec):
    labels = {**({ZONE: zone} if zone else {}), **(labels or {})}
    template = NodeTemplate({"cpu": cpu, "memory": memory, **(extra or {})}, labels, taints)
    instances = [Instance(each.spec.provider_id, InstanceState.RUNNING) for each in nodes]
    written = NodeGroupSpec.model_validate({"provider": "cloud", "maxSize": 1000, **spec})
    return Group(name, written, NodeGroupStatus(), GroupState(len(instances), instances, template))


def in_cloud(subject, **changes):
    return replace(subject, cloud=replace(subject.cloud, **changes))


def controller(kind, name, template=None, namespace="shop", spec=None, **metadata):
    metadata = {"name": name, "namespace": namespace, "uid": f"{kind}/{name}", **metadata}
    shape = {"ReplicaSet": ReplicaSet, "StatefulSet": StatefulSet}.get(kind, Controller)
    return msgspec.convert(
        {"metadata": metadata, "spec": {"template": template or {}, **(spec or {})}}, shape
    )


def budget(app, allowed, expected=3, name=None, **spec):
    status = {
        "disruptionsAllowed": allowed,
        "expectedPods": expected,
        "currentHealthy": expected,
        "desiredHealthy": expected - allowed,
    }
    spec = {"selector": {"matchLabels": {"app": app}}, **(spec or {"minAvailable": expected - allowed})}
    metadata = {"name": name or app, "namespace": "shop"}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": status}, DisruptionBudget)


def autoscaler(app, replicas, ceiling=None, **spec):
    target = {"kind": "ReplicaSet", "name": app}
    manifest = {
        "metadata": {"name": app, "namespace": "shop"},
        "spec": {"scaleTargetRef": target, "maxReplicas": 10, "surgeOnDrain": True, **spec},
        "status": {
            "currentReplicas": replicas,
            "desiredReplicas": replicas,
            "proposals": [{"ceiling": ceiling}],
        },
    }
    return msgspec.convert(manifest, Autoscaler)


def expecting(counts, app="web", kind="ReplicaSet", annotations=None, **spec):
    """An Autoscaler that expects these replicas, by seconds from now."""
    manifest = {
        "metadata": {"name": app, "namespace": "shop", "annotations": annotations or {}},
        "spec": {"scaleTargetRef": {"kind": kind, "name": app}, "maxReplicas": 100, **spec},
        "status": {"expected": [{"time": format_time(NOW + s), "replicas": n} for s, n in counts.items()]},
    }
    return msgspec.convert(manifest, Autoscaler)


def cluster(nodes=(), pods=(), controllers=(), **others):
    """Every pod's controller exists."""
    owners = {each.metadata.controller for each in pods} - {None}
    given = {each.metadata.uid for each in controllers}
    made = [controller(owner.kind, owner.name) for owner in owners if owner.uid not in given]
    return Cluster(nodes, pods, controllers=[*controllers, *made], **others)


def spread(app, key=ZONE, skew=1, **more):
    rule = {"topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [{**rule, "labelSelector": {"matchLabels": {"app": app}}, **more}]}


def affinity(app, key=HOSTNAME, kind="podAffinity"):
    return {
        "affinity": {kind: {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]}}
    }


def anti_affinity(app, key=HOSTNAME):
    return affinity(app, key, "podAntiAffinity")


def plan(groups, world, now=NOW, **policy):
    return decide(groups, world, Policy(**policy), now, "token")


def remembering(groups, last):
    """The groups with what a plan saved, by way of JSON as on the API server."""
    saved = {
        name: each.status.model_dump(mode="json", exclude_defaults=True) for name, each in last.groups.items()
    }
    return [replace(each, status=NodeGroupStatus.model_validate(saved[each.name])) for each in groups]


def launches(last):
    return {name: each.launch.count for name, each in last.groups.items() if each.launch}


def verdicts(last):
    return {verdict.name: verdict for each in last.groups.values() for verdict in each.status.nodes}
