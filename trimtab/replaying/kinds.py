"""The kinds that rules can name when there is no cluster to ask."""

from collections.abc import Callable, Iterable

from trimtab_core.kube.discovery import Discovery, Kinds
from trimtab_core.kube.resources import DAEMON_SETS, DEPLOYMENTS, NAMESPACES, NODES, PODS, Resource, group_of
from trimtab_scaler.resources.metrics import ObjectReference

_BUILT_IN = (
    NAMESPACES,
    NODES,
    PODS,
    Resource("", "v1", "services", "Service"),
    Resource("", "v1", "persistentvolumes", "PersistentVolume", namespaced=False),
    Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim"),
    DAEMON_SETS,
    DEPLOYMENTS,
    Resource("apps", "v1", "replicasets", "ReplicaSet"),
    Resource("apps", "v1", "statefulsets", "StatefulSet"),
    Resource("batch", "v1", "cronjobs", "CronJob"),
    Resource("batch", "v1", "jobs", "Job"),
    Resource("networking.k8s.io", "v1", "ingresses", "Ingress"),
)


class BuiltInKinds(Discovery):
    """Kubernetes's own, and any other that a manifest mentions, with the plural that is usual."""

    def __init__(self, mentioned: Iterable[ObjectReference]) -> None:
        known = Kinds(_BUILT_IN)
        others = [_guessed(each) for each in mentioned if not known.by_kind(each.kind, each.api_version)]
        self.kinds = Kinds([*_BUILT_IN, *others])

    async def find(self, search: Callable[[Kinds], Resource | None]) -> Resource | None:
        return search(self.kinds)

    async def refresh(self) -> Kinds:
        return self.kinds


def _guessed(reference: ObjectReference) -> Resource:
    name = reference.kind.lower()
    if name.endswith("y") and not name.endswith(("ay", "ey", "oy")):
        plural = f"{name[:-1]}ies"
    else:
        plural = name + ("es" if name.endswith(("s", "x", "ch", "sh")) else "s")
    version = reference.api_version.rpartition("/")[2]
    return Resource(group_of(reference.api_version), version, plural, reference.kind)
