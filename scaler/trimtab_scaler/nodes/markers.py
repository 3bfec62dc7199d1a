"""Taints and annotations that say what may be done with a node."""

from enum import Enum

from trimtab_core.kube.placement import PASSING_TAINTS, REMOVING_TAINT, Taint
from trimtab_core.kube.protection import DO_NOT_DISRUPT
from trimtab_scaler.nodes.objects import CA, Node


class Mark(Enum):
    """trimtab's own taints. It never cordons, so a cordon is always someone else's."""

    UNNEEDED = "trimtab.dev/unneeded", "PreferNoSchedule"
    REMOVING = REMOVING_TAINT, "NoSchedule"

    def taint(self, now: float = 0) -> Taint:
        return Taint(*self.value, str(int(now)))


DELETING = "trimtab.dev/deleting"
"""The Unix time at which the provider was last told to delete the node's machine. It is on the Node because
the NodeGroup may be deleted, and the machine must stay closed to pods all the same."""
LISTING_LAG_SECONDS = 120
"""After this long, a cloud's listing shows every call that has taken effect."""

_MARKS = {mark.taint().key: mark for mark in Mark}
_STARTUP_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cilium.io/agent-not-ready",
    f"startup-taint.{CA}",
    f"ignore-taint.{CA}",
)


def mark_of(node: Node) -> tuple[Mark | None, float]:
    """The node's mark, and the Unix time at which it was set."""
    for taint in node.spec.taints:
        if taint.key in _MARKS:
            return _MARKS[taint.key], int(taint.value) if taint.value.isdecimal() else 0
    return None, 0


def unmarked_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.spec.taints if taint.key not in _MARKS)


def marking(node: Node, mark: Mark | None, now: float = 0) -> dict[str, object]:
    """The patch that leaves the node with this mark, or with none."""
    taints = (*unmarked_taints(node), *([mark.taint(now)] if mark else []))
    # A merge patch replaces the whole list; the version keeps it from dropping another's new taint.
    metadata = {"resourceVersion": node.metadata.resource_version, "annotations": {DELETING: None}}
    return {"metadata": metadata, "spec": {"taints": taints}}


def dooming(node: Node, now: float) -> dict[str, object]:
    """The patch that precedes a deletion. Of it and one that lifts the taint, only the first succeeds."""
    annotations = {DELETING: str(int(now))}
    return {"metadata": {"resourceVersion": node.metadata.resource_version, "annotations": annotations}}


def doomed_at(node: Node, now: float) -> float | None:
    """A time that has yet to come is not ours, and holds nothing."""
    text = node.metadata.annotations.get(DELETING, "")
    is_ours = (
        text.isdecimal() and float(text) < now + LISTING_LAG_SECONDS and mark_of(node)[0] is Mark.REMOVING
    )
    return float(text) if is_ours else None


def may_be_ending(node: Node, now: float) -> bool:
    since = doomed_at(node, now)
    return since is not None and now - since < LISTING_LAG_SECONDS


def lasting_taints(taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
    """Those that a new node of the same group will have once it has started."""
    return tuple(taint for taint in taints if not taint.key.startswith(PASSING_TAINTS))


def is_up(node: Node) -> bool:
    """A node is Ready a little before it can take pods. Counted sooner, it would have a twin bought."""
    return node.is_ready and not any(taint.key.startswith(_STARTUP_TAINTS) for taint in node.spec.taints)


def why_kept(node: Node) -> str | None:
    if node.spec.unschedulable:
        return "it is cordoned"
    keys = (f"{CA}scale-down-disabled", DO_NOT_DISRUPT)
    return next(
        (f"it has the annotation {k}" for k in keys if node.metadata.annotations.get(k) == "true"), None
    )


def asks_for_delay(node: Node) -> bool:
    return any(key.startswith(f"delay-deletion.{CA}") for key in node.metadata.annotations)
