"""Gathering what a decision needs: the workload's pods, and each metric's reading."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from msgspec.structs import replace

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.pods import Pod
from trimtab_core.kube.scale import Scale
from trimtab_core.selectors import Selector, SelectorError, parse_selector
from trimtab_scaler.replicas.cluster_size import ClusterSizes
from trimtab_scaler.replicas.observation import Observation, Reading
from trimtab_scaler.replicas.ownership import Ownership
from trimtab_scaler.replicas.queries import Queries
from trimtab_scaler.replicas.reader import MetricReader, Workload
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.metrics import Metric
from trimtab_scaler.resources.sources import (
    AlertSource,
    PrometheusSource,
    ProportionalSource,
    Query,
    ScheduleSource,
)

_NO_SELECTOR = "the workload's scale has no selector. Set labelSelectorPath in its CRD's scale subresource"
_READS_AT_ONCE = 4
_EVERYTHING = Selector()
_parse_selector = lru_cache(maxsize=8192)(parse_selector)


@dataclass(frozen=True, slots=True)
class Observer:
    pods: WatchCache[Pod]
    ownership: Ownership
    reader: MetricReader
    queries: Queries
    sizes: ClusterSizes

    async def observe(self, spec: AutoscalerSpec, scale: Scale, counts: Observation) -> Observation:
        """Adds pods and readings to what is known without them."""
        namespace, selector = scale.metadata.namespace, _EVERYTHING
        if spec.needs_selector:
            try:
                selector = _parse_selector(scale.selector)
            except SelectorError as error:
                return replace(counts, selector_problem=f"the workload's scale has a bad selector: {error}")
            if not selector:
                return replace(counts, selector_problem=_NO_SELECTOR)

        pods, strangers = (
            await self.ownership.split(self.pods.select(namespace, selector), scale)
            if spec.needs_pods
            else ([], [])
        )
        workload = Workload(namespace, selector, pods)
        reads = [
            partial(self._read, metric, workload, asleep=scale.replicas == 0)
            for metric in spec.effective_metrics
        ]
        if spec.max_replicas_from:
            reads.append(partial(self._read_cap, spec.max_replicas_from, namespace))
        readings = [await reads[0]()] if len(reads) == 1 else await _a_few_at_a_time(reads)
        cap = readings.pop() if spec.max_replicas_from else None
        return replace(counts, pods=pods, readings=readings, strangers=strangers, cap=cap)

    def matching(self, scale: Scale) -> list[Any]:
        """The pods that the scale selects, whoever owns them. Empty if it has no usable selector."""
        try:
            selector = _parse_selector(scale.selector)
        except SelectorError:
            return []
        return self.pods.select(scale.metadata.namespace, selector) if selector else []

    async def own_pods(self, scale: Scale) -> list[Pod]:
        return (await self.ownership.split(self.matching(scale), scale))[0]

    async def _read(self, metric: Metric, workload: Workload, *, asleep: bool) -> Reading:
        namespace = workload.namespace
        try:
            if inline := metric.prometheus:
                return await self.queries.read(inline, namespace, inline.when_empty)
            source = metric.source
            assert not isinstance(source, PrometheusSource)
            if isinstance(source, AlertSource):
                return await self.queries.read_alert(source, namespace)
            if isinstance(source, ProportionalSource):
                return await self.sizes.read(source, namespace)
            if isinstance(source, ScheduleSource) or (metric.is_per_pod and asleep):
                return Reading()
            if metric.is_per_pod and not workload.pods:
                return Reading(problem=f"the workload has no pods that match {workload.selector}")
            return await self.reader.read(source, workload)
        except TrimtabError as error:
            return Reading(problem=str(error))

    async def _read_cap(self, query: Query, namespace: str) -> Reading:
        try:
            return await self.queries.read(query, namespace)
        except TrimtabError as error:
            return Reading(problem=str(error))


async def _a_few_at_a_time(reads: Sequence[Callable[[], Awaitable[Reading]]]) -> list[Reading]:
    """So that one Autoscaler's slow queries cannot take all the connections that the rest share."""
    turns = asyncio.Semaphore(_READS_AT_ONCE)

    async def in_turn(read: Callable[[], Awaitable[Reading]]) -> Reading:
        async with turns:
            return await read()

    return await asyncio.gather(*map(in_turn, reads))
