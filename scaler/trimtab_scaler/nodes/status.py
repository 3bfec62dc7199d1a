"""A NodeGroup's status from a plan, and memory back from a status."""

from collections.abc import Iterable, Mapping

from trimtab_core.times import to_datetime
from trimtab_scaler.nodes.state import GroupMemory, GroupPlan, Launch
from trimtab_scaler.resources.conditions import stamp
from trimtab_scaler.resources.node_group import LaunchStatus, NodeGroupStatus, Since


def restore_memory(status: NodeGroupStatus) -> GroupMemory:
    launch = status.launch
    return GroupMemory(
        launch=Launch(launch.token, launch.from_size, launch.count, launch.time.timestamp(), launch.accepted)
        if launch
        else None,
        awaited_since=_as_map(status.awaited_machines),
        back_off_until=status.back_off_until.timestamp() if status.back_off_until else None,
        back_off_reason=status.back_off_reason,
        unneeded_since=_as_map(status.unneeded_nodes),
        deleting=frozenset(status.deleting_nodes),
    )


def build_status(previous: NodeGroupStatus, generation: int, plan: GroupPlan, now: float) -> NodeGroupStatus:
    memory = plan.memory
    return NodeGroupStatus(
        observed_generation=generation,
        target_size=plan.target_size,
        desired_size=plan.desired_size,
        ready_nodes=plan.ready,
        upcoming_nodes=plan.upcoming,
        launch=LaunchStatus.model_validate(memory.launch, from_attributes=True) if memory.launch else None,
        awaited_machines=_as_list(memory.awaited_since),
        back_off_until=to_datetime(memory.back_off_until) if memory.back_off_until else None,
        back_off_reason=memory.back_off_reason,
        unneeded_nodes=_as_list(memory.unneeded_since),
        deleting_nodes=tuple(sorted(memory.deleting)),
        conditions=stamp(plan.findings, previous.conditions, generation, now),
    )


def _as_list(times: Mapping[str, float]) -> tuple[Since, ...]:
    return tuple(Since(name=name, since=to_datetime(time)) for name, time in sorted(times.items()))


def _as_map(entries: Iterable[Since]) -> dict[str, float]:
    return {entry.name: entry.since.timestamp() for entry in entries}
