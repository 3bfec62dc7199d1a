"""Gathering what a decision needs: the workload's pods, and each metric's reading."""

import asyncio

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.pods import Pod
from trimtab_core.kube.scale import Scale
from trimtab_core.selectors import SelectorError, parse_selector
from trimtab_scaler.replicas.decide import needs_metrics
from trimtab_scaler.replicas.observation import Observation, Reading
from trimtab_scaler.replicas.ownership import Ownership
from trimtab_scaler.replicas.reader import MetricReader, Workload
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.metrics import HpaSource, PodsSource, ResourceSource

_NO_SELECTOR = "the workload's scale has no selector. Set labelSelectorPath in its CRD's scale subresource"


class Observer:
    def __init__(self, pods: WatchCache[Pod], ownership: Ownership, reader: MetricReader) -> None:
        self._pods = pods
        self._ownership = ownership
        self._reader = reader

    async def observe(self, spec: AutoscalerSpec, scale: Scale) -> Observation:
        counts = scale.replicas, scale.status_replicas
        if not needs_metrics(spec, scale.replicas):
            return Observation(*counts)
        try:
            selector = parse_selector(scale.selector)
        except SelectorError as error:
            return Observation(*counts, selector_problem=f"the workload's scale has a bad selector: {error}")
        if not selector:
            return Observation(*counts, selector_problem=_NO_SELECTOR)

        namespace = scale.metadata.namespace
        pods, strangers = await self._ownership.split(self._pods.select(namespace, selector), scale)
        workload = Workload(namespace, selector, pods)
        readings = await asyncio.gather(*(self._read(m.source, workload) for m in spec.effective_metrics))
        return Observation(*counts, pods, readings, strangers=strangers)

    async def _read(self, source: HpaSource, workload: Workload) -> Reading:
        if isinstance(source, ResourceSource | PodsSource) and not workload.pods:
            return Reading(problem=f"the workload has no pods that match {workload.selector}")
        try:
            return await self._reader.read(source, workload)
        except TrimtabError as error:
            return Reading(problem=str(error))
