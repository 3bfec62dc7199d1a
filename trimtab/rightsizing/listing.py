"""Listing what the report reads, with few rights and none of our CRDs."""

from dataclasses import dataclass, field
from typing import TypeVar

from trimtab.operating.store import NOT_SIGNED_IN
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import list_objects
from trimtab_core.kube.client import KubeClient, KubeError
from trimtab_core.kube.objects import KubeObject, Slim
from trimtab_core.kube.resources import Resource

T = TypeVar("T", bound=KubeObject)


class _Served(Slim, frozen=True):
    name: str


class _GroupVersion(Slim, frozen=True):
    resources: tuple[_Served, ...] = ()


@dataclass(frozen=True, slots=True)
class Lister:
    kube: KubeClient
    namespace: str
    """Empty for all of them."""
    remarks: list[str] = field(default_factory=list)
    denied: list[Resource] = field(default_factory=list)

    @property
    def place(self) -> str:
        return f"namespace {self.namespace}" if self.namespace else "any namespace"

    async def required(self, resource: Resource, shape: type[T]) -> list[T]:
        try:
            return await list_objects(self.kube, resource.path(self.namespace), shape, {})
        except KubeError as error:
            if error.code == 401:
                raise TrimtabError(NOT_SIGNED_IN) from None
            if error.code == 403:
                where = self.place if self.namespace else "all namespaces"
                raise TrimtabError(
                    f"you may not list {resource.qualified} in {where}. Ask for the role `view` there"
                ) from None
            raise

    async def optional(self, resource: Resource, shape: type[T], consequence: str) -> list[T]:
        """None of a kind that the cluster lacks. A denial leaves a remark, which ends in `consequence`."""
        try:
            return await list_objects(self.kube, resource.path(self.namespace), shape, {})
        except KubeError as error:
            if error.code not in (403, 404):
                raise
            if error.code == 403 and await self._is_served(resource):
                self.denied.append(resource)
                self.remarks.append(f"You may not list {resource.qualified}, so {consequence}.")
            return []

    async def _is_served(self, resource: Resource) -> bool:
        """RBAC denies a kind before the server looks whether it exists."""
        try:
            served = await self.kube.get(resource.path().rpartition("/")[0], _GroupVersion)
        except KubeError as error:
            return error.code != 404
        return _Served(resource.plural) in served.resources
