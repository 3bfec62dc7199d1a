"""The counts that `decide` gives for one shared-total metric, for many workloads or settings at once.

Each of those is a lane. Time is a loop, and lanes are vectors of small integers. A choice between two values
is made by multiplying with a mask, which is several times faster than `np.where`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimtab_scaler.forecast.rate_limits import RateLimits
from trimtab_scaler.forecast.sliding import Counts, RunningMax
from trimtab_scaler.replicas.rules import Rules

_Mask = NDArray[np.bool_]


class _Settings(NamedTuple):
    replicas: NDArray[Any]
    min_replicas: NDArray[Any]
    max_replicas: NDArray[Any]
    down_window_seconds: NDArray[Any]
    idle_seconds: NDArray[Any]


class Fleet:
    """It keeps its state, so time may come in blocks. Counts are int16 where the bounds allow.

    The settings and each step's input are broadcast together, and the lanes may have any shape. It is fastest
    when lanes with one window lie side by side. A start of 0 is asleep, and any demand above 0 is activity.
    """

    def __init__(
        self,
        rules: Rules,
        period_seconds: float,
        *,
        replicas: ArrayLike,
        min_replicas: ArrayLike,
        max_replicas: ArrayLike,
        down_window_seconds: ArrayLike | None = None,
        idle_seconds: ArrayLike = 300,
    ) -> None:
        window = rules.down.window_seconds if down_window_seconds is None else down_window_seconds
        self._rules, self._period_seconds = rules, period_seconds
        self._settings = given = _Settings(
            *np.broadcast_arrays(replicas, min_replicas, max_replicas, window, idle_seconds)
        )
        if period_seconds <= 0 or np.any(given.min_replicas > given.max_replicas):
            raise ValueError("a fleet needs a period above 0, and no minimum above its maximum")
        self._top = int(max(given.max_replicas.max(), given.replicas.max()))
        self._type = np.promote_types(np.int16, np.min_scalar_type(-2 * self._top - 2))
        self._shape = given.replicas.shape
        self._lanes: _Lanes | None = None

    def run(self, need: NDArray[np.floating[Any]]) -> Counts:
        """From demand over target at each step, with the tolerance. NaN is a failed metric."""
        lanes, failed = self._lanes_for(need), np.isnan(need)
        need = np.fmax(need, 0, dtype=np.float64)
        fewest, spread = self._tolerated(need)
        floors = self._by_lane(self._as_counts(np.ceil(need)))
        counts = lanes.within_bounds(floors)
        for row, failures, low, width in zip(
            counts, self._failures(failed), self._by_lane(fewest), self._by_lane(spread), strict=True
        ):
            # Seen as unsigned, a count below the band is far above it.
            is_tolerated = (lanes.current - low).view(spread.dtype) <= width
            row[:] = lanes.step(row + (lanes.current - row) * is_tolerated, row, failures)
        return counts.reshape(len(need), *self._shape)

    def run_floors(self, floors: Counts) -> Counts:
        """From proposals, taken as they are. A negative one is a failed metric."""
        lanes = self._lanes_for(floors)
        fits = np.can_cast(floors.dtype, self._type)
        small = floors.astype(self._type, copy=False) if fits else self._as_counts(floors)
        counts = lanes.within_bounds(self._by_lane(small))
        for row, failures in zip(counts, self._failures(small < 0), strict=True):
            row[:] = lanes.step(row, row, failures)
        return counts.reshape(len(floors), *self._shape)

    def _lanes_for(self, block: NDArray[Any]) -> "_Lanes":
        if self._lanes is None:
            self._shape = np.broadcast_shapes(self._shape, block.shape[1:])
            flat = _Settings(*(np.broadcast_to(each, self._shape).ravel() for each in self._settings))
            self._lanes = _Lanes(self._rules, self._period_seconds, flat, self._top, self._type)
        return self._lanes

    def _by_lane(self, block: NDArray[Any]) -> NDArray[Any]:
        steps, missing_axes = len(block), range(1, 2 + len(self._shape) - block.ndim)
        spread_out = np.broadcast_to(np.expand_dims(block, tuple(missing_axes)), (steps, *self._shape))
        return np.ascontiguousarray(spread_out).reshape(steps, math.prod(self._shape))

    def _as_counts(self, values: NDArray[Any]) -> Counts:
        counts = np.empty(values.shape, self._type)
        np.clip(values, -1, self._top + 1, out=counts, casting="unsafe")
        return counts

    def _failures(self, failed: _Mask) -> list[_Mask | None]:
        if not failed.any():
            return [None] * len(failed)
        return [row if row.any() else None for row in self._by_lane(failed)]

    def _tolerated(self, need: NDArray[np.float64]) -> tuple[Counts, NDArray[Any]]:
        """The lowest count that would be left alone, and how many more above it."""
        highest, lowest = _edge(1 + self._rules.up.tolerance, 1), _edge(1 - self._rules.down.tolerance, -1)
        fewest = self._as_counts(np.ceil(need / highest))
        most = self._as_counts(need / lowest) if lowest > 0 else np.full_like(fewest, self._top + 1)
        # If the band holds no count, `fewest` is the proposal anyway.
        return fewest, np.maximum(most - fewest, 0).view(f"u{self._type.itemsize}")


def _edge(ratio: float, outward: int) -> float:
    """`decide` divides once where we divide twice. This makes a ratio on the very edge fall the same way."""
    is_inside = (round(ratio, 12) - ratio) * outward <= 0
    return ratio * (1 + (outward if is_inside else -outward) * 1e-14)


class _Lanes:
    """`decide` from the proposal on. Bounding each proposal first gives the same counts as bounding last."""

    def __init__(
        self, rules: Rules, period_seconds: float, settings: _Settings, top: int, count_type: np.dtype[Any]
    ) -> None:
        def steps(seconds: ArrayLike) -> Counts:
            return np.ceil(np.divide(seconds, period_seconds)).astype(np.int32)

        self.current: Counts = settings.replicas.astype(count_type)
        self._min, self._max = (bound.astype(count_type) for bound in settings[1:3])
        self._has_behavior = rules.has_behavior
        self._limits = RateLimits(rules, period_seconds, self.current, top)
        start = self.within_bounds(self.current)
        self._outside: _Mask | None = start != self.current

        down, up = steps(settings.down_window_seconds), steps(rules.up.window_seconds)
        self._highest = RunningMax(np.maximum(down, 1), start * (down > 0))
        self._most_room = RunningMax(np.full_like(down, up), self._max - start) if up else None
        """The lowest proposal is the one with the most room above it."""
        self._outages = _Outages(down)
        self._idle_steps = steps(settings.idle_seconds) if (self._min == 0).any() else None
        self._idle_for = np.zeros_like(down)

    def within_bounds(self, counts: Counts) -> Counts:
        bounded: Counts = np.maximum(counts, self._min)
        np.minimum(bounded, self._max, out=bounded)
        return bounded

    def step(self, proposed: Counts, asked: Counts, failed: _Mask | None) -> Counts:
        """`asked` is the proposal before the tolerance."""
        current, outside, ignored = self.current, self._outside, failed
        if outside is not None:  # on the first step, these go to their bound and read no metric
            ignored = outside if failed is None else failed | outside
            failed = None if failed is None else failed & ~outside
        wanted = self._stabilised(proposed, ignored)
        if (held := self._outages.holds(failed)) is not None:
            np.maximum(wanted, current * held, out=wanted)
        if self._idle_steps is None:
            self._limits.apply(wanted, current)
        else:
            self._to_and_from_zero(wanted, asked > 0, ignored, self._idle_steps)
        if ignored is not None:
            wanted += (current - wanted) * ignored
        if outside is not None:
            wanted, self._outside = self.within_bounds(wanted), None
        self._limits.record(current, wanted)
        self.current = wanted
        return wanted

    def _stabilised(self, proposed: Counts, ignored: _Mask | None) -> Counts:
        highest = self._highest.add(proposed if ignored is None else proposed * ~ignored)
        if not self._has_behavior:  # any rise climbs toward the window's peak
            rise_to = highest * (proposed > self.current)
        elif self._most_room:
            room = self._max - proposed
            rise_to = self._max - self._most_room.add(room if ignored is None else room * ~ignored)
        else:
            rise_to = proposed
        return np.minimum(highest, np.maximum(self.current, rise_to), out=highest)

    def _to_and_from_zero(self, wanted: Counts, active: _Mask, ignored: _Mask | None, wait: Counts) -> None:
        counted = (self._idle_for + 1) * ~active
        self._idle_for = counted if ignored is None else np.where(ignored, self._idle_for, counted)
        is_last = (wanted <= 1) & (self.current > 0)
        np.copyto(wanted, self._idle_for <= wait, where=is_last)
        self._limits.apply(wanted, self.current)
        np.maximum(wanted, active, out=wanted)


class _Outages:
    """After a metric's failure nothing shrinks for as long as it lasted, up to the scale-down window."""

    def __init__(self, window_steps: Counts) -> None:
        self._longest = int(window_steps.max())
        self._window = window_steps.astype(np.min_scalar_type(-self._longest - 2))
        self._lost, self._hold = np.zeros_like(self._window), np.zeros_like(self._window)
        self._steps_to_watch = 0

    def holds(self, failed: _Mask | None) -> _Mask | None:
        if failed is not None:
            self._steps_to_watch = self._longest + 2
        if not self._steps_to_watch:
            return None
        self._steps_to_watch -= 1
        self._hold = np.maximum(self._hold - 1, self._lost)
        self._lost = np.minimum(self._lost + 1, self._window) * (False if failed is None else failed)
        is_held: _Mask = self._hold > 0
        return is_held
