"""One metric's history, and the advice that follows from it."""

import numpy as np
from numpy.typing import NDArray

from trimtab_scaler.forecast.advice import (
    STEP_SECONDS,
    UNTUNED_HEADROOM,
    Advice,
    Choice,
    Floor,
    Goal,
    Standing,
)


class Learner:
    """Samples come in runs, one a minute from `start`, which is a whole minute. Each is the reading at its time.
    NaN is a gap, and so is any time between two runs. Samples that it has had already are ignored."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        """It may be replaced, and the history stays."""

    def recall(self, start: float, demand: NDArray[np.float64]) -> None:
        """Takes in the past, without the work of advising on it."""

    def advise(self, start: float, demand: NDArray[np.float64]) -> list[Advice]:
        """One for each new sample, from that sample and those before it alone."""
        choice = Choice(Standing.LEARNING if self.goal.forecast else Standing.OFF, 0)
        tuned = None if self.goal.max_unserved is None else Floor(slope=UNTUNED_HEADROOM)
        return [Advice(start + n * STEP_SECONDS, choice, tuned) for n in range(len(demand))]
