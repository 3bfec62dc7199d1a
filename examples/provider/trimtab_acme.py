"""A trimtab provider for Acme, an imaginary cloud with pools of servers.

GET  /pools                                  every pool's name and tags
GET  /pools/NAME?page=N                      a pool, its version and one page of its servers
POST /pools/NAME/grow    {count, token}      a token is honoured once
POST /pools/NAME/delete  {servers}           lowers the size too, and skips servers that are gone
POST /pools/NAME/resize  {size, ifVersion}   412 if the pool has changed since that version
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote

import aiohttp

from trimtab.providers import (
    GroupState,
    Host,
    Instance,
    InstanceState,
    NodeTemplate,
    ProviderError,
    Refused,
    Throttled,
)

_STATES = {"booting": InstanceState.STARTING, "up": InstanceState.RUNNING, "failed": InstanceState.FAILED}
_ERRORS = {403: Refused, 404: Refused, 429: Throttled}


class AcmeProvider:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def discover(self) -> Sequence[str]:
        return [pool["name"] for pool in await self._request("GET", "/pools") if "autoscale" in pool["tags"]]

    async def describe(self, group: str) -> GroupState:
        pool = await self._pool(group)
        return GroupState(
            pool["size"],
            [Instance(server["id"], _STATES[server["state"]], server["error"]) for server in pool["servers"]],
            NodeTemplate(pool["allocatable"]),
            upgrade="the pool is being reimaged" if pool["reimaging"] else "",
        )

    async def grow(self, group: str, *, from_size: int, count: int, token: str) -> None:
        await self._write(group, "grow", count=count, token=token)

    async def delete(self, group: str, instances: Sequence[str]) -> None:
        await self._write(group, "delete", servers=[instance.lower() for instance in instances])

    async def cancel(self, group: str, count: int) -> None:
        pool = await self._pool(group)
        size = max(pool["size"] - count, len(pool["servers"]))
        if size < pool["size"]:
            # Without the version, a server that landed since the reading would make Acme end one.
            await self._write(group, "resize", size=size, ifVersion=pool["version"])

    async def _pool(self, group: str) -> Any:
        pool = page = await self._request("GET", _path(group))
        while page["next"]:
            page = await self._request("GET", _path(group), params={"page": page["next"]})
            if page["version"] != pool["version"]:
                raise ProviderError(f"the pool {group} changed while it was being listed")
            pool["servers"] += page["servers"]
        return pool

    async def _write(self, group: str, action: str, **body: object) -> None:
        await self._request("POST", f"{_path(group)}/{action}", json=body)

    async def _request(self, method: str, path: str, **options: Any) -> Any:
        try:
            async with self._session.request(method, path, **options) as response:
                if not response.ok:
                    raise _ERRORS.get(response.status, ProviderError)(f"Acme: {await response.text()}")
                return await response.json()
        except aiohttp.ClientError as error:
            raise ProviderError(f"cannot reach Acme: {error}") from None


def _path(group: str) -> str:
    return f"/pools/{quote(group, safe='')}"


@asynccontextmanager
async def connect(settings: Mapping[str, Any], host: Host) -> AsyncIterator[AcmeProvider]:
    if set(settings) != {"url"}:
        raise ProviderError("nodes.providers.acme takes one setting, url. Give it Acme's address")

    async def once_connected(
        _session: Any, _context: Any, sent: aiohttp.TraceRequestHeadersSentParams
    ) -> None:
        if sent.method != "GET":
            host.before_write()

    trace = aiohttp.TraceConfig()
    trace.on_request_headers_sent.append(once_connected)
    async with aiohttp.ClientSession(settings["url"], trace_configs=[trace]) as session:
        yield AcmeProvider(session)
