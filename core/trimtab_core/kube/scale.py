"""The scale subresource of any kind."""

from dataclasses import dataclass

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeClient, Request
from trimtab_core.kube.discovery import Discovery, Kinds
from trimtab_core.kube.metadata import MetadataCaches
from trimtab_core.kube.objects import Metadata, Slim
from trimtab_core.kube.resources import Resource
from trimtab_core.kube.writer import Writer
from trimtab_core.mode import Mode


class _Spec(Slim, frozen=True):
    replicas: int = 0


class _Status(Slim, frozen=True):
    replicas: int = 0
    selector: str = ""


class _Body(Slim, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


@dataclass(frozen=True, slots=True)
class Scale:
    resource: Resource
    metadata: Metadata
    """The name, UID and version are the workload's own."""
    replicas: int
    status_replicas: int
    selector: str

    @classmethod
    def of(cls, resource: Resource, body: _Body) -> "Scale":
        return cls(resource, body.metadata, body.spec.replicas, body.status.replicas, body.status.selector)


class Scales:
    def __init__(self, kube: KubeClient, discovery: Discovery, workloads: MetadataCaches) -> None:
        self._kube = kube
        self._discovery = discovery
        self._workloads = workloads

    async def read(
        self, namespace: str, api_version: str, kind: str, name: str, last: Scale | None = None
    ) -> Scale:
        """A scale changes only with its workload, so `last` is reused while a watch shows no change."""
        resource = await self._scalable(api_version, kind)
        if last is not None and last.resource == resource and last.metadata.name == name:
            cache = await self._workloads.of(resource)
            workload = cache.get(last.metadata.namespace, name) if cache else None
            if workload and workload.metadata.resource_version == last.metadata.resource_version:
                return last
        return Scale.of(resource, await self._kube.get(resource.path(namespace, name, "scale"), _Body))

    async def _scalable(self, api_version: str, kind: str) -> Resource:
        def search(kinds: Kinds) -> Resource | None:
            resource = kinds.by_kind(kind, api_version)
            return resource if resource and resource.scalable and resource.namespaced else None

        if resource := await self._discovery.find(search):
            return resource
        if self._discovery.kinds.by_kind(kind, api_version):
            raise TrimtabError(f"{kind} is not a namespaced kind with a scale subresource. Name one that is")
        similar = self._discovery.kinds.by_name(kind)
        fix = f"Use apiVersion {similar.api_version}, kind {similar.kind}" if similar else "Install its CRD"
        raise TrimtabError(f"the cluster has no kind {kind} in {api_version or 'any group'}. {fix}")


async def write_scale(writer: Writer, mode: Mode, scale: Scale, replicas: int) -> Scale:
    """Fails with a 409 if the workload changed after `scale` was read."""
    metadata = scale.metadata
    body = {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {
            "name": metadata.name,
            "namespace": metadata.namespace,
            "uid": metadata.uid,
            "resourceVersion": metadata.resource_version,
        },
        "spec": {"replicas": replicas},
    }
    request = Request("PUT", scale.resource.path(metadata.namespace, metadata.name, "scale"), body)
    return Scale.of(scale.resource, (await writer.change(mode, request)).decode(_Body))
