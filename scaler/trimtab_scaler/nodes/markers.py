"""Taints and annotations that say what may be done with a node."""

from trimtab_scaler.nodes.objects import Node, Taint

REMOVAL_TAINT = "trimtab.dev/removing"
"""Keeps pods off a node that is about to go. Its value is the Unix time at which it was set."""

_STARTUP_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cilium.io/agent-not-ready",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
)
_KEEP_ANNOTATIONS = ("cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt")


def marked_at(node: Node) -> float | None:
    taint = next((taint for taint in node.spec.taints if taint.key == REMOVAL_TAINT), None)
    return None if taint is None else int(taint.value) if taint.value.isdecimal() else 0


def unmarked_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.spec.taints if taint.key != REMOVAL_TAINT)


def is_up(node: Node) -> bool:
    """A node is Ready a little before it can take pods. Counted sooner, it would have a twin bought."""
    return node.is_ready and not any(taint.key.startswith(_STARTUP_TAINTS) for taint in node.spec.taints)


def is_kept_by_a_person(node: Node) -> bool:
    return node.spec.unschedulable or any(
        node.metadata.annotations.get(k) == "true" for k in _KEEP_ANNOTATIONS
    )
