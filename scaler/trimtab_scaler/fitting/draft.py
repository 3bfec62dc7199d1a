"""A pod's spec while its sizes are being chosen."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from msgspec.structs import replace

from trimtab_core.kube.pods import Amounts, effective_requests
from trimtab_core.kube.qos import LimitedResources, QosClass, qos_class
from trimtab_core.quantities import format_milli, stored_milli
from trimtab_scaler.fitting.objects import LimitRange, SizedContainer, SizedSpec

Side = Literal["requests", "limits"]


def quantity(resource: str, milli: int) -> str:
    return format_milli(milli, binary=resource == "memory" and milli % 1024_000 == 0)


@dataclass(frozen=True, eq=False)
class Draft:
    spec: SizedSpec

    @cached_property
    def containers(self) -> dict[str, SizedContainer]:
        return {each.name: each for each in (*self.spec.containers, *self.spec.init_containers)}

    @cached_property
    def qos_class(self) -> QosClass:
        return qos_class(self.spec)

    @cached_property
    def requests(self) -> Amounts:
        """Of the whole pod, without its overhead."""
        return effective_requests(replace(self.spec, overhead=None))

    @cached_property
    def limits(self) -> Amounts:
        """Limits add up as requests do."""
        return self.changed(lambda container: LimitedResources(container.resources.limits)).requests

    def amount(self, container: str | None, side: Side, resource: str) -> int:
        """Of one container, or with None of the whole pod. 0 if it is not set."""
        if container is None:
            return (self.requests if side == "requests" else self.limits).get(resource, 0)
        return stored_milli(getattr(self.containers[container].resources, side).get(resource, "0"))

    def overhead(self, resource: str) -> int:
        return stored_milli((self.spec.overhead or {}).get(resource, "0"))

    def changed(self, resources_of: Callable[[SizedContainer], LimitedResources]) -> "Draft":
        def changed(container: SizedContainer) -> SizedContainer:
            resources = resources_of(container)
            return container if resources is container.resources else replace(container, resources=resources)

        spec = self.spec
        containers, init_containers = (
            tuple(map(changed, spec.containers)),
            tuple(map(changed, spec.init_containers)),
        )
        return Draft(replace(spec, containers=containers, init_containers=init_containers))

    def sized(self, container: str, resource: str, request: int, limit: int) -> "Draft":
        """An amount that stays the same keeps its spelling, or stays unset."""

        def side(name: Side, milli: int) -> dict[str, str]:
            stated: dict[str, str] = getattr(self.containers[container].resources, name)
            is_same = milli == self.amount(container, name, resource)
            return stated if is_same else stated | {resource: quantity(resource, milli)}

        resources = LimitedResources(side("requests", request), side("limits", limit))
        return self.changed(lambda each: resources if each.name == container else each.resources)

    def with_defaults(self, limit_ranges: Iterable[LimitRange]) -> "Draft":
        """As the API server fills in a pod: a request from its limit first, and then from the LimitRanges."""
        requests: dict[str, str] = {}
        limits: dict[str, str] = {}
        for limit_range in limit_ranges:
            # Within a LimitRange the last default wins, and among them the first.
            for item in reversed(limit_range.spec.limits or ()):
                if item.type == "Container":
                    requests, limits = item.default_request | requests, item.default | limits
        return self.changed(
            lambda each: LimitedResources(
                requests | each.resources.limits | each.resources.requests, limits | each.resources.limits
            )
        )

    def holding(self, in_force: Mapping[str, LimitedResources]) -> "Draft":
        """Each container at the larger of what it asks for and what it still has."""

        def larger(asked: dict[str, str], held: dict[str, str]) -> dict[str, str]:
            return asked | {
                name: amount
                for name, amount in held.items()
                if stored_milli(amount) > stored_milli(asked.get(name, "0"))
            }

        def resources_of(container: SizedContainer) -> LimitedResources:
            asked, held = container.resources, in_force.get(container.name, LimitedResources())
            return LimitedResources(larger(asked.requests, held.requests), larger(asked.limits, held.limits))

        return self.changed(resources_of)
