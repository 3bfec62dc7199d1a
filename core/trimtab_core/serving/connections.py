"""What a client may cost a port: connections, bytes and time.

aiohttp sees a connection only once its handshake is over, and bounds nothing across connections. So sockets
are accepted here. When room runs out, it is taken from clients that are being waited for, and so those that
stall cannot lock out those that do not.
"""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError, LineTooLong

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_ACCEPTS_A_TURN = 32
_HANDSHAKE_SECONDS = 0.002
_FREEING_SECONDS = 0.25
_SMALL_REQUEST_BYTES = 16 * 2**10
_PARSED_LINE_BYTES = 200  # what a header costs in memory, beyond its text
_HEAD_TOO_LARGE = b"HTTP/1.1 431 Headers Too Large\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


@dataclass(frozen=True, slots=True)
class Limits:
    connections: int = 1024
    line_bytes: int = 64 * 2**10
    """The longest selector fits, percent-encoded."""
    headers: int = 1024
    """The aggregator sends one for each of a user's groups."""
    head_bytes: int = 128 * 2**10
    body_bytes: int = 4 * 2**20
    """The API server itself takes 3 MiB."""
    held_bytes: int = 32 * 2**20
    """Of all the requests that are not yet answered. Replies that wait for a reader have as much again."""
    transfer_seconds: float = 10.0
    """For a handshake with its first request, for each later request, and to read a reply."""
    idle_seconds: float = 120.0
    """Go's clients close theirs after 90, so they never send on one that is closing."""


class Connections:
    def __init__(
        self,
        handler: Handler,
        tls: Callable[[], ssl.SSLContext | None],
        limits: Limits,
        refused: Callable[[str], None],
    ) -> None:
        self.limits = limits
        self.refused = refused
        self.keeps_alive = True
        self.loop = asyncio.get_running_loop()
        self.server = web.Server(
            self._respond,
            request_factory=partial(web.BaseRequest, loop=self.loop, client_max_size=limits.body_bytes),
        )
        self._handler = handler
        self._tls = tls
        self._open: set[_Connection] = set()
        self._held_bytes = 0
        self._unfreed_bytes = 0

    async def keep_accepting(self, listener: socket.socket) -> None:
        """A storm of clients waits in the kernel's queue, as their handshakes would stall the loop.
        Whoever cancels this must remove the listener's reader."""
        while True:
            self.loop.add_reader(listener.fileno(), (waiting := asyncio.Event()).set)
            await waiting.wait()
            self.loop.remove_reader(listener.fileno())
            count = self.accept(listener)
            await asyncio.sleep(count * _HANDSHAKE_SECONDS if self._tls() else 0)

    def accept(self, listener: socket.socket) -> int:
        """Says how many came."""
        for count in range(_ACCEPTS_A_TURN):
            try:
                accepted, _ = listener.accept()
            except (BlockingIOError, ConnectionError):
                return count
            except OSError:  # no file descriptor is left
                self._make_room()
                return count
            if len(self._open) < self.limits.connections or self._make_room():
                self._open.add(_Connection(self, accepted, self._tls()))
            else:
                self.refused("connections")
                accepted.close()
        return _ACCEPTS_A_TURN

    def hold(self, connection: "_Connection", count: int) -> None:
        connection.held_bytes += count
        self._held_bytes += count
        limit = self.limits.held_bytes
        while count > 0 and self._held_bytes > limit:
            # Small requests are bounded by their number, and so large ones cannot lock them out.
            large = (each for each in self._open if each.held_bytes > _SMALL_REQUEST_BYTES)
            waited_for = (each for each in large if each is connection or not each.is_busy)
            victim = max(waited_for, key=lambda each: each.held_bytes, default=None)
            if victim is None:
                return
            # A victim's memory is free only some turns of the loop later, and one turn can read much.
            if self._unfreed_bytes > limit and connection.held_bytes > _SMALL_REQUEST_BYTES:
                victim = connection
            self._count_unfreed(victim.held_bytes)
            self.loop.call_later(_FREEING_SECONDS, self._count_unfreed, -victim.held_bytes)
            victim.drop("memory")
            if victim is connection:
                return

    def _count_unfreed(self, count: int) -> None:
        self._unfreed_bytes += count

    def forget(self, connection: "_Connection") -> None:
        """One whose client has left still counts until its handler ends."""
        if not connection.is_busy:
            self.hold(connection, -connection.held_bytes)
            self._open.discard(connection)

    async def drop_the_late(self) -> None:
        while True:
            await asyncio.sleep(self.limits.transfer_seconds / 10)
            now, unread = self.loop.time(), 0
            for connection in sorted(self._open, key=lambda each: -each.since):
                if connection.is_busy:
                    continue
                waited, is_idle = now - connection.since, connection.is_idle
                if waited > (self.limits.idle_seconds if is_idle else self.limits.transfer_seconds):
                    connection.drop("" if is_idle else "slow")
                elif connection.reply_bytes and unread > self.limits.held_bytes:
                    connection.drop("memory")
                elif waited > self.limits.transfer_seconds / 10:
                    unread += connection.reply_bytes

    async def drain(self, seconds: float) -> None:
        """Let requests finish. A client sends again if an idle connection closes, but not if a new one does,
        so a new one has a moment to bring its request."""
        started = self.loop.time()
        try:
            while (waited := self.loop.time() - started) < seconds:
                if not any(c.is_busy or c.reply_bytes or (waited < 1 and not c.is_idle) for c in self._open):
                    break
                await asyncio.sleep(0.02)
        finally:
            for connection in list(self._open):
                if connection.transport is None:
                    connection.drop("")
            self.server.pre_shutdown()
            await self.server.shutdown(0.01)

    def _make_room(self) -> bool:
        waited_for = (each for each in self._open if not each.is_busy)
        oldest = min(waited_for, key=lambda each: each.since, default=None)
        if oldest:
            oldest.drop("connections")
        return oldest is not None

    async def _respond(self, request: web.BaseRequest) -> web.StreamResponse:
        connection = cast(_Connection, request.protocol)
        if request.body_exists and (refusal := await self._read_body(request, connection)):
            return refusal
        connection.is_busy = True
        try:
            return await self._handler(request)
        finally:
            connection.is_busy = False
            if connection.transport is None:
                self.forget(connection)

    async def _read_body(self, request: web.BaseRequest, connection: "_Connection") -> web.Response | None:
        too_large = f"the body is over {self.limits.body_bytes} bytes"
        cut_short = "the body is cut short or malformed"
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            return connection.refuse(415, "body", "send the body with no Content-Encoding")
        if (request.content_length or 0) > self.limits.body_bytes:
            return connection.refuse(413, "body", too_large)
        if connection.transport is None:  # aiohttp would raise a RuntimeError, and log it
            return connection.refuse(400, "malformed", cut_short)
        try:
            await request.read()
        except (web.HTTPException, OSError, web.RequestPayloadError, HttpProcessingError) as error:
            # The traceback is in a cycle, and would keep what was read until the next collection.
            error.__traceback__ = None
            if isinstance(error, web.HTTPRequestEntityTooLarge):
                return connection.refuse(413, "body", too_large)
            return connection.refuse(400, "malformed", cut_short)
        return None


class _Connection(web.RequestHandler):
    def __init__(self, owner: Connections, accepted: socket.socket, tls: ssl.SSLContext | None) -> None:
        limits = owner.limits
        super().__init__(
            owner.server,
            loop=owner.loop,
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,
            max_line_size=limits.line_bytes,
            max_field_size=limits.line_bytes,
            max_headers=limits.headers,
        )
        self.since = owner.loop.time()
        """When the present wait for the client began."""
        self.is_busy = False
        self.is_idle = False
        self.held_bytes = 0
        self.reply_bytes = 0
        self._owner = owner
        self._socket = accepted
        self._answered = 0
        self._head_bytes = 0
        self._head_tail = b""
        """The last of the head so far, in case its end is split between two reads."""
        self._is_refused = False
        self._is_dropped = False
        self._opening = owner.loop.create_task(self._open(tls))

    async def _open(self, tls: ssl.SSLContext | None) -> None:
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self._owner.loop.connect_accepted_socket(lambda: self, self._socket, ssl=tls)
        except OSError as error:
            # A check that the port is open just leaves.
            if isinstance(error, ssl.SSLError) and not self._is_dropped:
                self._owner.refused("handshake")
            self._owner.forget(self)

    def drop(self, reason: str) -> None:
        if reason and not self._is_dropped:
            self._owner.refused(reason)
        self._is_dropped = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # which ends a handshake too
        if self.transport:
            self.transport.abort()
        self._owner.forget(self)

    def refuse(self, status: int, reason: str, text: str) -> web.Response:
        """What the client still sends is discarded, so that it gets to read this."""
        if not self._is_refused and not self._is_dropped:
            self._owner.refused(reason)
        self._is_refused = True
        response = web.Response(status=status, text=text)
        response.force_close()
        return response

    def data_received(self, data: bytes) -> None:
        if self._is_dropped:
            return
        if self.is_idle and data:
            self.is_idle, self.since = False, self._owner.loop.time()
        cost = len(data)
        if self._request_count == self._answered and not self._is_refused:
            head = (self._head_tail + data).partition(b"\r\n\r\n")[0][len(self._head_tail) :]
            self._head_tail = (self._head_tail + data[-3:])[-3:]
            self._head_bytes += len(head)
            cost += head.count(b"\n") * _PARSED_LINE_BYTES
            if self._head_bytes > self._owner.limits.head_bytes:
                self._refuse_head()
                return
        if not self._is_refused:
            self._owner.hold(self, cost)
        if not self._is_dropped:
            try:
                super().data_received(data)
            except ValueError:  # aiohttp lets some faults in a URL through
                self.drop("malformed")

    def _refuse_head(self) -> None:
        if self.transport:
            self.transport.write(_HEAD_TOO_LARGE)
        self.drop("head")

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        self._answered += 1
        # What was sent ahead of its turn, or may hide in a large request, would be held uncounted.
        holds_more = self._request_count > self._answered or self.held_bytes > self._owner.limits.head_bytes
        if holds_more or not self._owner.keeps_alive:
            resp.force_close()
        self._owner.hold(self, -self.held_bytes)
        self._head_bytes, self._head_tail, self.since = 0, b"", self._owner.loop.time()
        self.reply_bytes = resp.content_length or 0
        try:
            return await super().finish_response(request, resp, start_time)
        finally:
            self.reply_bytes = 0
            self.is_idle = not self.held_bytes and not self._is_refused

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self._messages.clear()  # their bodies point back here, and would wait for a collection too
        self._is_dropped = True
        self._owner.forget(self)

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """aiohttp would log a traceback that quotes the faulty line, which may hold a token."""
        if isinstance(exc, LineTooLong):
            return self.refuse(431, "head", f"a line is over {self._owner.limits.line_bytes} bytes")
        if isinstance(exc, HttpProcessingError):
            return self.refuse(400, "malformed", "this is not valid HTTP, or it has too many headers")
        return super().handle_error(request, status, exc, message)

    def log_exception(self, *args: Any, **kw: Any) -> None:
        if not self._is_refused:
            super().log_exception(*args, **kw)
