"""One group's machines, counted: which are nodes, which are on their way, and which will never come."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from trimtab_core.kube.pods import effective_requests, parse_amounts
from trimtab_core.mode import Mode
from trimtab_core.times import format_duration
from trimtab_scaler.nodes.fit import Room, why_unwelcome
from trimtab_scaler.nodes.markers import is_up, unmarked_taints
from trimtab_scaler.nodes.objects import Node, PlacementSpec, Taint
from trimtab_scaler.nodes.packing import occupy
from trimtab_scaler.nodes.state import Group, GroupMemory, Timing
from trimtab_scaler.providers.protocol import GroupState, InstanceState, NodeTemplate
from trimtab_scaler.resources.node_group import TemplateSpec

_LISTING_LAG_SECONDS = 120
_HOSTNAME = "kubernetes.io/hostname"


@dataclass(frozen=True, slots=True)
class Census:
    group: Group
    memory: GroupMemory
    size: int
    """The target size, with a launch that the provider does not show yet."""
    members: Sequence[Node]
    """Nodes whose machines the provider lists and is not deleting."""
    upcoming: int
    new_node: Room | None
    discard: Sequence[str]
    cancel: int
    stuck: Sequence[str]
    """Machines that run but never joined. They might be busy under another name, so a person must look."""

    @property
    def is_active(self) -> bool:
        return self.group.spec.mode is Mode.ACTIVE and self.group.problem is None


def take_census(
    group: Group,
    cloud: GroupState,
    nodes_by_id: Mapping[str, Node],
    daemons: Sequence[PlacementSpec],
    timing: Timing,
    now: float,
) -> Census:
    memory = _expire(group.memory, cloud, timing, now)
    launch = memory.launch
    size = max(cloud.target_size, launch.from_size + launch.count if launch else 0)
    live = [instance for instance in cloud.instances if instance.state is not InstanceState.DELETING]
    members = [nodes_by_id[instance.id] for instance in live if instance.id in nodes_by_id]
    unjoined = [instance for instance in live if instance.id not in nodes_by_id]
    failed = [instance for instance in unjoined if instance.state is InstanceState.FAILED]
    starting = [n for n in members if not is_up(n) and now - n.metadata.created_at < timing.provision_seconds]

    awaited = max(0, size - len(members) - len(failed))
    since = (now if memory.waiting_since is None else memory.waiting_since) if awaited else None
    memory = replace(memory, waiting_since=since)
    discard, cancel, stuck = [instance.id for instance in failed], 0, []
    if failed:
        memory = backed_off(memory, f"a machine failed to start: {failed[0].error}", timing, now)
    if since is not None and now - since >= timing.provision_seconds:
        discard += [instance.id for instance in unjoined if instance.state is InstanceState.STARTING]
        stuck = [instance.id for instance in unjoined if instance.state is InstanceState.RUNNING]
        cancel, awaited = max(0, cloud.target_size - len(live)), 0
        if discard or cancel:
            reason = f"machines did not arrive within {format_duration(timing.provision_seconds)}"
            memory = backed_off(memory, reason, timing, now)

    new_node = _new_node(group.spec.template, cloud.template, members, daemons)
    return Census(group, memory, size, members, awaited + len(starting), new_node, discard, cancel, stuck)


def backed_off(memory: GroupMemory, reason: str, timing: Timing, now: float) -> GroupMemory:
    """A further failure during a back-off does not lengthen it."""
    if memory.back_off_until is not None:
        return memory
    return replace(memory, back_off_until=now + timing.back_off_seconds, back_off_reason=reason)


def _expire(memory: GroupMemory, cloud: GroupState, timing: Timing, now: float) -> GroupMemory:
    if memory.back_off_until is not None and now >= memory.back_off_until:
        memory = replace(memory, back_off_until=None, back_off_reason=None)
    launch = memory.launch
    if launch is None:
        return memory
    if cloud.target_size >= launch.from_size + launch.count:
        return replace(memory, launch=None)
    if now - launch.time >= _LISTING_LAG_SECONDS:
        return backed_off(
            replace(memory, launch=None), "the provider never showed the last launch", timing, now
        )
    return memory


def _new_node(
    given: TemplateSpec | None,
    described: NodeTemplate | None,
    members: Sequence[Node],
    daemons: Sequence[PlacementSpec],
) -> Room | None:
    """A real node is the truth. A template that promised more would buy nodes that no pod can use."""
    if usable := [node for node in members if is_up(node) and not node.spec.unschedulable]:
        node = min(usable, key=lambda node: len(unmarked_taints(node)))  # skip one that a person has tainted
        labels, taints, allocatable = node.metadata.labels, unmarked_taints(node), node.status.allocatable
    else:
        given, described = given or TemplateSpec(), described or NodeTemplate()
        if not given.allocatable and not described.allocatable:
            return None
        labels = {"kubernetes.io/os": "linux", **described.labels, **given.labels}
        taints = msgspec.convert([*described.taints, *given.taints], tuple[Taint, ...], from_attributes=True)
        allocatable = {
            "pods": "110",
            **described.allocatable,
            **{k: str(v) for k, v in given.allocatable.items()},
        }

    room = Room({**labels, _HOSTNAME: ""}, taints, parse_amounts(allocatable))
    for daemon in daemons:
        if why_unwelcome(daemon, room) is None:
            room = occupy(room, effective_requests(daemon))
    return room
