"""One object, reached only in ways that RBAC can limit to its name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.objects import Named, Naming
from trimtab_core.kube.resources import Resource

T = TypeVar("T")


class Overtaken(KubeError):
    """The object came, changed or went after it was read, and nothing was written."""


@dataclass(frozen=True, slots=True)
class NamedObject:
    kube: KubeClient
    resource: Resource
    name: str
    namespace: str = ""

    async def watch(self, clock: Clock, on_change: Callable[[], None]) -> None:
        cache = WatchCache(
            self.kube,
            self.resource,
            Named,
            clock=clock,
            namespace=self.namespace,
            field_selector=f"metadata.name={self.name}",
        )
        cache.subscribe(lambda _old, _new: on_change())
        await cache.run()

    async def read(self, shape: type[T]) -> T | None:
        try:
            return await self.kube.get(self._path, shape)
        except KubeError as error:
            if error.code != 404:
                raise
            return None

    async def create(self, fields: Mapping[str, Any]) -> None:
        """A POST has no name to authorise, and an apply has. An apply ignores the resourceVersion when it
        creates, so one that nothing has keeps it from changing an object that exists."""
        metadata = {**fields["metadata"], "name": self.name, "resourceVersion": "1"}
        body = {"apiVersion": self.resource.api_version, "kind": self.resource.kind, **fields}
        await self._write(
            Request(
                "PATCH",
                self._path,
                body | {"metadata": metadata},
                {"fieldManager": "trimtab"},
                patch_type="application/apply-patch+yaml",
            ),
            overtaken_on=(409,),
        )

    async def patch(self, read: Naming, patch: Mapping[str, Any]) -> None:
        metadata = {**patch.get("metadata", {}), "resourceVersion": read.resource_version}
        await self._write(Request("PATCH", self._path, {**patch, "metadata": metadata}))

    async def delete(self, read: Naming) -> None:
        options = {"preconditions": {"resourceVersion": read.resource_version}}
        await self._write(Request("DELETE", self._path, options))

    @property
    def _path(self) -> str:
        return self.resource.path(self.namespace, self.name)

    async def _write(self, request: Request, overtaken_on: tuple[int, ...] = (404, 409)) -> None:
        try:
            await self.kube.send(request)
        except KubeError as error:
            if error.code in overtaken_on:
                raise Overtaken(error.code, str(error)) from None
            raise
