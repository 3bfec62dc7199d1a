"""The worker process's side: every learner, by number."""

import time
import traceback
from array import array
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from trimtab_scaler.forecast.advice import STEP_SECONDS, Advice, Goal

if TYPE_CHECKING:
    from trimtab_scaler.forecast.learner import Learner

_SLICE_SECONDS = 0.05
_LONGEST_RUN = 60
"""Of minutes that are advised on one by one. More are recalled, at the cost of a backtest."""


class Lesson(NamedTuple):
    learner: int
    goal: Goal
    start: float
    demand: "array[float]"
    """A sample for each minute, at least one."""
    per_pod: float
    is_first: bool


class Defect(NamedTuple):
    traceback: str


Reply = Advice | Defect | None
"""None: there is no such learner, as it was in a process that has ended."""


class Roster:
    def __init__(self) -> None:
        self._learners: dict[int, Learner] = {}

    def teach(self, lessons: Sequence[Lesson], dropped: Sequence[int]) -> list[Reply]:
        """Stops early after a backtest, so that the replies so far need not wait for the next."""
        for number in dropped:
            self._learners.pop(number, None)
        deadline = time.monotonic() + _SLICE_SECONDS
        replies: list[Reply] = []
        for lesson in lessons:
            try:
                replies.append(self._teach(lesson))
            except Exception:  # one workload's history must not cost the others their learners
                self._learners.pop(lesson.learner, None)
                replies.append(Defect(traceback.format_exc()))
            if time.monotonic() > deadline:
                break
        return replies

    def _teach(self, lesson: Lesson) -> Advice | None:
        # Imported here, so that the service's own process never loads numpy.
        import numpy as np

        from trimtab_scaler.forecast.learner import Learner

        if lesson.is_first:
            self._learners[lesson.learner] = Learner(lesson.goal)
        learner = self._learners.get(lesson.learner)
        if learner is None:
            return None
        if learner.goal != lesson.goal:
            learner.goal = lesson.goal
        demand = np.frombuffer(lesson.demand) / lesson.per_pod
        past = len(demand) - 1 if len(demand) > _LONGEST_RUN else 0
        if past:
            learner.recall(lesson.start, demand[:past])
        return learner.advise(lesson.start + past * STEP_SECONDS, demand[past:])[-1]
