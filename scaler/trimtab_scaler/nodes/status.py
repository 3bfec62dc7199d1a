"""A NodeGroup's status from a plan, and memory back from a status."""

from datetime import datetime

from trimtab_core.times import to_datetime
from trimtab_scaler.nodes.state import GroupMemory, GroupPlan, Launch
from trimtab_scaler.resources.conditions import stamp
from trimtab_scaler.resources.node_group import LaunchStatus, NodeGroupStatus, UnneededNode


def restore_memory(status: NodeGroupStatus) -> GroupMemory:
    launch = status.launch
    return GroupMemory(
        launch=Launch(launch.token, launch.from_size, launch.count, launch.time.timestamp(), launch.accepted)
        if launch
        else None,
        waiting_since=status.waiting_since.timestamp() if status.waiting_since else None,
        back_off_until=status.back_off_until.timestamp() if status.back_off_until else None,
        back_off_reason=status.back_off_reason,
        unneeded_since={node.name: node.since.timestamp() for node in status.unneeded_nodes},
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
        waiting_since=_moment(memory.waiting_since),
        back_off_until=_moment(memory.back_off_until),
        back_off_reason=memory.back_off_reason,
        unneeded_nodes=tuple(
            UnneededNode(name=n, since=to_datetime(t)) for n, t in sorted(memory.unneeded_since.items())
        ),
        deleting_nodes=tuple(sorted(memory.deleting)),
        conditions=stamp(plan.findings, previous.conditions, generation, now),
    )


def _moment(time: float | None) -> datetime | None:
    return None if time is None else to_datetime(time)
