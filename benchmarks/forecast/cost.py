"""What forecasting costs for many workloads: the real advisor, worker and decision, on a real Prometheus.

Passes are simulated, with no cluster. What the same passes cost without a forecast is taken off.
"""

import asyncio
import gc
import math
import random
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import uvloop
from prometheus_client import CollectorRegistry

from benchmarks.measuring import Scoreboard, scrape
from tests.harness.backfill import DAY, prometheus_with_past
from tests.harness.specs import scaler_spec
from trimtab.settings import ReplicaSettings
from trimtab_core.budget import Budget
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.objects import Metadata
from trimtab_core.kube.scale import Scale
from trimtab_core.prometheus.access import Access, parse_urls
from trimtab_core.prometheus.client import Endpoint, connect
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.tasks import background
from trimtab_scaler.forecast.advice import BACKTEST_SECONDS, HISTORY_SECONDS
from trimtab_scaler.forecast.advisor import Advisor, Counsel
from trimtab_scaler.forecast.dispatcher import Dispatcher
from trimtab_scaler.forecast.feed import Supplies
from trimtab_scaler.forecast.past import Past
from trimtab_scaler.replicas.decide import decide
from trimtab_scaler.replicas.demand import demand_for
from trimtab_scaler.replicas.memory import Memory
from trimtab_scaler.replicas.observation import Evidence, Observation, Reading, Sample
from trimtab_scaler.replicas.queries import Queries
from trimtab_scaler.replicas.rules import Defaults
from trimtab_scaler.resources.autoscaler import AutoscalerSpec

WORKLOADS = 1000
SHAPES = 10
PERIOD = 2
SLICES = 100
BASELINE_SECONDS = 20
STEADY_SECONDS = 60
TARGETS = {"forecast_cores": 0.1, "forecast_mib": 200}


def load(shape: int, moment: float) -> float:
    """A daily wave with noise, between about 5 and 50 pods' worth."""
    minute = int(moment // 60)
    wave = 2750 + 2250 * math.sin(2 * math.pi * (minute * 60 / DAY + shape / SHAPES))
    return round(wave * random.Random(minute * SHAPES + shape).gauss(1, 0.01 * (1 + shape)), 3)


class Workload:
    def __init__(self, number: int, advisor: Advisor, *, learns: bool) -> None:
        self.shape = number % SHAPES
        target = {"type": "Capacity" if learns else "AverageValue", "averageValue": "100"}
        query = f'sum(load{{shape="{self.shape}",workload!="{number}"}})'
        metric = {"type": "Prometheus", "prometheus": {"query": query, "target": target}}
        self.spec = AutoscalerSpec.model_validate(scaler_spec(metric, forecast={} if learns else None))
        self.scale = cast(Scale, SimpleNamespace(metadata=Metadata(namespace="shop", uid=str(number))))
        self.counsel, self.memory, self.replicas = Counsel(advisor, None), Memory(), 10
        self.is_advised = False
        self.problem = ""

    def run_pass(self, reading: Reading, now: float) -> None:
        seen = Observation(self.replicas, self.replicas, readings=[reading])
        seen = self.counsel.advised(self.spec, self.scale, seen, now)
        decision = decide(self.spec, seen, self.memory, now)
        self.counsel.offer(self.scale, seen, now)
        self.memory, self.replicas = decision.memory_once_written, decision.desired
        advice = seen.advice[0] if seen.advice else None
        self.is_advised = bool(advice and advice.forecast and not seen.advice_pending)
        self.problem = seen.advice_problem


class Passes:
    """Spread over the period, like the service's. Each slice's lateness is a stall of the event loop."""

    def __init__(self, workloads: list[Workload]) -> None:
        self.workloads = workloads
        self.stall_seconds = self.busy_seconds = 0.0
        self._readings: dict[int, list[Reading]] = {}

    async def run(self) -> None:
        due = time.monotonic()
        while True:
            for first in range(SLICES):
                now = time.time()
                readings = self._readings_at(now)
                for workload in self.workloads[first::SLICES]:
                    workload.run_pass(readings[workload.shape], now)
                due += PERIOD / SLICES
                slept, cpu = time.monotonic(), time.thread_time()
                await asyncio.sleep(due - slept)
                self.stall_seconds = max(self.stall_seconds, time.monotonic() - max(due, slept))
                self.busy_seconds = max(self.busy_seconds, time.thread_time() - cpu)

    def _readings_at(self, now: float) -> list[Reading]:
        if (minute := int(now // 60)) not in self._readings:
            totals = (round(load(shape, now) * 1000) for shape in range(SHAPES))
            self._readings = {minute: [Reading({"": Sample(t)}, evidence=Evidence(str)) for t in totals]}
        return self._readings[minute]

    async def until_advised(self) -> None:
        while not all(workload.is_advised for workload in self.workloads):
            if problem := next((w.problem for w in self.workloads if w.problem), None):
                raise TrimtabError(problem)
            await asyncio.sleep(0.5)


def _mib(pid: int | str, field: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def _cpu_of(pid: int) -> float:
    return time.clock_gettime((~pid << 3) | 2)


async def _cores(seconds: float, *clocks: Callable[[], float]) -> list[float]:
    before = [clock() for clock in clocks]
    await asyncio.sleep(seconds)
    return [(clock() - then) / seconds for clock, then in zip(clocks, before, strict=True)]


@asynccontextmanager
async def _advising(url: str) -> AsyncIterator[tuple[Advisor, Dispatcher]]:
    clock, nothing = Clock(), cast(Any, None)
    endpoint = Endpoint(parse_urls(url), Access())
    async with connect(endpoint, clock, PrometheusMetrics(CollectorRegistry())) as client:
        dispatcher, budget = (
            Dispatcher(clock),
            Budget(clock, ReplicaSettings().history_budget, burst_seconds=0),
        )
        find_demand = partial(demand_for, queries=Queries({None: nothing}, None, None), reader=nothing)
        supplies = Supplies(find_demand, {None: Past(client, budget)}, dispatcher, Defaults(), clock)
        advisor = Advisor(supplies, lambda _: [])
        async with advisor.running():
            yield advisor, dispatcher


async def _figures(url: str, count: int) -> dict[str, float]:
    range_queries = partial(scrape, url, "prometheus_http_requests_total", handler="/api/v1/query_range")
    async with _advising(url) as (advisor, dispatcher):
        gc.freeze()  # both as in the service
        gc.set_threshold(50_000)
        passes = Passes([Workload(number, advisor, learns=False) for number in range(count)])
        async with background(passes.run()):
            (baseline_cores,) = await _cores(BASELINE_SECONDS, time.process_time)
        baseline_mib, baseline_stall = _mib("self", "VmRSS"), passes.stall_seconds

        passes.workloads.clear()
        passes = Passes([Workload(number, advisor, learns=True) for number in range(count)])
        async with background(passes.run()):
            started = time.monotonic()
            await passes.until_advised()
            load_seconds, load_queries = time.monotonic() - started, await range_queries()
            worker = dispatcher.pid
            assert worker is not None
            load_cpu = _cpu_of(worker)
            await asyncio.sleep(60)  # the last to load may have a minute to catch up on
            settled_queries = await range_queries()
            own, learning = await _cores(STEADY_SECONDS, time.process_time, partial(_cpu_of, worker))
            steady_queries = await range_queries() - settled_queries
        if dispatcher.pid != worker or not all(workload.is_advised for workload in passes.workloads):
            raise TrimtabError("some workloads lost their advice")
        # A load is one backtest and more, so this overstates them.
        backtests = load_cpu / BACKTEST_SECONDS
        return {
            "forecast_cores": own - baseline_cores + learning + backtests,
            "forecast_service_cores": own - baseline_cores,
            "forecast_minutes_cores": learning,
            "forecast_backtests_cores": backtests,
            "forecast_mib": _mib("self", "VmHWM") - baseline_mib + _mib(worker, "VmHWM"),
            "forecast_worker_mib": _mib(worker, "VmHWM"),
            "load_seconds": load_seconds,
            "load_worker_cores": load_cpu / load_seconds,
            "load_range_queries_a_second": load_queries / load_seconds,
            "steady_range_queries": steady_queries,
            "longest_stall_ms": passes.stall_seconds * 1000,
            "longest_stall_without_forecast_ms": baseline_stall * 1000,
            "most_cpu_between_passes_ms": passes.busy_seconds * 1000,
        }


def _in_own_process(url: str, count: int) -> dict[str, float]:
    return uvloop.run(_figures(url, count))


async def measure(board: Scoreboard, workloads: int = WORKLOADS) -> None:
    """It takes about 10 minutes, in a new process, so that the caller's memory does not count."""
    past = {f'load{{shape="{shape}"}}': partial(load, shape) for shape in range(SHAPES)}
    # The past runs on for an hour, in place of a target to scrape.
    end, days = time.time() + 3600, HISTORY_SECONDS / DAY + 0.1
    async with prometheus_with_past(past, days=days, end=end) as prometheus:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            figures = await asyncio.wrap_future(pool.submit(_in_own_process, prometheus.url, workloads))
    for name, figure in figures.items():
        board.bound(name, figure, under=TARGETS.get(name))
