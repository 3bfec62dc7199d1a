"""Recorded usage, and how well a run of requests served it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab_scaler.sizing.usage import STEP_SECONDS, Usage

MIB = 2**20
STEPS_AN_HOUR = 3600 // STEP_SECONDS
STEPS_A_DAY = 24 * STEPS_AN_HOUR
WARM_UP_STEPS = 2 * STEPS_A_DAY
"""Not scored, so that nobody is judged on its first guesses."""

Array = NDArray[np.float64]


class Requests(NamedTuple):
    """In force during each step, in cores and bytes. NaN before the first."""

    cpu: Array
    memory: Array


class Score(NamedTuple):
    unused: float
    """The mean of what was requested and not used."""
    above: float
    """The share of the time that use was above the request."""
    short: float
    """The mean of what was used and not requested."""
    resizes: float
    """A day."""


class Scores(NamedTuple):
    cpu: Score
    """In millicores."""
    memory: Score
    """In MiB."""


def read_trace(path: Path) -> Usage:
    times, millicores, mib = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    steps = np.rint((times - times[0]) / STEP_SECONDS).astype(int)
    cpu, memory = np.full((2, steps[-1] + 1), np.nan, np.float32)
    cpu[steps], memory[steps] = millicores / 1000, mib * MIB
    return Usage(cpu, memory)


def score(usage: Usage, requests: Requests) -> Scores:
    # Back to the trace's whole numbers, so that float32 does not decide a tie.
    return Scores(
        _score(np.rint(usage.cpu * 1000.0), np.rint(requests.cpu * 1000)),
        _score(np.rint(usage.memory / MIB), requests.memory / MIB),
    )


def resized(requested: Array) -> NDArray[np.bool_]:
    """For each scored step, whether it began with a resize."""
    return np.not_equal(np.diff(requested[WARM_UP_STEPS - 1 :]), 0)


def _score(used: Array, requested: Array) -> Score:
    spare = (requested - used)[WARM_UP_STEPS:][np.isfinite(used[WARM_UP_STEPS:])]
    return Score(
        unused=float(spare.clip(min=0).mean()),
        above=float((spare < 0).mean()),
        short=float((-spare).clip(min=0).mean()),
        resizes=float(resized(requested).mean()) * STEPS_A_DAY,
    )
