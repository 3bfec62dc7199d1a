"""Which nodes are not needed, and which of those have been so for long enough to go."""

from collections.abc import Collection

from trimtab_core.times import format_duration, format_time
from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.growing.ahead import in_words
from trimtab_scaler.nodes.markers import is_up
from trimtab_scaler.nodes.objects import Node
from trimtab_scaler.nodes.shrinking.proceedings import Proceedings
from trimtab_scaler.resources.node_group import RemovalCause

BUSY = "Busy"
NO_ROOM = "NoRoomElsewhere"
UNNEEDED = "Unneeded"
_NOT_EXAMINED = "NotExamined"
_MOST_WORK = 600
"""Batches tried in one pass. Where that is not enough for all nodes, those due soonest are tried, and one
that must stay is not tried again for a while."""
_RECHECK_SECONDS = 300
_STEEPNESS = 1.5
"""A node waits longest if its pods, at the average pod's cost, would be worth two thirds of it."""


def select(work: Proceedings, growing: Collection[Census]) -> None:
    simulation = work.simulation
    candidates = [
        (census, node)
        for census in simulation.censuses
        for node in census.members
        if node.name not in work.removals
        and node.name not in work.verdicts
        and _is_candidate(work, census, node)
    ]
    is_crowded = sum(len(work.pods_to_leave(node)) for _, node in candidates) > _MOST_WORK

    def order(candidate: tuple[Census, Node]) -> tuple[object, ...]:
        census, node = candidate
        turn = _unneeded_since(work, node) + (_wait(work, census, node) if is_crowded else 0)
        utilization = simulation.utilization[simulation.rows[node.name]]
        return census.only_observes, bool(work.pods_to_leave(node)), turn, utilization, node.name

    for census, node in sorted(candidates, key=order):
        verdict = _why_needed(work, census, node)
        if verdict is None:
            work.count_out(census, node)
            _remove_if_due(work, census, node, census in growing)
        elif verdict[0] == _NOT_EXAMINED:
            work.rule(node, *verdict, unneeded_since=_unneeded_since(work, node))
        elif verdict[0] == NO_ROOM and is_crowded:
            work.rule(node, *verdict, kept_until=work.now + _RECHECK_SECONDS)
        else:
            work.rule(node, *verdict)


def _unneeded_since(work: Proceedings, node: Node) -> float:
    previous = work.previous.get(node.name)
    if previous and previous.unneeded_since:  # which may be of an earlier node of this name
        return max(previous.unneeded_since.timestamp(), node.metadata.created_at)
    return work.now


def _is_candidate(work: Proceedings, census: Census, node: Node) -> bool:
    """Judges the node alone, and rules on one that is not."""
    simulation, previous = work.simulation, work.previous.get(node.name)
    pods, has_gpus = work.pods_to_leave(node), simulation.has_gpus(node)
    threshold = census.utilization_threshold(work.policy, gpu=has_gpus)
    if previous and previous.kept_until and work.now < previous.kept_until.timestamp():
        work.rule(node, previous.reason, previous.message, kept_until=previous.kept_until.timestamp())
    elif reason := work.why_protected(node):
        work.rule(node, "Protected", reason)
    elif node.name in census.new_nodes.starting:
        work.rule(node, "Starting", "it has joined, but cannot take all of its pods yet")
    elif guests := work.ahead.held.get(node.name):
        work.rule(node, "Expected", f"its room is kept for {in_words(guests)}")
    elif pods and not is_up(node):
        work.rule(node, "NotReady", "it is not ready, and its pods may still be running")
    elif pods and simulation.utilization[simulation.rows[node.name]] >= threshold:
        measure = "GPUs" if has_gpus else "CPU or memory"
        more = ", and no consolidation is worth its evictions now" if census.group.spec.consolidation else ""
        work.rule(node, BUSY, f"its pods request {threshold:.0%} or more of its {measure}{more}")
    else:
        return True
    return False


def _why_needed(work: Proceedings, census: Census, node: Node) -> tuple[str, str] | None:
    """If it is not, its pods are left moved on the board."""
    simulation = work.simulation
    if not work.can_spare(census, node):
        return (
            "AtMinimum",
            f"the group is at its minSize of {census.min_size}, counting the nodes that go first",
        )
    if simulation.board.received[simulation.rows[node.name]]:
        return "Needed", "pods that are waiting, or are on nodes that go first, need its room"
    if work.pods_to_leave(node) and work.relocation.work >= _MOST_WORK:
        return _NOT_EXAMINED, "it is under-used, and waits its turn among many"
    if reason := work.blockers.first(simulation.cluster.pods_on(node.name)):
        return "Blocked", reason
    work.wants_memory |= bool(work.pods_to_leave(node))
    if reason := work.relocation.why_unmeasured(node):
        return "MemoryUnknown", reason
    reason = work.relocation.vacate(node)
    return (NO_ROOM, reason) if reason else None


def _wait(work: Proceedings, census: Census, node: Node) -> float:
    """Load often comes back, or the pods leave by themselves. So a drain waits until keeping the node has
    cost as much as its evictions would: long for many pods on a cheap node, and hardly at all the other way
    round."""
    seconds, pods = census.unneeded_seconds(work.policy, ready=is_up(node)), len(work.pods_to_leave(node))
    if not pods:
        return seconds
    share = pods * work.costs.of_requests(census) / work.costs.of(census, work.simulation.rows[node.name])
    return seconds * max(
        1, round(min(work.policy.drain_patience, _STEEPNESS * work.policy.drain_patience * share))
    )


def _remove_if_due(work: Proceedings, census: Census, node: Node, is_growing: bool) -> None:
    since, wait = _unneeded_since(work, node), _wait(work, census, node)
    is_empty = not work.pods_to_leave(node)
    state = "is empty" if is_empty else "is under-used, and its pods fit elsewhere"
    if work.now < since + wait:
        outlook = (
            f"It {'would go' if census.only_observes else 'goes'} at {format_time(since + wait)} if that "
            "lasts"
        )
    elif census.only_observes:
        work.would_remove[census].append(node.name)
        outlook = "It would go now, but trimtab only observes this group"
    elif obstacle := "the group is growing" if is_growing else work.why_wait(census, node):
        outlook = f"It would go now, but {obstacle}"
    else:
        why = (
            f"for {format_duration(wait)} it has been "
            f"{'empty' if is_empty else 'under-used, with room elsewhere for its pods'}"
        )
        work.begin(census, node, RemovalCause.EMPTY if is_empty else RemovalCause.UNDERUSED, why)
        return
    work.rule(node, UNNEEDED, f"it {state}. {outlook}", unneeded_since=since, due_at=since + wait)
