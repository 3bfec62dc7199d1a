"""Which kinds the cluster serves, from its aggregated discovery documents."""

import asyncio
import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from trimtab_core.clock import Clock
from trimtab_core.kube.client import JSON, KubeClient, KubeError, Request
from trimtab_core.kube.objects import Metadata, Slim
from trimtab_core.kube.resources import Resource, group_of

_ACCEPT = ",".join(
    f"{JSON};g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
)
_MIN_REFRESH_SECONDS = 2.0
_MAX_AGE_SECONDS = 600.0


class _Kind(Slim, frozen=True):
    kind: str = ""


class _Subresource(Slim, frozen=True):
    subresource: str


class _Entry(Slim, frozen=True):
    resource: str
    scope: str = ""
    response_kind: _Kind | None = None
    subresources: tuple[_Subresource, ...] = ()


class _Version(Slim, frozen=True):
    version: str
    resources: tuple[_Entry, ...] = ()


class _Group(Slim, frozen=True):
    metadata: Metadata
    versions: tuple[_Version, ...] = ()


class _Groups(Slim, frozen=True):
    items: tuple[_Group, ...]


class Kinds:
    """A snapshot. Where a name is ambiguous, the core group wins, then the server's order of preference."""

    def __init__(self, resources: Iterable[Resource] = ()) -> None:
        self.by_kind = lru_cache(maxsize=1024)(self._by_kind)
        self._by_name: dict[str, list[Resource]] = {}
        for resource in resources:
            for name in {resource.plural, resource.singular}:
                self._by_name.setdefault(name, []).append(resource)

    def by_name(self, name: str, group: str = "") -> Resource | None:
        """Singular or plural, in any case. The group may be a prefix, or empty for any."""
        named = self._by_name.get(name.lower(), [])
        group = group.lower()
        exact = (resource for resource in named if resource.group == group)
        return next(exact, None) or next((r for r in named if r.group.startswith(group)), None)

    def _by_kind(self, kind: str, api_version: str = "") -> Resource | None:
        """As for the HPA, only the group of `api_version` counts."""
        named = (r for r in self._by_name.get(kind.lower(), []) if r.kind == kind)
        return next((r for r in named if not api_version or r.group == group_of(api_version)), None)


class Discovery:
    def __init__(self, kube: KubeClient, clock: Clock) -> None:
        self._kube = kube
        self._clock = clock
        self._lock = asyncio.Lock()
        self._read_at = -math.inf
        self._bodies: list[bytes] = []
        self.kinds = Kinds()

    async def find(self, search: Callable[[Kinds], Resource | None]) -> Resource | None:
        """A miss looks at the cluster again, so a new CRD is found as soon as it is asked for."""
        found = search(self.kinds)
        if found is None or self._clock.monotonic() - self._read_at > _MAX_AGE_SECONDS:
            try:
                found = search(await self.refresh())
            except KubeError:
                if found is None:
                    raise
        return found

    async def refresh(self) -> Kinds:
        """Gives the same object for as long as nothing has changed."""
        async with self._lock:
            if self._clock.monotonic() - self._read_at >= _MIN_REFRESH_SECONDS:
                replies = [
                    await self._kube.send(Request("GET", p, accept=_ACCEPT)) for p in ("/api", "/apis")
                ]
                self._read_at = self._clock.monotonic()
                if (bodies := [reply.body for reply in replies]) != self._bodies:
                    groups = [group for reply in replies for group in reply.decode(_Groups).items]
                    self.kinds, self._bodies = Kinds(_resources(groups)), bodies
        return self.kinds


def _resources(groups: Iterable[_Group]) -> Iterator[Resource]:
    for group in groups:
        # The metrics APIs name their routes after other kinds, and are no kinds themselves.
        if f".{group.metadata.name}".endswith(".metrics.k8s.io"):
            continue
        for version in group.versions:
            for entry in version.resources:
                if entry.response_kind and entry.response_kind.kind:
                    yield Resource(
                        group.metadata.name,
                        version.version,
                        entry.resource,
                        entry.response_kind.kind,
                        namespaced=entry.scope == "Namespaced",
                        scalable=any(sub.subresource == "scale" for sub in entry.subresources),
                    )
