"""What a group's next node will be like, and which of its young nodes are not like that yet."""

from collections.abc import Collection, Sequence

import msgspec

from trimtab_core.kube.pods import effective_requests, parse_amounts
from trimtab_scaler.nodes.fit import Room, why_unwelcome
from trimtab_scaler.nodes.markers import is_up, unmarked_taints
from trimtab_scaler.nodes.objects import Node, Taint
from trimtab_scaler.nodes.packing import occupy
from trimtab_scaler.nodes.state import Cluster
from trimtab_scaler.providers.protocol import NodeTemplate
from trimtab_scaler.resources.node_group import TemplateSpec

_HOSTNAME = "kubernetes.io/hostname"


def foresee(
    given: TemplateSpec | None,
    described: NodeTemplate | None,
    members: Sequence[Node],
    young: Collection[str],
    cluster: Cluster,
) -> tuple[Room | None, int]:
    """The room on a new node, and how many members are still starting.

    Drivers and agents lift taints and add devices or labels after a node is Ready. If such a node counted as
    arrived, the pod that waits for it would buy another, and another.
    """
    template = _from_template(given or TemplateSpec(), described or NodeTemplate())
    unproven = {node.name for node in members if node.name in young and node.name not in cluster.occupied}
    expected = _from_members([node for node in members if node.name not in unproven]) or template
    starting = {
        node.name
        for node in members
        if node.name in young and (not is_up(node) or (node.name in unproven and _lacks(node, expected)))
    }
    # A real node is the truth. A template that promised more would buy nodes that no pod can use.
    room = _from_members([node for node in members if node.name not in starting]) or template
    for daemon in cluster.daemons:
        if room and why_unwelcome(daemon, room) is None:
            room = occupy(room, effective_requests(daemon))
    return room, len(starting)


def _lacks(node: Node, expected: Room | None) -> bool:
    if expected is None:
        return False
    amounts, known_taints = parse_amounts(node.status.allocatable), {taint.key for taint in expected.taints}
    return (
        any(t.effect != "PreferNoSchedule" and t.key not in known_taints for t in unmarked_taints(node))
        or any(amount and not amounts[name] for name, amount in expected.free.items())
        or any(value and name not in node.metadata.labels for name, value in expected.labels.items())
    )


def _from_members(members: Sequence[Node]) -> Room | None:
    usable = [node for node in members if is_up(node) and not node.spec.unschedulable]
    if not usable:
        return None
    node = min(usable, key=lambda node: len(unmarked_taints(node)))  # skip one that a person has tainted
    labels = {**node.metadata.labels, _HOSTNAME: ""}
    return Room(labels, unmarked_taints(node), parse_amounts(node.status.allocatable))


def _from_template(given: TemplateSpec, described: NodeTemplate) -> Room | None:
    if not given.allocatable and not described.allocatable:
        return None
    labels = {"kubernetes.io/os": "linux", **described.labels, **given.labels, _HOSTNAME: ""}
    taints = msgspec.convert([*described.taints, *given.taints], tuple[Taint, ...], from_attributes=True)
    written = {name: str(quantity) for name, quantity in given.allocatable.items()}
    return Room(labels, taints, parse_amounts({"pods": "110", **described.allocatable, **written}))
