"""The rate limits of `replicas/limits.py`, for many lanes that step together."""

import math
from collections.abc import Callable

import numpy as np

from trimtab_scaler.forecast.sliding import Counts
from trimtab_scaler.replicas.rules import Direction, Rules
from trimtab_scaler.resources.autoscaler import MAX_RECENT_CHANGES, Policy

_Bound = Callable[[Counts], Counts]
"""From the present counts, the furthest that they may go."""


class RateLimits:
    """Every change is the simulator's own, so a policy's base is the count when its period began."""

    def __init__(self, rules: Rules, period_seconds: float, start: Counts, top: int) -> None:
        """No count is above `top`, and the type of `start` holds twice that."""
        self._period_seconds, self._top = period_seconds, top
        self._four = np.full_like(start, 4)
        self._step = 0
        self._before = np.tile(start, (self._steps(rules.longest_period_seconds), 1))
        """A ring: the count as each recent step began."""
        self._up_steps = self._steps(rules.up.step_seconds)
        self._down_steps = self._steps(rules.down.step_seconds)
        self._may_shrink_at = np.zeros(len(start), np.int32)
        self._most = self._bound(rules.up, 1) if rules.has_behavior else self._twice_the_settled
        frees = [policy.type == "Percent" and policy.value >= 100 for policy in rules.down.policies]
        is_free = {"Max": any(frees), "Min": all(frees), "Disabled": False}[rules.down.select]
        self._least = None if is_free else self._bound(rules.down, -1)
        can_overflow = len(self._before) > MAX_RECENT_CHANGES
        self._changed = np.zeros(self._before.shape if can_overflow else 0, np.bool_)
        self._changes = np.zeros(len(start), np.int32)

    def apply(self, wanted: Counts, current: Counts) -> None:
        """Brings `wanted` within the limits, in place."""
        np.minimum(wanted, self._most(current), out=wanted)
        if self._least:
            np.maximum(wanted, self._least(current), out=wanted)
        if self._down_steps > 1:
            np.maximum(wanted, current * (self._may_shrink_at > self._step), out=wanted)

    def record(self, before: Counts, after: Counts) -> None:
        """Ends the step."""
        if self._down_steps > 1:
            self._may_shrink_at[after < before] = self._step + self._down_steps
        if self._changed.size:
            self._fold_oldest_changes(before, after)
        self._step += 1
        if len(self._before) > 1:
            self._before[self._step % len(self._before)] = after

    def _steps(self, seconds: float) -> int:
        return max(1, math.ceil(seconds / self._period_seconds))

    def _base(self, steps: int) -> Counts:
        base: Counts = self._before[(self._step + 1 - steps) % len(self._before)]
        return base

    def _twice_the_settled(self, current: Counts) -> Counts:
        settled = current if self._up_steps == 1 else np.minimum(current, self._base(self._up_steps))
        most: Counts = np.maximum(settled + settled, self._four)
        return most if settled is current else np.maximum(most, current)

    def _bound(self, direction: Direction, sign: int) -> _Bound:
        """All that does not change from step to step is worked out here, once."""
        if direction.select == "Disabled":
            return lambda current: current
        further, nearer = (np.maximum, np.minimum)[::sign]
        pick = further if direction.select == "Max" else nearer
        moves = [(self._steps(each.period_seconds), self._move(each, sign)) for each in direction.policies]
        looks_back = any(steps > 1 for steps, _ in moves)

        def bound(current: Counts) -> Counts:
            allowed = current
            for steps, move in moves:
                moved = move(current if steps == 1 else self._base(steps))
                allowed = moved if allowed is current else pick(allowed, moved)
            return further(allowed, current) if looks_back else allowed

        return bound

    def _move(self, policy: Policy, sign: int) -> _Bound:
        if policy.type == "Pods":
            pods = np.full_like(self._four, sign * min(policy.value, self._top))
            return lambda base: base + pods
        factor = 1 + sign * policy.value / 100
        if factor == 2:
            return lambda base: base + base
        if sign > 0:
            return lambda base: np.minimum(np.ceil(base * factor), self._top).astype(base.dtype)
        return lambda base: (base * max(factor, 0)).astype(base.dtype)

    def _fold_oldest_changes(self, before: Counts, after: Counts) -> None:
        """`Memory` holds only so many changes, and then takes the oldest to have come with the next."""
        size = len(self._changed)
        now = self._changed[self._step % size]
        self._changes -= now
        self._changes += np.not_equal(before, after, out=now)
        for lane in np.flatnonzero(self._changes > MAX_RECENT_CHANGES):
            oldest_first = np.arange(self._step + 1, self._step + 1 + size) % size
            oldest, second = np.flatnonzero(self._changed[oldest_first, lane])[:2]
            self._before[oldest_first[oldest : second + 1], lane] = self._before[oldest_first[oldest], lane]
            self._changed[oldest_first[oldest], lane] = False
            self._changes[lane] -= 1
