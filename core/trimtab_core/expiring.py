"""A bounded map whose entries expire."""

from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from trimtab_core.clock import Clock
from trimtab_core.flights import SharedCalls

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class ExpiringCache(Generic[K, V]):
    """When it is full, the entry that was stored first goes."""

    def __init__(self, clock: Clock, *, capacity: int) -> None:
        self._clock = clock
        self._capacity = capacity
        self._entries: OrderedDict[K, tuple[float, V]] = OrderedDict()
        self._fetches: SharedCalls[K, V] = SharedCalls()

    def get(self, key: K) -> V | None:
        entry = self._entries.get(key)
        return entry[1] if entry is not None and self._clock.monotonic() < entry[0] else None

    def put(self, key: K, value: V, seconds: float) -> None:
        now = self._clock.monotonic()
        self._entries.pop(key, None)
        while self._entries and (
            len(self._entries) >= self._capacity or next(iter(self._entries.values()))[0] <= now
        ):
            self._entries.popitem(last=False)
        if seconds > 0:
            self._entries[key] = (now + seconds, value)

    async def get_or_fetch(
        self, key: K, fetch: Callable[[], Coroutine[Any, Any, V]], keep_seconds: Callable[[V], float]
    ) -> V:
        """Concurrent misses share one fetch. A fetch that raises is not remembered."""
        cached = self.get(key)
        if cached is not None:
            return cached

        async def fetch_and_keep() -> V:
            value = await fetch()
            self.put(key, value, keep_seconds(value))
            return value

        return await self._fetches.call(key, fetch_and_keep)

    def clear(self) -> None:
        self._entries.clear()
