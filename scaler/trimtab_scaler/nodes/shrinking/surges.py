"""Workloads whose Autoscaler adds a replica before a pod is evicted."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from trimtab_core.kube.objects import Key, key_of
from trimtab_scaler.nodes.cluster import Cluster
from trimtab_scaler.nodes.objects import PlacedPod, Workload


@dataclass(frozen=True, slots=True, eq=False)
class Surgeable:
    autoscaler: Key
    floor: int | None
    """The count to ask for. None if the Autoscaler cannot add a replica."""
    alive: int
    ready: int
    is_ordinal: bool
    """A StatefulSet shrinks by its last pod, which is the spare, however the others are doing."""

    @property
    def title(self) -> str:
        return f"the Autoscaler {'/'.join(self.autoscaler)}"


class Surges:
    def __init__(self, cluster: Cluster, now: float) -> None:
        self._cluster = cluster
        self._now = now
        self._autoscalers = {each.workload: each for each in cluster.autoscalers if each.spec.surge_on_drain}

    def of(self, pod: PlacedPod) -> Surgeable | None:
        target = self._target(pod) if self._autoscalers else None
        return self._workloads.get(target) if target else None

    def among(self, pods: Iterable[PlacedPod]) -> Mapping[Surgeable, PlacedPod]:
        """Each such workload that has a ready pod among these, with that pod. An unready one serves
        nobody."""
        return {workload: pod for pod in pods if (workload := self.of(pod)) and pod.is_ready and pod.is_alive}

    def recovering(self, floors: Mapping[Key, int]) -> list[Surgeable]:
        """Those that must keep their spare until the evicted pod is ready again."""
        found = (each for each in self._workloads.values() if each.autoscaler in floors) if floors else ()
        return [each for each in found if each.is_ordinal and each.ready < floors[each.autoscaler]]

    @cached_property
    def _workloads(self) -> Mapping[Workload, Surgeable]:
        pods = defaultdict(list)
        for pod in self._cluster.pods:
            if pod.is_alive and (target := self._target(pod)):
                pods[target].append(pod)
        return {target: self._surgeable(target, found) for target, found in pods.items()}

    def _surgeable(self, target: Workload, pods: Sequence[PlacedPod]) -> Surgeable:
        autoscaler = self._autoscalers[target]
        floor = max(autoscaler.status.desired_replicas, autoscaler.status.current_replicas, len(pods)) + 1
        can_add = autoscaler.may_rise(self._now) and floor <= autoscaler.most_replicas
        ready, is_ordinal = sum(pod.is_ready for pod in pods), target[1] == "StatefulSet"
        return Surgeable(key_of(autoscaler), floor if can_add else None, len(pods), ready, is_ordinal)

    def _target(self, pod: PlacedPod) -> Workload | None:
        return next((each for each in self._cluster.workloads_of(pod) if each in self._autoscalers), None)
