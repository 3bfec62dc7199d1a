"""Advice for the replica loop. A pass leaves its readings and takes what is ready: it waits for nothing."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

from msgspec.structs import replace

from trimtab_core.kube.scale import Scale
from trimtab_core.selectors import Selector
from trimtab_core.tasks import background
from trimtab_scaler.forecast.advice import Advice
from trimtab_scaler.forecast.feed import Feed, Subject, Supplies
from trimtab_scaler.replicas.observation import Observation
from trimtab_scaler.replicas.reader import Workload
from trimtab_scaler.replicas.startup import PodWithRestarts, Startup
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.metrics import Metric

_FIRST_DELAY_SECONDS = 2
_SPACING_SECONDS = 0.04
_SPREAD_SECONDS = 50
_STARTUP_REFRESH_SECONDS = 30
_ANY_POD = Selector()  # history knows pods by their names


class Advisor:
    def __init__(self, supplies: Supplies, pods_of: Callable[[Scale], Iterable[PodWithRestarts]]) -> None:
        self.pods_of = pods_of
        self._supplies = supplies
        self._group: asyncio.TaskGroup | None = None
        self._tasks: dict[Feed, asyncio.Task[None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Feeds can be opened inside the block, and end with it."""
        async with background(self._supplies.dispatcher.run()) as self._group:
            try:
                yield
            finally:
                for feed in list(self._tasks):
                    self.close(feed)

    def open(self, metric: Metric, subject: Subject) -> Feed:
        assert self._group is not None
        # A few workloads have their advice at once, and many are spread over the minute.
        delay_seconds = _FIRST_DELAY_SECONDS + len(self._tasks) * _SPACING_SECONDS % _SPREAD_SECONDS
        feed = Feed(metric, subject, self._supplies, delay_seconds)
        self._tasks[feed] = self._group.create_task(feed.run())
        return feed

    def close(self, feed: Feed) -> None:
        if task := self._tasks.pop(feed, None):
            task.cancel()


class Counsel:
    """One Autoscaler's feeds, by the positions of their metrics."""

    def __init__(self, advisor: Advisor, startup_seconds: float | None) -> None:
        """`startup_seconds` is what an earlier leader measured."""
        self._advisor = advisor
        self._startup = Startup(startup_seconds)
        self._measure_at = 0.0
        self._spec: AutoscalerSpec | None = None
        self._workload_uid: str | None = None
        self._feeds: dict[int, Feed] = {}

    def advised(
        self, spec: AutoscalerSpec, scale: Scale, observation: Observation, now: float
    ) -> Observation:
        """With the latest advice. Call `offer` afterwards, once the readings have had any check."""
        if not spec.learned:
            self.close()
            return observation
        if self._workload_uid not in (None, scale.metadata.uid):
            self.close()
            self._startup, self._measure_at = Startup(), 0.0
        self._workload_uid = scale.metadata.uid
        if now >= self._measure_at:
            self._startup.see(self._advisor.pods_of(scale))
            self._measure_at = now + _STARTUP_REFRESH_SECONDS
        if spec is not self._spec:
            self._follow(spec, self._subject(spec, scale, observation))
        advice: list[Advice | None] = [None] * len(spec.effective_metrics)
        is_pending, problem = False, ""
        for position, feed in self._feeds.items():
            advice[position] = feed.advice_for(spec)
            is_pending |= feed.is_pending(spec, now)
            problem = problem or feed.problem
        return replace(
            observation,
            advice=advice,
            advice_pending=is_pending,
            advice_problem=problem,
            startup_seconds=(spec.forecast and spec.forecast.startup_seconds) or self._startup.seconds,
        )

    def offer(self, scale: Scale, observation: Observation, now: float) -> None:
        if self._spec is None or not observation.readings:
            return self.rest()
        subject = self._subject(self._spec, scale, observation)
        for position, feed in self._feeds.items():
            feed.offer(subject, observation.readings[position], observation.pods, now)
        return None

    def rest(self) -> None:
        """For as long as passes take no readings, as in a pause."""
        for feed in self._feeds.values():
            feed.rest()

    def close(self) -> None:
        for feed in self._feeds.values():
            self._advisor.close(feed)
        self._feeds, self._spec = {}, None

    def _subject(self, spec: AutoscalerSpec, scale: Scale, observation: Observation) -> Subject:
        workload = Workload(scale.metadata.namespace, _ANY_POD, observation.pods)
        return Subject(spec, workload, self._startup.seconds)

    def _follow(self, spec: AutoscalerSpec, subject: Subject) -> None:
        """A metric keeps its learner through any change to the rest of the spec."""
        spare, self._feeds, self._spec = list(self._feeds.values()), {}, spec
        for position in spec.learned:
            metric = spec.effective_metrics[position]
            if feed := next((each for each in spare if each.metric.source == metric.source), None):
                spare.remove(feed)
                feed.metric = metric
            self._feeds[position] = feed or self._advisor.open(metric, subject)
        for feed in spare:
            self._advisor.close(feed)
