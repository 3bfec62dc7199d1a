"""Fills the sandbox by writing to its etcd, which is far quicker than going through the API server."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TypeVar

import aiohttp
import msgspec

from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.cluster import Sandbox
from trimtab_core.times import format_time

T = TypeVar("T")
_WRITERS = 16


async def for_each(items: Iterable[T], write: Callable[[T], Awaitable[object]]) -> None:
    remaining = iter(items)

    async def writer() -> None:
        for item in remaining:
            await write(item)

    await asyncio.gather(*(writer() for _ in range(_WRITERS)))


async def plant(sandbox: Sandbox, manifests: Iterable[Manifest]) -> None:
    """Nothing validates or admits them. The API server fills in its defaults as it reads them."""
    etcd_flags = Path(f"/proc/{sandbox.control_plane.running['etcd'].handle.pid}/cmdline").read_text()
    url = etcd_flags.partition("--listen-client-urls=")[2].partition("\0")[0] + "/v3/kv/put"

    async def put(manifest: Manifest) -> None:
        """One at a time: a watch that resumes would skip objects that share a revision."""
        born = {"uid": str(uuid.uuid4()), "creationTimestamp": format_time(time.time()), "generation": 1}
        stored = manifest | {"metadata": born | manifest["metadata"]}
        entry = {"key": _key(manifest).encode(), "value": msgspec.json.encode(stored)}
        async with session.post(url, data=msgspec.json.encode(entry)) as response:  # bytes go as base64
            await response.read()

    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await for_each(manifests, put)


def _key(manifest: Manifest) -> str:
    group, metadata = manifest["apiVersion"].rpartition("/")[0], manifest["metadata"]
    plural = "minions" if manifest["kind"] == "Node" else f"{manifest['kind'].lower()}s"
    parts = "/registry", group if "." in group else "", plural, metadata.get("namespace"), metadata["name"]
    return "/".join(filter(None, parts))
