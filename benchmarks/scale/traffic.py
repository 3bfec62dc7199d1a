"""What a live cluster keeps asking of trimtab: HPAs' requests, and new pods."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from benchmarks.fleet import Workload
from benchmarks.scale.cluster import Cluster
from trimtab.sandbox.admin import Manifest
from trimtab_core.kube.client import KubeError

HPA_PERIOD = 15
POD_LIFE_SECONDS = 3600
_HPA_WORKERS = 16


@dataclass
class Requests:
    seconds: list[float] = field(default_factory=list)
    """From when each was due, so with its wait for a worker."""
    failed: int = 0

    @property
    def late(self) -> int:
        return sum(seconds > HPA_PERIOD for seconds in self.seconds)

    @property
    def p99_ms(self) -> float:
        return 1000 * sorted(self.seconds)[int(0.99 * len(self.seconds))]


@asynccontextmanager
async def hpa_requests(cluster: Cluster) -> AsyncIterator[Requests]:
    """Each workload's metric, once in the HPA's period, through the aggregator.

    As in the HPA controller, a workload that is still in the queue is not put in it again. So slow answers
    show as fewer requests and as `late` ones, and the caller must judge one of the two.
    """
    kube, requests = cluster.sandbox.admin.kube.lane(_HPA_WORKERS), Requests()
    workloads, workers = itertools.cycle(cluster.workloads), asyncio.Semaphore(_HPA_WORKERS)
    queued: set[str] = set()

    async def ask(each: Workload) -> None:
        if each.name in queued:
            return
        queued.add(each.name)
        started = time.monotonic()
        try:
            async with workers, asyncio.timeout(HPA_PERIOD):
                items = (await kube.get(each.metric_path, Manifest))["items"]
        except (KubeError, TimeoutError):
            items = []
        queued.remove(each.name)
        requests.seconds.append(time.monotonic() - started)
        names = (item["describedObject"]["name"] for item in items)
        requests.failed += {name.rpartition("-")[0] for name in names} != {f"{each.name}-{each.revision}"}

    async with _at_a_rate(len(cluster.workloads) / HPA_PERIOD, lambda: ask(next(workloads))):
        yield requests


@asynccontextmanager
async def turnover(cluster: Cluster) -> AsyncIterator[None]:
    async with _at_a_rate(cluster.pods / POD_LIFE_SECONDS, cluster.replace_a_pod):
        yield


@asynccontextmanager
async def _at_a_rate(per_second: float, work: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Work begins on time, whether or not the last has ended. On exit, what has begun is finished."""

    async def begin_each() -> None:
        started = time.monotonic()
        for number in itertools.count():
            await asyncio.sleep(started + number / per_second - time.monotonic())
            tasks.create_task(work())

    async with asyncio.TaskGroup() as tasks:
        beginning = tasks.create_task(begin_each())
        yield
        beginning.cancel()
