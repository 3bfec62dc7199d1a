"""A pod's status with its containers', for the caches that need them. Each keeps its own fields of those."""

from typing import Generic, TypeVar

from trimtab_core.kube.pods import PodStatus

ContainerStatusT = TypeVar("ContainerStatusT")


class DetailedStatus(PodStatus, Generic[ContainerStatusT], frozen=True):
    qos_class: str = ""
    container_statuses: tuple[ContainerStatusT, ...] = ()
    init_container_statuses: tuple[ContainerStatusT, ...] = ()

    @property
    def all_container_statuses(self) -> tuple[ContainerStatusT, ...]:
        return self.container_statuses + self.init_container_statuses
