"""The objects that a wildcard stands for."""

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import by_label, list_objects
from trimtab_core.kube.client import KubeClient, KubeError
from trimtab_core.kube.metadata import MetadataCaches
from trimtab_core.kube.objects import MetadataOnly
from trimtab_core.kube.resources import Resource
from trimtab_core.selectors import Selector


class ObjectNames:
    """From a watch where RBAC allows one, and otherwise from a listing for each request."""

    def __init__(self, kube: KubeClient, clock: Clock) -> None:
        self._kube = kube.lane()
        self.caches = MetadataCaches(kube, clock, by_label)

    async def matching(self, resource: Resource, namespace: str, selector: Selector) -> list[str]:
        namespace = namespace if resource.namespaced else ""
        if cache := await self.caches.of(resource):
            found = cache.select(namespace, selector)
        else:
            params = {"labelSelector": str(selector)}
            try:
                found = await list_objects(self._kube, resource.path(namespace), MetadataOnly, params)
            except KubeError as error:
                raise TrimtabError(f"unable to list matching resources: {error}") from None
        return sorted(item.metadata.name for item in found)
