"""One request's way through the adapter: read it, admit it, route it, encode the answer."""

import ssl
from collections.abc import Awaitable, Callable, Mapping
from functools import cache

import msgspec
import structlog
from aiohttp import web
from multidict import MultiMapping
from prometheus_client import CollectorRegistry, Histogram

from trimtab_adapter.api.about import About
from trimtab_adapter.api.calls import Call, parse_call
from trimtab_adapter.api.groups import VERSIONS
from trimtab_adapter.api.replies import Reply, Served
from trimtab_adapter.api.status import MethodNotAllowed, NotFound, failure
from trimtab_adapter.auth.gate import Gate, Unauthorized
from trimtab_adapter.auth.tls import ServingTls
from trimtab_adapter.seats import Seats
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.expiring import ExpiringCache
from trimtab_core.kube.metrics_apis import SERVER_NAME
from trimtab_core.prometheus.metrics import cache_lookups

log = structlog.get_logger()

_KEPT_REPLIES = 2048
_MAX_KEPT_BYTES = 16_384


class ApiServer:
    def __init__(
        self,
        groups: Mapping[str, Callable[[Call, str], Awaitable[Served]]],
        about: About,
        *,
        inputs_version: Callable[[], object],
        gate: Gate,
        tls: ServingTls,
        seats: Seats,
        clock: Clock,
        registry: CollectorRegistry,
    ) -> None:
        """`inputs_version` changes with the rules or the objects, and so ends the reuse of encoded
        replies."""
        self._groups = groups
        self._about = about
        self._inputs_version = inputs_version
        self._gate = gate
        self._tls = tls
        self._seats = seats
        self._clock = clock
        self._kept: ExpiringCache[tuple[str, str], tuple[object, Reply]] = ExpiringCache(
            clock, capacity=_KEPT_REPLIES
        )
        duration = Histogram(
            "trimtab_adapter_request_duration_seconds",
            "Length of requests to the metrics APIs.",
            ["group", "code"],
            buckets=(0.001, 0.0025, *Histogram.DEFAULT_BUCKETS),  # a kept reply takes far less than 5 ms
            registry=registry,
        )
        self._duration = cache(duration.labels)
        self._hits = cache_lookups(registry).hit

    async def handle(self, request: web.BaseRequest) -> web.Response:
        reply = await self.respond(
            request.method, request.raw_path, request.headers, request.get_extra_info("ssl_object")
        )
        headers = (("Server", SERVER_NAME), ("Content-Type", reply.content_type), *reply.headers)
        return web.Response(status=reply.status, body=reply.body, headers=headers)

    async def respond(
        self, method: str, target: str, headers: MultiMapping[str], connection: ssl.SSLObject | None
    ) -> Reply:
        started, group = self._clock.monotonic(), ""
        try:
            call = parse_call(target)
            group = call.access.group if call.access.group in VERSIONS else ""
            if connection is None:
                raise Unauthorized("the connection has closed")
            await self._gate.admit(self._tls.peer(connection), headers, call.access)
            if method not in ("GET", "HEAD") or call.access.verb == "watch":
                raise MethodNotAllowed("metrics can be read, but not written or watched")
            if call.access.path:
                reply = self._about.serve(call.access.path, headers, pretty=call.is_pretty)
            else:
                reply = await self._metrics(target, call, headers.get("Accept", ""))
        except TrimtabError as error:
            reply = failure(error)
        except Exception:
            log.exception("request failed", path=target.partition("?")[0])
            reply = failure(TrimtabError("internal error; see trimtab's log"))
        self._duration(group, reply.status).observe(self._clock.monotonic() - started)
        return reply

    async def _metrics(self, target: str, call: Call, accept: str) -> Reply:
        if kept := self._kept_reply(target, accept):
            return kept
        access = call.access
        if access.version not in VERSIONS.get(access.group, ()):
            raise NotFound
        async with self._seats.seat((access.group, call.metric.lower())):
            # Another may have made it while this one waited.
            return self._kept_reply(target, accept) or await self._new_reply(target, call, accept)

    def _kept_reply(self, target: str, accept: str) -> Reply | None:
        kept = self._kept.get((target, accept))
        if kept is None or kept[0] != self._inputs_version():
            return None
        self._hits.inc()
        return kept[1]

    async def _new_reply(self, target: str, call: Call, accept: str) -> Reply:
        inputs = self._inputs_version()
        served = await self._groups[call.access.group](call, accept)
        body = msgspec.json.encode(served.document)
        reply = Reply(200, msgspec.json.format(body) if call.is_pretty else body, headers=served.headers)
        if len(reply.body) + len(target) + len(accept) <= _MAX_KEPT_BYTES:
            self._kept.put((target, accept), (inputs, reply), served.expires - self._clock.monotonic())
        return reply
