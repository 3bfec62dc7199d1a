"""One group's machines, counted: which are nodes, which are on their way, and which will never come."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trimtab_core.mode import Mode
from trimtab_core.times import format_duration
from trimtab_scaler.nodes.fit import Room
from trimtab_scaler.nodes.new_node import foresee
from trimtab_scaler.nodes.objects import Node
from trimtab_scaler.nodes.state import UNFILLED, Cluster, Group, GroupMemory, Timing
from trimtab_scaler.providers.protocol import GroupState, InstanceState
from trimtab_scaler.resources.node_group import MAX_TRACKED_NODES

_LISTING_LAG_SECONDS = 120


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


def take_census(group: Group, cloud: GroupState, cluster: Cluster, timing: Timing, now: float) -> Census:
    memory = _expire(group.memory, cloud, timing, now)
    launch, nodes_by_id = memory.launch, cluster.nodes_by_id
    size = max(cloud.target_size, launch.from_size + launch.count if launch else 0)
    live = [instance for instance in cloud.instances if instance.state is not InstanceState.DELETING]
    members = [nodes_by_id[instance.id] for instance in live if instance.id in nodes_by_id]
    unjoined = [instance for instance in live if instance.id not in nodes_by_id]
    failed = [instance for instance in unjoined if instance.state is InstanceState.FAILED]
    unfilled = max(0, size - len(live))

    awaited = {UNFILLED: unfilled} if unfilled else {}
    awaited |= {instance.id: 1 for instance in unjoined if instance.state is not InstanceState.FAILED}
    since = {key: memory.awaited_since.get(key, now) for key in list(awaited)[:MAX_TRACKED_NODES]}
    overdue = {key for key, time in since.items() if now - time >= timing.provision_seconds}
    late = [i.id for i in unjoined if i.id in overdue and i.state is InstanceState.STARTING]
    stuck = [i.id for i in unjoined if i.id in overdue and i.state is InstanceState.RUNNING]
    cancel = max(0, cloud.target_size - len(live)) if UNFILLED in overdue else 0
    memory = replace(memory, awaited_since=since)
    if failed:
        memory = backed_off(memory, f"a machine failed to start: {failed[0].error}", timing, now)
    elif late or cancel:
        reason = f"machines did not arrive within {format_duration(timing.provision_seconds)}"
        memory = backed_off(memory, reason, timing, now)

    young = {n.name for n in members if now - n.metadata.created_at < timing.provision_seconds}
    new_node, starting = foresee(group.spec.template, cloud.template, members, young, cluster)
    upcoming = starting + sum(count for key, count in awaited.items() if key not in overdue)
    discard = [instance.id for instance in failed] + late
    return Census(group, memory, size, members, upcoming, new_node, discard, cancel, stuck)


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
