"""Which of the pods that match a workload's selector are really its own."""

from collections.abc import Sequence
from enum import Enum, auto

from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.lazy import LazyCaches
from trimtab_core.kube.objects import MetadataOnly, OwnerReference
from trimtab_core.kube.pods import Pod
from trimtab_core.kube.scale import Scale

_WORKLOAD_GROUPS = ("", "apps")
_MAX_DEPTH = 8
_MAX_REPORTED = 5


class _Trace(Enum):
    OURS = auto()
    OTHERS = auto()
    UNKNOWN = auto()


class Ownership:
    def __init__(self, discovery: Discovery, workloads: LazyCaches[MetadataOnly]) -> None:
        self._discovery = discovery
        self._workloads = workloads

    async def split(self, pods: Sequence[Pod], scale: Scale) -> tuple[list[Pod], list[str]]:
        """The pods that count, and the owners of the rest. A pod counts unless known to be another's."""
        owners = [pod.metadata.controller for pod in pods]
        traces = {owner: await self._trace(owner, scale) for owner in set(owners)}
        # A custom resource may steer pods that it does not own. Then only its selector says which are its.
        if scale.resource.group not in _WORKLOAD_GROUPS and _Trace.OURS not in traces.values():
            return list(pods), []
        own = [pod for pod, owner in zip(pods, owners, strict=True) if traces[owner] is not _Trace.OTHERS]
        others = {
            f"{o.kind}/{o.name}" if o else "no controller" for o, t in traces.items() if t is _Trace.OTHERS
        }
        return own, sorted(others)[:_MAX_REPORTED]

    async def _trace(self, owner: OwnerReference | None, scale: Scale) -> _Trace:
        for _ in range(_MAX_DEPTH):
            if owner is None:
                return _Trace.OTHERS
            if owner.uid == scale.metadata.uid:
                return _Trace.OURS
            through_replica_set = (scale.resource.kind, owner.kind) == ("Deployment", "ReplicaSet")
            if scale.resource.group in _WORKLOAD_GROUPS and not through_replica_set:
                return _Trace.OTHERS  # the built-in kinds own their pods in no other way
            resource = self._discovery.kinds.by_kind(owner.kind, owner.api_version)
            cache = await self._workloads.of(resource) if resource else None
            parent = cache.get(scale.metadata.namespace, owner.name) if cache else None
            if parent is None or parent.metadata.uid != owner.uid:
                return _Trace.UNKNOWN
            owner = parent.metadata.controller
        return _Trace.UNKNOWN
