"""The conditions that a decision implies. Their messages hold no values, so a steady state reads the same."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from trimtab_core.mode import Mode
from trimtab_scaler.replicas import wording
from trimtab_scaler.replicas.advice_findings import FAULTS, advice_findings
from trimtab_scaler.replicas.decide import Basis, Decision
from trimtab_scaler.replicas.limits import Limit
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.replicas.proposal import Proposal
from trimtab_scaler.resources.conditions import Finding

ABLE_TO_SCALE = "AbleToScale"
SCALING_ACTIVE = "ScalingActive"
SCALING_LIMITED = "ScalingLimited"
METRICS_HEALTHY = "MetricsHealthy"
SELECTOR_SHARED = "SelectorShared"
PAUSED = "Paused"
SCALED_TO_ZERO = "ScaledToZero"
FALLBACK = "Fallback"
CONTESTED = "ReplicasContested"
INEFFECTIVE = "ScalingIneffective"
SURGING = "Surging"

RESCALED = Finding(ABLE_TO_SCALE, True, "SucceededRescale", "the workload's scale was updated")
_READY = Finding(ABLE_TO_SCALE, True, "ReadyForNewScale", "no stabilisation window holds the count")
_HELD_DOWN = Finding(
    ABLE_TO_SCALE, True, "ScaleUpStabilized", "lower proposals are still in the scale-up window"
)
_HELD_UP = Finding(
    ABLE_TO_SCALE, True, "ScaleDownStabilized", "higher proposals are still in the scale-down window"
)
_HEALTHY = Finding(METRICS_HEALTHY, True, "AllMetricsRead", "every metric gave a value")
_ASLEEP = Finding(SCALED_TO_ZERO, True, "Asleep", "trimtab set the count to 0, and will wake the workload")
_LIMITED = {
    limit: Finding(SCALING_LIMITED, limit is not Limit.NONE, limit, text)
    for limit, text in wording.LIMITS.items()
}
_REASONS = {
    Basis.PAUSED: (False, "Paused"),
    Basis.RELEASED: (False, "Released"),
    Basis.AT_ZERO: (False, "ScalingDisabled"),
    Basis.RESTORED: (True, "Restored"),
    Basis.OUT_OF_BOUNDS: (True, "OutOfBounds"),
}
_PLAIN_STATES = {Limit.MINIMUM.value: "AtMinimum", Limit.MAXIMUM.value: "AtMaximum"}


def unable(reason: str, message: str) -> Finding:
    return Finding(ABLE_TO_SCALE, False, reason, message)


def findings_for(decision: Decision, observation: Observation, able: Finding | None = None) -> list[Finding]:
    """`able` says what came of writing, or what forbade it."""
    failures = _failures(decision, observation)
    found = [
        able or _stabilisation(decision),
        _activity(decision, observation, failures),
        _LIMITED[decision.limit],
    ]
    if failures:
        found.append(failures[0]._replace(message="; ".join(each.message for each in failures)))
    elif decision.proposals:
        found.append(_HEALTHY)
    found += _circumstances(decision, observation)
    if decision.guidance:
        found += advice_findings(decision.guidance, observation)
    return found


def contested(manager: str | None) -> Finding:
    message = (
        f"{f'the field manager {manager}' if manager else 'someone else'} keeps setting the count. Remove "
        "`replicas` from the workload's manifest, or have that tool ignore the field. "
        "To set it by hand, use `trimtab pause`"
    )
    return Finding(CONTESTED, True, "RepeatedResets", message)


def _stabilisation(decision: Decision) -> Finding:
    if not decision.is_held_by_window:
        return _READY
    return _HELD_DOWN if (decision.proposed or 0) > (decision.stabilised or 0) else _HELD_UP


def _failure(proposal: Proposal) -> Finding:
    metric = proposal.metric
    reason = "StaleSeries" if proposal.reading.doubt else f"FailedGet{metric.type}Metric"
    return Finding(METRICS_HEALTHY, False, reason, f"{metric.title}: {proposal.error}")


def _failures(decision: Decision, observation: Observation) -> list[Finding]:
    failures = [_failure(proposal) for proposal in decision.proposals if proposal.error]
    if observation.cap and observation.cap.problem:
        failures.append(
            Finding(
                METRICS_HEALTHY, False, "FailedGetMaxReplicas", f"maxReplicasFrom: {observation.cap.problem}"
            )
        )
    return failures


@lru_cache(maxsize=1024)
def _tracking(winner: str | None) -> Finding:
    message = f"the largest proposal comes from {winner}" if winner else "nothing asks for a replica"
    return Finding(SCALING_ACTIVE, True, "ValidMetricFound", message)


def _activity(decision: Decision, observation: Observation, failures: Sequence[Finding]) -> Finding:
    if decision.basis is Basis.METRICS:
        return _tracking(wording.winner_title(decision))
    if decision.basis is Basis.METRIC_FAILED:
        return Finding(SCALING_ACTIVE, False, failures[0].reason, f"holding the count. {failures[0].message}")
    if decision.basis is Basis.BAD_SELECTOR:
        return Finding(SCALING_ACTIVE, False, "InvalidSelector", observation.selector_problem)
    return Finding(SCALING_ACTIVE, *_REASONS[decision.basis], wording.cause(decision))


def _circumstances(decision: Decision, observation: Observation) -> Iterator[Finding]:
    if pause := observation.pause:
        yield Finding(
            PAUSED, True, "ScaleDownPaused" if pause.scale_down_only else pause.reason, pause.in_words()
        )
    if surge := observation.surge:
        yield (
            Finding(SURGING, False, "FailedWatch", f"no drain can ask for a spare replica: {surge.problem}")
            if surge.problem
            else Finding(SURGING, True, "Surging", f"{wording.drain(surge)}, and asks for {surge.replicas}")
        )
    if decision.memory.asleep:
        yield _ASLEEP
    if decision.fallback:
        yield Finding(
            FALLBACK, True, "Fallback", f"a metric has been failing, so {decision.fallback} is a floor"
        )
    if (effort := decision.memory.effort) and effort.has_failed:
        message = (
            f"added replicas do not help: they are ready, and {effort.metric} has not fallen. "
            "Its cause may lie elsewhere"
        )
        yield Finding(INEFFECTIVE, True, "ReplicasDoNotHelp", message)
    if observation.strangers:
        message = (
            f"pods of {', '.join(observation.strangers)} match the workload's selector, and are not counted"
        )
        yield Finding(SELECTOR_SHARED, True, "ForeignPods", message)


def warnings(findings: Sequence[Finding], decision: Decision | None) -> Iterator[Finding]:
    """What deserves a Warning event: each failing metric, and whatever else a person should fix."""
    for finding in findings:
        blocked = finding.type in (ABLE_TO_SCALE, SURGING) and not finding.holds
        if (
            blocked
            or finding.type in (SELECTOR_SHARED, CONTESTED, INEFFECTIVE)
            or finding.reason == "InvalidSelector"
            or finding.reason in FAULTS
        ):
            yield finding
    yield from (_failure(proposal) for proposal in (decision.proposals if decision else ()) if proposal.error)


def state(findings: Sequence[Finding], mode: Mode | None) -> str:
    """The one word for `kubectl get`: a fault first, then what holds the count back."""
    faults = (
        f.reason
        for f in findings
        if not f.holds and f.type in (ABLE_TO_SCALE, SCALING_ACTIVE, METRICS_HEALTHY)
    )
    notable = (
        f.reason
        for f in findings
        if f.holds and f.type in (PAUSED, SCALED_TO_ZERO, SURGING, FALLBACK, INEFFECTIVE, CONTESTED)
    )
    restraints = (
        f.reason
        for f in findings
        if f.reason.endswith("Stabilized") or (f.type == SCALING_LIMITED and f.holds)
    )
    usual = "Observing" if mode is Mode.OBSERVE else next(restraints, "Tracking")
    return next(faults, None) or next(notable, None) or _PLAIN_STATES.get(usual, usual)
