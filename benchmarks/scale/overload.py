"""The adapter, asked for more than it can answer."""

import asyncio
import itertools
import ssl
import time
from collections import Counter

import aiohttp

from benchmarks.measuring import Scoreboard, family_mib
from benchmarks.scale.cluster import Cluster, open_cluster
from benchmarks.scale.service import PERIOD, serving
from benchmarks.scale.traffic import hpa_requests
from trimtab.sandbox.processes import LOOPBACK
from trimtab_core.certificates import new_client_certificate
from trimtab_core.tls import client_context

_CLIENTS = 800
_SECONDS = 15
_PROBE_TIMEOUT_MS = 1000
"""The kubelet's default."""


async def run(board: Scoreboard, workloads: int) -> None:
    async with open_cluster(workloads) as cluster, serving(cluster, "main") as trimtab:
        main = trimtab.services["main"]
        async with trimtab.probed("main") as probes, trimtab.timing_passes(workloads) as timing:
            answers = await _flood(cluster, f"https://{LOOPBACK}:{main.secure_port}")
        async with hpa_requests(cluster) as afterwards:
            await asyncio.sleep(PERIOD)
        board.bound("overload_peak_mib", family_mib(main.process), under=None)
    board.floor("overload_served_per_s", answers.pop(200, 0) / _SECONDS, at_least=1)
    board.floor("overload_shed_per_s", answers.pop(429, 0) / _SECONDS, at_least=1)
    board.bound("overload_other_answers", answers.total(), under=1)
    board.bound("overload_slowest_probe_ms", probes["main"]["slowest_ms"], under=_PROBE_TIMEOUT_MS)
    board.bound("overload_replicas_period_s", timing["period"], under=1.5 * PERIOD)
    board.bound("overload_failed_afterwards", afterwards.failed, under=1)


async def _flood(cluster: Cluster, url: str) -> Counter[int]:
    """Each asks for a whole namespace's pods, with a selector that is never repeated. 0 is for no answer."""
    answers: Counter[int] = Counter()
    numbers, end = itertools.count(), time.monotonic() + _SECONDS

    async def client() -> None:
        while time.monotonic() < end:
            number = next(numbers)
            path = cluster.workloads[number % len(cluster.workloads)].metric_path.partition("?")[0]
            try:
                async with session.get(url + path, params={"labelSelector": f"run!={number}"}) as response:
                    await response.read()
            except aiohttp.ClientError:
                answers[0] += 1
            else:
                answers[response.status] += 1
                await asyncio.sleep(int(response.headers.get("Retry-After", 0)))  # as client-go does

    connector = aiohttp.TCPConnector(limit=_CLIENTS, ssl=_administrator(cluster))
    async with aiohttp.ClientSession(connector=connector) as session:
        await asyncio.gather(*(client() for _ in range(_CLIENTS)))
    return answers


def _administrator(cluster: Cluster) -> ssl.SSLContext:
    authority = cluster.sandbox.control_plane.authority
    context = client_context(authority=authority.certificate_pem)
    identity = new_client_certificate(authority, "flood", ["system:masters"])
    context.load_cert_chain(*identity.save(cluster.sandbox.processes.directory, "flood"))
    return context
