"""A watch of the checker's own, so that a fault in trimtab's cache cannot hide itself."""

import asyncio
import json
from collections.abc import Callable, Collection
from contextlib import suppress

from trimtab.sandbox.admin import Manifest
from trimtab_core.kube.client import KubeClient, KubeError, Request

_RETRY_SECONDS = 0.2
_WATCH_SECONDS = 600

Listener = Callable[[Collection[Manifest]], None]


async def follow(kube: KubeClient, path: str, listener: Listener) -> None:
    """Shows the listener all the objects, after each change and after each listing."""
    while True:
        with suppress(KubeError):
            await _list_and_watch(kube, path, listener)
        await asyncio.sleep(_RETRY_SECONDS)


async def _list_and_watch(kube: KubeClient, path: str, listener: Listener) -> None:
    listing = await kube.get(path, Manifest)
    objects = {item["metadata"]["uid"]: item for item in listing["items"]}
    listener(objects.values())
    params = {"watch": "true", "resourceVersion": listing["metadata"]["resourceVersion"]}
    async with kube.stream(Request("GET", path, params=params, timeout_seconds=_WATCH_SECONDS)) as response:
        async for line in response.content:
            event: Manifest = json.loads(line) if line.endswith(b"\n") else {"type": "ERROR"}
            if event["type"] == "ERROR":
                return
            uid = event["object"]["metadata"]["uid"]
            objects[uid] = event["object"]
            if event["type"] == "DELETED":
                del objects[uid]
            listener(objects.values())


def condition(item: Manifest, name: str) -> Manifest:
    """Empty if the object has none of that type."""
    conditions = item.get("status", {}).get("conditions") or ()
    return next((each for each in conditions if each["type"] == name), {})
