"""The conditions that a decision implies. Their messages hold no values, so a steady state reads the same."""

from collections.abc import Iterator, Sequence

from trimtab_core.mode import Mode
from trimtab_scaler.replicas import wording
from trimtab_scaler.replicas.decide import Basis, Decision
from trimtab_scaler.replicas.limits import Limit
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.replicas.proposals import Proposal
from trimtab_scaler.resources.conditions import Finding

ABLE_TO_SCALE = "AbleToScale"
SCALING_ACTIVE = "ScalingActive"
SCALING_LIMITED = "ScalingLimited"
METRICS_HEALTHY = "MetricsHealthy"
SELECTOR_SHARED = "SelectorShared"

RESCALED = Finding(ABLE_TO_SCALE, True, "SucceededRescale", "the workload's scale was updated")
_READY = Finding(ABLE_TO_SCALE, True, "ReadyForNewScale", "no stabilisation window holds the count")


def unable(reason: str, message: str) -> Finding:
    return Finding(ABLE_TO_SCALE, False, reason, message)


def findings_for(
    decision: Decision, observation: Observation, able: Finding | None = None
) -> tuple[Finding, ...]:
    """`able` says what came of writing, or what forbade it."""
    return (able or _stabilisation(decision), *_others(decision, observation))


def _stabilisation(decision: Decision) -> Finding:
    proposed = decision.winner.replicas if decision.winner else None
    if proposed is None or decision.stabilised is None or proposed == decision.stabilised:
        return _READY
    if proposed > decision.stabilised:
        return Finding(
            ABLE_TO_SCALE, True, "ScaleUpStabilized", "lower proposals are still in the scale-up window"
        )
    return Finding(
        ABLE_TO_SCALE, True, "ScaleDownStabilized", "higher proposals are still in the scale-down window"
    )


def failure(proposal: Proposal) -> Finding:
    metric = proposal.metric
    return Finding(
        METRICS_HEALTHY, False, f"FailedGet{metric.type}Metric", f"{metric.title}: {proposal.error}"
    )


def _others(decision: Decision, observation: Observation) -> Iterator[Finding]:
    failures = [failure(proposal) for proposal in decision.proposals if proposal.error]
    match decision.basis:
        case Basis.AT_ZERO:
            message = "the workload is at 0 replicas, which pauses scaling. Scale it up to resume"
            yield Finding(SCALING_ACTIVE, False, "ScalingDisabled", message)
        case Basis.BAD_SELECTOR:
            yield Finding(SCALING_ACTIVE, False, "InvalidSelector", observation.selector_problem)
        case Basis.METRIC_FAILED:
            yield Finding(
                SCALING_ACTIVE, False, failures[0].reason, f"holding the count. {failures[0].message}"
            )
        case Basis.OUT_OF_BOUNDS:
            yield Finding(SCALING_ACTIVE, True, "OutOfBounds", wording.reason(decision))
        case Basis.METRICS:
            title = decision.winner.metric.title if decision.winner else ""
            yield Finding(
                SCALING_ACTIVE, True, "ValidMetricFound", f"the largest proposal comes from {title}"
            )
    yield Finding(
        SCALING_LIMITED, decision.limit is not Limit.NONE, decision.limit, wording.LIMITS[decision.limit]
    )
    if failures:
        yield failures[0]._replace(message="; ".join(each.message for each in failures))
    elif decision.proposals:
        yield Finding(METRICS_HEALTHY, True, "AllMetricsRead", "every metric gave a value")
    if observation.strangers:
        message = (
            f"pods of {', '.join(observation.strangers)} match the workload's selector, and are not counted"
        )
        yield Finding(SELECTOR_SHARED, True, "ForeignPods", message)


def warnings(findings: Sequence[Finding], decision: Decision | None) -> Iterator[Finding]:
    """What deserves a Warning event: each failing metric, and whatever else a person should fix."""
    for finding in findings:
        blocked = finding.type == ABLE_TO_SCALE and not finding.holds
        if blocked or finding.type == SELECTOR_SHARED or finding.reason == "InvalidSelector":
            yield finding
    yield from (failure(proposal) for proposal in (decision.proposals if decision else ()) if proposal.error)


def state(findings: Sequence[Finding], mode: Mode | None) -> str:
    """The one word for `kubectl get`: a fault first, then what holds the count back."""
    for finding in findings:
        if not finding.holds and finding.type in (ABLE_TO_SCALE, SCALING_ACTIVE, METRICS_HEALTHY):
            return finding.reason
    if mode is Mode.OBSERVE:
        return "Observing"
    restraints = (
        f.reason
        for f in findings
        if f.reason.endswith("Stabilized") or (f.type == SCALING_LIMITED and f.holds)
    )
    restraint = next(restraints, "Tracking")
    return {Limit.MINIMUM.value: "AtMinimum", Limit.MAXIMUM.value: "AtMaximum"}.get(restraint, restraint)
