"""The rate limits of `replicas/limits.py`, for many lanes that step together."""

import math
from functools import reduce

import numpy as np

from trimtab_scaler.forecast.sliding import Counts
from trimtab_scaler.replicas.rules import Direction, Rules
from trimtab_scaler.resources.autoscaler import MAX_RECENT_CHANGES, Policy


class RateLimits:
    """Every change is the simulator's own, so a policy's base is the count when its period began."""

    def __init__(self, rules: Rules, period_seconds: float, start: Counts, top: int) -> None:
        """No count is above `top`, and the type of `start` holds twice that."""
        self._rules, self._period_seconds, self._top = rules, period_seconds, top
        self._four = np.full_like(start, 4)
        self._step = 0
        self._before = np.tile(start, (self._steps(rules.longest_period_seconds), 1))
        """A ring: the count as each recent step began."""
        self._up_steps = self._steps(rules.up.step_seconds)
        self._down_steps = self._steps(rules.down.step_seconds)
        self._may_shrink_at = np.zeros(len(start), np.int32)
        frees = [policy.type == "Percent" and policy.value >= 100 for policy in rules.down.policies]
        self._shrinks_freely = {"Max": any(frees), "Min": all(frees), "Disabled": False}[rules.down.select]
        can_overflow = len(self._before) > MAX_RECENT_CHANGES
        self._changed = np.zeros(self._before.shape if can_overflow else 0, np.bool_)
        self._changes = np.zeros(len(start), np.int32)

    def apply(self, wanted: Counts, current: Counts) -> None:
        """Brings `wanted` within the limits, in place."""
        np.minimum(wanted, self._most(current), out=wanted)
        if not self._shrinks_freely:
            np.maximum(wanted, np.minimum(current, self._allowed(self._rules.down, -1, current)), out=wanted)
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

    def _base(self, steps: int, current: Counts) -> Counts:
        return current if steps == 1 else self._before[(self._step + 1 - steps) % len(self._before)]

    def _most(self, current: Counts) -> Counts:
        most: Counts
        if self._rules.has_behavior:
            most = np.maximum(current, self._allowed(self._rules.up, 1, current))
        elif self._up_steps == 1:
            most = np.maximum(current + current, self._four)
        else:
            settled = np.minimum(current, self._base(self._up_steps, current))
            most = np.maximum(np.maximum(settled + settled, self._four), current)
        return most

    def _allowed(self, direction: Direction, sign: int, current: Counts) -> Counts:
        if direction.select == "Disabled":
            return current
        pick = np.maximum if (direction.select == "Max") == (sign > 0) else np.minimum
        return reduce(pick, [self._allowed_by(policy, sign, current) for policy in direction.policies])

    def _allowed_by(self, policy: Policy, sign: int, current: Counts) -> Counts:
        base = self._base(self._steps(policy.period_seconds), current)
        if policy.type == "Pods":
            return base + sign * min(policy.value, self._top)
        if policy.value == 100:
            return base + base if sign > 0 else np.zeros_like(base)
        exact = base * (1 + sign * policy.value / 100)
        rounded = np.minimum(np.ceil(exact), self._top) if sign > 0 else np.maximum(exact, 0)
        return rounded.astype(base.dtype)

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
