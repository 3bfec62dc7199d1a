"""The node loop's own metrics, read from its last plan when they are scraped."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.mode import Mode
from trimtab_core.serving.exposition import Family, Series, labels
from trimtab_scaler.nodes.back_offs import is_backed_off
from trimtab_scaler.nodes.markers import is_up
from trimtab_scaler.nodes.objects import Node, PlacedPod
from trimtab_scaler.nodes.records import Record
from trimtab_scaler.nodes.state import Group, Plan
from trimtab_scaler.providers.protocol import InstanceState
from trimtab_scaler.resources.node_group import NodeGroupStatus

FAMILIES = (
    _INFO := Family("trimtab_node_group_info", "The group's provider, mode and capacity type."),
    _NODES := Family("trimtab_node_group_nodes", "The group's machines. Each is in one state."),
    _MIN := Family("trimtab_node_group_min_nodes", "The least size in force."),
    _MAX := Family("trimtab_node_group_max_nodes", "The greatest size in force."),
    _TARGET := Family("trimtab_node_group_target_nodes", "Machines that the provider has been asked for."),
    _BACKED_OFF := Family("trimtab_node_group_backed_off", "1 while a failure keeps the group from growing."),
    _PAUSED := Family("trimtab_node_group_paused", "1 while a person has paused scaling, or scaling down."),
    _COST := Family("trimtab_node_group_cost_per_hour", "The spec's pricePerHour, times the machines."),
    _EVENTS := Family("trimtab_node_group_scale_events_total", "Resizes that the provider accepted."),
    _EVICTIONS := Family(
        "trimtab_node_group_evictions_total", "Tries to evict a pod from the group's nodes."
    ),
    _PENDING := Family("trimtab_pending_pods", "Unschedulable pods, by what the groups do for them."),
)

Deed = Literal["up", "down", "evicted", "refused", "failed"]


class _Planned(NamedTuple):
    group: Group
    status: NodeGroupStatus
    deeds: Counter[Deed]


class NodeMetrics:
    def __init__(self, nodes: WatchCache[Node], pods: WatchCache[PlacedPod], clock: Clock) -> None:
        self._nodes, self._clock = nodes, clock
        self._groups: dict[str, _Planned] | None = None
        """By UID. None unless this process leads."""
        self._unschedulable = self._unschedulable_when_planned = 0
        pods.subscribe(self._pod_changed)

    def planned(self, observed: Sequence[tuple[Record, Group]], plan: Plan) -> None:
        known, self._groups = self._groups or {}, {}
        for record, group in observed:
            uid = record.stored.metadata.uid
            deeds: Counter[Deed] = known[uid].deeds if uid in known else Counter()
            self._groups[uid] = _Planned(group, plan.groups[group.name].status, deeds)
        self._unschedulable_when_planned = self._unschedulable

    def count(self, group: Record, deed: Deed) -> None:
        if planned := (self._groups or {}).get(group.stored.metadata.uid):
            planned.deeds[deed] += 1

    def forget(self) -> None:
        self._groups = None

    def series(self) -> Iterator[Series]:
        if self._groups is None:
            return
        groups = list(self._groups.values())
        for outcome, pods in _pending(groups, self._unschedulable_when_planned).items():
            yield _PENDING, labels(outcome=outcome), pods
        for planned in groups:
            yield from self._of_group(*planned)

    def _pod_changed(self, old: PlacedPod | None, new: PlacedPod | None) -> None:
        self._unschedulable += bool(new and new.is_unschedulable) - bool(old and old.is_unschedulable)

    def _of_group(self, group: Group, status: NodeGroupStatus, deeds: Counter[Deed]) -> Iterator[Series]:
        own, spec = labels(node_group=group.name), group.spec
        info = labels(provider=spec.provider, mode=spec.mode, capacity_type=status.capacity_type or "")
        yield _INFO, f"{own},{info}", 1
        yield _BACKED_OFF, own, int(is_backed_off(status.back_off, self._clock.now()))
        yield _PAUSED, own, int(group.pause is not None)
        for family, size in (_MIN, status.min_size), (_MAX, status.max_size), (_TARGET, status.target_size):
            if size is not None:
                yield family, own, size
        if status.target_size is not None:
            states = self._states(group, status)
            yield from ((_NODES, f'{own},state="{state}"', count) for state, count in states.items())
            if spec.price_per_hour is not None:
                yield _COST, own, round(spec.price_per_hour * sum(states.values()), 6)
        for direction in "up", "down":
            yield _EVENTS, f'{own},direction="{direction}"', deeds[direction]
        for result in "evicted", "refused", "failed":
            yield _EVICTIONS, f'{own},result="{result}"', deeds[result]

    def _states(self, group: Group, status: NodeGroupStatus) -> dict[str, int]:
        """In status, a node on its way out counts like any other until its machine is being deleted."""
        instances = group.cloud.instances if group.cloud and status.removals else ()
        kept = {each.id.lower() for each in instances if each.state is not InstanceState.DELETING}
        leaving = [
            self._nodes.get("", each.node) for each in status.removals if each.instance.lower() in kept
        ]
        ready = max(0, (status.ready_nodes or 0) - sum(node is not None and is_up(node) for node in leaving))
        launching, size = status.upcoming_nodes or 0, (status.target_size or 0) - status.abandoned_machines
        return {
            "ready": ready,
            "unready": max(0, size - ready - launching - len(leaving)),
            "launching": launching,
            "removing": len(status.removals),
        }


def _pending(groups: Sequence[_Planned], unschedulable: int) -> dict[str, int]:
    """Every group's status lists the same sets of alike pods, in the same order."""
    pods = dict.fromkeys(("awaiting_node", "only_observed", "no_group"), 0)
    if not groups:
        pods["no_group"] = unschedulable
    acts = [each.group.spec.mode is Mode.ACTIVE and each.group.rival is None for each in groups]
    for entries in zip(*(each.status.waiting for each in groups), strict=True):
        helpers = [is_active for is_active, entry in zip(acts, entries, strict=True) if entry.helped]
        outcome = "awaiting_node" if any(helpers) else "only_observed" if helpers else "no_group"
        pods[outcome] += entries[0].count
    return pods | {"other": max(0, unschedulable - sum(pods.values()))}
