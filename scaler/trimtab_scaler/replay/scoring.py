"""What a scaler sees of a load, which of its pods serve, and how well that turns out."""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from trimtab_scaler.forecast.sliding import Counts, sliding_min
from trimtab_scaler.replay.result import Score

_Count = TypeVar("_Count", bound=np.signedinteger[Any])


def readings(
    load: NDArray[np.float64], period: float, window: float = 60, delay: float = 30
) -> NDArray[np.float64]:
    """As each step begins: the mean load over the `window` seconds that ended `delay` seconds before.

    A step's load holds until the next, and the first stands for the time before it. Gaps are left out of
    the mean, which is NaN if that leaves nothing. With no window, it is the load at that moment.
    """
    newest, oldest = delay / period, (delay + window) / period
    if window:
        ages = range(math.floor(newest) + 1, math.ceil(oldest) + 1)
        weights = {age: min(age, oldest) - max(age - 1, newest) for age in ages}
    else:
        weights = {math.ceil(newest): 1}
    if not len(load):
        return load.copy()
    # Sums are direct, since differences of a running total would leave dust where the load is 0 or steady.
    kernel = np.array(list(weights.values()), np.float64)
    past = np.pad(load, (max(weights), 0), mode="edge")[: len(load) + len(kernel) - 1]
    is_known = ~np.isnan(past)
    total = np.convolve(np.where(is_known, past, 0), kernel, "valid")
    weight = np.convolve(is_known, kernel, "valid")
    mean: NDArray[np.float64] = np.divide(total, weight, out=np.full(len(load), np.nan), where=weight > 0)
    return mean


def ready_of(counts: NDArray[_Count], startup_steps: int) -> NDArray[_Count]:
    """A pod serves `startup_steps` after its request, and starting pods go first. The first are ready."""
    return sliding_min(counts, startup_steps + 1)


class Tally:
    """The scores of many lanes under one load, added up a block of steps at a time."""

    def __init__(self, period: float, lanes: int) -> None:
        self._period = period
        self._steps, self._load = 0, 0.0
        self._pod_steps, self._changes = np.zeros(lanes, np.int64), np.zeros(lanes, np.int64)
        self._unserved = np.zeros(lanes)

    def add(self, load_in_pods: NDArray[np.float64], counts: Counts, ready: Counts, before: Counts) -> None:
        """`before` has the counts of the step before the block."""
        load = np.nan_to_num(load_in_pods)
        self._steps += len(load)
        self._load += float(load.sum())
        self._pod_steps += _column_sums(counts)
        self._changes += _column_sums(counts[1:] != counts[:-1]) + (counts[0] != before)
        # Comparing whole numbers spares a float for every cell.
        enough = np.clip(np.ceil(load), 0, np.iinfo(ready.dtype).max // 2).astype(ready.dtype)
        is_short = ready < enough[:, np.newaxis]
        self._unserved += np.maximum(np.einsum("i,ij->j", load, is_short) - _column_sums(ready * is_short), 0)

    def scores(self) -> list[Score]:
        days = self._steps * self._period / 86_400
        return [
            Score(
                pod_hours=int(pod_steps) * self._period / 3600,
                unserved=float(unserved) / self._load if self._load else 0.0,
                changes_a_day=int(changes) / days if days else 0.0,
            )
            for pod_steps, unserved, changes in zip(
                self._pod_steps, self._unserved, self._changes, strict=True
            )
        ]


def score(
    load_in_pods: NDArray[np.float64], counts: Counts, ready: Counts, period: float, scored_from: int = 0
) -> Score:
    """Of one run, from that step on. In a gap, pods are paid for and load is neither served nor unserved."""
    tally, lane = Tally(period, 1), np.s_[scored_from:, np.newaxis]
    if scored_from < len(counts):
        tally.add(load_in_pods[scored_from:], counts[lane], ready[lane], counts[max(0, scored_from - 1)])
    return tally.scores()[0]


def _column_sums(block: NDArray[Any]) -> Counts:
    """Narrow sums are faster, where they cannot overflow."""
    is_small = block.itemsize <= 2 and len(block) < 2**16
    sums: Counts = block.sum(axis=0, dtype=np.int32 if is_small else np.int64)
    return sums
