"""All that caps one pod: its namespace's LimitRanges and quotas, and the nodes that it could be on."""

from collections.abc import Iterable
from typing import NamedTuple

from trimtab_core.kube.placement import Expression, NodeTerm
from trimtab_core.quantities import stored_milli
from trimtab_scaler.fitting.objects import LimitRange, ResourceQuota, Scope, SizedNode, SizedSpec

# These come and go, so a node that has one is still a size that the pod can have.
_PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "trimtab.dev/",
    "ToBeDeletedByClusterAutoscaler",
)


class Capacity(NamedTuple):
    cpu: int
    memory: int


class Room(NamedTuple):
    """`Room()` caps nothing."""

    limit_ranges: tuple[LimitRange, ...] = ()
    quotas: tuple[ResourceQuota, ...] = ()
    """Those that cover the pod once it has a request."""
    capacities: frozenset[Capacity] = frozenset()
    """Of the nodes that it could be on. With none, one of any size may yet be added."""
    own_node: SizedNode | None = None
    replacing: bool = False


def room_for(
    spec: SizedSpec,
    limit_ranges: Iterable[LimitRange],
    quotas: Iterable[ResourceQuota],
    nodes: Iterable[SizedNode],
    *,
    replacing: bool = False,
) -> Room:
    """The LimitRanges and quotas are those of the pod's namespace.

    `replacing` asks about the pod that will take a live one's place, as a report or a status does. It may go
    to another node, and has the share of each quota that the live one gives up.
    """
    own_node, capacities = None, set()
    for node in nodes:
        if node.metadata.name == spec.node_name and not replacing:
            own_node = node
        capacity = capacity_of(node)
        if all(capacity) and capacity not in capacities and _could_run(spec, node):
            capacities.add(capacity)
    covering = tuple(quota for quota in quotas if all(_is_in(spec, scope) for scope in quota.scopes))
    return Room(tuple(limit_ranges), covering, frozenset(capacities), own_node, replacing)


def capacity_of(node: SizedNode) -> Capacity:
    allocatable = node.status.allocatable
    return Capacity(stored_milli(allocatable.get("cpu", "0")), stored_milli(allocatable.get("memory", "0")))


def _could_run(spec: SizedSpec, node: SizedNode) -> bool:
    required = spec.affinity.node_affinity.required
    return (
        spec.node_selector.items() <= node.metadata.labels.items()
        and (required is None or any(_selects(term, node) for term in required.node_selector_terms))
        and all(
            taint.effect == "PreferNoSchedule"
            or taint.key.startswith(_PASSING_TAINTS)
            or any(toleration.tolerates(taint) for toleration in spec.tolerations)
            for taint in node.spec.taints
        )
    )


def _selects(term: NodeTerm, node: SizedNode) -> bool:
    fields = {"metadata.name": node.metadata.name}
    return (
        bool(term.match_expressions or term.match_fields)
        and all(each.requirement().matches(node.metadata.labels) for each in term.match_expressions)
        and all(each.requirement().matches(fields) for each in term.match_fields)
    )


def _is_in(spec: SizedSpec, scope: Scope) -> bool:
    match scope.scope_name:
        case "Terminating":
            return spec.active_deadline_seconds is not None
        case "NotTerminating":
            return spec.active_deadline_seconds is None
        case "CrossNamespacePodAffinity":
            return spec.affinity.crosses_namespaces
        case "PriorityClass":
            labels = {"class": spec.priority_class_name} if spec.priority_class_name else {}
            return Expression("class", scope.operator, scope.values).requirement().matches(labels)
    return scope.scope_name == "NotBestEffort"
