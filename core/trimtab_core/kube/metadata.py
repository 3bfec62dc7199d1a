"""Metadata of any kind of object, watched from the first time it is needed."""

import asyncio
from collections.abc import Callable, Hashable, Iterable

from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient
from trimtab_core.kube.objects import MetadataOnly
from trimtab_core.kube.resources import Resource


class MetadataCaches:
    def __init__(
        self,
        kube: KubeClient,
        clock: Clock,
        index: Callable[[MetadataOnly], Iterable[Hashable]] = lambda _: (),
    ) -> None:
        self._kube = kube
        self._clock = clock
        self._index = index
        self._caches: dict[Resource, WatchCache[MetadataOnly]] = {}
        self._unstarted: asyncio.Queue[WatchCache[MetadataOnly]] = asyncio.Queue()

    async def of(self, resource: Resource) -> WatchCache[MetadataOnly] | None:
        """None while the kind cannot be watched, as when RBAC does not allow it."""
        cache = self._caches.get(resource)
        if cache is None:
            cache = WatchCache(self._kube, resource, MetadataOnly, clock=self._clock, index=self._index)
            self._caches[resource] = cache
            self._unstarted.put_nowait(cache)
        await cache.wait_tried()
        return None if cache.error else cache

    async def run(self) -> None:
        async with asyncio.TaskGroup() as watches:
            while True:
                watches.create_task((await self._unstarted.get()).run())
