"""Listening for HTTP, and running until a signal arrives."""

import asyncio
import os
import signal
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from trimtab_core.errors import TrimtabError

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_DRAIN_SECONDS = 5.0
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@asynccontextmanager
async def listen(
    handler: Handler, host: str, port: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[int]:
    """Serve for the length of the block and give the port. Requests under way may finish on exit."""
    runner = web.ServerRunner(web.Server(handler, access_log=None), shutdown_timeout=_DRAIN_SECONDS)
    await runner.setup()
    try:
        try:
            # As in Go, the wildcard address covers IPv6 too.
            await web.TCPSite(runner, None if host == "0.0.0.0" else host, port, ssl_context=tls).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise TrimtabError(
                f"cannot listen on {host}:{port}: {cause}. Choose another port or address"
            ) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def probe_handler(unready_reason: Callable[[], str | None], routes: Mapping[str, Handler]) -> Handler:
    """`/healthz` (the event loop answers), `/readyz`, and other routes such as `/metrics`."""

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        match request.path:
            case path if path in routes:
                return await routes[path](request)
            case "/healthz":
                return web.Response(text="ok")
            case "/readyz":
                reason = unready_reason()
                return web.Response(text=reason or "ok", status=503 if reason else 200)
        return web.Response(text="try /metrics, /healthz or /readyz", status=404)

    return handle


def run_until_signalled(main: Coroutine[Any, Any, None]) -> bool:
    """Run `main`, cancelling it on SIGINT or SIGTERM so that it cleans up. Says whether a signal came."""

    import uvloop  # its TLS is native, which the adapter's throughput depends on

    async def supervise() -> bool:
        task = asyncio.create_task(main)
        for stop in _STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(stop, task.cancel)
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()
        return task.cancelled()

    try:
        with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
            return runner.run(supervise())
    except ExceptionGroup as group:
        raise _first_leaf(group) from None


def _first_leaf(error: Exception) -> Exception:
    return _first_leaf(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


@asynccontextmanager
async def background(*work: Coroutine[Any, Any, None]) -> AsyncIterator[asyncio.TaskGroup]:
    """Run endless coroutines for the length of the block. If one fails, so does the block."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(coroutine) for coroutine in work]
        try:
            yield group
        finally:
            for task in tasks:
                task.cancel()
