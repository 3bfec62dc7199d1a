"""One group, counted: its nodes, those on their way, its bounds, and what it may do."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from trimtab_core.mode import Mode
from trimtab_core.times import format_time, parse_duration
from trimtab_scaler.nodes.back_offs import is_backed_off
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.launches import UNFILLED, Launches, follow_launches
from trimtab_scaler.nodes.markers import is_up
from trimtab_scaler.nodes.new_node import NewNodes, foresee
from trimtab_scaler.nodes.objects import Node
from trimtab_scaler.nodes.state import ABLE_TO_GROW, ABLE_TO_SHRINK, Group, Policy
from trimtab_scaler.providers.protocol import (
    CapacityType,
    GroupState,
    Instance,
    InstanceState,
    NodeTemplate,
    Taint,
)
from trimtab_scaler.resources.conditions import Finding
from trimtab_scaler.resources.fields import MAX_INT32
from trimtab_scaler.resources.node_group import Ahead, ScaleDown
from trimtab_scaler.resources.pause import Pause

# Beyond both of these, the fault is more likely the network's or the control plane's than the nodes'.
_TOLERABLE_UNREADY = 3
_TOLERABLE_UNREADY_SHARE = 0.45


@dataclass(frozen=True, slots=True, eq=False)
class Census:
    group: Group
    cloud: GroupState
    members: Sequence[Node]
    """Nodes whose machines the provider lists and is not deleting."""
    launches: Launches
    new_nodes: NewNodes
    now: float
    is_cluster_unhealthy: bool

    @property
    def name(self) -> str:
        return self.group.name

    @property
    def size(self) -> int:
        return self.launches.size

    @property
    def upcoming(self) -> int:
        return self.launches.upcoming + len(self.new_nodes.starting)

    @property
    def min_size(self) -> int:
        return max(self.group.spec.min_size or 0, self.cloud.min_size or 0)

    @property
    def max_size(self) -> int | None:
        return min(
            (n for n in (self.group.spec.max_size, self.cloud.max_size) if n is not None), default=None
        )

    @property
    def headroom(self) -> int:
        return max(0, (self.max_size or 0) - self.size)

    @property
    def priority(self) -> int:
        return self.group.priority if self.group.spec.priority is None else self.group.spec.priority

    @property
    def capacity_type(self) -> CapacityType | None:
        return self.group.spec.capacity_type or self.cloud.capacity_type

    @property
    def ahead(self) -> Ahead:
        return self.group.spec.ahead or Ahead()

    @property
    def only_observes(self) -> bool:
        return self.group.spec.mode is Mode.OBSERVE or self.group.rival is not None

    @property
    def may_act(self) -> bool:
        pause = self.group.pause
        return (
            not self.only_observes and self.group.problem is None and (pause is None or pause.scale_down_only)
        )

    @property
    def growth(self) -> Finding:
        return Finding(
            ABLE_TO_GROW, not (found := self._why_not_grow()), *(found or ("HasRoom", "below maxSize"))
        )

    @property
    def shrinking(self) -> Finding:
        found = self._why_not_shrink()
        return Finding(ABLE_TO_SHRINK, not found, *(found or ("Allowed", "nodes that are not needed may go")))

    def utilization_threshold(self, policy: Policy, *, gpu: bool) -> float:
        given = (self.group.spec.scale_down or ScaleDown()).utilization_threshold
        name = "scaledowngpuutilizationthreshold" if gpu else "scaledownutilizationthreshold"
        return self._option(name, float, policy.utilization_threshold) if given is None else given

    def unneeded_seconds(self, policy: Policy, *, ready: bool = True) -> float:
        if not ready:
            return self._option("scaledownunreadytime", parse_duration, policy.unready_seconds)
        given = (self.group.spec.scale_down or ScaleDown()).unneeded_seconds
        return (
            self._option("scaledownunneededtime", parse_duration, policy.unneeded_seconds)
            if given is None
            else given
        )

    def _option(self, name: str, read: Callable[[str], float], default: float) -> float:
        with suppress(KeyError, ValueError):  # as in Cluster Autoscaler, a bad tag leaves the default
            return min(max(0, read(self.cloud.options[name])), MAX_INT32)
        return default

    def _why_not_grow(self) -> tuple[str, str] | None:
        group, back_off = self.group, self.launches.back_off
        if group.problem:
            return group.problem.reason, group.problem.message
        if group.pause and not group.pause.scale_down_only:
            return _held_by(group.pause)
        if stuck := self.launches.stuck:
            return (
                "MachinesNotJoined",
                f"{', '.join(stuck[:5])} never joined the cluster. Repair or delete them",
            )
        if back_off and is_backed_off(back_off, self.now):
            return (
                "BackedOff",
                f"backed off until {format_time(back_off.until.timestamp())}: {back_off.reason}",
            )
        if self.max_size is None:
            return "NoMaximum", "the cloud gives the group no upper bound. Set spec.maxSize"
        if not self.headroom:
            return "AtMaximum", "at maxSize"
        return None

    def _why_not_shrink(self) -> tuple[str, str] | None:
        if self.group.pause:
            return _held_by(self.group.pause)
        if held := self.cloud.upgrade or self.cloud.removal_hazard:
            return "HeldByCloud", f"no node is removed: {held}"
        if self.is_cluster_unhealthy:
            return (
                "ClusterUnhealthy",
                f"over {_TOLERABLE_UNREADY_SHARE:.0%} of the cluster's nodes are not ready",
            )
        return None


def _held_by(pause: Pause) -> tuple[str, str]:
    return pause.reason, f"{pause.reason.lower()} by a person"


def take_censuses(groups: Sequence[Group], cluster: Cluster, policy: Policy, now: float) -> list[Census]:
    clouds = [_without_repeats(group.cloud or _as_last_saved(group, cluster)) for group in groups]
    listed = {instance.id.lower() for cloud in clouds for instance in cloud.instances}
    strangers = (node for node in cluster.nodes if node.machine not in listed)
    last_stranger_at = max((node.metadata.created_at for node in strangers), default=-math.inf)
    young = {node.name for node in cluster.nodes if now - node.metadata.created_at < policy.provision_seconds}
    unready = sum(node.name not in young and not is_up(node) for node in cluster.nodes)
    is_unhealthy = unready > max(_TOLERABLE_UNREADY, _TOLERABLE_UNREADY_SHARE * len(cluster.nodes))
    censuses = []
    for group, cloud in zip(groups, clouds, strict=True):
        joined = _joined(cloud, cluster.nodes_by_machine)
        members = [node for node, _ in joined]
        current = [node for node, instance in joined if not instance.outdated]
        template = cloud.template or NodeTemplate()
        new_nodes = foresee(group.spec.template, template, group.status.learnt, current, young, cluster)
        if not new_nodes.rooms:  # an outdated node is a better guess than none
            new_nodes = foresee(group.spec.template, template, None, members, young, cluster)
        launches = follow_launches(group, cloud, new_nodes.duds, last_stranger_at, cluster, policy, now)
        censuses.append(Census(group, cloud, members, launches, new_nodes, now, is_unhealthy))
    return censuses


def _without_repeats(cloud: GroupState) -> GroupState:
    """A machine that changes between two pages may be on both. The later is the truer."""
    return replace(cloud, instances=list({each.id.lower(): each for each in cloud.instances}.values()))


def _joined(cloud: GroupState, nodes: Mapping[str, Node]) -> list[tuple[Node, Instance]]:
    live = (instance for instance in cloud.instances if instance.state is not InstanceState.DELETING)
    return [(nodes[instance.id.lower()], instance) for instance in live if instance.id.lower() in nodes]


def _as_last_saved(group: Group, cluster: Cluster) -> GroupState:
    """For a provider that has not answered this process yet. Without it, nodes on their way are bought
    twice."""
    status, nodes = group.status, cluster.nodes_by_name
    instances = [
        Instance(nodes[n.name].machine, InstanceState.RUNNING) for n in status.nodes if n.name in nodes
    ]
    instances += [
        Instance(a.name, InstanceState.STARTING) for a in status.awaited_machines if a.name != UNFILLED
    ]
    template = None
    if saved := status.template:
        taints = [Taint(taint.key, taint.effect, taint.value) for taint in saved.taints]
        template = NodeTemplate(saved.allocatable, saved.labels, taints, saved.zones, saved.revision)
    size = status.launch.from_size if status.launch else status.target_size or 0
    return GroupState(size, instances, template, status.min_size, status.max_size, status.capacity_type)
