"""Calls to Prometheus. They never raise: a failure is one of the outcomes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlencode

import aiohttp
import msgspec
from prometheus_client import CollectorRegistry, Histogram
from yarl import URL

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.http_errors import cause_of
from trimtab_core.prometheus.answers import Answer, History, Labels, Outcome, Sample
from trimtab_core.prometheus.replies import read_histories, read_names, read_reply, read_samples, read_series

T = TypeVar("T")

MAX_ANSWER_BYTES = 64 * 1024 * 1024
_MAX_GET_LENGTH = 2000  # proxies answer long URLs with 414


@dataclass(frozen=True, slots=True)
class Limits:
    timeout_seconds: float = 10.0
    """For the whole call, its wait in the queue included."""
    concurrency: int = 16


def parse_url(text: str) -> URL:
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise TrimtabError("the Prometheus URL needs a scheme and a host, as in http://prometheus:9090")
    return url


class PrometheusClient:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: URL,
        limits: Limits,
        clock: Clock,
        registry: CollectorRegistry,
    ) -> None:
        self._session = session
        self._url = url
        self._limits = limits
        self._clock = clock
        self._slots = asyncio.Semaphore(limits.concurrency)
        self._duration = Histogram(
            "trimtab_prometheus_request_duration_seconds",
            "Length of calls to Prometheus.",
            ["call", "outcome"],
            registry=registry,
        )

    async def instant(self, query: str) -> Answer[Sample]:
        """Evaluated at the server's own time, so that our clock being off cannot empty a window."""
        return await self._call("query", {"query": query}, read_samples)

    async def range(self, query: str, start: float, end: float, step: float) -> Answer[History]:
        params = {"query": query, "start": f"{start:.3f}", "end": f"{end:.3f}", "step": f"{step:g}"}
        return await self._call("query_range", params, read_histories)

    async def series(self, selector: str, since: float, keep: Callable[[Labels], T]) -> Answer[T]:
        """The distinct results of `keep` over the matching series."""
        params = {"match[]": selector, "start": f"{since:.3f}"}
        return await self._call("series", params, lambda data: read_series(data, keep))

    async def metric_names(self, since: float) -> Answer[str]:
        return await self._call("label/__name__/values", {"start": f"{since:.3f}"}, read_names)

    async def _call(
        self, route: str, params: Mapping[str, str], read_data: Callable[[msgspec.Raw], Sequence[T]]
    ) -> Answer[T]:
        started = self._clock.monotonic()
        server = self._url.origin()  # without the credentials that the URL may hold
        try:
            async with asyncio.timeout(self._limits.timeout_seconds), self._slots:
                answer = read_reply(*await self._fetch(route, params), read_data)
        except TimeoutError:
            problem = f"Prometheus at {server} gave no answer in {self._limits.timeout_seconds:g} s"
            answer = Answer(Outcome.FAILED, problem=problem)
        except aiohttp.ClientError as error:
            answer = Answer(Outcome.FAILED, problem=f"cannot reach Prometheus at {server}: {cause_of(error)}")
        except TrimtabError as error:
            answer = Answer(Outcome.FAILED, problem=str(error))
        self._duration.labels(route.partition("/")[0], answer.outcome).observe(
            self._clock.monotonic() - started
        )
        return answer

    async def _fetch(self, route: str, params: Mapping[str, str]) -> tuple[int, bytes]:
        url = self._url.with_path(f"{self._url.path.rstrip('/')}/api/v1/{route}", keep_query=True)
        if len(urlencode(params)) > _MAX_GET_LENGTH:
            request = self._session.post(url, data=params)
        else:
            request = self._session.get(url.extend_query(params))
        async with request as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MAX_ANSWER_BYTES:
                    raise TrimtabError(
                        f"Prometheus's answer is over {MAX_ANSWER_BYTES >> 20} MiB. Narrow the query"
                    )
            return response.status, bytes(body)


@asynccontextmanager
async def connect(
    url: URL, limits: Limits, clock: Clock, registry: CollectorRegistry
) -> AsyncIterator[PrometheusClient]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), headers={"User-Agent": "trimtab"}
    ) as session:
        yield PrometheusClient(session, url, limits, clock, registry)
