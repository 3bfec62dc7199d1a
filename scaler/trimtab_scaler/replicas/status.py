"""An Autoscaler's status from a decision, and memory back from a status."""

from collections.abc import Sequence

from trimtab_core.quantities import format_milli
from trimtab_core.times import to_datetime
from trimtab_scaler.replicas import wording
from trimtab_scaler.replicas.decide import Decision
from trimtab_scaler.replicas.findings import state
from trimtab_scaler.replicas.memory import Change, Memory
from trimtab_scaler.replicas.proposals import Measured, Proposal
from trimtab_scaler.resources.autoscaler import (
    MAX_DECISIONS,
    AutoscalerSpec,
    AutoscalerStatus,
    ChangeStatus,
    DecisionStatus,
    ProposalStatus,
)
from trimtab_scaler.resources.conditions import Finding, fit_message, stamp
from trimtab_scaler.resources.metrics import MetricStatus, MetricValue


def restore_memory(status: AutoscalerStatus) -> Memory:
    changes = (Change(c.time.timestamp(), c.from_replicas, c.to_replicas) for c in status.recent_changes)
    return Memory(changes=tuple(changes))


def build_status(
    previous: AutoscalerStatus,
    generation: int,
    spec: AutoscalerSpec | None,
    decision: Decision | None,
    findings: Sequence[Finding],
    now: float,
) -> AutoscalerStatus:
    proposals = decision.proposals if decision else ()
    return AutoscalerStatus(
        observed_generation=generation,
        reference=f"{spec.scale_target_ref.kind}/{spec.scale_target_ref.name}" if spec else None,
        current_replicas=decision.current if decision else None,
        desired_replicas=decision.desired if decision else None,
        state=state(findings, spec.mode if spec else None),
        winner=decision.winner.metric.title if decision and decision.winner else None,
        summary=fit_message(wording.summary(proposals)) or None,
        last_scale_time=previous.last_scale_time,
        current_metrics=tuple(_metric_status(p, p.measured) for p in proposals if p.measured),
        proposals=tuple(map(_proposal_status, proposals)),
        decisions=previous.decisions,
        recent_changes=previous.recent_changes,
        conditions=stamp(findings, previous.conditions, generation, now),
    )


def with_changes(status: AutoscalerStatus, memory: Memory) -> AutoscalerStatus:
    changes = (
        ChangeStatus(time=to_datetime(c.time), from_replicas=c.before, to_replicas=c.after)
        for c in memory.changes
    )
    return status.model_copy(update={"recent_changes": tuple(changes)})


def with_decision(status: AutoscalerStatus, decision: Decision, now: float) -> AutoscalerStatus:
    made = DecisionStatus(
        time=to_datetime(int(now)),
        from_replicas=decision.current,
        to_replicas=decision.desired,
        reason=fit_message(wording.reason(decision)),
    )
    decisions = (*status.decisions, made)[-MAX_DECISIONS:]
    return status.model_copy(update={"decisions": decisions, "last_scale_time": made.time})


def _proposal_status(proposal: Proposal) -> ProposalStatus:
    return ProposalStatus(
        name=proposal.metric.title,
        type=proposal.metric.type,
        value=wording.value_text(proposal),
        target=wording.target_text(proposal.metric),
        replicas=proposal.replicas,
        error=fit_message(proposal.error) or None,
    )


def _metric_status(proposal: Proposal, measured: Measured) -> MetricStatus:
    def quantity(milli: int | None) -> str | None:
        return None if milli is None else format_milli(milli, binary=wording.is_bytes(proposal.metric))

    current = MetricValue(
        value=quantity(measured.total),
        average_value=quantity(measured.average),
        average_utilization=measured.percent,
    )
    return MetricStatus.of(proposal.metric, current)
