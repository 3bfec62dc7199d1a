"""A TCP relay to the sandbox's API server, whose connections a test can hold, silence or cut."""

import asyncio
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from yarl import URL

from trimtab_core.kube.client import connect
from trimtab_core.kube.kubeconfig import find_cluster


class Relay:
    def __init__(self, server):
        self.on_connect = lambda: None
        self.cuts_next_reply = False
        self._server = server
        self._tasks, self._open, self._silent = set(), set(), set()

    def silence(self):
        """The present connections stay open, and carry nothing more."""
        self._silent |= self._open

    async def handle(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        self.on_connect()
        far_reader, far_writer = await asyncio.open_connection(self._server.host, self._server.port)
        self._open |= {writer, far_writer}
        with suppress(asyncio.CancelledError):
            await asyncio.gather(
                self._copy(reader, far_writer), self._copy(far_reader, writer, is_reply=True)
            )

    async def _copy(self, reader, writer, *, is_reply=False):
        try:
            with suppress(ConnectionError):
                while data := await reader.read(65536):
                    if is_reply and self.cuts_next_reply:
                        self.cuts_next_reply = False
                        return
                    if writer not in self._silent:
                        writer.write(data)
        finally:
            writer.close()

    async def close(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


@asynccontextmanager
async def relayed(sandbox, clock):
    """A relay, and an administrator's client that goes through it."""
    cluster = find_cluster(sandbox.control_plane.kubeconfig)
    relay = Relay(server := URL(cluster.server))
    async with await asyncio.start_server(relay.handle, "127.0.0.1") as listener:
        address = server.with_host("127.0.0.1").with_port(listener.sockets[0].getsockname()[1])
        try:
            async with connect(replace(cluster, server=str(address)), clock) as kube:
                yield relay, kube
        finally:
            await relay.close()
