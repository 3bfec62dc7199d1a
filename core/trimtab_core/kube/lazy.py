"""Caches of any kind of object, each watched from the first time it is needed."""

import asyncio
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Generic, TypeVar

from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient
from trimtab_core.kube.objects import KubeObject
from trimtab_core.kube.resources import Resource

T = TypeVar("T", bound=KubeObject)


class LazyCaches(Generic[T]):
    def __init__(
        self,
        kube: KubeClient,
        clock: Clock,
        shape: type[T],
        index: Callable[[T], Iterable[Hashable]] = lambda _: (),
        on_change: Callable[[T | None, T | None], None] = lambda _old, _new: None,
    ) -> None:
        self._new_cache = partial(WatchCache, kube, shape=shape, clock=clock, index=index)
        self._on_change = on_change
        self._caches: dict[tuple[str, ...], WatchCache[T]] = {}
        self._unstarted: asyncio.Queue[WatchCache[T]] = asyncio.Queue()

    async def of(self, resource: Resource, field_selector: str = "") -> WatchCache[T] | None:
        """None while the kind cannot be watched, as when RBAC does not allow it."""
        cache = await self._started(resource, field_selector, "")
        return None if cache.error else cache

    async def required(
        self, resource: Resource, field_selector: str = "", namespace: str = ""
    ) -> WatchCache[T]:
        cache = await self._started(resource, field_selector, namespace)
        cache.require_current()
        return cache

    async def _started(self, resource: Resource, field_selector: str, namespace: str) -> WatchCache[T]:
        key = resource.plural, resource.group, field_selector, namespace
        cache = self._caches.get(key)
        if cache is None:
            cache = self._caches[key] = self._new_cache(
                resource, field_selector=field_selector, namespace=namespace
            )
            cache.subscribe(self._on_change)
            self._unstarted.put_nowait(cache)
        if cache.error:
            await cache.wait_tried()
        return cache

    async def run(self) -> None:
        async with asyncio.TaskGroup() as watches:
            while True:
                watches.create_task((await self._unstarted.get()).run())
