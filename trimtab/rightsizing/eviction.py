"""Whom the kubelet would evict first under memory pressure, now and with the new requests."""

import math
from collections.abc import Iterable, Mapping, Sequence

from trimtab.rightsizing.report import PodReport, Standing, WorkloadReport
from trimtab.rightsizing.workloads import Found
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.objects import Key, key_of
from trimtab_core.kube.qos import EvictionRank, eviction_rank
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.promql import Matcher, any_of
from trimtab_core.quantities import float_to_milli
from trimtab_scaler.fitting.draft import Draft
from trimtab_scaler.fitting.objects import SizedPod, SizedSpec


async def read_memory_use(
    client: PrometheusClient, namespaces: Iterable[str], matchers: Sequence[Matcher]
) -> dict[Key, int]:
    """Each pod's working set now."""
    own = Matcher("namespace", "=~", any_of(sorted(namespaces))), Matcher("container", "!~", "|POD")
    series = f"container_memory_working_set_bytes{{{','.join(map(str, (*own, *matchers)))}}}"
    # The `max` is for a second scrape job, and for a container that has just restarted.
    answer = await client.instant(f"sum by (namespace, pod) (max by (namespace, pod, container) ({series}))")
    if answer.problem:
        raise TrimtabError(answer.problem)
    return {
        (each.labels.get("namespace", ""), each.labels.get("pod", "")): float_to_milli(each.value)
        for each in answer.items
        if each.labels and math.isfinite(each.value)
    }


def running_pods(workload: Found) -> list[SizedPod]:
    return [pod for pod in workload.live_pods if pod.status.phase == "Running"]


def eviction_order(
    assessed: Iterable[tuple[Found, WorkloadReport]], memory_use: Mapping[Key, int]
) -> list[PodReport]:
    """One order for all nodes: each kubelet follows it among its own pods.

    A pod whose use is not known has no place. Nor has a critical or static one, which is never evicted.
    """
    pods, now, afterwards = {}, {}, {}
    for workload, report in assessed:
        for pod in running_pods(workload):
            key = key_of(pod)
            rank = eviction_rank(pod.spec, memory_use.get(key))
            if rank.is_measured and not rank.is_critical and pod.metadata.annotations.mirror is None:
                pods[key], now[key] = pod, rank
                afterwards[key] = eviction_rank(_resized(pod.spec, report), memory_use[key])

    def standings(ranks: Mapping[Key, EvictionRank]) -> dict[Key, Standing]:
        order = sorted(ranks, key=lambda key: (ranks[key], key))
        return {key: Standing(memory_use[key] + ranks[key].spare_memory, n) for n, key in enumerate(order, 1)}

    later = standings(afterwards)
    return [
        PodReport(
            *key, pods[key].spec.node_name, pods[key].spec.priority, memory_use[key], standing, later[key]
        )
        for key, standing in standings(now).items()
    ]


def _resized(spec: SizedSpec, report: WorkloadReport) -> SizedSpec:
    pod = Draft(spec)
    for container in report.containers:
        size = container.sizes["memory"]
        if size.saved and container.name in pod.containers:
            pod = pod.sized(container.name, "memory", size.new_request or 0, size.new_limit or 0)
    return pod.spec
