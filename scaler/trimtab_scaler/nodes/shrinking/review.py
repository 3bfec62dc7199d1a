"""Removals that earlier passes began. Each must earn its place again, or it is undone."""

from collections.abc import Iterator, Sequence, Set

import numpy as np

from trimtab_core.times import format_duration, to_datetime
from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.markers import LISTING_LAG_SECONDS, Mark, doomed_at, mark_of, may_be_ending
from trimtab_scaler.nodes.scheduling.board import Batch
from trimtab_scaler.nodes.shrinking.proceedings import Proceedings, Removal
from trimtab_scaler.resources.node_group import KEPT, MAX_REMOVALS, RemovalCause, RemovalPhase, RemovalStatus

_SLACK_SECONDS = 5


def resume(work: Proceedings) -> None:
    """Takes their nodes off the board."""
    simulation = work.simulation
    for census in simulation.censuses:
        members = {node.name for node in census.members}
        for status in [*census.group.status.removals, *_inherited(work, census, members)][:MAX_REMOVALS]:
            node = simulation.cluster.nodes_by_name.get(status.node)
            if node is None or node.machine != status.instance.lower():
                continue
            removal = Removal(census, node, status, is_ending=node.name not in members)
            if node.name in simulation.rows:
                simulation.board.set_present(simulation.rows[node.name], False)
            if removal.is_ending:
                if (
                    status.phase is RemovalPhase.DELETING
                    and _idle(work, removal) < work.policy.provision_seconds
                ):
                    work.adopt(removal)
                continue
            objection = _objection(work, removal)
            work.count_out(census, node)
            if objection and _can_be_undone(work, removal):
                work.abort(removal, objection)
            elif timeout := _timeout(work, removal):
                _give_up(work, removal, timeout, work.policy.penalty_seconds)
            else:
                removal.objection = objection
                work.adopt(removal)


def _inherited(work: Proceedings, census: Census, members: Set[str]) -> Iterator[RemovalStatus]:
    """Deletions that only the Nodes remember, as when the NodeGroup has been deleted and made again."""
    known, nodes = (
        {status.node for status in census.group.status.removals},
        work.simulation.cluster.nodes_by_machine,
    )
    for instance in census.cloud.instances:
        node = nodes.get(instance.id.lower())
        if node is None or node.name in known or (since := doomed_at(node, work.now)) is None:
            continue
        was_refused = node.name in work.previous and work.previous[node.name].reason == KEPT
        if node.name not in members or (may_be_ending(node, work.now) and not was_refused):
            yield RemovalStatus(
                node=node.name,
                instance=node.spec.provider_id,
                cause=RemovalCause.EMPTY,
                phase=RemovalPhase.DELETING,
                started=to_datetime(since),
                progressed=to_datetime(since),
                pods=0,
            )


def give_way(work: Proceedings, waiting: Sequence[Batch]) -> None:
    """Keeping a node beats buying another."""
    simulation, board = work.simulation, work.simulation.board
    for removal in _reversible(work):
        if not (left := [batch for batch in waiting if batch.left]):
            return
        row, checkpoint = np.array([simulation.rows[removal.node.name]]), board.checkpoint()
        board.set_present(row, True)
        if removal.node.is_ready and (helped := [batch for batch in left if board.place(batch, row)]):
            _give_up(work, removal, f"the pod {helped[0].pods[0].title} needs its room")
        else:
            board.roll_back(checkpoint)


def rehouse(work: Proceedings) -> None:
    """Books room for the pods that have yet to leave."""
    for removal in _reversible(work):
        work.wants_memory = True
        if unmeasured := work.relocation.why_unmeasured(removal.node):
            _give_up(work, removal, unmeasured)
            continue
        is_replacing = removal.status.phase is RemovalPhase.REPLACING
        reason = work.relocation.vacate(removal.node, floors=removal.floors)
        if is_replacing and reason is None:
            removal.move_on(RemovalPhase.DRAINING, work.now)
        elif is_replacing:
            reason = work.relocation.vacate(removal.node, upcoming=True)
        if reason:
            _give_up(work, removal, reason)


def _objection(work: Proceedings, removal: Removal) -> str | None:
    census, node, status = removal.census, removal.node, removal.status
    if census.only_observes:
        return census.group.rival or "the group is in Observe mode"
    if not census.shrinking.holds:
        return census.shrinking.message
    if status.cause.is_consolidation and not census.group.spec.consolidation:
        return "consolidation was turned off"
    if not work.can_spare(census, node):
        return "the group is at minSize"
    mark, marked_at = mark_of(node)
    must_be_empty = status.cause is RemovalCause.EMPTY or status.phase is RemovalPhase.DELETING
    closed_at = marked_at + work.policy.settle_seconds + _SLACK_SECONDS if mark is Mark.REMOVING else work.now
    for pod in work.pods_to_leave(node):
        if pod.is_alive and (must_be_empty or pod.metadata.created_at > closed_at):
            return f"the pod {pod.title} arrived"
    return work.why_protected(node) or work.blockers.first(
        work.simulation.cluster.pods_on(node.name), begun=True
    )


def _give_up(work: Proceedings, removal: Removal, why: str, seconds: float = 0) -> None:
    """The scheduler places evicted pods as it likes. If that undid a consolidation once, it would again."""
    work.abort(removal, why, seconds)
    status, back_offs = removal.status, (census.launches.back_off for census in work.simulation.censuses)
    never_launched = status.phase is RemovalPhase.REPLACING and any(
        b and b.failed_at >= status.started for b in back_offs
    )
    if status.cause.is_consolidation and not never_launched:
        work.undone[removal.census] = why


def _reversible(work: Proceedings) -> list[Removal]:
    return [each for each in work.removals.values() if each.status.phase is not RemovalPhase.DELETING]


def _idle(work: Proceedings, removal: Removal) -> float:
    return work.now - removal.status.progressed.timestamp()


def _can_be_undone(work: Proceedings, removal: Removal) -> bool:
    """A machine that may be ending must stay closed to pods, until a listing would have shown it."""
    if removal.status.phase is not RemovalPhase.DELETING:
        return True
    is_recent = _idle(work, removal) < LISTING_LAG_SECONDS or may_be_ending(removal.node, work.now)
    return removal.census.group.problem is None and not is_recent


def _timeout(work: Proceedings, removal: Removal) -> str | None:
    phase, policy, pods = removal.status.phase, work.policy, work.pods_to_leave(removal.node)
    limit = policy.provision_seconds if phase is RemovalPhase.REPLACING else policy.drain_seconds
    is_moving = len(pods) < removal.status.pods or any(not pod.is_alive for pod in pods)
    if phase is RemovalPhase.DELETING or is_moving or _idle(work, removal) < limit + policy.settle_seconds:
        return None
    last = work.previous.get(removal.node.name)
    return f"no pod left for {format_duration(limit)}" + (f" ({last.message})" if last else "")
