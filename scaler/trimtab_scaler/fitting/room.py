"""All that caps one pod: its namespace's LimitRanges and quotas, and the nodes that it could be on."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from trimtab_core.kube.objects import Naming
from trimtab_core.kube.placement import PASSING_TAINTS, Expression, Taint
from trimtab_core.quantities import stored_milli
from trimtab_scaler.fitting.objects import LimitRange, ResourceQuota, Scope, SizedNode, SizedSpec


class Capacity(NamedTuple):
    cpu: int
    memory: int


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
    nodes: Iterable[SizedNode],
    *,
    replacing: bool = False,
) -> Room:
    """The LimitRanges and quotas are those of the pod's namespace.

    `replacing` asks about the pod that will take a live one's place, as a report or a status does. It may go
    to another node, and has the share of each quota that the live one gives up.
    """
    own_node, could_run = None, _node_filter(spec)
    own_name = None if replacing else spec.node_name
    sizes: dict[tuple[str | None, str | None], SizedNode] = {}
    for node in nodes:
        if node.metadata.name == own_name:
            own_node = node
        size = node.status.allocatable.get("cpu"), node.status.allocatable.get("memory")
        if size not in sizes and could_run(node):
            sizes[size] = node
    capacities = _unsurpassed(filter(all, map(capacity_of, sizes.values())))
    covering = tuple(quota for quota in quotas if all(_is_in(spec, scope) for scope in quota.scopes))
    return Room(tuple(limit_ranges), covering, capacities, own_node, replacing)


def capacity_of(node: SizedNode) -> Capacity:
    allocatable = node.status.allocatable
    return Capacity(stored_milli(allocatable.get("cpu", "0")), stored_milli(allocatable.get("memory", "0")))


def _unsurpassed(capacities: Iterable[Capacity]) -> frozenset[Capacity]:
    kept: list[Capacity] = []
    for capacity in sorted(capacities, reverse=True):
        if not kept or capacity.memory > kept[-1].memory:
            kept.append(capacity)
    return frozenset(kept)


def _node_filter(spec: SizedSpec) -> Callable[[SizedNode], bool]:
    required = spec.affinity.node_affinity.required
    terms = [
        (
            [each.requirement() for each in term.match_expressions],
            [each.requirement() for each in term.match_fields],
        )
        for term in (required.node_selector_terms if required else ())
        if term.match_expressions or term.match_fields
    ]

    def is_selected(node: Naming) -> bool:
        for on_labels, on_fields in terms:
            if all(each.matches(node.labels) for each in on_labels) and all(
                each.matches({"metadata.name": node.name}) for each in on_fields
            ):
                return True
        return required is None

    def is_tolerated(taint: Taint) -> bool:
        return (
            taint.effect == "PreferNoSchedule"
            or taint.key.startswith(PASSING_TAINTS)
            or any(toleration.tolerates(taint) for toleration in spec.tolerations)
        )

    return lambda node: (
        spec.node_selector.items() <= node.metadata.labels.items()
        and is_selected(node.metadata)
        and all(map(is_tolerated, node.spec.taints))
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
