"""Requests to the API server."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar
from urllib.parse import urlencode

import aiohttp
import msgspec
from yarl import URL

from trimtab_core.clock import Clock
from trimtab_core.credentials import Credentials
from trimtab_core.errors import TrimtabError, shorten
from trimtab_core.http_errors import cause_of
from trimtab_core.kube.cluster import Cluster

T = TypeVar("T")

JSON = "application/json"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"
_CONCURRENCY = 16


class KubeError(TrimtabError):
    """`code` is the HTTP status, or 0 when no usable answer came."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code

    @classmethod
    def from_status(cls, code: int, body: bytes) -> "KubeError":
        try:
            status = msgspec.json.decode(body, type=_Status)
        except msgspec.DecodeError:
            status = _Status(body.decode(errors="replace").strip())
        return cls(code or status.code, shorten(status.message, 2000) or f"HTTP {code}")


class _Status(msgspec.Struct):
    message: str = ""
    code: int = 0


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    body: object = None
    params: Mapping[str, str] = field(default_factory=dict)
    accept: str = JSON
    timeout_seconds: float = 15.0
    patch_type: str = "application/merge-patch+json"


@dataclass(frozen=True, slots=True)
class Reply:
    body: bytes
    headers: Mapping[str, str]

    def decode(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body, type=shape)
        except msgspec.DecodeError as error:
            raise KubeError(0, f"the API server's answer cannot be read: {error}") from None


@dataclass(frozen=True, slots=True)
class KubeClient:
    cluster: Cluster
    _session: aiohttp.ClientSession
    _credentials: Credentials
    _slots: asyncio.Semaphore

    def lane(self, concurrency: int = _CONCURRENCY) -> "KubeClient":
        """The same client with a queue of its own, so that slow calls elsewhere cannot hold these up."""
        return replace(self, _slots=asyncio.Semaphore(concurrency))

    async def get(self, path: str, shape: type[T], params: Mapping[str, str] | None = None) -> T:
        return (await self.send(Request("GET", path, params=params or {}))).decode(shape)

    async def send(self, request: Request, guard: Callable[[], None] | None = None) -> Reply:
        """`guard` runs after all queueing, just before the request leaves, and may raise to stop it."""
        async with self._slots, self.stream(request, guard) as response:
            return Reply(await response.read(), response.headers)

    @asynccontextmanager
    async def stream(
        self, request: Request, guard: Callable[[], None] | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with await self._start(request, guard) as response:
                if response.status >= 300:
                    raise KubeError.from_status(response.status, await response.read())
                yield response
        except TimeoutError:
            raise KubeError(0, f"{request.path} gave no answer in {request.timeout_seconds:g} s") from None
        except aiohttp.ClientError as error:
            server = URL(self.cluster.server).origin()
            raise KubeError(0, f"cannot reach the API server at {server}: {cause_of(error)}") from None

    async def _start(self, request: Request, guard: Callable[[], None] | None) -> aiohttp.ClientResponse:
        query = f"?{urlencode(request.params)}" if request.params else ""
        headers = {"Accept": request.accept}
        options: dict[str, Any] = {}
        if request.body is not None:
            headers["Content-Type"] = request.patch_type if request.method == "PATCH" else JSON
            options["data"] = msgspec.json.encode(request.body)

        for last_try in (False, True):
            identity, tls = await self._credentials.current()
            if identity.authorization:
                headers["Authorization"] = identity.authorization
            if guard:
                guard()
            response = await self._session.request(
                request.method,
                URL(self.cluster.server + request.path + query, encoded=True),
                headers=headers,
                ssl=tls,
                server_hostname=self.cluster.server_name,
                proxy=self.cluster.proxy,
                timeout=aiohttp.ClientTimeout(total=request.timeout_seconds),
                allow_redirects=False,
                **options,
            )
            if response.status != 401 or last_try:
                break
            response.release()
            self._credentials.rejected(identity)
        return response


@asynccontextmanager
async def connect(cluster: Cluster, clock: Clock) -> AsyncIterator[KubeClient]:
    credentials = Credentials(cluster.identify, clock, verify=cluster.verify)
    await credentials.current()  # a bad kubeconfig fails here, not in every loop
    # The server takes the field manager's name from the user agent.
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), headers={"User-Agent": "trimtab"}
    ) as session:
        yield KubeClient(cluster, session, credentials, asyncio.Semaphore(_CONCURRENCY))
