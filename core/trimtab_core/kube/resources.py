"""Kinds of object, and their paths on the API server."""

from dataclasses import dataclass, field
from urllib.parse import quote

from trimtab_core.errors import TrimtabError


def segment(name: str) -> str:
    """A name as exactly one step of a path, whatever it holds."""
    if name in ("", ".", "..") or "/" in name:
        raise TrimtabError(f"{name!r} cannot be a name in the Kubernetes API: it is empty, dots, or has a /")
    return quote(name, safe="")


@dataclass(frozen=True, slots=True)
class Resource:
    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool = True
    scalable: bool = field(default=False, compare=False)

    @property
    def singular(self) -> str:
        return self.kind.lower()

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def qualified(self) -> str:
        """`plural.group`, as kubectl and the custom metrics API spell it."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        root = f"/apis/{self.api_version}" if self.group else f"/api/{self.version}"
        scope = f"/namespaces/{segment(namespace)}" if namespace and self.namespaced else ""
        rest = "".join(f"/{segment(step)}" for step in (name, subresource) if step)
        return f"{root}{scope}/{self.plural}{rest}"


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


API_SERVICES = Resource("apiregistration.k8s.io", "v1", "apiservices", "APIService", namespaced=False)
CLUSTER_ROLES = Resource("rbac.authorization.k8s.io", "v1", "clusterroles", "ClusterRole", namespaced=False)
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
DAEMON_SETS = Resource("apps", "v1", "daemonsets", "DaemonSet")
DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")
EVENTS = Resource("", "v1", "events", "Event")
HPAS = Resource("autoscaling", "v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler")
LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease")
NAMESPACES = Resource("", "v1", "namespaces", "Namespace", namespaced=False)
NODES = Resource("", "v1", "nodes", "Node", namespaced=False)
PODS = Resource("", "v1", "pods", "Pod")
SERVICES = Resource("", "v1", "services", "Service")
