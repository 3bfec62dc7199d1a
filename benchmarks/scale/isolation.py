"""The other Autoscalers, beside one whose query is never answered and one whose answer is huge."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp
from aiohttp import web

from benchmarks.measuring import Scoreboard, family_mib
from benchmarks.scale.cluster import Cluster
from benchmarks.scale.service import PERIOD, Trimtab, serving
from benchmarks.scale.traffic import hpa_requests
from tests.harness.specs import autoscaler, query_metric, scaler_spec
from trimtab.sandbox.manifests import workload
from trimtab.sandbox.processes import LOOPBACK
from trimtab_core.serving import listen

_SLOW, _HUGE = _CULPRITS = "unanswered", "enormous"
_HUGE_SERIES = 1_000_000
_SECONDS = 40
_MOST_ADDED_MIB = 100


async def run(board: Scoreboard, cluster: Cluster) -> None:
    asked: Counter[str] = Counter()
    async with (
        _troubled(cluster.sandbox.prometheus.url, asked) as url,
        serving(cluster, "main", prometheus_url=url) as trimtab,
        hpa_requests(cluster) as requests,
    ):
        process, harmed = trimtab.services["main"].process, set()
        await asyncio.sleep(2 * PERIOD)
        before = family_mib(process)
        async with _culprits(cluster), trimtab.probed("main") as probes, trimtab.timing_passes() as timing:
            for _ in range(_SECONDS // PERIOD):
                await asyncio.sleep(PERIOD)
                harmed |= await _failing(trimtab)
        added = family_mib(process) - before
    board.floor("isolation_culprits_asked", len(asked), at_least=len(_CULPRITS))
    board.floor("isolation_culprits_failing", len(harmed.intersection(_CULPRITS)), at_least=len(_CULPRITS))
    board.bound("isolation_others_failing", len(harmed.difference(_CULPRITS)), under=1)
    board.bound("isolation_replicas_period_s", timing["period"], under=1.05 * PERIOD)
    board.bound("isolation_failed_requests", requests.failed + requests.late, under=1)
    board.bound("isolation_hpa_p99_ms", requests.p99_ms, under=None)
    board.bound("isolation_stall_ms", probes["main"]["stall_ms"], under=250)
    board.bound("isolation_added_mib", added, under=_MOST_ADDED_MIB)


@asynccontextmanager
async def _culprits(cluster: Cluster) -> AsyncIterator[None]:
    """One query of each is shaped like its neighbours', so that it may be batched with them."""
    namespace = cluster.workloads[0].namespace
    for name in _CULPRITS:
        alike = f'sum(rate(http_requests_total{{namespace="{namespace}",service="{name}"}}[1m]))'
        metrics = (query_metric(query, average="1") for query in (alike, f"{name}_total"))
        await cluster.sandbox.admin.apply(
            workload(namespace, name, 1), autoscaler(namespace, name, scaler_spec(*metrics, target=name))
        )
    yield
    for name in _CULPRITS:
        await cluster.sandbox.admin.delete("autoscalers", namespace, name)


async def _failing(trimtab: Trimtab) -> set[str]:
    samples = (await trimtab.page("main")).samples("trimtab_autoscaler_source_failing")
    return {each.labels["autoscaler"] for each in samples if each.value}


@asynccontextmanager
async def _troubled(prometheus_url: str, asked: Counter[str]) -> AsyncIterator[str]:
    """A proxy that makes the trouble itself. Were Prometheus to, it would take the cores from everything."""
    closing = asyncio.Event()

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        body = await request.read()
        culprit = next((name for name in _CULPRITS if name in request.path_qs + body.decode()), None)
        if culprit:
            asked[culprit] += 1
        if culprit == _HUGE:
            return await _huge_answer(request)
        if culprit == _SLOW:
            await closing.wait()
        headers = {"Content-Type": request.content_type}
        async with session.request(request.method, request.rel_url, data=body, headers=headers) as answer:
            return web.Response(
                status=answer.status, body=await answer.read(), content_type=answer.content_type
            )

    async with aiohttp.ClientSession(prometheus_url) as session, listen(handle, LOOPBACK, 0) as port:
        yield f"http://{LOOPBACK}:{port}"
        closing.set()


async def _huge_answer(request: web.BaseRequest) -> web.StreamResponse:
    response, sample = web.StreamResponse(), b'{"metric":{"id":"%d"},"value":[1,"1"]}'
    response.content_type = "application/json"
    with suppress(ConnectionError):  # trimtab has seen enough
        await response.prepare(request)
        await response.write(b'{"status":"success","data":{"resultType":"vector","result":[' + sample % -1)
        for first in range(0, _HUGE_SERIES, 1000):
            await response.write(b"".join(b"," + sample % number for number in range(first, first + 1000)))
            await asyncio.sleep(0)
        await response.write_eof(b"]}}")
    return response
