"""What else in the cluster bears on a workload's requests."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from trimtab.rightsizing.listing import Lister
from trimtab.rightsizing.workloads import Found
from trimtab_core.kube.resources import HPAS, NODES
from trimtab_core.quantities import stored_milli
from trimtab_scaler.fitting.nodes import Nodes
from trimtab_scaler.fitting.objects import (
    LIMIT_RANGES,
    RESOURCE_QUOTAS,
    LimitRange,
    ResourceQuota,
    SizedNode,
    SizedSpec,
    oom_kills,
)
from trimtab_scaler.fitting.room import Room, room_for
from trimtab_scaler.resources.autoscaler import AUTOSCALERS
from trimtab_scaler.resources.metrics import ObjectReference
from trimtab_scaler.resources.sizer import SIZERS, SizerStatus
from trimtab_scaler.resources.stored import Stored
from trimtab_scaler.sizing.claims import VPAS, Claims, Hpa, Vpa, by_target, by_target_ref, claims

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Surroundings:
    """Scalers and Sizers are keyed by their target's (namespace, kind, name), and the rest by namespace."""

    hpas: Mapping[Hashable, Sequence[Hpa]]
    autoscalers: Mapping[Hashable, Sequence[Stored]]
    vpas: Mapping[Hashable, Sequence[Vpa]]
    sizers: Mapping[Hashable, Sequence[Stored]]
    limit_ranges: Mapping[Hashable, Sequence[LimitRange]]
    quotas: Mapping[Hashable, Sequence[ResourceQuota]]
    nodes: Nodes
    hidden_scalers: Sequence[str] = ()
    """The kinds of autoscaler that may not be listed. A patch could set one of them off."""

    def claims_on(self, workload: Found) -> Claims:
        group, kind, name = workload.identity
        key = workload.namespace, kind, name
        ref = ObjectReference.model_construct(api_version=f"{group}/v1", kind=kind, name=name)
        aimed = self.hpas.get(key, ()), self.autoscalers.get(key, ()), self.vpas.get(key, ())
        return claims(workload.namespace, ref, *aimed)

    def sizers_of(self, workload: Found) -> list[Stored]:
        _, kind, name = workload.identity
        return [
            each
            for each in self.sizers.get((workload.namespace, kind, name), ())
            if workload.identity.is_named_by(each.spec["targetRef"].get("apiVersion", ""), kind, name)
        ]

    def oom_kills_of(self, workload: Found) -> Counter[str]:
        """A Sizer remembers those that have left both the pods' statuses and Prometheus."""
        kills = Counter[str]()
        for pod in workload.pods:
            kills |= Counter(oom_kills(pod))
        for sizer in self.sizers_of(workload):
            containers = sizer.read_status(SizerStatus).containers
            kills |= Counter({c.name: stored_milli(c.oom_killed_at) for c in containers if c.oom_killed_at})
        return kills

    def room(self, workload: Found, spec: SizedSpec) -> Room:
        namespace, pods = workload.namespace, workload.replicas
        return room_for(
            spec,
            self.limit_ranges.get(namespace, ()),
            (_share(each, pods) for each in self.quotas.get(namespace, ())),
            self.nodes,
            replacing=bool(workload.live_pods),
        )


def _share(quota: ResourceQuota, pods: int) -> ResourceQuota:
    """A patch changes every replica, so each may have only its part of what is left."""
    if pods < 2:
        return quota
    hard = {}
    for key, most in quota.status.hard.items():
        used = stored_milli(quota.status.used.get(key, "0"))
        step = 1000 * 2**20 if key.endswith("memory") else 1
        hard[key] = f"{used + (stored_milli(most) - used) // pods // step * step}m"
    name = f"{quota.metadata.name}, shared among {pods} pods,"
    return replace(
        quota, metadata=replace(quota.metadata, name=name), status=replace(quota.status, hard=hard)
    )


async def read_surroundings(lister: Lister) -> Surroundings:
    moves_count = "there are no patches: one may scale on a request, and a change would move the count"
    hpas = await lister.optional(HPAS, Hpa, moves_count)
    autoscalers = await lister.optional(AUTOSCALERS, Stored, moves_count)
    vpas = await lister.optional(VPAS, Vpa, "there are no patches: one may manage a workload")
    sizers = await lister.optional(SIZERS, Stored, "an OOM kill that only a Sizer remembers is missed")
    ranges = await lister.optional(LIMIT_RANGES, LimitRange, "a size may be one that a LimitRange refuses")
    quotas = await lister.optional(RESOURCE_QUOTAS, ResourceQuota, "a size may be more than a quota allows")
    return Surroundings(
        _indexed(hpas, by_target),
        _indexed(autoscalers, by_target),
        _indexed(vpas, by_target),
        _indexed(sizers, by_target_ref),
        _indexed(ranges, lambda each: [each.metadata.namespace]),
        _indexed(quotas, lambda each: [each.metadata.namespace]),
        Nodes(await lister.optional(NODES, SizedNode, "a size may be more than any node has")),
        [each.qualified for each in lister.denied if each in (HPAS, AUTOSCALERS, VPAS)],
    )


def _indexed(objects: Iterable[T], keys_of: Callable[[T], Iterable[Hashable]]) -> dict[Hashable, list[T]]:
    index = defaultdict(list)
    for each in objects:
        for key in keys_of(each):
            index[key].append(each)
    return index
