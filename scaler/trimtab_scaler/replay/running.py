"""The service's own `decide`, at every step of a history."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab_core.quantities import float_to_milli
from trimtab_scaler.forecast.advice import STEP_SECONDS, Advice, Goal
from trimtab_scaler.forecast.learner import Learner
from trimtab_scaler.replay.restating import amended, as_total
from trimtab_scaler.replay.result import Run
from trimtab_scaler.replay.scoring import readings, ready_of, score
from trimtab_scaler.replay.stepping import steps_in
from trimtab_scaler.replicas.advised import goal_for
from trimtab_scaler.replicas.choices import describe_choice
from trimtab_scaler.replicas.decide import decide
from trimtab_scaler.replicas.memory import Memory
from trimtab_scaler.replicas.observation import Observation, Reading, Sample
from trimtab_scaler.replicas.rules import Defaults, resolve_rules
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.metrics import Metric

Load = NDArray[np.float64]
"""A value for each step. NaN is a gap."""
Progress = Callable[[float], None]
"""Is told the share of the work that is done."""

WINDOW_SECONDS = 60
"""What a reading averages."""
_DAY_SECONDS = 86_400
_GAP = Reading(problem="no measurement")
_NO_PODS = Reading({"": Sample(0)})


@dataclass(frozen=True, slots=True)
class Conditions:
    start: float
    """The time of the first step."""
    period_seconds: float = 15
    startup_seconds: float = 180
    lag_seconds: float = 30
    """How long ago the stretch that a reading averages ended."""
    scored_from: int = 0
    defaults: Defaults = Defaults()  # noqa: RUF009 - a tuple

    @property
    def startup_steps(self) -> int:
        return steps_in(self.startup_seconds, self.period_seconds)


class Feed(NamedTuple):
    """One metric's history."""

    total: Load
    per_pod: float
    """Its target for one pod, in the same unit."""


def run(
    spec: AutoscalerSpec,
    load: Load,
    capacity: float,
    conditions: Conditions,
    *,
    name: str = "",
    feeds: Sequence[Feed | None] = (),
    progress: Progress = lambda _: None,
) -> Run:
    """Scores the spec against `load`, of which a ready pod serves `capacity`.

    Its metrics are demand or schedules. `feeds` has an entry for each, which is None for a schedule. Without
    feeds, each metric is a shared total that reads `load`.
    """
    metrics = spec.effective_metrics
    feeds = feeds or [Feed(load, m.total_target.milli / 1000) if m.total_target else None for m in metrics]
    sources = [_Source(spec, metric, feed, conditions) for metric, feed in zip(metrics, feeds, strict=True)]
    spec = amended(spec, metrics=tuple(source.metric for source in sources))
    replicas = _decisions(spec, sources, len(load), conditions, progress)
    ready = ready_of(replicas, conditions.startup_steps)
    result = score(load / capacity, replicas, ready, conditions.period_seconds, conditions.scored_from)
    return Run(name, replicas, ready, result, [note for source in sources for note in source.notes()])


def _decisions(
    spec: AutoscalerSpec, sources: Sequence["_Source"], steps: int, conditions: Conditions, progress: Progress
) -> NDArray[np.int32]:
    """Pods that are starting count in a scale's status, so `decide` sees them as it does in a cluster."""
    times = conditions.start + conditions.period_seconds * np.arange(steps)
    count = min(max(1, spec.min_replicas, *(source.first_need for source in sources)), spec.max_replicas)
    counts: list[int] = []
    memory, defaults = Memory(), conditions.defaults
    a_day = math.ceil(_DAY_SECONDS / conditions.period_seconds)
    for first in range(0, steps, a_day):
        day = slice(first, first + a_day)
        for now, seen, advice in zip(
            times[day].tolist(),
            zip(*(source.readings(day) for source in sources), strict=False),
            zip(*(source.advice(times, day) for source in sources), strict=False),
            strict=False,
        ):
            if not count:
                seen = tuple(source.while_asleep(each) for source, each in zip(sources, seen, strict=True))
            observation = Observation(count, count, readings=seen, advice=advice)
            decision = decide(spec, observation, memory, now, defaults)
            memory = decision.memory if decision.desired == count else decision.memory_once_written
            counts.append(count := decision.desired)
        progress(len(counts) / steps)
    return np.array(counts, np.int32)


class _Source:
    """What one metric shows `decide`."""

    def __init__(
        self, spec: AutoscalerSpec, metric: Metric, feed: Feed | None, conditions: Conditions
    ) -> None:
        self.metric, self.first_need = metric, 0
        self._spec, self._written = spec, metric
        self._seen: Load | None = None
        self._adviser: _Adviser | None = None
        if feed is None:
            return
        seen = readings(feed.total, conditions.period_seconds, WINDOW_SECONDS, conditions.lag_seconds)
        demand = seen / feed.per_pod
        self.first_need = math.ceil(np.nan_to_num(demand[0]))
        if metric.is_per_pod:
            self.metric, unit = as_total(metric, resolve_rules(spec.behavior, conditions.defaults))
            seen = demand * unit
        self._seen = seen
        lag = conditions.lag_seconds + WINDOW_SECONDS / 2
        if goal := goal_for(spec, metric, conditions.defaults, conditions.startup_seconds, lag):
            self._adviser = _Adviser(goal, demand, conditions.start + conditions.lag_seconds % STEP_SECONDS)

    def readings(self, steps: slice) -> Iterator[Reading]:
        if self._seen is None:
            return repeat(Reading())
        values = self._seen[steps].tolist()
        return (_GAP if math.isnan(v) else Reading({"": Sample(float_to_milli(v))}) for v in values)

    def while_asleep(self, reading: Reading) -> Reading:
        return _NO_PODS if self._written.is_per_pod else reading

    def advice(self, times: Load, steps: slice) -> Iterator[Advice | None]:
        return iter(self._adviser.advice(times, steps)) if self._adviser else repeat(None)

    def notes(self) -> list[str]:
        if self._adviser is None or self._adviser.latest is None:
            return []
        lines = describe_choice(self._spec, self._written, self._adviser.latest.choice)
        return [f"At the end, for {self._written.title}: {'; '.join(lines)}."]


class _Adviser:
    """Gives a learner one reading a minute, as the service does. It is the one that covers a whole minute of
    the history: one that straddled two samples would hide half of their noise, which a real reading has."""

    def __init__(self, goal: Goal, demand: Load, start: float) -> None:
        self.latest: Advice | None = None
        self._learner, self._demand = Learner(goal), demand
        self._next_minute = start

    def advice(self, times: Load, steps: slice) -> list[Advice | None]:
        """For each of these steps, the latest at or before it. Steps must come in order."""
        minutes = np.arange(self._next_minute, math.floor(times[steps][-1]) + 1, STEP_SECONDS)
        known = [self.latest]
        if len(minutes):
            samples = self._demand[np.searchsorted(times, minutes, side="right") - 1]
            known += self._learner.advise(self._next_minute, samples)
            self._next_minute, self.latest = float(minutes[-1]) + STEP_SECONDS, known[-1]
        return [known[at] for at in np.searchsorted(minutes, times[steps], side="right").tolist()]
