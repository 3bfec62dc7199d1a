"""What the report says, before it is put into any form. Amounts are thousandths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from trimtab_scaler.resources.sizer import RESOURCE_NAMES, ResourceName

Patch = dict[str, Any] | list[dict[str, Any]]
"""A strategic merge patch, or a JSON patch for a custom kind."""


class Size(NamedTuple):
    """Of one resource of one container. None where there is no such figure."""

    request: int | None
    limit: int | None
    recommended: int | None
    new_request: int | None
    new_limit: int | None
    left_alone: str = ""
    """Why the request stays, whatever is recommended."""

    @property
    def saved(self) -> int:
        return (self.request or 0) - (self.new_request or 0)


@dataclass(frozen=True, slots=True)
class ContainerReport:
    name: str
    sizes: Mapping[ResourceName, Size]
    history_seconds: int = 0
    oom_killed_at: int = 0
    notes: Sequence[str] = ()


class Booking(NamedTuple):
    """What the scheduler sets aside for one pod. An init container can hold it above the containers' sum."""

    now: int
    afterwards: int

    @property
    def saved(self) -> int:
        return self.now - self.afterwards


@dataclass(frozen=True, slots=True)
class WorkloadReport:
    namespace: str
    group: str
    kind: str
    name: str
    replicas: int
    qos_class: str
    new_qos_class: str
    containers: Sequence[ContainerReport]
    bookings: Mapping[ResourceName, Booking]
    notes: Sequence[str] = ()
    error: str = ""
    """Why its history could not be read."""
    patch: Patch | None = None

    @property
    def title(self) -> str:
        return f"{self.kind.lower()}/{self.name}"

    def saved(self, container: ContainerReport, resource: ResourceName) -> int:
        """By all the replicas. Below 0 where they need more."""
        return self.replicas * container.sizes[resource].saved


class Standing(NamedTuple):
    """A pod under memory pressure."""

    request: int
    place: int
    """From 1, which is evicted first."""


class PodReport(NamedTuple):
    namespace: str
    name: str
    node: str
    priority: int
    memory_used: int
    now: Standing
    afterwards: Standing


class Total(NamedTuple):
    requested: int
    freed: int
    added: int

    @property
    def saved(self) -> int:
        return self.freed - self.added


@dataclass(frozen=True, slots=True)
class Report:
    time: float
    since_seconds: float
    workloads: Sequence[WorkloadReport]
    eviction_order: Sequence[PodReport] = ()
    remarks: Sequence[str] = ()
    """What could not be looked up, and what follows from that."""

    @property
    def totals(self) -> dict[ResourceName, Total]:
        return {resource: self._total(resource) for resource in RESOURCE_NAMES}

    def _total(self, resource: ResourceName) -> Total:
        pods = [(each.replicas, each.bookings[resource]) for each in self.workloads]
        return Total(
            requested=sum(replicas * pod.now for replicas, pod in pods),
            freed=sum(replicas * max(0, pod.saved) for replicas, pod in pods),
            added=sum(replicas * max(0, -pod.saved) for replicas, pod in pods),
        )


def mentions(container: ContainerReport) -> list[str]:
    """All that there is to say of it. A reason that holds for both resources is said once."""
    reasons: dict[str, list[str]] = {}
    for resource, size in container.sizes.items():
        if size.left_alone:
            reasons.setdefault(size.left_alone, []).append(spoken(resource))
    return [*(f"{' and '.join(what)} left alone: {why}" for why, what in reasons.items()), *container.notes]


def spoken(resource: ResourceName) -> str:
    return "CPU" if resource == "cpu" else resource
