"""Opening a port, and closing it without failing a request."""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from trimtab_core.errors import TrimtabError
from trimtab_core.serving.connections import Connections, Handler, Limits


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
    listener = _bind(host, port)
    accepting = asyncio.create_task(connections.keep_accepting(listener))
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
            accepting.cancel()
            asyncio.get_running_loop().remove_reader(listener.fileno())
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
