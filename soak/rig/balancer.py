"""A Service's cluster IP. As with kube-proxy, a connection stays with a pod that turns unready."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress

from trimtab.sandbox.processes import LOOPBACK


@asynccontextmanager
async def balancing(ready_ports: Callable[[], Sequence[int]]) -> AsyncIterator[int]:
    """Gives its port."""
    turns = itertools.count()
    callers: set[asyncio.StreamWriter] = set()

    async def connect(from_caller: asyncio.StreamReader, to_caller: asyncio.StreamWriter) -> None:
        callers.add(to_caller)
        with closing(to_caller), suppress(OSError):
            if ports := ready_ports():
                from_pod, to_pod = await asyncio.open_connection(LOOPBACK, ports[next(turns) % len(ports)])
                await asyncio.gather(_copy(from_caller, to_pod), _copy(from_pod, to_caller))
        callers.remove(to_caller)

    server = await asyncio.start_server(connect, LOOPBACK, 0)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for caller in callers:
            caller.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
