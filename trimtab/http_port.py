"""The plain HTTP port: `/healthz` (the event loop answers), `/readyz`, and the roles' routes."""

import asyncio
from collections.abc import Mapping, Sequence

from aiohttp import web

from trimtab_core.runtime import Role
from trimtab_core.serving import Handler, Terms, listen


class HttpPort:
    def __init__(
        self, routes: Mapping[str, Handler], gating: Sequence[Role], address: tuple[str, int], terms: Terms
    ) -> None:
        """`/readyz` speaks for the `gating` roles."""
        self._routes = routes
        self._gating = gating
        self._address = address
        self._terms = terms
        self._is_stopping = False

    def unready_reason(self) -> str | None:
        return None

    async def run(self) -> None:
        async with listen(self._handle, *self._address, terms=self._terms):
            try:
                await asyncio.Future()
            finally:
                self._is_stopping = True

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        match request.path:
            case path if path in self._routes:
                return await self._routes[path](request)
            case "/healthz":
                return web.Response(text="ok")
            case "/readyz":
                reasons = ["stopping"] if self._is_stopping else (r.unready_reason() for r in self._gating)
                reason = next(filter(None, reasons), None)
                return web.Response(text=reason or "ok", status=503 if reason else 200)
        return web.Response(text="try /metrics, /healthz or /readyz", status=404)
