"""Why the count stands where it does, and when it can next move."""

import math

from trimtab_scaler.replicas import wording
from trimtab_scaler.replicas.advised import present_demand
from trimtab_scaler.replicas.decide import Basis, Decision
from trimtab_scaler.replicas.limits import Limit
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.replicas.proposal import Proposal
from trimtab_scaler.resources.autoscaler import AutoscalerSpec


def explanation(spec: AutoscalerSpec, observation: Observation, decision: Decision) -> list[str]:
    lines, rules = [wording.cause(decision)], decision.rules
    measured = decision.winner.measured if decision.winner else None
    if measured and decision.winner and decision.winner.metric.max_unserved is not None:
        lines += _beyond_the_load(decision.winner)
    elif measured and decision.proposed == decision.current:
        band = f"{1 - rules.down.tolerance:.0%} to {1 + rules.up.tolerance:.0%}"
        lines.append(
            f"at {measured.ratio:.0%} of its target it is within the tolerance of {band}"
            if rules.in_band(measured.ratio)
            else "that is the present count, after rounding up and allowing for starting or missing pods"
        )
    lines += wording.shaping(decision)
    if observation.cap and (trouble := observation.cap.problem or observation.cap.doubt):
        last = "no ceiling yet" if decision.memory.cap is None else f"its last value, {decision.memory.cap}"
        lines.append(f"maxReplicasFrom gives {last}: {trouble}")
    elif decision.memory.cap is not None:
        lines.append(f"maxReplicasFrom gives a ceiling of {decision.memory.cap}")
    if spec.fallback and decision.fallback is None and decision.memory.failing_since is not None:
        lines.append(
            f"after {spec.fallback.after_seconds} s of failure, "
            f"the fallback will propose {spec.fallback.replicas}"
        )
    return lines


def _beyond_the_load(winner: Proposal) -> list[str]:
    needed = math.ceil(present_demand(winner) or 0)
    spare = (winner.replicas or 0) - needed
    return [f"that is {needed} for the present load and {spare} in reserve"] if spare else []


def next_change(
    spec: AutoscalerSpec, observation: Observation, decision: Decision, now: float
) -> float | None:
    """If the metrics stay as they are."""
    memory = decision.memory_once_written if observation.in_charge else decision.memory
    if decision.basis is Basis.PAUSED or decision.limit is Limit.PAUSE:
        return observation.pause.until if observation.pause else None
    times = [proposal.until for proposal in decision.proposals if proposal.until is not None]
    if spec.fallback and memory.failing_since is not None:
        times.append(memory.failing_since + spec.fallback.after_seconds)

    proposed, count, rules = decision.proposed, decision.desired, decision.rules
    if decision.limit is Limit.NOT_IDLE and memory.idle_since is not None:
        times.append(memory.idle_since + spec.idle_time)
    elif decision.limit in (Limit.UP_RATE, Limit.DOWN_RATE):
        direction = rules.up if decision.limit is Limit.UP_RATE else rules.down
        periods = [direction.step_seconds, *(policy.period_seconds for policy in direction.policies)]
        # A step holds the count only if no longer policy does.
        waits = [
            [change.time + period for change in memory.changes if change.time + period > now]
            for period in periods
        ]
        ends = [min(wait) for wait in waits[1:] if wait] or waits[0]
        times += (
            [(max if direction.select == "Min" else min)(ends)]
            if ends and direction.select != "Disabled"
            else []
        )
    elif proposed is not None and proposed != decision.stabilised and not decision.surge:
        falling = proposed < count
        window = (rules.down if falling else rules.up).window_seconds
        blocking = [
            t for n, t in (memory.proposed_at or {}).items() if (n >= count if falling else n <= count)
        ]
        times.append(max([memory.hold_until * falling, *(time + window for time in blocking)]))
    return min((time for time in times if now < time < float("inf")), default=None)
