"""A local copy of one kind of object, kept current by list and watch."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any, Generic, TypeVar

import msgspec
import structlog

from trimtab_core.backoff import Backoff
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import JSON, KubeClient, KubeError, Request
from trimtab_core.kube.labels import fixed_labels
from trimtab_core.kube.objects import Key, KubeObject, Named, key_of
from trimtab_core.kube.resources import Resource
from trimtab_core.selectors import Selector

T = TypeVar("T", bound=KubeObject)
log = structlog.get_logger()

_PAGE_SIZE = 500
_WATCH_SECONDS = 240
_WATCH_START_SECONDS = 7
_SILENCE_SECONDS = 75  # the server sends a bookmark each minute
_HEALTHY_SECONDS = 5
_LONGEST_RETRY_AFTER = 8
_BACKOFF = Backoff(max_seconds=2.0)
_LASTING = {403: Backoff(1.0, 60.0), 404: Backoff(max_seconds=5.0)}
_RELIST = (410, 504)  # our version is too old; or too new, as after a restore of etcd
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_ITEM = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"


class _ListMetadata(msgspec.Struct, rename={"resource_version": "resourceVersion", "token": "continue"}):
    resource_version: str = ""
    token: str = ""


class _Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


_decode_event = msgspec.json.Decoder(_Event).decode
_decode_metadata = msgspec.json.Decoder(Named).decode


def by_label(item: KubeObject) -> Iterator[Hashable]:
    """The index that `select` needs."""
    namespace = item.metadata.namespace
    yield namespace
    for name, value in item.metadata.labels.items():
        yield namespace, name, value


def _is_older(first: KubeObject, second: KubeObject) -> bool:
    # Versions of one kind are decimal numbers with no leading zeros.
    a, b = first.metadata.resource_version, second.metadata.resource_version
    return (len(a), a) < (len(b), b)


def _unindexed(_item: KubeObject) -> Iterable[Hashable]:
    return ()


async def list_pages(
    kube: KubeClient, path: str, params: Mapping[str, str], accept: str = JSON, page_size: int = _PAGE_SIZE
) -> AsyncIterator[tuple[list[msgspec.Raw], str]]:
    """Each page's items, undecoded, with the version of the whole list."""
    paging = {"limit": str(page_size)}
    while True:
        request = Request("GET", path, params={**params, **paging}, accept=accept, timeout_seconds=60)
        page = (await kube.send(request)).decode(_Page)
        yield page.items or [], page.metadata.resource_version
        if not page.metadata.token:
            return
        paging["continue"] = page.metadata.token


async def list_objects(kube: KubeClient, path: str, shape: type[T], params: Mapping[str, str]) -> list[T]:
    """One fresh, whole listing, for when a cache may lag or a watch is not allowed."""
    accept = _METADATA_LIST if issubclass(shape, Named) else JSON
    pages = list_pages(kube, path, params, accept)
    return [msgspec.json.decode(item, type=shape) async for items, _ in pages for item in items]


class WatchCache(Generic[T]):
    """While `error` is set the contents may be out of date, and nothing should be decided from them."""

    def __init__(
        self,
        kube: KubeClient,
        resource: Resource,
        shape: type[T],
        *,
        clock: Clock,
        index: Callable[[T], Iterable[Hashable]] = _unindexed,
        namespace: str = "",
        field_selector: str = "",
        page_size: int = _PAGE_SIZE,
        watch_seconds: int = _WATCH_SECONDS,
    ) -> None:
        self.resource = resource
        self.error: KubeError | None = KubeError(0, "not listed yet")
        self._kube = kube
        self._clock = clock
        self._decode = msgspec.json.Decoder(shape).decode
        self._metadata_only = issubclass(shape, Named)
        self._index_values = index
        self._path = resource.path(namespace)
        self._params = {"fieldSelector": field_selector} if field_selector else {}
        self._page_size = page_size
        self._watch_seconds = watch_seconds
        self._version = ""
        self._items: dict[Key, T] = {}
        self._index: dict[Hashable, dict[Key, T]] = {}
        self._subscribers: list[Callable[[T | None, T | None], None]] = []
        self._tried = asyncio.Event()
        self._listed = asyncio.Event()

    def get(self, namespace: str, name: str) -> T | None:
        return self._items.get((namespace, name))

    def values(self) -> list[T]:
        return list(self._items.values())

    def lookup(self, index_value: Hashable) -> list[T]:
        found = self._index.get(index_value)
        return list(found.values()) if found else []

    def select(self, namespace: str, selector: Selector) -> list[T]:
        """Matching objects, found from the rarest label that the selector fixes. Needs `by_label`."""
        candidates = self._index.get(namespace, {})
        for label in fixed_labels(selector):
            candidates = min(candidates, self._index.get((namespace, *label), {}), key=len)
        return [item for item in candidates.values() if selector.matches(item.metadata.labels)]

    def wrote(self, item: T) -> None:
        """Take in the result of our own write, so that the next pass need not wait for the watch."""
        known = self._items.get(key_of(item))
        if known is not None and _is_older(known, item):
            self._store(key_of(item), item)

    def subscribe(self, on_change: Callable[[T | None, T | None], None]) -> None:
        """Called with the old and the new object after each change; None stands for absent."""
        self._subscribers.append(on_change)

    @property
    def listed(self) -> bool:
        return self._listed.is_set()

    async def wait_listed(self) -> None:
        await self._listed.wait()

    async def wait_tried(self) -> None:
        """Until the first listing has either worked or failed."""
        await self._tried.wait()

    @property
    def fault(self) -> str | None:
        return f"cannot watch {self.resource.qualified}: {self.error}" if self.error else None

    def require_current(self) -> None:
        if self.fault:
            raise TrimtabError(self.fault)

    async def run(self) -> None:
        failures = 0
        while True:
            started, was_listed = self._clock.monotonic(), bool(self._version)
            try:
                if not was_listed:
                    await self._list()
                await self._watch()
                failure = None
            except KubeError as error:
                failure = error
            was_healthy = self.error is None and self._clock.monotonic() - started >= _HEALTHY_SECONDS
            # An API server that has restarted knows no old version, and the wait for it is over.
            is_outdated = was_listed and failure is not None and failure.code in _RELIST
            is_new = failure is not None and self.error is not None and failure.code != self.error.code
            if failure:
                self._failed(failure)
            failures = 0 if was_healthy or is_outdated else 1 if is_new else failures + 1
            if failures:  # a watch that ends at once, even cleanly, must not be restarted in a tight loop
                await self._clock.sleep(self._delay(failures))

    def _delay(self, failures: int) -> float:
        # One that has worked before is more likely refused by a server that is still starting.
        if self.error and self.error.code in _LASTING and not self.listed:
            return _LASTING[self.error.code].delay(failures)
        asked = min(self.error.retry_after, _LONGEST_RETRY_AFTER) if self.error else 0
        return max(asked, _BACKOFF.delay(failures))

    def _failed(self, error: KubeError) -> None:
        if error.code in _RELIST:
            self._version = ""
        elif str(error) != str(self.error):
            log.warning("cannot watch", resource=self.resource.qualified, error=str(error))
        self.error = error
        self._tried.set()

    async def _list(self) -> None:
        accept = _METADATA_LIST if self._metadata_only else JSON
        fresh: dict[Key, T] = {}
        async for items, version in list_pages(self._kube, self._path, self._params, accept, self._page_size):
            for item in filter(None, map(self._read, items)):
                known = self._items.get(key_of(item))
                fresh[key_of(item)] = known if known is not None and known == item else item
            listed_version = version
        gone = dict.fromkeys(self._items.keys() - fresh.keys())
        for number, (key, latest) in enumerate(chain(gone.items(), fresh.items()), 1):
            self._store(key, latest)
            if number % _PAGE_SIZE == 0:  # `error` is still set, so nothing is decided from half a listing
                await asyncio.sleep(0)
        self._version = listed_version
        self.error = None
        self._listed.set()
        self._tried.set()

    async def _watch(self) -> None:
        seconds = random.randint(self._watch_seconds, 2 * self._watch_seconds)
        params = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
        request = Request(
            "GET",
            self._path,
            params={**self._params, **params, "resourceVersion": self._version},
            accept=_METADATA_ITEM if self._metadata_only else JSON,
            timeout_seconds=_WATCH_START_SECONDS,
            silence_seconds=_SILENCE_SECONDS,
        )
        async with self._kube.stream(request) as response:
            self.error = None
            unfinished = b""
            with suppress(TimeoutError):  # some servers send no bookmarks, so silence alone is no fault
                async for chunk in response.content.iter_any():
                    *lines, unfinished = (unfinished + chunk).split(b"\n")
                    for line in filter(None, lines):
                        self._apply(line)

    def _apply(self, line: bytes) -> None:
        try:
            event = _decode_event(line)
            if event.type == "ERROR":
                raise KubeError.from_status(0, bytes(event.object))
            item = self._read(event.object) if event.type in ("ADDED", "MODIFIED") else None
            subject: KubeObject = item or _decode_metadata(event.object)
        except msgspec.DecodeError as error:
            raise KubeError(0, f"the watch sent something that is no event: {error}") from None
        self._version = subject.metadata.resource_version
        known = self._items.get(key_of(subject))
        if event.type != "BOOKMARK" and not (item and known and _is_older(item, known)):
            self._store(key_of(subject), item)

    def _read(self, raw: msgspec.Raw) -> T | None:
        try:
            return self._decode(raw)
        except msgspec.ValidationError as error:
            name = "/".join(key_of(_decode_metadata(raw)))
            log.error("skipping an object", resource=self.resource.qualified, name=name, error=str(error))
            return None

    def _store(self, key: Key, item: T | None) -> None:
        old = self._items.get(key)
        if old is item:
            return
        if old is not None:
            del self._items[key]
            for value in self._index_values(old):
                del self._index[value][key]
                if not self._index[value]:
                    del self._index[value]
        if item is not None:
            self._items[key] = item
            for value in self._index_values(item):
                self._index.setdefault(value, {})[key] = item
        for on_change in self._subscribers:
            on_change(old, item)


def first_fault(caches: Iterable[WatchCache[Any]]) -> str | None:
    for cache in caches:
        if cache.error:
            return cache.fault
    return None
