"""Stabilisation windows and rate limits. All go by elapsed time, never by the number of passes."""

import math
from enum import StrEnum

from trimtab_scaler.replicas.memory import Memory
from trimtab_scaler.replicas.proposal import Situation
from trimtab_scaler.replicas.rules import Direction, Rules
from trimtab_scaler.resources.autoscaler import AutoscalerSpec, Policy


class Limit(StrEnum):
    """The reasons for the `ScalingLimited` condition. The first five are the HPA's."""

    NONE = "DesiredWithinRange"
    UP_RATE = "ScaleUpLimit"
    DOWN_RATE = "ScaleDownLimit"
    MAXIMUM = "TooManyReplicas"
    MINIMUM = "TooFewReplicas"
    SCHEDULE = "ScheduleCeiling"
    QUERY = "MaxReplicasFrom"
    NOT_IDLE = "AwaitingIdle"
    PAUSE = "ScaleDownPaused"
    HISTORY = "AwaitingHistory"


def stabilise(proposed: int, current: int, situation: Situation, memory: Memory) -> int:
    if proposed == current:
        return current
    rules, now = situation.rules, situation.now
    window = rules.down.window_seconds
    if arrears := max([reading.arrears_seconds for reading in situation.observation.readings], default=0):
        # Back to a pass that was made before the readings could have begun to sink.
        window = max(window, arrears + now - max((memory.proposed_at or {}).values(), default=now))
    highest = max([proposed, *memory.proposals_within(window, now)])
    if now < memory.hold_until:
        highest = max(highest, current)
    if proposed < current:
        return min(current, highest)
    if not rules.has_behavior:
        return highest  # with no `behavior`, the HPA climbs toward the window's peak
    lowest = min([proposed, *memory.proposals_within(rules.up.window_seconds, now)])
    return min(max(current, lowest), highest)


def limit(
    wanted: int, current: int, spec: AutoscalerSpec, rules: Rules, memory: Memory, now: float
) -> tuple[int, Limit]:
    if wanted == current:
        return wanted, Limit.NONE
    if wanted > current:
        most = max(current, _highest_allowed(current, rules, memory, now))
        bound = (spec.max_replicas, Limit.MAXIMUM) if spec.max_replicas <= most else (most, Limit.UP_RATE)
        return bound if wanted > bound[0] else (wanted, Limit.NONE)
    if current == spec.min_replicas:  # where most workloads spend most of their time
        return current, Limit.MINIMUM
    least = min(current, _lowest_allowed(current, rules.down, memory, now))
    bound = (spec.min_replicas, Limit.MINIMUM) if spec.min_replicas >= least else (least, Limit.DOWN_RATE)
    return bound if wanted < bound[0] else (wanted, Limit.NONE)


def _highest_allowed(current: int, rules: Rules, memory: Memory, now: float) -> int:
    if not rules.has_behavior:
        return max(2 * (current - memory.just_added(rules.up.step_seconds, now)), 4)
    if rules.up.select == "Disabled":
        return current

    def allowed(policy: Policy) -> int:
        base = current - memory.net_change(policy.period_seconds, now, rising=True)
        return base + policy.value if policy.type == "Pods" else math.ceil(base * (1 + policy.value / 100))

    return (max if rules.up.select == "Max" else min)(map(allowed, rules.up.policies))


def _lowest_allowed(current: int, down: Direction, memory: Memory, now: float) -> int:
    just_shrank = any(
        change.after < change.before for change in memory.changes_within(down.step_seconds, now)
    )
    if down.select == "Disabled" or just_shrank:
        return current

    def allowed(policy: Policy) -> int:
        base = current - memory.net_change(policy.period_seconds, now, rising=False)
        return base - policy.value if policy.type == "Pods" else int(base * (1 - policy.value / 100))

    return (min if down.select == "Max" else max)(map(allowed, down.policies))
