"""From samples at any times to a load for each step."""

import math

import numpy as np
from numpy.typing import NDArray

from trimtab_core.errors import TrimtabError
from trimtab_core.times import format_duration

MAX_STEPS = 1_000_000
_HELD_INTERVALS = 5
_HELD_SECONDS = 300
"""As Prometheus holds a sample."""


def steps_in(seconds: float, period: float) -> int:
    """Rounded up, but not for a float's last digit: 8.4 / 1.2 is a little over 7."""
    return math.ceil(round(seconds / period, 6))


def count_steps(seconds: float, period: float) -> int:
    steps = steps_in(seconds, period)
    if steps > MAX_STEPS:
        raise TrimtabError(
            f"{seconds / 86_400:,.0f} days at a period of {format_duration(period)} are {steps:,} steps, and "
            f"the limit is {MAX_STEPS:,}. Give a shorter --since or a longer --period"
        )
    return max(1, steps)


def to_steps(times: NDArray[np.float64], values: NDArray[np.float64], period: float) -> NDArray[np.float64]:
    """The mean over each step, from the first of two or more rising times. NaN is a gap, in and out.

    A sample holds until the next, unless that is long in coming. The last holds for the usual interval.
    """
    times = np.round(times - times[0], 3)
    usual = float(np.median(np.diff(times)))
    longest = max(_HELD_INTERVALS * usual, _HELD_SECONDS)
    ends = np.minimum(np.append(times[1:], times[-1] + usual), times + longest)
    steps = count_steps(ends[-1], period)

    # Cut time into pieces that each lie within one step, and under one sample or none.
    step_edges = period * np.arange(steps + 1)
    edges = np.unique(np.concatenate([step_edges, times, ends]))
    begins, lengths = edges[:-1], np.diff(edges)
    sample = np.searchsorted(times, begins, side="right") - 1
    step = np.searchsorted(step_edges, begins, side="right") - 1
    known = (begins < ends[sample]) & ~np.isnan(values[sample]) & (step < steps)
    sample, step, lengths = sample[known], step[known], lengths[known]
    covered = np.bincount(step, lengths, steps)
    load = np.bincount(step, values[sample] * (lengths / covered[step]), steps)
    return np.where(covered > 0, load, np.nan)
