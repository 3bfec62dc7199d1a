"""The replica decision: a pure function of the spec, what was observed, memory and the time."""

from dataclasses import dataclass
from enum import Enum, auto

from trimtab_scaler.replicas.limits import Limit, limit, stabilise
from trimtab_scaler.replicas.memory import Change, Memory
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.replicas.proposals import Proposal, Situation, propose
from trimtab_scaler.replicas.rules import Defaults, resolve_rules
from trimtab_scaler.resources.autoscaler import AutoscalerSpec

_HPA_DEFAULTS = Defaults()


class Basis(Enum):
    METRICS = auto()
    OUT_OF_BOUNDS = auto()
    AT_ZERO = auto()
    BAD_SELECTOR = auto()
    METRIC_FAILED = auto()


@dataclass(frozen=True, slots=True)
class Decision:
    current: int
    desired: int
    basis: Basis
    memory: Memory
    """For the next pass if the count is not written."""
    memory_once_written: Memory
    proposals: tuple[Proposal, ...] = ()
    winner: Proposal | None = None
    stabilised: int | None = None
    """The winning count after the windows, before rate limits and bounds."""
    limit: Limit = Limit.NONE


def needs_metrics(spec: AutoscalerSpec, replicas: int) -> bool:
    return spec.min_replicas <= replicas <= spec.max_replicas


def decide(
    spec: AutoscalerSpec,
    observation: Observation,
    memory: Memory,
    now: float,
    defaults: Defaults = _HPA_DEFAULTS,
) -> Decision:
    current = observation.replicas
    rules = resolve_rules(spec.behavior, defaults)
    memory = memory.started(current, now)

    def written(remembered: Memory, desired: int) -> Memory:
        if desired == current:
            return remembered
        return remembered.with_change(Change(now, current, desired), rules.longest_period_seconds)

    def hold(basis: Basis, proposals: tuple[Proposal, ...] = ()) -> Decision:
        return Decision(current, current, basis, memory.blinded(now), memory.blinded(now), proposals)

    if current == 0:
        return hold(Basis.AT_ZERO)
    if not needs_metrics(spec, current):
        too_many = current > spec.max_replicas
        bound, reason = (spec.max_replicas, Limit.MAXIMUM) if too_many else (spec.min_replicas, Limit.MINIMUM)
        return Decision(current, bound, Basis.OUT_OF_BOUNDS, memory, written(memory, bound), limit=reason)
    if observation.selector_problem:
        return hold(Basis.BAD_SELECTOR)

    situation = Situation(observation, rules, memory.just_added(rules.up.step_seconds, now), now)
    proposals = tuple(
        propose(metric, reading, situation)
        for metric, reading in zip(spec.effective_metrics, observation.readings, strict=True)
    )
    winner = max(
        (p for p in proposals if p.replicas is not None), key=lambda p: p.replicas or 0, default=None
    )
    proposed = winner.replicas if winner else None
    if proposed is None or (proposed < current and any(proposal.error for proposal in proposals)):
        return hold(Basis.METRIC_FAILED, proposals)

    memory = memory.sighted(now, rules.down.window_seconds)
    stabilised = stabilise(proposed, current, rules, memory, now)
    desired, reason = limit(stabilised, current, spec, rules, memory, now)
    memory = memory.with_proposal(proposed, now, max(rules.up.window_seconds, rules.down.window_seconds))
    return Decision(
        current,
        desired,
        Basis.METRICS,
        memory,
        written(memory, desired),
        proposals,
        winner,
        stabilised,
        reason,
    )
