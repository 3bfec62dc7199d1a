"""The watches behind sizing. Every replica keeps them, since every replica answers the webhook."""

import asyncio
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from typing import Any

from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache, first_fault
from trimtab_core.kube.client import KubeClient
from trimtab_core.kube.objects import KubeObject, Metadata, MetadataOnly, OwnerReference
from trimtab_core.kube.resources import HPAS, NODES, PODS
from trimtab_scaler.fitting.nodes import Nodes
from trimtab_scaler.fitting.objects import (
    LIMIT_RANGES,
    RESOURCE_QUOTAS,
    LimitRange,
    ResourceQuota,
    SizedNode,
    SizedPod,
    SizedSpec,
)
from trimtab_scaler.fitting.room import Room, room_for
from trimtab_scaler.resources.autoscaler import AUTOSCALERS
from trimtab_scaler.resources.metrics import ObjectReference
from trimtab_scaler.resources.sizer import SIZERS
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.resources.storing import unready_reason
from trimtab_scaler.sizing.claims import VPAS, Claims, Hpa, Vpa, by_target, by_target_ref, claims
from trimtab_scaler.sizing.workloads import PARENTS, Workload, may_share_group, workload_of


def _by_namespace(item: KubeObject) -> Iterator[Hashable]:
    yield item.metadata.namespace


def _by_controller(item: MetadataOnly | SizedPod) -> Iterator[Hashable]:
    if owner := item.metadata.controller:
        yield item.metadata.namespace, owner.kind, owner.name


class Caches:
    def __init__(self, kube: KubeClient, clock: Clock) -> None:
        watch = partial(WatchCache[Any], kube, clock=clock)
        self.sizers: WatchCache[Stored] = watch(SIZERS, Stored, index=by_target_ref)
        self.pods: WatchCache[SizedPod] = watch(PODS, SizedPod, index=_by_controller)
        self.parents: dict[str, WatchCache[MetadataOnly]] = {
            each.kind: watch(each, MetadataOnly, index=_by_controller) for each in PARENTS
        }
        """By kind."""
        self.nodes: WatchCache[SizedNode] = watch(NODES, SizedNode)
        self._node_sizes = Nodes()
        self.nodes.subscribe(self._node_sizes.note_change)
        self.limit_ranges: WatchCache[LimitRange] = watch(LIMIT_RANGES, LimitRange, index=_by_namespace)
        self.quotas: WatchCache[ResourceQuota] = watch(RESOURCE_QUOTAS, ResourceQuota, index=_by_namespace)
        self.hpas: WatchCache[Hpa] = watch(HPAS, Hpa, index=by_target)
        self.autoscalers: WatchCache[Stored] = watch(AUTOSCALERS, Stored, index=by_target)
        self.vpas: WatchCache[Vpa] = watch(VPAS, Vpa, index=by_target)
        self._built_in: list[WatchCache[Any]] = [
            self.pods,
            *self.parents.values(),
            self.nodes,
            self.limit_ranges,
            self.quotas,
            self.hpas,
        ]
        self._optional: list[WatchCache[Any]] = [self.autoscalers, self.vpas]

    async def run(self) -> None:
        await asyncio.gather(*(cache.run() for cache in (self.sizers, *self._built_in, *self._optional)))

    async def wait_listed(self) -> None:
        await asyncio.gather(
            *(cache.wait_listed() for cache in (self.sizers, *self._built_in)),
            *(cache.wait_tried() for cache in self._optional),
        )

    def unready_reason(self) -> str | None:
        return unready_reason(self.sizers, *self._built_in, *self._installed())

    @property
    def fault(self) -> str | None:
        """While there is one, nothing should be decided."""
        return first_fault([self.sizers, *self._built_in, *self._installed()])

    def _installed(self) -> list[WatchCache[Any]]:
        return [cache for cache in self._optional if not (cache.error and cache.error.code == 404)]

    def workload_of(self, namespace: str, pod: Metadata) -> Workload | None:
        """A pod under admission may not state its namespace."""

        def parent_of(owner: OwnerReference) -> Metadata | None:
            parent = self.parents[owner.kind].get(namespace, owner.name)
            return parent.metadata if parent else None

        return workload_of(pod, parent_of)

    def sizers_of(self, namespace: str, workload: Workload) -> list[Stored]:
        """The oldest first, which is the one that counts."""
        aimed = (
            sizer
            for sizer in self.sizers.lookup((namespace, workload.kind, workload.name))
            if sizer.metadata.deletion_timestamp is None
            and workload.is_named_by(
                sizer.spec["targetRef"].get("apiVersion", ""), workload.kind, workload.name
            )
        )
        return sorted(aimed, key=lambda sizer: sizer.metadata.seniority)

    def older_sizer(self, sizer: Stored, ref: ObjectReference) -> str | None:
        rivals = (
            other.metadata
            for other in self.sizers.lookup((sizer.metadata.namespace, ref.kind, ref.name))
            if other.metadata.deletion_timestamp is None
            and may_share_group(ref.api_version, other.spec["targetRef"].get("apiVersion", ""))
        )
        oldest = min(rivals, key=lambda metadata: metadata.seniority, default=sizer.metadata)
        return None if oldest.name == sizer.metadata.name else oldest.name

    def pods_of(self, namespace: str, ref: ObjectReference) -> list[SizedPod]:
        """Finished and terminating ones too."""
        target = namespace, ref.kind, ref.name
        parents = [
            (namespace, kind, parent.metadata.name)
            for kind, cache in self.parents.items()
            for parent in cache.lookup(target)
        ]
        return [
            pod
            for controller in (target, *parents)
            for pod in self.pods.lookup(controller)
            if (workload := self.workload_of(namespace, pod.metadata))
            and workload.is_named_by(ref.api_version, ref.kind, ref.name)
        ]

    def room_for(self, namespace: str, spec: SizedSpec, *, replacing: bool = False) -> Room:
        ranges, quotas = self.limit_ranges.lookup(namespace), self.quotas.lookup(namespace)
        return room_for(spec, ranges, quotas, self._node_sizes, replacing=replacing)

    def rooms_of(self, pods: Iterable[SizedPod]) -> Iterator[tuple[SizedPod, Room]]:
        """Pods of one template share a walk over the nodes. A DaemonSet's can be only where they are."""
        shared: dict[Hashable, Room] = {}
        for pod in pods:
            namespace, owner = pod.metadata.namespace, pod.metadata.controller
            node = self.nodes.get("", pod.spec.node_name)
            if owner and owner.kind == "DaemonSet":
                ranges, quotas = self.limit_ranges.lookup(namespace), self.quotas.lookup(namespace)
                yield pod, room_for(pod.spec, ranges, quotas, [node] if node else [])
                continue
            template = owner, pod.metadata.labels.get("controller-revision-hash")
            if template not in shared:
                shared[template] = self.room_for(namespace, pod.spec)
            yield pod, shared[template]._replace(own_node=node)

    def claims_on(self, namespace: str, ref: ObjectReference) -> Claims:
        target, installed = (namespace, ref.kind, ref.name), self._installed()
        autoscalers, vpas = (cache.lookup(target) if cache in installed else [] for cache in self._optional)
        return claims(namespace, ref, self.hpas.lookup(target), autoscalers, vpas)
