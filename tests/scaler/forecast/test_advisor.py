"""The advisor, with its real worker and a real Prometheus, on a clock that the test moves."""

import asyncio
import math
import os
import signal
import sys
from contextlib import asynccontextmanager
from functools import partial
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from tests.harness.backfill import DAY, prometheus_with_past
from tests.harness.clock import ManualClock
from tests.harness.services import eventually, run
from tests.harness.specs import capacity_metric, query_metric, scaler_spec
from trimtab_core.budget import Budget
from trimtab_core.kube.objects import Metadata
from trimtab_core.prometheus.access import Access, parse_urls
from trimtab_core.prometheus.client import Endpoint, connect
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_scaler.forecast.advice import HISTORY_SECONDS
from trimtab_scaler.forecast.advisor import Advisor, Counsel
from trimtab_scaler.forecast.dispatcher import Dispatcher
from trimtab_scaler.forecast.feed import Supplies
from trimtab_scaler.forecast.past import Past
from trimtab_scaler.forecast.turns import Turns
from trimtab_scaler.replicas.advised import LAPSE_SECONDS
from trimtab_scaler.replicas.demand import demand_for
from trimtab_scaler.replicas.observation import Evidence, Observation, Reading, Sample
from trimtab_scaler.replicas.queries import Queries
from trimtab_scaler.replicas.rules import Defaults
from trimtab_scaler.resources.autoscaler import AutoscalerSpec

START = 1_700_000_040
OUTAGE = START + 4 * 3600, START + 5 * 3600
STORED, READ = 40, 70
SCALE = SimpleNamespace(metadata=Metadata(namespace="shop", uid="1"))
FAILED = Reading(problem="no answer")


def reading(total):
    return Reading({"": Sample(total * 1000)}, evidence=Evidence(str))


def spec_of(query="load", average="10", forecast=None, **fields):
    metric = query_metric(query, average=average, **fields)
    return AutoscalerSpec.model_validate(scaler_spec(metric, forecast=forecast or {}))


class PatientClock(ManualClock):
    """The short waits between batches pass by themselves."""

    def call_later(self, seconds, callback):
        if seconds < 1:
            return asyncio.get_running_loop().call_later(0.01, callback)
        return super().call_later(seconds, callback)


class WatchedDispatcher(Dispatcher):
    def __init__(self, clock):
        super().__init__(clock)
        self.lessons = []

    async def teach(self, lesson):
        self.lessons.append(lesson)
        return await super().teach(lesson)


class Autoscaler:
    def __init__(self, advisor, dispatcher, clock, registry):
        self.counsel, self.dispatcher, self.clock = Counsel(advisor, None), dispatcher, clock
        self.spec = spec_of()
        self._registry = registry

    def run_pass(self, *readings):
        now = self.clock.now()
        observation = self.counsel.advised(self.spec, SCALE, Observation(1, 1, readings=readings), now)
        self.counsel.offer(SCALE, observation, now)
        return observation

    def look(self):
        return self.counsel.advised(self.spec, SCALE, Observation(1, 1), self.clock.now())

    async def has_advice(self):
        minute = self.clock.now() // 60 * 60
        await eventually(lambda: self.look().advice[0], lambda advice: advice and advice.time == minute)

    async def load(self):
        self.run_pass(reading(READ))
        await self.has_advice()

    async def problem(self, reading):
        """Runs passes until one is reported."""

        async def found():
            self.run_pass(reading)
            await self.clock.advance(2)
            return self.look().advice_problem

        return await eventually(found, bool)

    async def minute(self, *readings):
        """With a pass as it strikes, if there is a reading. Gives what the learner was sent."""
        await self.clock.advance(-self.clock.now() % 60)
        if readings:
            self.run_pass(*readings)
        await self.clock.advance(30)
        await self.has_advice()
        return list(self.dispatcher.lessons[-1].demand)

    @property
    def range_queries(self):
        samples = (sample for family in self._registry.collect() for sample in family.samples)
        return sum(s.value for s in samples if s.name.endswith("_count"))


@pytest.fixture(scope="module")
async def prometheus():
    past = {"load": lambda _: STORED}
    async with prometheus_with_past(past, days=0.5, end=START + DAY / 4, outages=[OUTAGE]) as server:
        yield server


@asynccontextmanager
async def leading(prometheus):
    clock, registry = PatientClock(), CollectorRegistry()
    clock.time = START + 30
    endpoint = Endpoint(parse_urls(prometheus.url), Access())
    async with connect(endpoint, clock, PrometheusMetrics(registry)) as client:
        dispatcher = WatchedDispatcher(clock)
        find_demand = partial(demand_for, queries=Queries({None: None}, None, None), reader=None)
        pasts = {None: Past(client, Budget(clock, 10_000))}
        advisor = Advisor(Supplies(find_demand, pasts, dispatcher, Defaults(), clock), lambda _: [])
        async with advisor.running():
            yield Autoscaler(advisor, dispatcher, clock, registry)
    assert dispatcher.pid is None


async def test_history_is_read_once_and_then_readings_are_enough(prometheus):
    async with leading(prometheus) as web:
        web.spec = spec_of("avg_over_time(load[4m])")
        assert web.run_pass(reading(READ)).advice_pending
        await web.has_advice()
        (history,) = web.dispatcher.lessons
        assert (history.start, history.demand[-1], history.per_pod) == (START - HISTORY_SECONDS, STORED, 10)
        assert math.isnan(history.demand[0])
        assert not web.look().advice_pending

        queries = web.range_queries
        assert await web.minute(reading(READ)) == [READ]
        assert math.isnan(*await web.minute(FAILED))
        assert web.range_queries == queries


async def test_history_makes_up_for_a_long_period_and_for_a_pause(prometheus):
    async with leading(prometheus) as web:
        await web.load()
        assert await web.minute() == [STORED]

        web.run_pass()
        queries = web.range_queries
        await web.clock.advance(7200)
        assert web.range_queries == queries
        assert web.run_pass(reading(READ)).advice_pending
        await web.has_advice()
        assert list(web.dispatcher.lessons[-1].demand) == [STORED] * 120


async def test_when_empty_is_believed_only_while_prometheus_scrapes(prometheus):
    async with leading(prometheus) as web:
        web.spec, web.clock.time = spec_of("absent_series", whenEmpty="0"), OUTAGE[0] - 90
        await web.load()
        assert await web.minute(reading(0)) == [0]
        await web.minute(reading(0))
        assert math.isnan(*await web.minute(reading(0)))


async def test_a_learner_outlasts_changes_to_its_goal_but_not_to_its_target_or_its_process(prometheus):
    async with leading(prometheus) as web:
        await web.load()
        web.spec = spec_of(forecast={"startupSeconds": 45})
        assert await web.minute(reading(READ)) == [READ]
        assert web.dispatcher.lessons[-1].goal.startup_seconds == 45

        web.spec = spec_of(average="20")
        assert web.look().advice_pending
        await web.load()
        assert (web.dispatcher.lessons[-1].is_first, web.dispatcher.lessons[-1].per_pod) == (True, 20)

        os.kill(web.dispatcher.pid, signal.SIGKILL)
        assert len(await web.minute(reading(READ))) > HISTORY_SECONDS / 60

        web.counsel.close()
        await eventually(lambda: web.dispatcher.pid, None)


async def test_a_read_that_keeps_failing_is_reported_and_starts_no_process(prometheus):
    async with leading(prometheus) as web:
        web.spec = spec_of("load +")
        web.run_pass(FAILED)
        await eventually(lambda: web.range_queries, 1)
        assert web.look().advice_pending

        assert "parse error" in await web.problem(FAILED)
        assert (web.range_queries, web.look().advice_pending, web.dispatcher.pid) == (3, False, None)


async def test_the_count_waits_for_history_again_once_an_outage_is_over(prometheus):
    async with leading(prometheus) as web:
        web.spec = spec_of("load +")
        await web.problem(FAILED)
        queries = web.range_queries
        web.run_pass(reading(READ))
        assert web.look().advice_pending
        # The next try comes with no wait. It fails too, as it may on a server that is only just back.
        await eventually(lambda: web.range_queries, queries + 1)
        await web.clock.advance(0)
        assert web.look().advice_pending


async def test_a_flapping_metric_does_not_hide_a_history_that_fails_by_itself(prometheus):
    async with leading(prometheus) as web:
        web.spec = spec_of("load +")
        await web.problem(reading(READ))
        web.run_pass(FAILED)
        web.run_pass(reading(READ))
        assert web.look().advice_problem


async def test_a_clock_that_is_put_back_leaves_no_advice_from_the_future(prometheus):
    async with leading(prometheus) as web:
        await web.load()
        web.clock.now = lambda: web.clock.time - 3600
        await web.clock.advance(60)
        await web.has_advice()


async def test_capacity_advice_for_an_active_forecast_does_not_outlast_it(prometheus):
    def tuned(mode):
        fields = scaler_spec(capacity_metric("load", "10"), forecast={"mode": mode})
        return AutoscalerSpec.model_validate(fields)

    async with leading(prometheus) as web:
        web.spec = tuned("Active")
        await web.load()
        web.spec = tuned("Observe")
        assert (web.look().advice, web.look().advice_pending) == ([None], True)
        assert await web.minute(reading(READ)) == [READ]
        web.spec = tuned("Active")
        assert not web.look().advice_pending

        web.run_pass()
        await web.clock.advance(web.look().advice[0].time + LAPSE_SECONDS - 1 - web.clock.now())
        assert web.look().advice_pending  # or it could lapse in mid-pass, with no hold


async def test_history_waits_for_its_budget_and_takes_no_slot_from_a_pass(prometheus, clock):
    clock.time = START
    endpoint = Endpoint(parse_urls(prometheus.url), Access(concurrency=1))
    async with connect(endpoint, clock, PrometheusMetrics(CollectorRegistry())) as client:
        paced = client.lane(1, Budget(clock, 1, burst_seconds=0))
        async with client._slots:
            first, second = (
                asyncio.create_task(paced.undecoded_range("load", START, START, 60)) for _ in range(2)
            )
            assert (await first).items
        assert (await client.instant("1")).items
        assert not second.done()
        await clock.advance(1)
        assert (await second).items


async def test_the_newest_need_goes_first_and_one_that_gives_up_loses_no_turn():
    turns, order = Turns(1), []

    async def need(since):
        async with turns.take(since):
            order.append(since)

    async with turns.take(0):
        waiting = {since: asyncio.create_task(need(since)) for since in (2, 4, 1, 3)}
        await asyncio.sleep(0)
        waiting[3].cancel()
    waiting[4].cancel()  # just as it is given its turn
    await asyncio.wait(waiting.values())
    assert order == [2, 1]


async def test_the_service_does_not_import_numpy():
    program = "import sys, trimtab.service, trimtab.scaler_wiring; print('numpy' in sys.modules)"
    assert await run(sys.executable, "-c", program) == (0, "False\n", "")
