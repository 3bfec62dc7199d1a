"""One request's way through the adapter: read it, admit it, route it, encode the answer."""

from collections.abc import Awaitable, Callable, Mapping

import msgspec
import structlog
from aiohttp import web
from prometheus_client import CollectorRegistry, Histogram

from trimtab_adapter.api.calls import Call, parse_call
from trimtab_adapter.api.discovery import describe
from trimtab_adapter.api.groups import VERSIONS
from trimtab_adapter.api.status import MethodNotAllowed, NotAcceptable, NotFound, failure
from trimtab_adapter.auth.gate import Gate, Unauthorized
from trimtab_adapter.auth.lookup import TrustLookup
from trimtab_adapter.auth.tls import ServingTls
from trimtab_adapter.rules.catalog import Catalog
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.metrics_apis import SERVER_NAME

log = structlog.get_logger()

_JSON = {"Server": SERVER_NAME, "Content-Type": "application/json"}


class ApiServer:
    def __init__(
        self,
        groups: Mapping[str, Callable[[Call], Awaitable[object]]],
        catalog: Catalog,
        *,
        gate: Gate,
        tls: ServingTls,
        lookup: TrustLookup,
        clock: Clock,
        registry: CollectorRegistry,
    ) -> None:
        self._groups = groups
        self._catalog = catalog
        self._gate = gate
        self._tls = tls
        self._lookup = lookup
        self._clock = clock
        self._duration = Histogram(
            "trimtab_adapter_request_duration_seconds",
            "Length of requests to the metrics APIs.",
            ["group", "code"],
            registry=registry,
        )

    async def handle(self, request: web.BaseRequest) -> web.Response:
        started, group = self._clock.monotonic(), ""
        try:
            call = parse_call(request.raw_path)
            group = call.access.group if call.access.group in VERSIONS else ""
            await self._admit(request, call)
            response = await self._route(request, call)
        except Exception as error:
            if not isinstance(error, TrimtabError):
                log.exception("request failed", path=request.path)
                error = TrimtabError("internal error; see trimtab's log")
            code, status = failure(error)
            response = web.Response(status=code, body=msgspec.json.encode(status), headers=_JSON)
        self._duration.labels(group, response.status).observe(self._clock.monotonic() - started)
        return response

    async def _admit(self, request: web.BaseRequest, call: Call) -> None:
        connection = request.get_extra_info("ssl_object")
        if connection is None:
            raise Unauthorized("the connection has closed")
        await self._gate.admit(self._lookup.trust, self._tls.peer(connection), request.headers, call.access)
        if request.method not in ("GET", "HEAD") or call.access.verb == "watch":
            raise MethodNotAllowed("metrics can be read, but not written or watched")

    async def _route(self, request: web.BaseRequest, call: Call) -> web.Response:
        access = call.access
        if access.path in ("/healthz", "/livez", "/readyz"):
            reason = self._lookup.unready_reason() if access.path == "/readyz" else None
            return web.Response(text=reason or "ok", status=503 if reason else 200)
        accept = request.headers.get("Accept", "*/*")
        if "application/json" not in accept and "/*" not in accept:
            raise NotAcceptable("only application/json is served")

        if access.path:
            document = describe(access.path, self._catalog.offer)
        elif access.version in VERSIONS.get(access.group, ()):
            document = await self._groups[access.group](call)
        else:
            document = None
        if document is None:
            raise NotFound
        body = msgspec.json.encode(document)
        if call.params.get("pretty") == "true":
            body = msgspec.json.format(body)
        return web.Response(body=body, headers=_JSON)
