"""One metric's learner, kept supplied: first with the history, and then with each new minute."""

import asyncio
import itertools
import math
from array import array
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import structlog

from trimtab_core.backoff import Backoff
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.pods import Pod
from trimtab_scaler.forecast.advice import HISTORY_SECONDS, STEP_SECONDS, Advice
from trimtab_scaler.forecast.dispatcher import Dispatcher
from trimtab_scaler.forecast.minutes import Minutes
from trimtab_scaler.forecast.past import Past
from trimtab_scaler.forecast.roster import Lesson
from trimtab_scaler.replicas.advised import LAPSE_SECONDS, acts_on_forecast, goal_for
from trimtab_scaler.replicas.demand import Demand
from trimtab_scaler.replicas.observation import Reading
from trimtab_scaler.replicas.reader import NoDemand, Workload
from trimtab_scaler.replicas.rules import Defaults
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.metrics import Metric, ObjectReference

log = structlog.get_logger()

_BACKOFF = Backoff(first_seconds=2, max_seconds=120)
_FAILURES_TO_REPORT = 3
_SCRAPE_DELAY_SECONDS = 30
_LONGEST_LAG_SECONDS = 600
_OVERDUE_SECONDS = LAPSE_SECONDS - 60
"""The hold begins before advice lapses, or it could lapse in mid-pass with nothing holding the count."""

_learner_numbers = itertools.count()


@dataclass(frozen=True, slots=True)
class Supplies:
    """What every feed shares."""

    find_demand: Callable[[Metric, ObjectReference, Workload], Awaitable[Demand]]
    pasts: Mapping[str | None, Past]
    dispatcher: Dispatcher
    defaults: Defaults
    clock: Clock


class Subject(NamedTuple):
    """As the latest pass saw it."""

    spec: AutoscalerSpec
    workload: Workload
    startup_seconds: float


class Feed:
    def __init__(self, metric: Metric, subject: Subject, supplies: Supplies, delay_seconds: float) -> None:
        """Each minute is sent on `delay_seconds` after it has struck."""
        self.metric = metric
        self.problem = ""
        self._advice: Advice | None = None
        self._is_for_active_forecast = False
        self._is_blind = False
        self._subject = subject
        self._supplies = supplies
        self._clock = supplies.clock
        self._delay_seconds = delay_seconds
        self._is_wanted = asyncio.Event()
        self._may_retry = asyncio.Event()
        self._demand: Demand | None = None
        self._minutes: Minutes | None = None
        self._learner: int | None = None
        self._next_minute = 0
        self._failures = 0
        self._failures_in_outage = 0
        """Those of them that came while the metric itself could not be read."""
        self._needed_since = self._clock.monotonic()

    def advice_for(self, spec: AutoscalerSpec) -> Advice | None:
        """Capacity advice may leave all the headroom to an Active forecast, and is no good without it."""
        is_capacity = self.metric.max_unserved is not None
        is_outdated = is_capacity and self._is_for_active_forecast and not acts_on_forecast(spec)
        return None if is_outdated else self._advice

    def is_pending(self, spec: AutoscalerSpec, now: float) -> bool:
        advice = self.advice_for(spec)
        return not self.problem and (advice is None or now - advice.time > _OVERDUE_SECONDS)

    def offer(self, subject: Subject, reading: Reading, pods: Sequence[Pod], now: float) -> None:
        self._subject = subject
        self._is_wanted.set()
        if self._is_blind and reading.samples:
            self._end_outage()
        self._is_blind = bool(reading.problem) and not reading.samples
        if self._minutes:
            self._minutes.offer(reading, pods, now)

    def _end_outage(self) -> None:
        """If it is what kept the history from being read, that is tried again now, and the count waits."""
        self._failures -= self._failures_in_outage
        self._failures_in_outage = 0
        if self._failures < _FAILURES_TO_REPORT:
            self.problem = ""
            self._may_retry.set()

    def rest(self) -> None:
        """Until the next offer. The minutes in between are then read in one go."""
        self._is_wanted.clear()

    async def run(self) -> None:
        try:
            while True:
                await self._is_wanted.wait()
                self._may_retry.clear()
                try:
                    await self._step()
                except Exception as error:  # a defect too must stay with this one metric
                    self._note_failure(error)
                    await self._back_off()
                else:
                    self._failures, self._failures_in_outage, self.problem = 0, 0, ""
                    await self._wait_for_minute()
        finally:
            self._forget()

    async def _back_off(self) -> None:
        """No longer than the metric's own outage lasts."""
        await self._clock.wait(self._may_retry, _BACKOFF.delay(self._failures))

    async def _wait_for_minute(self) -> None:
        while self._learner is not None and self._latest_minute() < self._next_minute:
            seconds = self._next_minute + self._delay_seconds - self._clock.now()
            if seconds > LAPSE_SECONDS:  # the clock was put back, so this advice would never lapse
                self._forget()
                self._advice = None
            else:
                await self._clock.sleep(seconds)

    def _latest_minute(self) -> int:
        return int((self._clock.now() - self._delay_seconds) // STEP_SECONDS) * STEP_SECONDS

    async def _step(self) -> None:
        demand, minutes = await self._find_demand()
        past = self._supplies.pasts[demand.server]
        if self._learner is None:
            await self._load(demand, past)
            return
        start, end, history = self._next_minute, self._latest_minute(), array("d")
        if not 0 <= end - start < HISTORY_SECONDS:
            self._forget()
            return
        if (unread := minutes.first_unread(start, end)) is not None:
            async with past.catch_ups:
                end = self._latest_minute()
                history = await past.read(demand, unread, end)
        totals = minutes.take(start, end, history)
        for index in range(len(totals) - len(history)):
            if _may_be_silence(totals[index], demand) and not await past.was_scraping(
                start + index * STEP_SECONDS
            ):
                totals[index] = math.nan
        await self._teach(demand, start, totals)

    async def _find_demand(self) -> tuple[Demand, Minutes]:
        """Each minute anew, since the rules or the pods' requests may have changed."""
        spec, workload, _ = self._subject
        try:
            demand = await self._supplies.find_demand(self.metric, spec.scale_target_ref, workload)
        except TrimtabError:
            if self._demand is None:
                raise
            demand = self._demand  # as at zero, with no pod to take a request from
        if demand != self._demand or self._minutes is None:
            self._forget()
            self._demand, self._advice = demand, None
            self._minutes = Minutes(is_per_pod=self.metric.is_per_pod, window_seconds=demand.window_seconds)
        return demand, self._minutes

    async def _load(self, demand: Demand, past: Past) -> None:
        # The turn lasts until the worker has the history, or histories would pile up in memory.
        async with past.loads.take(self._needed_since):
            end = self._latest_minute()
            start = end - HISTORY_SECONDS
            await self._teach(demand, start, await past.read(demand, start, end))

    async def _teach(self, demand: Demand, start: int, totals: "array[float]") -> None:
        spec, _, startup_seconds = self._subject
        lag_seconds = min(demand.window_seconds / 2 + _SCRAPE_DELAY_SECONDS, _LONGEST_LAG_SECONDS)
        goal = goal_for(spec, self.metric, self._supplies.defaults, startup_seconds, lag_seconds)
        assert goal is not None
        is_first = self._learner is None
        learner = self._learner = next(_learner_numbers) if self._learner is None else self._learner
        try:
            advice = await self._supplies.dispatcher.teach(
                Lesson(learner, goal, start, totals, demand.per_pod, is_first)
            )
        except TrimtabError:
            self._forget()
            raise
        if advice:
            self._advice, self._is_for_active_forecast = advice, acts_on_forecast(spec)
            self._next_minute = start + len(totals) * STEP_SECONDS
            return
        self._forget()
        if is_first:  # it may be this history that ends the process, so the next try waits
            raise TrimtabError("the learners' process ended, perhaps for lack of memory")

    def _forget(self) -> None:
        if self._learner is not None:
            self._supplies.dispatcher.drop(self._learner)
            self._learner = None

    def _note_failure(self, error: Exception) -> None:
        self._failures += 1
        self._failures_in_outage += self._is_blind
        # A passing fault must not end the wait for history, which is what holds the count after a restart.
        if isinstance(error, NoDemand) or self._failures >= _FAILURES_TO_REPORT:
            problem = f"{self.metric.title}: {error}"
            if problem != self.problem:
                spec, workload, _ = self._subject
                log.warning(
                    "cannot learn from a metric",
                    namespace=workload.namespace,
                    workload=spec.scale_target_ref.name,
                    error=problem,
                    exc_info=not isinstance(error, TrimtabError),
                )
            self.problem = problem


def _may_be_silence(total: float, demand: Demand) -> bool:
    """What the query also gives when Prometheus has stopped scraping."""
    return total == demand.when_empty or (total == 0 and demand.needs_witness)
