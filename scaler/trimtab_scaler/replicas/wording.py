"""A decision in words, for status, events and logs."""

from trimtab_core.quantities import approximate, parse_milli
from trimtab_scaler.replicas.decide import Basis, Decision
from trimtab_scaler.replicas.limits import Limit
from trimtab_scaler.replicas.observation import Surge
from trimtab_scaler.replicas.proposal import Proposal
from trimtab_scaler.resources.metrics import Metric, PodsSource, ResourceSource

SURGE = "surge"
FORECAST = "forecast"
LIMITS = {
    Limit.NONE: "the desired count is within the bounds and rate limits",
    Limit.UP_RATE: "held back by the scale-up rate limit",
    Limit.DOWN_RATE: "held back by the scale-down rate limit",
    Limit.MAXIMUM: "capped at maxReplicas",
    Limit.MINIMUM: "kept at minReplicas",
    Limit.SCHEDULE: "capped by a schedule",
    Limit.QUERY: "capped by maxReplicasFrom",
    Limit.NOT_IDLE: "the last replica stays until the workload has been idle for idleSeconds",
    Limit.PAUSE: "a person has paused scaling down",
    Limit.HISTORY: "nothing is removed until the load's history has been read",
}


def is_bytes(metric: Metric) -> bool:
    return isinstance(metric.source, ResourceSource) and metric.source.name == "memory"


def is_percentage(metric: Metric) -> bool:
    return isinstance(metric.source, ResourceSource) and metric.source.target.average_value is None


def target_value(metric: Metric) -> float | None:
    source = metric.source
    if metric.total_target:
        return metric.total_target.milli / 1000
    if not isinstance(source, ResourceSource | PodsSource):
        return None
    average = source.target.average_value
    return source.target.average_utilization if average is None else parse_milli(average) / 1000


def target_text(metric: Metric) -> str | None:
    source = metric.source
    if metric.total_target:
        return approximate(metric.total_target.milli)
    if not isinstance(source, ResourceSource | PodsSource):
        return None
    if source.target.average_value is None:
        return f"{source.target.average_utilization}%{_of_reference(metric)}"
    return approximate(parse_milli(source.target.average_value), binary=is_bytes(metric))


def _of_reference(metric: Metric) -> str:
    """A bare percentage would be read as one of the pods' requests."""
    if (milli := metric.reference_milli) is None:
        return ""
    unit = "" if is_bytes(metric) else " core" if milli == 1000 else " cores"
    return f" of {approximate(milli, binary=is_bytes(metric))}{unit}"


def value_text(proposal: Proposal) -> str | None:
    measured = proposal.measured
    if measured is None:
        return proposal.state or None
    if measured.percent is not None:
        return f"{measured.percent}%"
    return approximate(measured.total or measured.average or 0, binary=is_bytes(proposal.metric))


def summary(proposals: tuple[Proposal, ...]) -> str:
    def brief(proposal: Proposal) -> str:
        parts = value_text(proposal) or "<unknown>", target_text(proposal.metric)
        return f"{proposal.metric.title}: {'/'.join(filter(None, parts))}"

    return ", ".join(map(brief, proposals))


def drain(surge: Surge) -> str:
    return f"node {surge.node} is being drained"


def winner_title(decision: Decision) -> str | None:
    if decision.surge:
        return SURGE
    if decision.winner:
        return FORECAST if decision.winner.is_forecast else decision.winner.metric.title
    return "fallback" if decision.fallback and decision.basis is Basis.METRICS else None


def cause(decision: Decision) -> str:
    """What the count follows from, before anything shapes it."""
    if surge := decision.surge:
        if surge.problem:
            return "a drain was under way when the NodeGroups went out of sight, so the count holds"
        return f"{drain(surge)}, so a surge proposes {surge.replicas}"
    match decision.basis:
        case Basis.PAUSED:
            return "a person has paused scaling"
        case Basis.RELEASED:
            return "a person has released the workload to other tools"
        case Basis.RESTORED:
            return f"someone else lowered the count to {decision.current}, so trimtab's own is restored"
        case Basis.AT_ZERO:
            return "someone else set the count to 0, which pauses scaling. Scale it up to resume"
        case Basis.OUT_OF_BOUNDS:
            side = "below minReplicas" if decision.limit is Limit.MINIMUM else "above maxReplicas"
            return f"the count was {side}"
        case Basis.BAD_SELECTOR:
            return "the workload's pods cannot be found, so the count holds"
        case Basis.METRIC_FAILED:
            failed = ", ".join(p.metric.title for p in decision.proposals if p.error)
            return f"{failed} cannot be trusted and nothing asks for more, so the count holds"
    return _winning_proposal(decision)


def _winning_proposal(decision: Decision) -> str:
    winner = decision.winner
    if winner is None:
        return (
            f"a metric is failing, so the fallback proposes {decision.fallback}"
            if decision.fallback
            else "nothing asks for a replica"
        )
    if winner.is_forecast:
        return f"the forecast of {winner.metric.title} proposes {winner.replicas}"
    noun = "target" if winner.metric.max_unserved is None else "capacity"
    against = f" against a {noun} of {target}" if (target := target_text(winner.metric)) else ""
    verb = "counts" if winner.metric.type == "Proportional" else "is"
    return f"{winner.metric.title} {verb} {value_text(winner)}{against} and proposes {winner.replicas}"


def shaping(decision: Decision) -> list[str]:
    parts = []
    if not decision.surge:
        if decision.stabilised != decision.proposed and decision.desired:
            parts.append(f"the stabilisation window makes that {decision.stabilised}")
        if decision.without_spares == decision.desired < decision.current:
            parts.append("no drain needs the spare replicas any more")
    if decision.limit is not Limit.NONE and (
        decision.basis is not Basis.OUT_OF_BOUNDS or decision.limit is Limit.PAUSE
    ):
        parts.append(LIMITS[decision.limit])
    elif decision.basis is Basis.METRICS and not decision.desired:
        parts.append(
            "it has been idle for idleSeconds" if decision.current else "it sleeps until there is work"
        )
    return parts


def reason(decision: Decision) -> str:
    """Why the count changes."""
    return "; ".join([cause(decision), *shaping(decision)])
