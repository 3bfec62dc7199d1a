"""The replica decision: a pure function of the spec, what was observed, memory and the time.

In order: a pause; a count that someone else lowered; the bounds; the largest floor; no shrinking on a
failure; the windows; idleness; the rate limits; no shrinking while history loads; a drain's surge; the
ceilings.
"""

from enum import Enum, auto

import msgspec
from msgspec.structs import replace

from trimtab_scaler.replicas.advised import Guidance, acts_on_forecast, awaits_history, follow_advice
from trimtab_scaler.replicas.effort import begin_effort, follow_effort
from trimtab_scaler.replicas.expected import Expected, expect
from trimtab_scaler.replicas.gathering import fallback_floor, gather
from trimtab_scaler.replicas.limits import Limit, limit, stabilise
from trimtab_scaler.replicas.memory import Change, Loan, Memory
from trimtab_scaler.replicas.observation import Observation, Surge
from trimtab_scaler.replicas.proposal import Proposal, Situation
from trimtab_scaler.replicas.rules import Defaults, Rules, resolve_rules
from trimtab_scaler.replicas.surges import surge_floor, without_spares
from trimtab_scaler.resources.autoscaler import AutoscalerSpec

_HPA_DEFAULTS = Defaults()
_ARREARS_SECONDS = 150  # the most that a reading can be in, at a scrape a minute


class Basis(Enum):
    METRICS = auto()
    PAUSED = auto()
    RELEASED = auto()
    RESTORED = auto()
    OUT_OF_BOUNDS = auto()
    AT_ZERO = auto()
    BAD_SELECTOR = auto()
    METRIC_FAILED = auto()


class Decision(msgspec.Struct, frozen=True):
    current: int
    desired: int
    basis: Basis
    memory: Memory
    """For the next pass if the count is not written."""
    rules: Rules
    memory_once_written: Memory = Memory()
    proposals: tuple[Proposal, ...] = ()
    winner: Proposal | None = None
    fallback: int | None = None
    proposed: int | None = None
    """The largest floor."""
    stabilised: int | None = None
    """That after the windows, and before idleness, rate limits and ceilings."""
    limit: Limit = Limit.NONE
    surge: Surge | None = None
    """Set when it asks for more than all the rest."""
    without_spares: int | None = None
    """Set while the workload has, or is to get, spare replicas: the count apart from those."""
    guidance: Guidance | None = None
    """Set when a metric is forecast or tuned."""
    expected: tuple[Expected, ...] = ()
    """It changes only when it is worth a write to status."""

    @property
    def is_held_by_window(self) -> bool:
        return self.proposed != self.stabilised and not self.surge and self.limit is not Limit.NOT_IDLE


def basis_without_metrics(spec: AutoscalerSpec, observation: Observation, memory: Memory) -> Basis | None:
    """Where this gives a basis, the decision needs no readings, and so cannot be held up by them."""
    current, pause = observation.replicas, observation.pause
    if pause and not pause.scale_down_only:
        return Basis.RELEASED if pause.released else Basis.PAUSED
    if current == 0 and not memory.asleep:
        return Basis.AT_ZERO
    if observation.in_charge and 0 < current < min(memory.own or 0, spec.max_replicas):
        return Basis.RESTORED
    return None if spec.min_replicas <= current <= spec.max_replicas else Basis.OUT_OF_BOUNDS


def decide(
    spec: AutoscalerSpec,
    observation: Observation,
    memory: Memory,
    now: float,
    defaults: Defaults = _HPA_DEFAULTS,
) -> Decision:
    current, pause = observation.replicas, observation.pause
    rules = resolve_rules(spec.behavior, defaults)
    memory = memory.started(current, now)
    basis = basis_without_metrics(spec, observation, memory)
    if basis is None and observation.selector_problem:
        basis = Basis.BAD_SELECTOR
    if basis is not Basis.RESTORED:
        memory = _accept_count(observation, memory, now)
        if memory.loan and not memory.loan.without <= current <= memory.loan.total:
            memory = replace(memory, loan=None)  # someone else has chosen a count since

    if basis is None:
        decision = _from_proposals(spec, observation, rules, memory, now)
        if observation.surge:
            decision = _with_surge(spec, observation.surge, decision)
        decision = _under_ceilings(spec, decision)
    else:
        decision = _without_metrics(spec, observation, basis, rules, memory, now)
    if pause and pause.scale_down_only and decision.desired < (floor := max(current, pause.replicas or 0)):
        decision = replace(decision, desired=floor, limit=Limit.PAUSE)
    if (decision.guidance or spec.has_schedule) and basis is None and observation.in_charge:
        decision = _with_expected(spec, observation, decision, now)
    written = _once_written(decision, observation, now)
    if (observation.surge or memory.loan) and basis is None and decision.limit is not Limit.PAUSE:
        written = replace(written, loan=_loan(decision, observation.surge))
        if decision.desired == current:
            decision = replace(decision, memory=written)
    return (
        decision
        if written is decision.memory_once_written
        else replace(decision, memory_once_written=written)
    )


def _accept_count(observation: Observation, memory: Memory, now: float) -> Memory:
    current, pause = observation.replicas, observation.pause
    ours = observation.in_charge and not (pause and not pause.scale_down_only)
    own = current if ours and (current or memory.asleep) else None
    if own == memory.own and not (current and memory.asleep):
        return memory
    if own and memory.own is not None and own != memory.own:
        memory = replace(memory.with_reset(now), idle_since=None)
    return replace(memory, own=own, asleep=memory.asleep and current == 0)


def _once_written(decision: Decision, observation: Observation, now: float) -> Memory:
    memory, current, desired = decision.memory, decision.current, decision.desired
    if desired == current:
        return memory
    if decision.basis is Basis.RESTORED:  # back where it was, so the rate limits have nothing to count
        return replace(memory.with_reset(now), own=desired)
    memory = memory.with_change(Change(now, current, desired), decision.rules.longest_period_seconds)
    effort = (memory.effort or begin_effort(decision.winner, desired)) if desired > current else None
    own = None if decision.basis is Basis.PAUSED else desired
    return replace(memory, own=own, asleep=desired == 0, effort=effort)


def _with_surge(spec: AutoscalerSpec, surge: Surge, decision: Decision) -> Decision:
    """No window or rate limit delays it, since a drain is waiting."""
    floor = surge_floor(surge, decision.memory.loan, decision.current)
    if floor <= decision.desired:
        return decision
    return replace(
        decision,
        desired=min(floor, spec.max_replicas),
        limit=Limit.MAXIMUM if floor > spec.max_replicas else Limit.NONE,
        winner=None,
        surge=surge,
        without_spares=decision.without_spares or max(1, decision.desired),
    )


def _with_expected(
    spec: AutoscalerSpec, observation: Observation, decision: Decision, now: float
) -> Decision:
    if decision.rules.up.select == "Disabled":
        return decision
    expected = expect(
        spec,
        decision.proposals,
        decision.guidance,
        earlier=observation.expected if observation.advice_pending else (),
        count=decision.desired,
        cap=decision.memory.cap,
        now=now,
    )
    return replace(decision, expected=expected) if expected else decision


def _loan(decision: Decision, surge: Surge | None) -> Loan | None:
    total = decision.desired
    without = min(total, decision.without_spares or total)
    is_asked = surge_floor(surge, decision.memory.loan, decision.current) > 0
    return Loan(without, total) if is_asked or without < total else None


def _without_metrics(
    spec: AutoscalerSpec, observation: Observation, basis: Basis, rules: Rules, memory: Memory, now: float
) -> Decision:
    current, pause = observation.replicas, observation.pause
    if basis is Basis.RESTORED:
        return Decision(
            current, max(spec.min_replicas, min(memory.own or 0, spec.max_replicas)), basis, memory, rules
        )
    if basis is Basis.OUT_OF_BOUNDS:
        too_many = current > spec.max_replicas
        bound, reason = (spec.max_replicas, Limit.MAXIMUM) if too_many else (spec.min_replicas, Limit.MINIMUM)
        return Decision(current, bound, basis, memory, rules, limit=reason)
    held_at = pause.replicas if basis is Basis.PAUSED and pause and pause.replicas is not None else current
    return Decision(current, held_at, basis, replace(memory.blinded(now), idle_since=None), rules)


def _from_proposals(
    spec: AutoscalerSpec, observation: Observation, rules: Rules, memory: Memory, now: float
) -> Decision:
    current = observation.replicas
    situation = Situation(observation, rules, memory.just_added(rules.up.step_seconds, now), now)
    proposals, memory = gather(spec, situation, memory)
    base = memory.loan.without if memory.loan and memory.loan.without < current else None
    if base:
        proposals = tuple(without_spares(proposal, base, situation) for proposal in proposals)
    guidance, floors = None, proposals
    if spec.forecast or spec.has_capacity:
        proposals, guidance = follow_advice(spec, observation, proposals, base or current, now)
        floors = (
            (*proposals, guidance.forecast) if guidance.forecast and acts_on_forecast(spec) else proposals
        )
    fallback, memory = fallback_floor(spec.fallback, proposals, memory, now)
    if memory.effort:
        memory = replace(memory, effort=follow_effort(memory.effort, proposals, situation))

    winner, has_failure, is_active = None, False, bool(fallback)
    for proposal in floors:
        has_failure |= bool(proposal.error)
        is_active |= proposal.is_active
        is_floor = proposal.replicas is not None and (current or proposal.is_active)
        if is_floor and (winner is None or (proposal.replicas or 0) > (winner.replicas or 0)):
            winner = proposal
    proposed = max((winner.replicas or 0) if winner else 0, fallback or 0)
    if winner and winner.replicas != proposed:
        winner = None
    if has_failure and (proposed < current or not proposed):
        memory = replace(memory, idle_since=None) if is_active else memory
        return Decision(
            current,
            current,
            Basis.METRIC_FAILED,
            memory.blinded(now),
            rules,
            proposals=proposals,
            fallback=fallback,
            without_spares=base,
            guidance=guidance,
        )

    memory = memory.blinded(now) if has_failure else memory.sighted(now, rules.down.window_seconds)
    idle_since = (
        None if is_active or spec.min_replicas else now if memory.idle_since is None else memory.idle_since
    )
    if idle_since != memory.idle_since:
        memory = replace(memory, idle_since=idle_since)
    if base and proposed < current:  # the spares go as they came, past the rate limits
        stabilised = min(current, stabilise(proposed, base, situation, memory))
        desired = base = max(stabilised, base, spec.min_replicas)
        reason = Limit.NONE
    else:
        stabilised = stabilise(proposed, current, situation, memory)
        desired, reason = _to_and_from_zero(spec, stabilised, is_active, has_failure, situation, memory)
        if desired < current and guidance and awaits_history(spec, observation):
            desired, reason = current, Limit.HISTORY
        base = None
    keep_seconds = max(rules.up.window_seconds, rules.down.window_seconds, _ARREARS_SECONDS)
    memory = memory.with_proposal(proposed, now, keep_seconds)
    return Decision(
        current,
        desired,
        Basis.METRICS,
        memory,
        rules,
        memory,
        proposals,
        winner,
        fallback,
        proposed,
        stabilised,
        reason,
        without_spares=base,
        guidance=guidance,
    )


def _to_and_from_zero(
    spec: AutoscalerSpec,
    wanted: int,
    is_active: bool,
    has_failure: bool,
    situation: Situation,
    memory: Memory,
) -> tuple[int, Limit]:
    """The rate limits and bounds, with the last replica governed by `idleSeconds` in place of the windows."""
    current, now = situation.observation.replicas, situation.now
    if spec.min_replicas:
        return limit(wanted, current, spec, situation.rules, memory, now)
    if current == 0:
        # No policy keeps it asleep: any percentage of 0 is 0.
        desired, reason = limit(wanted, current, spec, situation.rules, memory, now)
        return max(desired, int(is_active)), reason
    idle_enough = memory.idle_since is not None and now - memory.idle_since >= spec.idle_time
    if idle_enough and not has_failure and wanted <= 1:
        return limit(0, current, spec, situation.rules, memory, now)
    desired, reason = limit(max(wanted, 1), current, spec, situation.rules, memory, now)
    return desired, Limit.NOT_IDLE if desired == 1 and memory.idle_since is not None else reason


def _under_ceilings(spec: AutoscalerSpec, decision: Decision) -> Decision:
    ceilings = [(p.ceiling, Limit.SCHEDULE) for p in decision.proposals if p.ceiling is not None]
    if decision.memory.cap is not None:
        ceilings.append((decision.memory.cap, Limit.QUERY))
    if ceilings and (lowest := min(ceilings))[0] < decision.desired:
        return replace(decision, desired=max(lowest[0], spec.min_replicas), limit=lowest[1])
    return decision
