"""An HTTP proxy between one pod and one server, where faults are put in as rules."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import aiohttp
from aiohttp import web
from yarl import URL

from trimtab.sandbox.processes import LOOPBACK

_PASSED_ON = ("Accept", "Authorization", "Content-Type", "User-Agent")
_PASSED_BACK = ("Content-Type", "Retry-After", "Server", "Warning")


@dataclass(frozen=True, slots=True)
class Call:
    member: str
    method: str
    url: URL
    """The path and the query."""
    headers: Mapping[str, str]
    body: bytes
    sent: float

    @property
    def is_watch(self) -> bool:
        return self.url.query.get("watch") == "true"


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    breaks_after: int | None = None
    """The connection is lost after this many bytes of the body. With 0, not even the status is sent."""
    events: aiohttp.ClientResponse | None = None
    """A watch, in place of the body."""


NO_ANSWER = Answer(0, breaks_after=0)

Forward = Callable[[Call], Awaitable[Answer]]
Rule = Callable[[Call, Forward], Awaitable[Answer]]
"""Answers a call itself, or forwards it and may change what comes back."""


class Watch:
    """A watch under way. It is relayed in whole events, so that one of ours can follow any of them."""

    def __init__(self, events: aiohttp.ClientResponse) -> None:
        self.withheld = 0
        """How many times it had something to say while it was silenced."""
        self._events = events
        self._last_event: bytes | None = None
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._silencers = 0

    def cut(self) -> None:
        self._events.close()

    def end_with(self, event: bytes) -> None:
        self._last_event = event
        self._events.close()

    @contextmanager
    def silenced(self) -> Iterator[None]:
        """The connection stays open, and its events come late."""
        self._silencers += 1
        self._flowing.clear()
        try:
            yield
        finally:
            self._silencers -= 1
            if not self._silencers:
                self._flowing.set()

    async def relay(self, response: web.StreamResponse) -> bool:
        """Says whether it ended cleanly."""
        unfinished = b""
        try:
            async for chunk in self._events.content.iter_any():
                whole, newline, unfinished = (unfinished + chunk).rpartition(b"\n")
                self.withheld += not self._flowing.is_set()
                await self._flowing.wait()
                if newline:
                    await response.write(whole + newline)
        except aiohttp.ClientError:
            if self._last_event is None:
                return False
        if self._last_event:
            await response.write(self._last_event + b"\n")
        return True


class Link:
    def __init__(self, session: aiohttp.ClientSession, server: str, *observers: Rule) -> None:
        """`observers` are nearest to the server, so they see what really reaches it."""
        self.url = ""
        self.member = ""
        """The process that the pod runs now."""
        self.watches: set[Watch] = set()
        self._session = session
        self._server = server
        self._rules = list(observers)
        self._under_way: set[asyncio.Task[Answer]] = set()

    @contextmanager
    def applying(self, rule: Rule) -> Iterator[None]:
        self._rules.insert(0, rule)
        try:
            yield
        finally:
            self._rules.remove(rule)

    @asynccontextmanager
    async def listening(self, tls: ssl.SSLContext | None = None) -> AsyncIterator[None]:
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        try:
            await web.TCPSite(runner, LOOPBACK, 0, ssl_context=tls).start()
            self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{runner.addresses[0][1]}"
            yield
        finally:
            for task in self._under_way:
                task.cancel()
            await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        sent, response = time.time(), web.StreamResponse()
        with suppress(ConnectionError):  # the caller has gone
            headers = _only(_PASSED_ON, request.headers)
            call = Call(
                self.member, request.method, request.rel_url, headers, await request.content.read(), sent
            )
            answer = await self._answer(call)
            is_whole = answer.breaks_after != 0 and await self._send(answer, request, response)
            if not is_whole and request.transport:
                request.transport.close()
        return response

    async def _answer(self, call: Call) -> Answer:
        answering = self._through(tuple(self._rules), call)
        if call.method == "GET":
            return await answering
        # A write that has left goes on without its sender, as it would on a network.
        task = asyncio.create_task(answering)
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        return await asyncio.shield(task)

    async def _through(self, rules: Sequence[Rule], call: Call) -> Answer:
        if rules:
            return await rules[0](call, partial(self._through, rules[1:]))
        try:
            response = await self._session.request(
                call.method,
                URL(self._server + call.url.raw_path_qs, encoded=True),
                headers={**call.headers, "Accept-Encoding": "identity"},
                data=call.body or None,
                allow_redirects=False,
            )
            headers = _only(_PASSED_BACK, response.headers)
            if call.is_watch and response.ok:
                return Answer(response.status, headers=headers, events=response)
            async with response:
                return Answer(response.status, await response.read(), headers)
        except aiohttp.ClientError:
            return NO_ANSWER

    async def _send(self, answer: Answer, request: web.BaseRequest, response: web.StreamResponse) -> bool:
        """Says whether the answer was whole."""
        response.set_status(answer.status)
        response.headers.update(answer.headers)
        if answer.events is None:
            response.content_length = len(answer.body)
            await response.prepare(request)
            await response.write(answer.body[: answer.breaks_after])
            return answer.breaks_after is None
        self.watches.add(watch := Watch(answer.events))
        try:
            await response.prepare(request)
            return await watch.relay(response)
        finally:
            self.watches.remove(watch)
            answer.events.close()


def _only(names: Sequence[str], headers: Mapping[str, str]) -> dict[str, str]:
    return {name: headers[name] for name in names if name in headers}
