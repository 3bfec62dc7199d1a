"""Whether the scheduler would put a pod on a node. Only hard constraints count."""

from collections.abc import Mapping
from dataclasses import dataclass

from trimtab_core.kube.pods import Amounts
from trimtab_core.selectors import Operator, Requirement
from trimtab_scaler.nodes.objects import Expression, NodeTerm, PlacementSpec, Taint, Toleration


@dataclass(frozen=True, slots=True)
class Room:
    """A node, real or planned, and what is free on it."""

    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    free: Amounts
    name: str = ""


def unmodelled_constraint(spec: PlacementSpec) -> str | None:
    """A constraint that is not simulated. Guessing could buy node after node that the pod cannot use."""
    uses = {
        "pod affinity or anti-affinity": spec.affinity.pod_affinity.required
        or spec.affinity.pod_anti_affinity.required,
        "a topology spread constraint": any(
            s.when_unsatisfiable == "DoNotSchedule" for s in spec.topology_spread_constraints
        ),
        "a host port": any(port.host_port for container in spec.containers for port in container.ports),
        "a persistent volume": any(
            v.persistent_volume_claim is not None or v.ephemeral is not None for v in spec.volumes
        ),
        "a resource claim": spec.resource_claims,
    }
    return next((name for name, used in uses.items() if used), None)


def why_unwelcome(spec: PlacementSpec, room: Room) -> str | None:
    """Everything but resources."""
    for key, value in spec.node_selector.items():
        if room.labels.get(key) != value:
            return f"lacks the label {key}={value}"
    required = spec.affinity.node_affinity.required
    if required is not None and not any(_matches(term, room) for term in required.node_selector_terms):
        return "does not match the pod's node affinity"
    for taint in room.taints:
        if taint.effect != "PreferNoSchedule" and not any(_tolerates(t, taint) for t in spec.tolerations):
            return f"has the taint {taint.key}"
    return None


def why_too_small(requests: Amounts, room: Room) -> str | None:
    short = [name for name, amount in requests.items() if amount > room.free.get(name, 0)]
    return f"has too little {' and '.join(short)}" if short else None


def _matches(term: NodeTerm, room: Room) -> bool:
    def holds(expression: Expression, labels: Mapping[str, str]) -> bool:
        return Requirement(expression.key, Operator(expression.operator), expression.values).matches(labels)

    return (
        bool(term.match_expressions or term.match_fields)
        and all(holds(expression, room.labels) for expression in term.match_expressions)
        and all(holds(expression, {"metadata.name": room.name}) for expression in term.match_fields)
    )


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
    )
