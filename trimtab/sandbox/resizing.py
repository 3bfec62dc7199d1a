"""What a kubelet reports of a pod's containers, and how it answers a resize."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from trimtab_core.kube.objects import Slim
from trimtab_core.kube.pods import (
    Amounts,
    Container,
    Pod,
    PodSpec,
    PodStatus,
    Resources,
    effective_requests,
    parse_amounts,
)

PENDING = "PodResizePending"
_RESIZABLE = ("cpu", "memory")


class _Resources(Resources, frozen=True):
    limits: dict[str, str] = {}

    def of(self, resource: str) -> tuple[int, int]:
        return parse_amounts(self.requests)[resource], parse_amounts(self.limits)[resource]


class _ResizePolicy(Slim, frozen=True):
    resource_name: str
    restart_policy: str


class _Container(Container, frozen=True):
    resources: _Resources = _Resources()
    resize_policy: tuple[_ResizePolicy, ...] = ()


class _Spec(PodSpec, frozen=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()


class _ContainerStatus(Slim, frozen=True):
    name: str
    ready: bool = False
    restart_count: int = 0
    state: dict[str, Any] = {}
    last_state: dict[str, Any] = {}
    resources: _Resources | None = None


class _Status(PodStatus, frozen=True):
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()


class SimulatedPod(Pod, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def _running(self) -> Iterator[tuple[str, _Container, _ContainerStatus | None]]:
        """Each container that keeps running, with its status and the list that this belongs in."""
        known = {s.name: s for s in (*self.status.container_statuses, *self.status.init_container_statuses)}
        for container in self.spec.containers:
            yield "containerStatuses", container, known.get(container.name)
        for container in self.spec.init_containers:
            if container.is_sidecar:
                yield "initContainerStatuses", container, known.get(container.name)

    @property
    def is_resized(self) -> bool:
        """Its spec asks for something other than what is in force."""
        return any(_changed(container, status) for _, container, status in self._running())

    @property
    def allocated(self) -> Counter[str]:
        in_force = (
            status.resources if status and status.resources else container.resources
            for _, container, status in self._running()
        )
        return sum((parse_amounts(resources.requests) for resources in in_force), Counter())

    def statuses(self, now: str) -> dict[str, list[dict[str, Any]]]:
        """Those of its containers, once the spec is in force."""
        lists: dict[str, list[dict[str, Any]]] = {}
        running = {"running": {"startedAt": now}}
        for name, container, known in self._running():
            status = known or _ContainerStatus(name=container.name, ready=True, state=running)
            restarting = {
                p.resource_name for p in container.resize_policy if p.restart_policy != "NotRequired"
            }
            if restarting & _changed(container, known):
                ended = {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}}
                status = msgspec.structs.replace(
                    status, restart_count=status.restart_count + 1, state=running, last_state=ended
                )
            fields = msgspec.to_builtins(msgspec.structs.replace(status, resources=container.resources))
            lists.setdefault(name, []).append(fields | {"allocatedResources": container.resources.requests})
        return lists


def _changed(container: _Container, status: _ContainerStatus | None) -> set[str]:
    if status is None or status.resources is None:
        return set()
    return {name for name in _RESIZABLE if container.resources.of(name) != status.resources.of(name)}


def refusal(
    pod: SimulatedPod, neighbours: Iterable[SimulatedPod], allocatable: Amounts
) -> tuple[str, str] | None:
    """The reason and the message of `PodResizePending`, if the node has no room for the pod's spec."""
    wanted, held = effective_requests(pod.spec), pod.allocated
    taken: Counter[str] = sum((neighbour.allocated for neighbour in neighbours), Counter())
    growing = [name for name in _RESIZABLE if wanted.get(name, 0) > held[name]]
    for reason, others in (("Infeasible", Counter[str]()), ("Deferred", taken)):
        for name in growing:
            if wanted[name] + others[name] > allocatable.get(name, 0):
                return reason, f"Node didn't have enough capacity: {name}"
    return None
