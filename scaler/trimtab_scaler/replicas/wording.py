"""A decision in words, for status, events and logs."""

from trimtab_core.quantities import approximate, parse_milli
from trimtab_scaler.replicas.decide import Decision
from trimtab_scaler.replicas.limits import Limit
from trimtab_scaler.replicas.proposals import Proposal, is_per_replica
from trimtab_scaler.resources.metrics import ExternalSource, Metric, ObjectSource, ResourceSource

LIMITS = {
    Limit.NONE: "the desired count is within the bounds and rate limits",
    Limit.UP_RATE: "held back by the scale-up rate limit",
    Limit.DOWN_RATE: "held back by the scale-down rate limit",
    Limit.MAXIMUM: "capped at maxReplicas",
    Limit.MINIMUM: "kept at minReplicas",
}


def is_bytes(metric: Metric) -> bool:
    return isinstance(metric.source, ResourceSource) and metric.source.name == "memory"


def target_text(metric: Metric) -> str:
    source, target = metric.source, metric.source.target
    in_total = isinstance(source, ObjectSource | ExternalSource) and not is_per_replica(source)
    amount = target.value if in_total else target.average_value
    if amount is None:
        return f"{target.average_utilization}%"
    return approximate(parse_milli(amount), binary=is_bytes(metric))


def value_text(proposal: Proposal) -> str | None:
    measured = proposal.measured
    if measured is None:
        return None
    if measured.percent is not None:
        return f"{measured.percent}%"
    return approximate(measured.total or measured.average or 0, binary=is_bytes(proposal.metric))


def summary(proposals: tuple[Proposal, ...]) -> str:
    return ", ".join(
        f"{p.metric.title}: {value_text(p) or '<unknown>'}/{target_text(p.metric)}" for p in proposals
    )


def reason(decision: Decision) -> str:
    """Why the count changes."""
    winner = decision.winner
    if winner is None:
        return (
            "the count was above maxReplicas"
            if decision.limit is Limit.MAXIMUM
            else "the count was below minReplicas"
        )
    metric = winner.metric
    measured = f"{metric.title} is {value_text(winner)} against a target of {target_text(metric)}"
    parts = [f"{measured} and proposes {winner.replicas}"]
    if decision.stabilised != winner.replicas:
        parts.append(f"the stabilisation window makes that {decision.stabilised}")
    if decision.limit is not Limit.NONE:
        parts.append(LIMITS[decision.limit])
    return "; ".join(parts)
