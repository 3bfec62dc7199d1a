"""An Autoscaler's decision in a few readable lines."""

from collections.abc import Iterator

from trimtab.operating import sections
from trimtab.operating.phrases import ago, moment, span
from trimtab.operating.report import AutoscalerReport
from trimtab.operating.sections import Rows, labelled
from trimtab_scaler.replicas.advice_findings import FAULTS, FORECASTING, OBJECTIVE_MET
from trimtab_scaler.resources.autoscaler import AutoscalerStatus, DecisionStatus, ProposalStatus
from trimtab_scaler.resources.forecast import ForecastStatus

_DECISIONS_SHOWN = 3
_SHOULD_HOLD = ("AbleToScale", "ScalingActive", "MetricsHealthy")
_TOLD_ELSEWHERE = ("ScalingLimited", "Paused", "Released", "Surging")


def explanation(report: AutoscalerReport, why_stored: str | None) -> Rows:
    status, namespace = report.status, report.stored.metadata.namespace
    return labelled(
        {
            "Autoscaler": [
                f"{report.name} in {namespace}, for {report.workload}, in {sections.mode(report)}"
            ],
            "Decided": sections.freshness(report, why_stored),
            "Replicas": [_counts(report)],
            **sections.paused(report),
            "Metrics": [line for proposal in status.proposals for line in _metric(proposal)],
            "Forecast": [line for forecast in status.forecast for line in _forecast(forecast)],
            "Tuning": _tuning(status),
            "Winner": [status.winner] if status.winner else [],
            "Why": status.explanation,
            "Next change": _next_change(report),
            "Expected": [
                f"{step.replicas} from {moment(step.time.timestamp(), report.now)}"
                for step in status.expected
            ],
            "Faults": _faults(status),
            "History": [
                _decision(made, report.now) for made in reversed(status.decisions[-_DECISIONS_SHOWN:])
            ],
        }
    )


def _counts(report: AutoscalerReport) -> str:
    status, (low, high) = report.status, report.bounds
    known = sections.counts((status.current_replicas, "now"), (status.desired_replicas, "desired"))
    return f"{known} (min {low}, max {high})" + (f": {status.state}" if status.state else "")


def _metric(proposal: ProposalStatus) -> Iterator[str]:
    parts = {
        "value": proposal.value,
        "target": proposal.target,
        "proposes": proposal.replicas,
        "allows at most": proposal.ceiling,
    }
    said = [f"{words} {part}" for words, part in parts.items() if part is not None]
    if proposal.replicas is None and proposal.ceiling is None:
        said.append("proposes nothing")
    yield f"{proposal.name} ({proposal.type}): {', '.join(said)}"
    for label, text in (("from", proposal.source), ("failed", proposal.error), ("note", proposal.note)):
        if text:
            yield f"  {label}: {text}"


def _forecast(forecast: ForecastStatus) -> Iterator[str]:
    said = forecast.standing
    if forecast.expected_load is not None:
        said += f", expects a total of {forecast.expected_load}"
        said += "" if forecast.startup_seconds is None else f" in {span(forecast.startup_seconds)}"
    if forecast.replicas is not None:
        said += f", which with its margin takes {forecast.replicas}"
    yield f"{forecast.metric}: {said}"
    yield from (f"  {sentence}" for sentence in forecast.summary.split("; "))


def _tuning(status: AutoscalerStatus) -> Iterator[str]:
    for tuning in status.tuning:
        first, *rest = tuning.summary.split("; ")
        yield f"{tuning.metric}: {first}"
        yield from (f"  {sentence}" for sentence in rest)
    if not status.tuning:
        waits = (c for c in status.conditions if c.type == OBJECTIVE_MET and c.reason not in FAULTS)
        yield from (condition.message for condition in waits)


def _next_change(report: AutoscalerReport) -> Iterator[str]:
    status, pause = report.status, report.pause
    # The pause comes first, since a stored status may be older than it.
    if pause and not pause.scale_down_only:
        going = f"to {pause.replicas}, then " if pause.replicas not in (None, status.current_replicas) else ""
        yield going + (
            "not until resumed" if pause.until is None else f"not before {moment(pause.until, report.now)}"
        )
    elif status.next_change_time:
        yield f"possible from {moment(status.next_change_time.timestamp(), report.now)}"
    elif any(c.type in ("AbleToScale", "ScalingActive") and c.status == "False" for c in status.conditions):
        yield "when what holds the count clears"
    elif status.proposals:
        yield "as soon as the proposals call for one"


def _faults(status: AutoscalerStatus) -> Iterator[str]:
    failures_shown = any(proposal.error for proposal in status.proposals)
    for condition in status.conditions:
        reason = condition.reason
        if condition.type in (FORECASTING, OBJECTIVE_MET) and reason not in FAULTS:
            continue
        # Conditions beyond the standing ones are present only while they have something to say.
        is_well = condition.type in _SHOULD_HOLD and condition.status == "True"
        is_repeat = failures_shown and reason.startswith("FailedGet") and reason.endswith("Metric")
        if not (is_well or is_repeat or condition.type in _TOLD_ELSEWHERE or reason in _TOLD_ELSEWHERE):
            yield sections.fault(condition)


def _decision(made: DecisionStatus, now: float) -> str:
    return f"{ago(made.time, now)}, {made.from_replicas} to {made.to_replicas}: {made.reason}"
