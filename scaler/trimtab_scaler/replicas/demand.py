"""A metric as demand: a total that would have been the same whatever the number of pods."""

import math
from functools import lru_cache
from typing import NamedTuple

from trimtab_core.kube.pod_names import UnknownPods, pod_pattern
from trimtab_core.prometheus import meaning
from trimtab_core.quantities import parse_milli
from trimtab_scaler.replicas.pod_samples import pod_request
from trimtab_scaler.replicas.queries import Queries
from trimtab_scaler.replicas.reader import MetricReader, NoDemand, Workload
from trimtab_scaler.resources.metrics import (
    ContainerResourceSource,
    HpaSource,
    Metric,
    ObjectReference,
    PodsSource,
    ResourceSource,
)
from trimtab_scaler.resources.sources import PrometheusSource


class Demand(NamedTuple):
    query: str
    """PromQL for the workload's total, replaced pods included."""
    server: str | None
    per_pod: float
    """The target for one pod, in the query's unit. For CPU that is cores."""
    when_empty: float | None = None
    window_seconds: float = 0.0
    """The stretch that a reading averages. 0 for a gauge."""
    needs_witness: bool = False
    """The query answers even with no data, so a zero counts only while Prometheus was scraping."""


class NoRequest(NoDemand):
    """A Utilization target, with no pod to take the request from."""


async def demand_for(
    metric: Metric,
    target: ObjectReference,
    workload: Workload,
    queries: Queries,
    reader: MetricReader,
    *,
    request: float | None = None,
) -> Demand:
    """`target` is the scaleTargetRef. `request` is in cores, and stands in for the newest pod's. A
    `referenceRequest` outranks both.

    Raises NoDemand for a metric that is none, and another TrimtabError if that could not be found out.
    """
    source, per_pod = metric.source, _per_pod(metric, workload, request)
    server = when_empty = None
    if isinstance(source, PrometheusSource):
        query, server = queries.as_sent(source, workload.namespace), source.server
        when_empty = None if source.when_empty is None else parse_milli(source.when_empty) / 1000
    else:
        assert isinstance(source, HpaSource)
        names = [pod.metadata.name for pod in workload.pods]
        try:
            pods = pod_pattern(target.kind, target.name, names) if metric.is_per_pod else ""
        except UnknownPods as error:
            raise NoDemand(str(error)) from None
        query = await reader.history_query(source, workload.namespace, pods)
    total, window, needs_witness = _examined(query, is_cpu=isinstance(source, ResourceSource))
    return Demand(total, server, per_pod, when_empty, window, needs_witness)


@lru_cache(maxsize=4096)
def _examined(query: str, *, is_cpu: bool) -> tuple[str, float, bool]:
    if not is_cpu and (sort := meaning.why_no_amount(query)):
        raise NoDemand(
            f"it is {sort}, so its history does not say how many pods were needed. "
            "Use a total, such as requests a second"
        )
    return meaning.summed(query), meaning.window_seconds(query), meaning.answers_without_data(query)


def _per_pod(metric: Metric, workload: Workload, request: float | None) -> float:
    source = metric.source
    if total := metric.total_target:
        if not total.is_shared:
            raise NoDemand(
                "a Value target holds a level, which depended on how many pods there were. "
                "If the metric is a total, use an AverageValue target"
            )
        return total.milli / 1000
    if not isinstance(source, PodsSource | ResourceSource):
        raise NoDemand(f"a metric of type {metric.type} does not measure load")
    if isinstance(source, ResourceSource) and source.name != "cpu":
        raise NoDemand("memory does not spread over more pods as load does, so its total is no demand")
    if source.target.average_value is not None:
        return parse_milli(source.target.average_value) / 1000
    assert isinstance(source, ResourceSource)
    if reference := metric.reference_milli:
        request = reference / 1000
    cores = _present_request(source, workload) if request is None else request
    if not cores > 0:
        raise NoDemand("the pods request no CPU. Set a request, or use an AverageValue target")
    return cores * (source.target.average_utilization or 0) / 100


def _present_request(source: ResourceSource, workload: Workload) -> float:
    """The newest pod's, since in a rollout that is what the next will have."""
    alive = [pod for pod in workload.pods if pod.is_alive]
    if not alive:
        raise NoRequest("the workload has no pod to take the CPU request from")
    newest = max(
        alive, key=lambda pod: pod.status.start_time.timestamp() if pod.status.start_time else math.inf
    )
    container = source.container if isinstance(source, ContainerResourceSource) else None
    return pod_request(newest, "cpu", container) / 1000
