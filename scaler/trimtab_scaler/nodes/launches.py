"""Machines that were asked for and are not nodes yet: which are on their way, and which will never come."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from trimtab_core.times import format_duration, to_datetime
from trimtab_scaler.nodes.back_offs import FORGET_SECONDS, backed_off, is_backed_off, remembered
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.markers import LISTING_LAG_SECONDS
from trimtab_scaler.nodes.objects import Node
from trimtab_scaler.nodes.state import Group, Policy
from trimtab_scaler.providers.protocol import GroupState, Instance, InstanceState
from trimtab_scaler.resources.node_group import (
    MAX_TRACKED_NODES,
    AwaitedStatus,
    BackOffStatus,
    LaunchStatus,
    NodeGroupStatus,
    RemovalPhase,
)

UNFILLED = "(no instance yet)"
_CLOCK_SLACK_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Launches:
    launch: LaunchStatus | None
    awaited: Sequence[AwaitedStatus]
    back_off: BackOffStatus | None
    size: int
    """The target size, with a launch that the provider does not show yet."""
    upcoming: int
    discard: Sequence[Instance]
    abandoned: int
    stuck: Sequence[str]
    """Machines that never joined, but might be busy under another name. A person must look."""
    deleted: Mapping[str, datetime]


def follow_launches(
    group: Group,
    cloud: GroupState,
    duds: Sequence[tuple[Node, str]],
    last_stranger_at: float,
    cluster: Cluster,
    policy: Policy,
    now: float,
) -> Launches:
    """`duds` are idle members that are not what was ordered. `last_stranger_at` is when the newest node
    that belongs to no group was made."""
    memory = group.status
    launch, back_off = memory.launch, remembered(memory.back_off, FORGET_SECONDS, now)
    if launch and cloud.target_size >= launch.from_size + launch.count:
        launch = None
    size = launch.from_size + launch.count if launch else cloud.target_size
    live = [instance for instance in cloud.instances if instance.state is not InstanceState.DELETING]
    nodeless = [instance for instance in live if instance.id.lower() not in cluster.nodes_by_machine]
    deleted = _deleted(memory, nodeless, now)
    unjoined = [instance for instance in nodeless if instance.id.lower() not in deleted]
    failed = [instance for instance in unjoined if instance.state is InstanceState.FAILED]
    booting = [each for each in unjoined if each.state is not InstanceState.FAILED and not each.error]
    abandoned = min(memory.abandoned_machines, max(0, cloud.target_size - len(live)))
    unfilled = max(0, size - len(live) - abandoned)
    awaited = _awaited(memory, booting + failed, unfilled, now)
    overdue = {
        name for name, each in awaited.items() if now - each.since.timestamp() >= policy.provision_seconds
    }
    late = [instance for instance in booting if instance.id in overdue]
    lost = [instance for instance in late if _is_surely_idle(awaited[instance.id], last_stranger_at, policy)]
    stuck = [each.id for each in late if not _is_surely_idle(awaited[each.id], last_stranger_at, policy)]
    # One that cannot be deleted must not keep the group backed off for ever.
    fresh = [each for each in failed + lost if each.id in awaited and not awaited[each.id].failed]
    awaited |= {each.id: awaited[each.id].model_copy(update={"failed": True}) for each in fresh}

    is_unseen = launch is not None and now - launch.time.timestamp() >= LISTING_LAG_SECONDS
    reason = _newly_overdue(duds, back_off, policy, now)
    if fresh and fresh[0].state is InstanceState.FAILED:
        reason = f"a machine failed to start: {fresh[0].error}"
    elif unfilled and cloud.failure and _is_news(cloud.failure.time, awaited[UNFILLED], back_off):
        reason = cloud.failure.message
    elif fresh or UNFILLED in overdue:
        reason = f"machines did not join within {format_duration(policy.provision_seconds)}"
    elif is_unseen and not group.problem:
        reason = "the provider never showed the last launch"
    if reason:
        back_off = backed_off(back_off, reason, policy, now)
    # A provider that is down is passed over anyway. A back-off would only outlast the outage.
    if is_backed_off(back_off, now) or (is_unseen and launch and not launch.accepted):
        launch, size, unfilled, abandoned = None, cloud.target_size, 0, max(0, cloud.target_size - len(live))
        awaited.pop(UNFILLED, None)
    upcoming = unfilled + len(booting) - len(late)
    return Launches(
        launch, list(awaited.values()), back_off, size, upcoming, failed + lost, abandoned, stuck, deleted
    )


def _deleted(memory: NodeGroupStatus, nodeless: Sequence[Instance], now: float) -> dict[str, datetime]:
    """A Node may go before the listing shows its machine ending, and that machine is not on its way."""
    told = memory.deleted_machines | {
        each.instance.lower(): each.progressed
        for each in memory.removals
        if each.phase is RemovalPhase.DELETING
    }
    listed = (instance.id.lower() for instance in nodeless)
    return {
        name: told[name]
        for name in listed
        if name in told and now - told[name].timestamp() < LISTING_LAG_SECONDS
    }


def _awaited(
    memory: NodeGroupStatus, unjoined: Sequence[Instance], unfilled: int, now: float
) -> dict[str, AwaitedStatus]:
    known = {entry.name: entry for entry in memory.awaited_machines}
    order = known.get(UNFILLED)

    def entry(name: str, is_starting: bool) -> AwaitedStatus:
        if order and order.ordered:
            return AwaitedStatus(name=name, since=order.since, ordered=True)
        return AwaitedStatus(name=name, since=to_datetime(now), ordered=is_starting)

    names = {UNFILLED: False} if unfilled else {}
    names |= {each.id: each.state is InstanceState.STARTING for each in unjoined[: MAX_TRACKED_NODES - 1]}
    return {name: known.get(name) or entry(name, is_starting) for name, is_starting in names.items()}


def _is_surely_idle(awaited: AwaitedStatus, last_stranger_at: float, policy: Policy) -> bool:
    """A recent node that no group lists might be this machine, under an id that is spelt otherwise."""
    return awaited.ordered and last_stranger_at < awaited.since.timestamp() - policy.provision_seconds


def _is_news(failed_at: float, unfilled: AwaitedStatus, back_off: BackOffStatus | None) -> bool:
    is_handled = back_off is not None and failed_at <= back_off.failed_at.timestamp()
    return failed_at >= unfilled.since.timestamp() - _CLOCK_SLACK_SECONDS and not is_handled


def _newly_overdue(
    duds: Sequence[tuple[Node, str]], back_off: BackOffStatus | None, policy: Policy, now: float
) -> str | None:
    since = max(now - policy.provision_seconds, back_off.until.timestamp() if back_off else 0)
    for node, flaw in duds:
        if since < node.metadata.created_at + policy.provision_seconds <= now:
            return f"after {format_duration(policy.provision_seconds)}, the new node {node.name} {flaw}"
    return None
