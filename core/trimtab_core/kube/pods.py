"""Pods, cut down to what scaling reads, and the room that they take on a node."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import force_setattr

from trimtab_core.kube.objects import Metadata, Slim, StatusCondition, find_condition, holds
from trimtab_core.quantities import stored_milli

Amounts = Mapping[str, int]
"""Thousandths of each resource, by name."""


class Resources(Slim, frozen=True):
    requests: dict[str, str] = {}


class Container(Slim, frozen=True):
    name: str
    resources: Resources = Resources()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        """Only meaningful for an init container."""
        return self.restart_policy == "Always"


class PodSpec(Slim, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: dict[str, str] | None = None
    node_name: str = ""

    @property
    def running_containers(self) -> tuple[Container, ...]:
        return (*self.containers, *(c for c in self.init_containers if c.is_sidecar))


class PodStatus(Slim, frozen=True):
    phase: str = "Pending"
    conditions: tuple[StatusCondition, ...] = ()
    start_time: datetime | None = None
    nominated_node_name: str = ""


class _Write(Slim, frozen=True):
    subresource: str = ""
    time: datetime | None = None


class ResizedMetadata(Metadata, frozen=True):
    """For the caches that need to know of resizes in place."""

    managed_fields: tuple[_Write, ...] = ()
    """Only the resizes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.managed_fields:
            resizes = tuple(write for write in self.managed_fields if write.subresource == "resize")
            force_setattr(self, "managed_fields", resizes)

    @property
    def resized_at(self) -> float:
        """When anyone last asked for a resize, or 0."""
        return max((write.time.timestamp() for write in self.managed_fields if write.time), default=0.0)


class Pod(Slim, frozen=True):
    metadata: Metadata
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def is_ready(self) -> bool:
        return self.status.phase == "Running" and holds(self.status.conditions, "Ready")

    @property
    def is_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_alive(self) -> bool:
        return self.metadata.deletion_timestamp is None and not self.is_finished

    @property
    def is_unschedulable(self) -> bool:
        """The scheduler has tried and found no node. A gated pod has not been tried."""
        scheduled = find_condition(self.status.conditions, "PodScheduled")
        waiting = not self.spec.node_name and self.metadata.deletion_timestamp is None
        return waiting and scheduled is not None and scheduled.reason == "Unschedulable"


def parse_amounts(quantities: Mapping[str, str]) -> Counter[str]:
    return Counter({name: stored_milli(quantity) for name, quantity in quantities.items()})


def effective_requests(spec: PodSpec) -> Amounts:
    """What the scheduler books for a pod: the most that it needs at any point of its life, and a slot."""
    sidecars: Counter[str] = Counter()
    start_up: Counter[str] = Counter()
    for container in spec.init_containers:
        requests = parse_amounts(container.resources.requests)
        start_up |= sidecars + requests
        if container.is_sidecar:
            sidecars += requests
    steady = sum((parse_amounts(container.resources.requests) for container in spec.containers), sidecars)
    total = Counter({**(steady | start_up), **parse_amounts(spec.resources.requests)})
    return total + parse_amounts({**(spec.overhead or {}), "pods": "1"})
