"""The scale subresource of any kind."""

from dataclasses import dataclass

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.discovery import Discovery, Kinds
from trimtab_core.kube.lazy import LazyCaches
from trimtab_core.kube.objects import Metadata, MetadataOnly, Slim
from trimtab_core.kube.resources import Resource
from trimtab_core.kube.writer import Writer
from trimtab_core.mode import Mode

_MAX_CONFLICTS = 5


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
    def __init__(self, kube: KubeClient, discovery: Discovery, workloads: LazyCaches[MetadataOnly]) -> None:
        self._kube = kube
        self._discovery = discovery
        self._workloads = workloads

    async def read(
        self, namespace: str, api_version: str, kind: str, name: str, last: Scale | None = None
    ) -> Scale:
        """A scale changes only with its workload, so `last` is reused while a watch shows no change."""
        if (
            last is not None
            and last.resource == self._discovery.kinds.by_kind(kind, api_version)
            and last.metadata.name == name
        ):
            cache = await self._workloads.of(last.resource)
            workload = cache.get(last.metadata.namespace, name) if cache else None
            if workload and workload.metadata.resource_version == last.metadata.resource_version:
                return last
        resource = await self._scalable(api_version, kind)
        return Scale.of(resource, await self._kube.get(resource.path(namespace, name, "scale"), _Body))

    async def write(self, writer: Writer, mode: Mode, scale: Scale, replicas: int) -> Scale:
        """Fails with a 409 if someone else has set the count, or replaced the workload, since it was read."""
        resource, metadata = scale.resource, scale.metadata
        path = resource.path(metadata.namespace, metadata.name, "scale")
        version, conflicts = metadata.resource_version, 0
        while True:
            identity = {"name": metadata.name, "namespace": metadata.namespace, "uid": metadata.uid}
            body = {
                "apiVersion": "autoscaling/v1",
                "kind": "Scale",
                "metadata": {**identity, "resourceVersion": version},
                "spec": {"replicas": replicas},
            }
            try:
                return Scale.of(
                    resource, (await writer.change(mode, Request("PUT", path, body))).decode(_Body)
                )
            except KubeError as error:
                conflicts += 1
                if error.code != 409 or conflicts == _MAX_CONFLICTS:
                    raise
                # A busy workload's status changes all the time, and that is no reason not to scale it.
                fresh = await self._kube.get(path, _Body)
                if (fresh.metadata.uid, fresh.spec.replicas) != (metadata.uid, scale.replicas):
                    raise
                version = fresh.metadata.resource_version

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
