"""Where the API server is, and how to prove who we are as tokens and certificates rotate."""

import asyncio
import os
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.files import read_file, read_token
from trimtab_core.tls import client_context

log = structlog.get_logger()

SERVICE_ACCOUNT_DIRECTORY = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REREAD_SECONDS = 60.0
_RETRY_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Identity:
    """What goes on the wire, and how long until it should be fetched again."""

    authorization: str | None = field(default=None, repr=False)
    authority: bytes | None = field(default=None, repr=False)
    key_pair: bytes | None = field(default=None, repr=False)
    valid_seconds: float = REREAD_SECONDS


@dataclass(frozen=True, slots=True)
class Cluster:
    server: str
    namespace: str
    identify: Callable[[], Awaitable[Identity]]
    verify: bool = True
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)


def in_cluster(directory: Path = SERVICE_ACCOUNT_DIRECTORY) -> Cluster | None:
    """The pod's own ServiceAccount, or None outside a pod."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not host or not port:
        return None

    async def identify() -> Identity:
        token = read_token(directory / "token")
        return Identity(f"Bearer {token}", read_file(directory / "ca.crt", "cluster's certificate authority"))

    namespace_file = directory / "namespace"
    namespace = namespace_file.read_text().strip() if namespace_file.exists() else "default"
    return Cluster(
        f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}", namespace, identify
    )


class Credentials:
    def __init__(self, cluster: Cluster, clock: Clock) -> None:
        self._cluster = cluster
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
        """The server answered 401, so fetch again at the next request, unless that has just been done."""
        if self._current and self._current[0] is identity:
            self._expires = 0.0

    async def _refresh(self) -> tuple[Identity, ssl.SSLContext]:
        try:
            identity = await self._cluster.identify()
            tls = self._context_for(identity)
        except TrimtabError as error:
            if self._current is None:
                raise
            log.warning("keeping the last Kubernetes credentials", error=str(error))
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
        return client_context(
            authority=identity.authority, key_pair=identity.key_pair, verify=self._cluster.verify
        )
