"""All that caps one pod: its namespace's LimitRanges and quotas, and the nodes that it could be on."""

from collections.abc import Iterable
from typing import NamedTuple

from trimtab_core.kube.placement import Expression
from trimtab_scaler.fitting.nodes import Capacity, Nodes
from trimtab_scaler.fitting.objects import LimitRange, ResourceQuota, Scope, SizedNode, SizedSpec


class Room(NamedTuple):
    """`Room()` caps nothing."""

    limit_ranges: tuple[LimitRange, ...] = ()
    quotas: tuple[ResourceQuota, ...] = ()
    """Those that cover the pod once it has a request."""
    capacities: frozenset[Capacity] = frozenset()
    """Of the largest nodes that it could be on. With none, one of any size may yet be added."""
    own_node: SizedNode | None = None
    replacing: bool = False


def room_for(
    spec: SizedSpec,
    limit_ranges: Iterable[LimitRange],
    quotas: Iterable[ResourceQuota],
    nodes: Nodes | Iterable[SizedNode],
    *,
    replacing: bool = False,
) -> Room:
    """The LimitRanges and quotas are those of the pod's namespace. To ask about many pods, keep one `Nodes`.

    `replacing` asks about the pod that will take a live one's place, as a report or a status does. It may go
    to another node, and has the share of each quota that the live one gives up.
    """
    nodes = nodes if isinstance(nodes, Nodes) else Nodes(nodes)
    own_node = None if replacing else nodes.get(spec.node_name)
    covering = tuple(quota for quota in quotas if all(_is_in(spec, scope) for scope in quota.scopes))
    return Room(tuple(limit_ranges), covering, nodes.largest_for(spec), own_node, replacing)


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
