"""The provider for the sandbox's simulated cloud, which is a small HTTP service on loopback."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from trimtab_core.documents import Document, Model, validate
from trimtab_core.guarding import GUARDING, guarded
from trimtab_scaler.providers.protocol import GroupState, Host, ProviderError, Refused, Throttled

_ANSWER_SECONDS = 5


class _Settings(Model):
    url: str


class SandboxProvider:
    def __init__(self, session: aiohttp.ClientSession, url: URL, host: Host) -> None:
        self._session = session
        self._url = url
        self._host = host

    async def discover(self) -> Sequence[str]:
        return msgspec.json.decode(await self._call("discover"), type=list[str])

    async def describe(self, group: str) -> GroupState:
        return msgspec.json.decode(await self._call("describe", group=group), type=GroupState)

    async def grow(self, group: str, *, from_size: int, count: int, token: str) -> None:
        await self._write("grow", group=group, count=count, token=token)

    async def delete(self, group: str, instances: Sequence[str]) -> None:
        await self._write("delete", group=group, instances=list(instances))

    async def cancel(self, group: str, count: int) -> None:
        await self._write("cancel", group=group, count=count)

    async def _write(self, action: str, **arguments: object) -> None:
        with guarded(self._host.before_write):
            await self._call(action, **arguments)

    async def _call(self, action: str, **arguments: object) -> bytes:
        try:
            async with self._session.post(self._url / action, json=arguments) as response:
                if response.status == 429:
                    seconds = response.headers.get("Retry-After", "")
                    raise Throttled(await response.text(), int(seconds) if seconds.isdecimal() else 1)
                if response.status != 200:
                    raise (Refused if response.status in (404, 409) else ProviderError)(await response.text())
                return await response.read()
        except TimeoutError:
            raise ProviderError(f"the sandbox's cloud gave no answer in {_ANSWER_SECONDS} s") from None
        except aiohttp.ClientError as error:
            raise ProviderError(f"cannot reach the sandbox's cloud: {error}") from None


@asynccontextmanager
async def connect(settings: Mapping[str, Any], host: Host) -> AsyncIterator[SandboxProvider]:
    url = validate(Document("nodes.providers.sandbox", settings), _Settings).url
    timeout = aiohttp.ClientTimeout(total=_ANSWER_SECONDS)
    async with aiohttp.ClientSession(timeout=timeout, trace_configs=[GUARDING]) as session:
        yield SandboxProvider(session, URL(url), host)
