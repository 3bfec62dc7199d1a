"""How the replica loop asks for a metric. The program wires this to the adapter's rules."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.pods import Pod
from trimtab_core.kube.resources import NAMESPACES, Resource
from trimtab_core.selectors import Selector
from trimtab_scaler.replicas.observation import Reading
from trimtab_scaler.resources.metrics import (
    ContainerResourceSource,
    HpaSource,
    ObjectReference,
    ResourceSource,
)


class Workload(NamedTuple):
    namespace: str
    selector: Selector
    pods: Sequence[Pod]


class NoDemand(TrimtabError):
    """The metric's history cannot say how many pods were needed. The message says why."""


class MetricReader(Protocol):
    async def read(self, source: HpaSource, workload: Workload) -> Reading:
        """Raises TrimtabError when the metric cannot be read. Samples are always finite."""

    async def history_query(self, source: HpaSource, namespace: str, pod_pattern: str) -> str:
        """PromQL for the default server, whose series add up to the metric's total at any time. A metric of
        each pod is read for all whose names match. Raises NoDemand if there is no such query."""


async def described(
    reference: ObjectReference, namespace: str, discovery: Discovery
) -> tuple[Resource, str, str]:
    """The resource, namespace and name that an Object metric is about."""
    resource = await discovery.find(lambda kinds: kinds.by_kind(reference.kind, reference.api_version))
    if resource is None:
        raise TrimtabError(
            f"the cluster has no kind {reference.kind} in {reference.api_version or 'any group'}. "
            "Correct describedObject"
        )
    # As for an HPA, a Namespace is always the Autoscaler's own, so no other namespace can be read.
    return (resource, "", namespace) if resource == NAMESPACES else (resource, namespace, reference.name)


def pod_usage(source: ResourceSource, containers: Mapping[str, int | None]) -> int | None:
    """None when a container that counts has no figure: part of a pod would look like a quiet pod."""
    if isinstance(source, ContainerResourceSource):
        return containers.get(source.container)
    figures = [figure for figure in containers.values() if figure is not None]
    return sum(figures) if figures and len(figures) == len(containers) else None
