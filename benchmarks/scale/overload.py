"""The adapter, asked for more than it can answer."""

import asyncio
import itertools
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import aiohttp

from benchmarks.etcd import for_each
from benchmarks.measuring import Scoreboard, family_mib
from benchmarks.scale.cluster import Cluster
from benchmarks.scale.service import PERIOD, serving
from benchmarks.scale.traffic import hpa_requests
from trimtab.sandbox.install import Service
from trimtab.sandbox.processes import LOOPBACK
from trimtab_core.certificates import new_client_certificate
from trimtab_core.tls import client_context

_CLIENTS = 800
_SECONDS = 15
_PROBE_TIMEOUT_MS = 1000
"""The kubelet's default."""


async def run(board: Scoreboard, cluster: Cluster) -> None:
    async with serving(cluster, "main") as trimtab:
        main = trimtab.services["main"]
        async with _clients(cluster, main) as clients:
            await for_each(clients, partial(_ask, path="/healthz"))
            async with trimtab.probed("main") as flooded, trimtab.timing_passes() as timing:
                per_second = await _flood(cluster, clients)
        async with hpa_requests(cluster) as afterwards:
            await asyncio.sleep(PERIOD)
        async with _clients(cluster, main) as clients, trimtab.probed("main") as stormed:
            await asyncio.gather(*(_ask(client, "/healthz") for client in clients))
        board.bound("overload_peak_mib", family_mib(main.process), under=None)
    board.floor("overload_served_per_s", per_second.pop(200, 0), at_least=1)
    board.floor("overload_shed_per_s", per_second.pop(429, 0), at_least=1)
    board.bound("overload_other_answers_per_s", sum(per_second.values()), under=0.01)
    board.bound("overload_replicas_period_s", timing["period"], under=1.5 * PERIOD)
    board.bound("overload_failed_afterwards", afterwards.failed + afterwards.late, under=1)
    for name, probes in ("overload", flooded), ("handshakes", stormed):
        board.bound(f"{name}_stall_ms", probes["main"]["stall_ms"], under=None)
        board.bound(f"{name}_slowest_probe_ms", probes["main"]["slowest_ms"], under=_PROBE_TIMEOUT_MS)


async def _flood(cluster: Cluster, clients: Sequence[aiohttp.ClientSession]) -> dict[int, float]:
    """Each asks for a whole namespace's pods, with a selector that is never repeated."""
    answers: Counter[int] = Counter()
    numbers, started = itertools.count(), time.monotonic()

    async def keep_asking(client: aiohttp.ClientSession) -> None:
        while time.monotonic() < started + _SECONDS:
            number = next(numbers)
            path = cluster.workloads[number % len(cluster.workloads)].metric_path.partition("?")[0]
            answers[await _ask(client, f"{path}?labelSelector=run!%3D{number}")] += 1

    await asyncio.gather(*map(keep_asking, clients))
    return {status: count / (time.monotonic() - started) for status, count in answers.items()}


async def _ask(client: aiohttp.ClientSession, path: str) -> int:
    """The status, or 0 for no answer."""
    try:
        async with client.get(path) as response:
            await response.read()
    except aiohttp.ClientError:
        return 0
    await asyncio.sleep(int(response.headers.get("Retry-After", 0)))  # as client-go does
    return response.status


@asynccontextmanager
async def _clients(cluster: Cluster, adapter: Service) -> AsyncIterator[list[aiohttp.ClientSession]]:
    """Each makes a connection of its own when it first asks."""
    url, tls = f"https://{LOOPBACK}:{adapter.secure_port}", _administrator(cluster)
    async with AsyncExitStack() as stack:
        connectors = (aiohttp.TCPConnector(ssl=tls, keepalive_timeout=100) for _ in range(_CLIENTS))
        yield [await stack.enter_async_context(aiohttp.ClientSession(url, connector=c)) for c in connectors]


def _administrator(cluster: Cluster) -> ssl.SSLContext:
    authority = cluster.sandbox.control_plane.authority
    context = client_context(authority=authority.certificate_pem)
    identity = new_client_certificate(authority, "flood", ["system:masters"])
    context.load_cert_chain(*identity.save(cluster.sandbox.processes.directory, "flood"))
    return context
