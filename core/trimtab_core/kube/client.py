"""Requests to the API server."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from typing import TypeVar
from urllib.parse import urlencode

import aiohttp
import msgspec
from yarl import URL

from trimtab_core.clock import Clock
from trimtab_core.credentials import Credentials, Identity
from trimtab_core.errors import TrimtabError, shorten
from trimtab_core.guarding import Guard, guarded
from trimtab_core.http_errors import cause_of
from trimtab_core.kube.cluster import Cluster
from trimtab_core.kube.connections import CONNECT_SECONDS, open_session

T = TypeVar("T")

JSON = "application/json"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"
_CONCURRENCY = 16


class KubeError(TrimtabError):
    """`code` is the HTTP status, or 0 when no usable answer came."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = 0.0
        """The seconds for which the server asked to be left alone."""

    @classmethod
    def from_status(cls, code: int, body: bytes) -> "KubeError":
        try:
            status = msgspec.json.decode(body, type=_Status)
        except msgspec.DecodeError:
            status = _Status(body.decode(errors="replace").strip())
        return cls(code or status.code, shorten(status.message, 2000) or f"HTTP {code}")


class Unanswered(KubeError):
    """The request was given up. It may have taken effect, or may yet."""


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
    silence_seconds: float | None = None
    """For an endless answer. Once it has begun, this limit on a pause replaces the timeout."""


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
    _clock: Clock
    _slots: asyncio.Semaphore
    _under_way: dict[asyncio.Timeout, float] = field(default_factory=dict)
    """Each request's deadline, and when it began. All lanes share it."""

    def lane(self, concurrency: int = _CONCURRENCY) -> "KubeClient":
        """The same client with a queue of its own, so that slow calls elsewhere cannot hold these up."""
        return replace(self, _slots=asyncio.Semaphore(concurrency))

    async def get(self, path: str, shape: type[T], params: Mapping[str, str] | None = None) -> T:
        return (await self.send(Request("GET", path, params=params or {}))).decode(shape)

    async def send(self, request: Request, guard: Guard | None = None) -> Reply:
        """`guard` runs after all queueing and connecting, just before the request leaves."""
        async with self._slots, self.stream(request, guard) as response:
            return Reply(await response.read(), response.headers)

    @asynccontextmanager
    async def stream(
        self, request: Request, guard: Guard | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        credentials, began = await self._credentials.current(), self._clock.monotonic()
        try:
            async with asyncio.timeout(request.timeout_seconds) as deadline:
                self._under_way[deadline] = began
                async with await self._start(request, credentials, guard) as response:
                    self._compare_clocks(response, began)
                    if response.status >= 300:
                        raise await _refusal(response)
                    if request.silence_seconds:
                        deadline.reschedule(None)
                    yield response
        except TimeoutError:
            raise Unanswered(0, f"{request.path} gave no answer in time") from None
        except aiohttp.ClientError as error:
            if isinstance(error, aiohttp.ClientConnectorCertificateError):  # the authority may have rotated
                self._credentials.rejected(credentials[0])
            server = URL(self.cluster.server).origin()
            raise KubeError(0, f"cannot reach the API server at {server}: {cause_of(error)}") from None
        finally:
            del self._under_way[deadline]

    def hang_up(self, begun_before: float) -> None:
        """Gives up the requests and watches from before an outage, which may never hear of it."""
        for deadline, began in self._under_way.items():
            if began < begun_before and not deadline.expired():
                deadline.reschedule(0)

    async def _start(
        self, request: Request, credentials: tuple[Identity, ssl.SSLContext], guard: Guard | None
    ) -> aiohttp.ClientResponse:
        with guarded(guard):
            response = await self._request(request, *credentials)
        if response.status != 401:
            return response
        response.release()
        self._credentials.rejected(credentials[0])
        credentials = await self._credentials.current()
        with guarded(guard):
            return await self._request(request, *credentials)

    async def _request(
        self, request: Request, identity: Identity, tls: ssl.SSLContext
    ) -> aiohttp.ClientResponse:
        query = f"?{urlencode(request.params)}" if request.params else ""
        headers, body = {"Accept": request.accept}, None
        if identity.authorization:
            headers["Authorization"] = identity.authorization
        if request.body is not None:
            headers["Content-Type"] = request.patch_type if request.method == "PATCH" else JSON
            body = msgspec.json.encode(request.body)
        return await self._session.request(
            request.method,
            URL(self.cluster.server + request.path + query, encoded=True),
            headers=headers,
            data=body,
            ssl=tls,
            server_hostname=self.cluster.server_name,
            proxy=self.cluster.proxy,
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=request.silence_seconds),
            allow_redirects=False,
        )

    def _compare_clocks(self, response: aiohttp.ClientResponse, asked_at: float) -> None:
        # Through the aggregator, the date is that of whichever pod serves the metrics.
        if self._clock.is_in_doubt and "metrics.k8s.io/" not in response.url.raw_path:
            with suppress(KeyError, ValueError):
                self._clock.compare(parsedate_to_datetime(response.headers["Date"]).timestamp(), asked_at)


async def _refusal(response: aiohttp.ClientResponse) -> KubeError:
    error = KubeError.from_status(response.status, await response.read())
    if (seconds := response.headers.get("Retry-After", "")).isdecimal():
        error.retry_after = float(seconds)
    return error


@asynccontextmanager
async def connect(cluster: Cluster, clock: Clock) -> AsyncIterator[KubeClient]:
    credentials = Credentials(cluster.identify, clock, verify=cluster.verify)
    await credentials.current()  # a bad kubeconfig fails here, not in every loop
    async with open_session() as session:
        yield KubeClient(cluster, session, credentials, clock, asyncio.Semaphore(_CONCURRENCY))
