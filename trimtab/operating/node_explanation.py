"""A node group, and one of its nodes, in a few readable lines."""

from collections import Counter
from collections.abc import Iterator, Sequence

from trimtab.operating import sections
from trimtab.operating.phrases import ago, moment
from trimtab.operating.report import GroupReport
from trimtab.operating.sections import Rows, labelled
from trimtab_core.words import counted
from trimtab_scaler.resources.node_group import (
    MAX_TRACKED_NODES,
    NodeStatus,
    RemovalCause,
    RemovalPhase,
    RemovalStatus,
    WaitingStatus,
)

_WAITING_SHOWN = 5
_CAUSES = {
    RemovalCause.EMPTY: "it is empty",
    RemovalCause.UNDERUSED: "it is underused, and its pods fit elsewhere",
    RemovalCause.MERGE: "merging it with others saves money",
    RemovalCause.REPLACE: "a cheaper node can take its pods",
}
_PHASES = {
    RemovalPhase.REPLACING: "waiting for the node that will take its pods",
    RemovalPhase.DRAINING: "draining",
    RemovalPhase.DELETING: "its machine is being deleted",
}


def find_node(group: GroupReport, name: str) -> tuple[NodeStatus | None, RemovalStatus | None]:
    return (
        next((node for node in group.status.nodes if node.name == name), None),
        next((removal for removal in group.status.removals if removal.node == name), None),
    )


def group_explanation(group: GroupReport, why_stored: str | None) -> Rows:
    status = group.status
    verdicts = Counter(node.reason for node in status.nodes).most_common()
    return labelled(
        {
            "NodeGroup": [f"{group.name} at {group.provider}, in {sections.mode(group)}"],
            "Decided": sections.freshness(group, why_stored),
            "Size": [_sizes(group)],
            **sections.paused(group),
            "Why": [status.summary]
            if status.summary and not (group.pause and status.state == group.pause.reason)
            else [],
            "Machines": _machines(group),
            "Growing": _growth(group),
            "Nodes": [", ".join(f"{count} {reason}" for reason, count in verdicts)] if verdicts else [],
            "Removing": [f"{each.node}: {_progress(each)}" for each in status.removals],
            "Waiting": _waiting(status.waiting),
            "Expected": [
                f"{counted(each.pods, 'pod')} of {each.namespace}/{each.autoscaler} "
                f"at {moment(each.time.timestamp(), group.now)}"
                for each in status.expected[:_WAITING_SHOWN]
            ],
            "Faults": _faults(group),
        }
    )


def node_explanation(name: str, group: GroupReport, why_stored: str | None) -> Rows:
    node, removal = find_node(group, name)
    has_use = node and node.utilization is not None
    return labelled(
        {
            "Node": [f"{name}, of nodegroup/{group.name}, in {sections.mode(group)}"],
            "Decided": sections.freshness(group, why_stored),
            "Requested": [f"{node.utilization}% of its room"] if node and has_use else [],
            "Verdict": _verdict(node, group.now) if node else [],
            "Removal": _removal(removal, group.now) if removal else [],
            "Surges": [
                f"autoscaler/{surge.autoscaler} in {surge.namespace} is asked for {surge.replicas} replicas"
                for surge in (removal.surges if removal else ())
            ],
            "Group size": [_sizes(group)],
            **sections.paused(group),
            "Faults": _faults(group),
        }
    )


def stray_explanation(name: str, groups: Sequence[GroupReport], why_stored: str | None) -> Rows:
    """For a node that no group lists."""
    doubts = [why_stored] if why_stored else []
    for group in groups:
        if len(group.status.nodes) >= MAX_TRACKED_NODES:
            doubts.append(f"nodegroup/{group.name} lists only {MAX_TRACKED_NODES} of its nodes")
        elif not any(c.type == "Ready" and c.status == "True" for c in group.status.conditions):
            doubts.append(
                f"nodegroup/{group.name} may not know its machines: its state is {group.standing[0]}"
            )
    verdict = "no NodeGroup lists it" if doubts else "no NodeGroup has it, so trimtab will not remove it"
    return labelled({"Node": [name], "Verdict": [verdict], "But": doubts})


def _sizes(group: GroupReport) -> str:
    status = group.status
    sizes = sections.counts(
        (status.ready_nodes, "ready"),
        (status.upcoming_nodes or None, "upcoming"),
        (status.desired_size, "desired"),
    )
    bounds = ", ".join(f"{w} {n}" for w, n in zip(("min", "max"), group.bounds, strict=True) if n is not None)
    return sizes + (bounds and f" ({bounds})") + (f": {status.state}" if status.state else "")


def _machines(group: GroupReport) -> Iterator[str]:
    status = group.status
    facts = [
        status.capacity_type,
        group.price and f"{group.price} an hour each",
        status.priority is not None and f"priority {status.priority}",
    ]
    if known := [str(fact) for fact in facts if fact]:
        yield ", ".join(known)


def _growth(group: GroupReport) -> Iterator[str]:
    status, now = group.status, group.now
    if launch := status.launch:
        answer = "accepted" if launch.accepted else "not accepted yet"
        yield f"{counted(launch.count, 'machine')} ordered {ago(launch.time, now)}: {answer}"
    if awaited := status.awaited_machines:
        oldest = min(machine.since for machine in awaited)
        yield f"{counted(len(awaited), 'machine')} with no node yet, the first seen {ago(oldest, now)}"
    for back_off, scope in (status.back_off, ""), (status.ahead_back_off, " for expected pods"):
        if back_off and back_off.until.timestamp() > now:
            yield f"backed off{scope} until {moment(back_off.until.timestamp(), now)}: {back_off.reason}"


def _waiting(waiting: Sequence[WaitingStatus]) -> Iterator[str]:
    for alike in waiting[:_WAITING_SHOWN]:
        whose = f"of {alike.owner}" if alike.owner else f"({', '.join(alike.examples)})"
        yield f"{counted(alike.count, 'pod')} {whose} in {alike.namespace}: {alike.message}"
    if len(waiting) > _WAITING_SHOWN:
        yield "and more, which -o yaml lists"


def _verdict(node: NodeStatus, now: float) -> Iterator[str]:
    yield node.reason + (node.message and f": {node.message}")
    if node.unneeded_since:
        yield f"unneeded since {moment(node.unneeded_since.timestamp(), now)}"
    if node.kept_until and node.kept_until.timestamp() > now:
        yield f"another removal may be tried from {moment(node.kept_until.timestamp(), now)}"


def _progress(removal: RemovalStatus) -> str:
    left = f", with {counted(removal.pods, 'pod')} yet to leave" if removal.pods else ""
    return _PHASES[removal.phase] + left


def _removal(removal: RemovalStatus, now: float) -> Iterator[str]:
    yield f"begun {ago(removal.started, now)}, as {_CAUSES[removal.cause]}"
    yield f"{_progress(removal)}; last progress {ago(removal.progressed, now)}"


def _faults(group: GroupReport) -> list[str]:
    failing = (condition for condition in group.status.conditions if condition.status != "True")
    # One cause often stops both growing and shrinking.
    distinct = {
        (c.reason, c.message): c for c in failing if not (group.pause and c.reason in ("Paused", "Released"))
    }
    return list(map(sections.fault, distinct.values()))
