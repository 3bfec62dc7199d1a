"""Which of a group's empty nodes go. Each is tainted, and deleted only if it is still empty after that."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from trimtab_scaler.nodes.census import Census
from trimtab_scaler.nodes.markers import is_kept_by_a_person, is_up, marked_at
from trimtab_scaler.nodes.objects import Node
from trimtab_scaler.nodes.state import Timing
from trimtab_scaler.resources.node_group import MAX_TRACKED_NODES

_MAX_AT_ONCE = 10


@dataclass(frozen=True, slots=True)
class Removal:
    unneeded_since: Mapping[str, float]
    going: list[Node] = field(default_factory=list)
    mark: list[Node] = field(default_factory=list)
    unmark: list[Node] = field(default_factory=list)
    delete: list[Node] = field(default_factory=list)


def plan_removal(
    census: Census, needed: Collection[str], *, growing: bool, timing: Timing, now: float
) -> Removal:
    """`needed` names the nodes that have pods, or that waiting pods are about to use."""
    memory = census.memory
    empty = [
        node
        for node in census.members
        if node.name not in needed
        and not is_kept_by_a_person(node)
        and (is_up(node) or node.name in memory.deleting)
    ]
    since = {node.name: memory.unneeded_since.get(node.name, now) for node in empty[:MAX_TRACKED_NODES]}
    due = [node for node in empty if node.name in since and now - since[node.name] >= timing.unneeded_seconds]
    due.sort(
        key=lambda node: (
            node.name not in memory.deleting,
            marked_at(node) is None,
            since[node.name],
            node.name,
        )
    )

    # Only working nodes count toward the minimum, and a deletion would blur what a launch has done.
    working = min(census.size, sum(is_up(node) or node.name in memory.deleting for node in census.members))
    spare = max(0, min(working - census.group.spec.min_size, _MAX_AT_ONCE))
    begun = sum(node.name in memory.deleting for node in due)
    removal = Removal(since, due[: min(spare, begun) if growing or memory.launch else spare])

    going = {node.name for node in removal.going} if census.is_active else set()
    for node in census.members:
        marked = marked_at(node)
        if node.name not in going:
            if marked is not None:
                removal.unmark.append(node)
        elif marked is None:
            removal.mark.append(node)
        elif now - marked >= timing.settle_seconds:
            removal.delete.append(node)
    return removal
