"""Proving who we are to a server, as tokens and certificates rotate."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import structlog

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.tls import client_context

log = structlog.get_logger()

REREAD_SECONDS = 60.0
_RETRY_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Identity:
    """What goes on the wire, and how long until it should be fetched again."""

    authorization: str | None = field(default=None, repr=False)
    authority: bytes | None = field(default=None, repr=False)
    key_pair: bytes | None = field(default=None, repr=False)
    valid_seconds: float = REREAD_SECONDS


Identify = Callable[[], Awaitable[Identity]]


class Credentials:
    def __init__(self, identify: Identify, clock: Clock, *, verify: bool = True) -> None:
        self._identify = identify
        self._verify = verify
        self._clock = clock
        self._lock = asyncio.Lock()
        self._current: tuple[Identity, ssl.SSLContext] | None = None
        self._expires = 0.0

    async def current(self) -> tuple[Identity, ssl.SSLContext]:
        async with self._lock:
            if self._current is None or self._clock.monotonic() >= self._expires:
                self._current = await self._refresh()
            return self._current

    def rejected(self, identity: Identity) -> None:
        """After a 401 or an untrusted certificate: fetch again, unless that has just been done."""
        if self._current and self._current[0] is identity:
            self._expires = 0.0

    async def _refresh(self) -> tuple[Identity, ssl.SSLContext]:
        try:
            identity = await self._identify()
            tls = self._context_for(identity)
        except TrimtabError as error:
            if self._current is None:
                raise
            log.warning("keeping the last credentials", error=str(error))
            self._expires = self._clock.monotonic() + _RETRY_SECONDS
            return self._current
        self._expires = self._clock.monotonic() + identity.valid_seconds
        return identity, tls

    def _context_for(self, identity: Identity) -> ssl.SSLContext:
        if self._current:
            # Connections are pooled by context, so a new one is made only when it must be.
            previous, tls = self._current
            if (previous.authority, previous.key_pair) == (identity.authority, identity.key_pair):
                return tls
        return client_context(authority=identity.authority, key_pair=identity.key_pair, verify=self._verify)
