"""Calls to Prometheus. They never raise: a failure is one of the outcomes."""

import asyncio
import copy
import math
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import aiohttp
import msgspec
import structlog
from yarl import URL

from trimtab_core.budget import Budget
from trimtab_core.clock import Clock
from trimtab_core.credentials import Credentials, Identify, Identity
from trimtab_core.errors import TrimtabError
from trimtab_core.http_errors import cause_of
from trimtab_core.prometheus.access import Access
from trimtab_core.prometheus.answers import Answer, History, Labels, Outcome, Rule, Sample
from trimtab_core.prometheus.bodies import HELD_MEBIBYTES, ReadBody, TooLarge, read_thinned, read_whole
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.prometheus.replies import (
    read_history,
    read_names,
    read_reply,
    read_rules,
    read_sample,
    read_samples,
    read_series,
    split_histories,
    split_vector,
    unusable,
)
from trimtab_core.prometheus.sigv4 import Signer
from trimtab_core.prometheus.transport import Server

T = TypeVar("T")

log = structlog.get_logger()

_read_instant = partial(read_whole, mebibytes=32, max_series=100_000)
_BYTES_A_TURN = 512 * 1024


@dataclass(frozen=True, slots=True)
class Endpoint:
    urls: Sequence[URL]
    """Replicas of one another, the preferred one first."""
    access: Access
    identify: Identify | None = None
    """Credentials from elsewhere, such as a kubeconfig, for whatever `access` does not give."""


class PrometheusClient:
    def __init__(
        self, servers: Sequence[Server], access: Access, clock: Clock, metrics: PrometheusMetrics
    ) -> None:
        self._servers = list(servers)
        self._timeout_seconds = access.timeout
        self._clock = clock
        self._slots = asyncio.Semaphore(access.concurrency)
        self._duration = metrics.duration
        self._range_budget: Budget | None = None
        self._last_to_answer = self._servers[0]
        self.switched_at = -math.inf
        """When an answer last came from another server than the one before it, on the monotonic clock."""

    def lane(self, concurrency: int, range_budget: Budget) -> "PrometheusClient":
        """The same connections with a queue and a failover of their own, so that long range queries hold up
        nothing else."""
        lane = copy.copy(self)
        lane._servers = list(self._servers)
        lane._slots = asyncio.Semaphore(concurrency)
        lane._range_budget = range_budget
        return lane

    async def instant(self, query: str) -> Answer[Sample]:
        """Evaluated at the server's own time, so that our clock being off cannot empty a window."""
        answer = await self._call("query", {"query": query}, _samples_unless_many, _read_instant)
        if answer.items and isinstance(answer.items[0], msgspec.Raw):
            return await _decoded_in_turns(answer, read_sample)
        return answer

    async def undecoded(self, query: str) -> Answer[bytes]:
        """An instant query's `data`, for `read_samples` to decode where that cannot stall the loop."""
        return await self._call("query", {"query": query}, lambda data: [bytes(data)])

    async def raw(self, range_selector: str) -> Answer[History]:
        """The stored samples, with their own timestamps, for a selector such as `up[5m]`."""
        answer = await self._call("query", {"query": range_selector}, split_histories)
        return await _decoded_in_turns(answer, read_history)

    async def rules(self) -> Answer[Rule]:
        return await self._call("rules", {}, read_rules)

    async def undecoded_range(self, query: str, start: float, end: float, step: float) -> Answer[msgspec.Raw]:
        """Each series, undecoded. `ranges.py` decodes them, and reads a range of any length."""
        if self._range_budget:
            await self._range_budget.take()
        params = {"query": query, "start": f"{start:.3f}", "end": f"{end:.3f}", "step": f"{step:.12g}"}
        return await self._call("query_range", params, split_histories)

    async def series(self, selector: str, since: float, keep: Callable[[Labels], T]) -> Answer[T]:
        """The distinct results of `keep` over the matching series."""
        params = {"match[]": selector, "start": f"{since:.3f}"}
        return await self._call(
            "series", params, partial(read_series, keep=keep), partial(read_thinned, keep=keep)
        )

    async def metric_names(self, since: float) -> Answer[str]:
        return await self._call("label/__name__/values", {"start": f"{since:.3f}"}, read_names)

    async def _call(
        self,
        route: str,
        params: Mapping[str, str],
        read_data: Callable[[msgspec.Raw], Sequence[T]],
        read_body: ReadBody = read_whole,
    ) -> Answer[T]:
        started = self._clock.monotonic()
        faults: list[Answer[T]] = []
        for server in list(self._servers):
            answer, is_final = await self._attempt(server, route, params, read_data, read_body)
            if not answer.problem and server is not self._last_to_answer:
                self._last_to_answer, self.switched_at = server, self._clock.monotonic()
            if is_final:
                # Stay with it. One that has just come back has a gap in its data, and reads low.
                if faults and server is not self._servers[0]:
                    log.warning("failed over", to=server.name, error=faults[0].problem)
                    self._servers.sort(key=lambda other: other is not server)
                break
            faults.append(answer)
        else:
            failed: Answer[T] = Answer(
                Outcome.FAILED, problem="; ".join(dict.fromkeys(f.problem for f in faults))
            )
            answer = next((fault for fault in faults if fault.outcome is Outcome.PARTIAL), failed)
        self._duration.labels(route.partition("/")[0], answer.outcome).observe(
            self._clock.monotonic() - started
        )
        return answer

    async def _attempt(
        self,
        server: Server,
        route: str,
        params: Mapping[str, str],
        read_data: Callable[[msgspec.Raw], Sequence[T]],
        read_body: ReadBody,
    ) -> tuple[Answer[T], bool]:
        """The answer, and whether another server would only say the same."""
        try:
            async with asyncio.timeout(self._timeout_seconds) as deadline, self._slots:
                status, body = await server.fetch(
                    route, params, lambda chunks: read_body(self._renewing(deadline, chunks))
                )
        except TimeoutError:
            problem = f"Prometheus at {server.name} gave no answer in {self._timeout_seconds:g} s"
        except aiohttp.ClientError as error:
            problem = f"cannot reach Prometheus at {server.name}: {cause_of(error)}"
        except TooLarge as error:
            return Answer(Outcome.FAILED, problem=str(error)), True
        except TrimtabError as error:
            problem = str(error)
        else:
            answer = read_reply(status, body, read_data)
            return answer, not answer.problem or status in (400, 422)
        return Answer(Outcome.FAILED, problem=problem), False

    async def _renewing(
        self, deadline: asyncio.Timeout, chunks: AsyncIterator[bytes]
    ) -> AsyncIterator[bytes]:
        """A listing that is several times the size of any other answer has as many times as long."""
        size = 0
        async for chunk in chunks:
            if (size := size + len(chunk)) > HELD_MEBIBYTES << 20 and not deadline.expired():
                size = 0
                deadline.reschedule(asyncio.get_running_loop().time() + self._timeout_seconds)
            yield chunk


def _samples_unless_many(data: msgspec.Raw) -> Sequence[Any]:
    return read_samples(data) if len(data) < 2 * _BYTES_A_TURN else split_vector(data)


async def _decoded_in_turns(answer: Answer[msgspec.Raw], decode: Callable[[msgspec.Raw], T]) -> Answer[T]:
    """Between turns the event loop runs, so that one large answer stalls nobody else."""
    items, size = [], 0
    for undecoded in answer.items:
        try:
            items.append(decode(undecoded))
        except (msgspec.DecodeError, ValueError) as error:
            return unusable(error)
        if (size := size + len(undecoded)) > _BYTES_A_TURN:
            size = 0
            await asyncio.sleep(0)
    return Answer(answer.outcome, items, answer.problem)


@asynccontextmanager
async def connect(
    endpoint: Endpoint, clock: Clock, metrics: PrometheusMetrics
) -> AsyncIterator[PrometheusClient]:
    access = endpoint.access

    async def identify() -> Identity:
        return access.identity(await endpoint.identify() if endpoint.identify else Identity())

    credentials = Credentials(identify, clock, verify=not access.tls.insecure_skip_verify)
    await credentials.current()  # a file that cannot be read fails here, not in every query
    signer = Signer(access.sigv4) if access.sigv4 else None
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
    ) as session:
        servers = [Server(session, url, access, credentials, signer) for url in endpoint.urls]
        yield PrometheusClient(servers, access, clock, metrics)
