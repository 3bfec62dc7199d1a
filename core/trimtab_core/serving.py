"""Listening for HTTP, and running until a signal arrives."""

import asyncio
import os
import resource
import signal
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from trimtab_core.connections import Connections, Limits
from trimtab_core.connections import Handler as Handler
from trimtab_core.errors import TrimtabError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_OPEN_FILES = 8192


@dataclass(frozen=True, slots=True)
class Terms:
    """How a port treats its clients."""

    limits: Limits = field(default_factory=Limits)
    linger_seconds: float = 0.0
    """How long it keeps answering once it is to stop, while the proxies in front of it hear of that."""
    drain_seconds: float = 5.0
    """How long the requests under way then have."""
    refused: Callable[[str], None] = lambda _reason: None


@asynccontextmanager
async def listen(
    handler: Handler,
    host: str,
    port: int,
    tls: ssl.SSLContext | Callable[[], ssl.SSLContext | None] | None = None,
    terms: Terms = Terms(),
) -> AsyncIterator[int]:
    """Serve for the length of the block and give the port. The handler gets a request once its body is read.
    A callable `tls` is asked for each connection."""
    connections = Connections(handler, tls if callable(tls) else lambda: tls, terms.limits, terms.refused)
    loop, listener = asyncio.get_running_loop(), _bind(host, port)
    loop.add_reader(listener.fileno(), connections.accept, listener)
    sweeping = asyncio.create_task(connections.drop_the_late())
    try:
        yield listener.getsockname()[1]
    finally:
        # A Service moves only new connections, so each reply now sends its client to make one.
        connections.keeps_alive = False
        try:
            await asyncio.sleep(terms.linger_seconds)
            connections.accept(listener)
        finally:
            loop.remove_reader(listener.fileno())
            listener.close()
            sweeping.cancel()
            await connections.drain(terms.drain_seconds)


def _bind(host: str, port: int) -> socket.socket:
    # As in Go, the wildcard address covers both IPv4 and IPv6.
    both = host in ("", "0.0.0.0", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            ("::" if both else host, port), family=family, backlog=1024, dualstack_ipv6=both
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise TrimtabError(
            f"cannot listen on {host}:{port}: {cause}. Choose another port or address"
        ) from None
    listener.setblocking(False)
    return listener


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

    # Some container runtimes start at 1,024, which the clients of one port could use up.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_OPEN_FILES, hard)), hard))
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
