"""An Autoscaler's status from a decision, and memory back from a status."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from trimtab_core.quantities import format_milli
from trimtab_core.times import to_datetime
from trimtab_scaler.replicas import wording
from trimtab_scaler.replicas.advice_status import advice_fields, forecast_proposal
from trimtab_scaler.replicas.decide import Decision
from trimtab_scaler.replicas.findings import state
from trimtab_scaler.replicas.memory import AlertHold, Change, Loan, Memory
from trimtab_scaler.replicas.observation import Observation, Surge
from trimtab_scaler.replicas.outlook import explanation, next_change
from trimtab_scaler.replicas.proposal import Measured, Proposal
from trimtab_scaler.resources.autoscaler import (
    MAX_DECISIONS,
    REFRESH,
    AlertStatus,
    AutoscalerSpec,
    AutoscalerStatus,
    ChangeStatus,
    DecisionStatus,
    LoanStatus,
    MemoryStatus,
    ProposalStatus,
)
from trimtab_scaler.resources.conditions import Finding, fit_message, stamp
from trimtab_scaler.resources.forecast import ExpectedStatus
from trimtab_scaler.resources.metrics import MetricStatus, MetricValue
from trimtab_scaler.resources.stored import Stored


class Outcome(NamedTuple):
    """A decision with what it was made from."""

    spec: AutoscalerSpec
    observation: Observation
    decision: Decision


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None


def _moment(time: float | None) -> datetime | None:
    return None if time is None else to_datetime(time)


def restore_memory(status: AutoscalerStatus) -> Memory:
    saved = status.memory
    return Memory(
        changes=tuple(
            Change(c.time.timestamp(), c.from_replicas, c.to_replicas, slack=math.inf)
            for c in status.recent_changes
        ),
        is_writing=saved.writing,
        own=saved.own_replicas,
        asleep=saved.asleep,
        idle_since=_seconds(saved.idle_since),
        failing_since=_seconds(saved.failing_since),
        cap=saved.max_replicas_from,
        alerts={
            a.key: AlertHold(a.base_replicas, a.since.timestamp(), a.steps, _seconds(a.ended))
            for a in saved.alerts
        },
        loan=Loan(saved.surge.from_replicas, saved.surge.to_replicas) if saved.surge else None,
        # Nobody is known to have watched since then, so that time is not idleness.
        blind_since=_seconds(saved.idle_seen_until),
    )


def build_status(
    previous: AutoscalerStatus,
    stored: Stored,
    outcome: Outcome | None,
    findings: Sequence[Finding],
    memory: Memory,
    now: float,
) -> AutoscalerStatus:
    generation, target = stored.metadata.generation, stored.spec.get("scaleTargetRef", {})
    loan = memory.loan
    alerts = (
        AlertStatus(
            key=key,
            base_replicas=hold.base,
            since=to_datetime(hold.since),
            steps=hold.steps,
            ended=_moment(hold.ended),
        )
        for key, hold in memory.alerts.items()
    )
    return AutoscalerStatus(
        observed_generation=generation,
        observed_time=to_datetime(now),
        refreshed=stored.metadata.annotations.get(REFRESH),
        reference=f"{target.get('kind')}/{target.get('name')}",
        state=state(findings, outcome.spec.mode if outcome else None),
        last_scale_time=previous.last_scale_time,
        decisions=previous.decisions,
        recent_changes=tuple(
            ChangeStatus(time=to_datetime(c.time), from_replicas=c.before, to_replicas=c.after)
            for c in memory.changes
        ),
        memory=MemoryStatus(
            asleep=memory.asleep,
            writing=memory.is_writing,
            own_replicas=memory.own,
            idle_since=_moment(memory.idle_since),
            idle_seen_until=None if memory.idle_since is None else to_datetime(memory.blind_since or now),
            failing_since=_moment(memory.failing_since),
            max_replicas_from=memory.cap,
            alerts=tuple(alerts),
            surge=LoanStatus(from_replicas=loan.without, to_replicas=loan.total) if loan else None,
        ),
        conditions=stamp(findings, previous.conditions, generation, now),
    ).model_copy(update=_decided(outcome, now) if outcome else {})


def _decided(outcome: Outcome, now: float) -> dict[str, object]:
    decision, proposals = outcome.decision, outcome.decision.proposals
    surges = [_surge_status(surge)] if (surge := outcome.observation.surge) else []
    guidance = decision.guidance
    forecasts = (
        [forecast_proposal(guidance, outcome.observation)] if guidance and outcome.spec.forecast else []
    )
    return {
        "current_replicas": decision.current,
        "desired_replicas": decision.desired,
        "winner": wording.winner_title(decision),
        "summary": fit_message(wording.summary(proposals)) or None,
        "explanation": tuple(map(fit_message, explanation(*outcome))),
        "next_change_time": _moment(next_change(*outcome, now)),
        "current_metrics": tuple(
            _metric_status(p, p.measured) for p in proposals if p.measured and p.metric.is_hpas
        ),
        "proposals": (*map(_proposal_status, proposals), *forecasts, *surges),
        "expected": tuple(
            ExpectedStatus(time=to_datetime(time), replicas=replicas) for time, replicas in decision.expected
        ),
        **(advice_fields(guidance, outcome.observation) if guidance else {}),
    }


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
    note = proposal.reading.note
    return ProposalStatus(
        name=proposal.metric.title,
        type=proposal.metric.type,
        source=fit_message(str(proposal.reading.origin)) or None,
        value=wording.value_text(proposal),
        target=wording.target_text(proposal.metric),
        replicas=proposal.replicas,
        ceiling=proposal.ceiling,
        error=fit_message(proposal.error) or None,
        note=fit_message(note) if note and note != proposal.state else None,
    )


def _surge_status(surge: Surge) -> ProposalStatus:
    return ProposalStatus(
        name=wording.SURGE,
        type="Surge",
        replicas=surge.replicas or None,
        error=fit_message(surge.problem) or None,
        note=None if surge.problem else fit_message(wording.drain(surge)),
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
