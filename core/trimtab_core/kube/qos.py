"""A pod's quality of service, and whom the kubelet evicts first."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from trimtab_core.kube.pods import Container, PodSpec, Resources, effective_requests, parse_amounts

QosClass = Literal["Guaranteed", "Burstable", "BestEffort"]

_COUNTED = ("cpu", "memory")
_CRITICAL_PRIORITY = 2_000_000_000


class LimitedResources(Resources, frozen=True):
    limits: dict[str, str] = {}


class LimitedContainer(Container, frozen=True):
    resources: LimitedResources = LimitedResources()


class LimitedSpec(PodSpec, frozen=True):
    """Apart from `PodSpec`, so that the caches which need no limits hold none."""

    containers: tuple[LimitedContainer, ...] = ()
    init_containers: tuple[LimitedContainer, ...] = ()
    resources: LimitedResources = LimitedResources()
    priority: int = 0

    @property
    def has_pod_level_resources(self) -> bool:
        return bool(self.resources.requests or self.resources.limits)


def qos_class(spec: LimitedSpec) -> QosClass:
    """Of a pod or a template, in which a limit stands for a request that is not stated."""
    parts = [container.resources for container in (*spec.containers, *spec.init_containers)]
    if spec.has_pod_level_resources:
        parts = [LimitedResources(_implied_requests(spec) | spec.resources.requests, spec.resources.limits)]
    sizes = [(parse_amounts(part.limits | part.requests), parse_amounts(part.limits)) for part in parts]
    pairs = [(requests[name], limits[name]) for requests, limits in sizes for name in _COUNTED]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    return "Guaranteed" if all(request == limit > 0 for request, limit in pairs) else "Burstable"


def _implied_requests(spec: LimitedSpec) -> dict[str, str]:
    """A pod with limits of its own requests what its containers do, unless it says otherwise."""
    if not spec.resources.limits:
        return {}
    containers, init_containers = (
        tuple(
            replace(c, resources=LimitedResources(c.resources.limits | c.resources.requests)) for c in group
        )
        for group in (spec.containers, spec.init_containers)
    )
    totals = effective_requests(PodSpec(containers, init_containers))
    return {name: f"{milli}m" for name, milli in totals.items()}


class EvictionRank(NamedTuple):
    """The lowest goes first. The class plays no part."""

    is_critical: bool
    """Such a pod is never evicted."""
    is_measured: bool
    is_within_request: bool
    priority: int
    spare_memory: int


def eviction_rank(spec: LimitedSpec, memory_use: int | None) -> EvictionRank:
    """A pod's place in the kubelet's order under memory pressure, given its working set in thousandths."""
    counted = (
        PodSpec(resources=spec.resources) if spec.has_pod_level_resources else replace(spec, overhead=None)
    )
    if request := effective_requests(counted).get("memory", 0):
        request += parse_amounts(spec.overhead or {})["memory"]
    spare = 0 if memory_use is None else request - memory_use
    is_critical = spec.priority >= _CRITICAL_PRIORITY
    return EvictionRank(is_critical, memory_use is not None, spare >= 0, spec.priority, spare)
