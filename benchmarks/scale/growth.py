"""The whole service at two sizes, and from the line through them, at Kubernetes' own limit."""

import asyncio
import time
from collections.abc import Mapping

from benchmarks.measuring import Page, Scoreboard, cpu_seconds, family_cpu_seconds, family_mib, read_page
from benchmarks.scale import objects
from benchmarks.scale.cluster import Cluster, open_cluster
from benchmarks.scale.service import CONTROLLERS, PASSES, PERIOD, Trimtab, serving, tracking
from benchmarks.scale.traffic import HPA_PERIOD, hpa_requests, turnover
from trimtab.sandbox.manifests import manifest, pod_template
from trimtab.sandbox.waiting import until
from trimtab_core.kube.client import Request

FACTOR = 10
LIMIT_WORKLOADS = 15_000
"""On 150,000 pods and 5,000 nodes."""
_SLACK = 1.25
"""For noise, and for data that no longer fits the processor's caches."""
_SECONDS = 60
# Each is work that trimtab does or causes, so it may grow no faster than the cluster.
_JUDGED = (
    *(f"{name}_{figure}" for name in CONTROLLERS for figure in ("start_cpu_s", "cores", "peak_mib")),
    "nodes_pass_cpu_ms",
    "api_requests_per_s",
    "prometheus_queries_per_s",
    "history_queries",
    "api_server_cores",
    "prometheus_cores",
)

Figures = dict[str, float]


async def run(board: Scoreboard, workloads: int) -> None:
    sizes = workloads, FACTOR * workloads
    small, large = [await _measure(board, size) for size in sizes]
    for name in _JUDGED:
        board.bound(f"growth_{name}", large[name] / small[name], under=FACTOR * _SLACK)
    beyond = (LIMIT_WORKLOADS - sizes[1]) / (sizes[1] - sizes[0])
    print("An estimate for 5,000 nodes and 150,000 pods:")
    for name in _JUDGED:
        board.bound(f"estimate_{name}", large[name] + max(0, large[name] - small[name]) * beyond, under=None)


async def _measure(board: Scoreboard, workloads: int) -> Figures:
    async with open_cluster(workloads) as cluster, serving(cluster, *CONTROLLERS) as trimtab:
        figures = await _start(cluster, trimtab)
        async with hpa_requests(cluster) as requests, turnover(cluster):
            await asyncio.sleep(HPA_PERIOD)
            requests.seconds.clear()
            began = time.monotonic()
            figures |= await _steady(cluster, trimtab)
            figures["hpa_period_s"] = workloads * (time.monotonic() - began) / len(requests.seconds)
            figures["hpa_p99_ms"] = requests.p99_ms
            figures |= await _stalls(cluster, trimtab)
        for name, service in trimtab.services.items():
            figures[f"{name}_peak_mib"] = family_mib(service.process)
        faults = await _faults(cluster, trimtab) | {"failed_requests": requests.failed}
    limits = {"replicas_period_s": 1.05 * PERIOD, "hpa_period_s": 1.05 * HPA_PERIOD}
    limits |= {f"{name}_stall_ms": 250 for name in CONTROLLERS}
    for name, value in (figures | faults).items():
        board.bound(f"w{workloads}_{name}", value, under=1 if name in faults else limits.get(name))
    return figures


async def _start(cluster: Cluster, trimtab: Trimtab) -> Figures:
    figures = {f"{name}_start_s": seconds for name, seconds in trimtab.start_seconds.items()}
    figures |= {f"{name}_start_cpu_s": seconds for name, seconds in trimtab.start_cpu_seconds.items()}
    prometheus = await read_page(cluster.sandbox.prometheus.url)
    ranges = prometheus.total("prometheus_http_requests_total", handler="/api/v1/query_range")
    return figures | {"history_queries": ranges}


async def _steady(cluster: Cluster, trimtab: Trimtab) -> Figures:
    before = await _counters(cluster, trimtab)
    async with trimtab.timing_passes() as timing:
        await asyncio.sleep(_SECONDS)
    rise = {name: value - before[name] for name, value in (await _counters(cluster, trimtab)).items()}
    figures = {}
    for name, controller in CONTROLLERS.items():
        figures[f"{name}_cores"] = rise[f"{name}_cpu"] / rise["seconds"]
        figures[f"{controller}_pass_ms"] = 1000 * rise[f"{name}_pass_sum"] / rise[f"{name}_pass_count"]
    # The nodes role rests for longer after a long pass, which would hide its growth.
    figures["nodes_pass_cpu_ms"] = 1000 * rise["nodes_cpu"] / rise["nodes_pass_count"]
    figures["replicas_period_s"] = timing["period"]
    others = "api_server_cores", "api_requests_per_s", "prometheus_cores", "prometheus_queries_per_s"
    return figures | {name: rise[name] / rise["seconds"] for name in others}


async def _counters(cluster: Cluster, trimtab: Trimtab) -> Mapping[str, float]:
    sandbox, counters = cluster.sandbox, {}
    for name, controller in CONTROLLERS.items():
        page = await trimtab.page(name)
        counters[f"{name}_cpu"] = family_cpu_seconds(trimtab.services[name].process)
        for of in ("sum", "count"):
            counters[f"{name}_pass_{of}"] = page.total(f"{PASSES}_{of}", controller=controller)
    api_server = Page((await sandbox.admin.kube.send(Request("GET", "/metrics"))).body.decode())
    prometheus = await read_page(sandbox.prometheus.url)
    return counters | {
        "seconds": time.monotonic(),
        "api_server_cores": cpu_seconds(sandbox.control_plane.running["kube-apiserver"]),
        # Only trimtab has a ServiceAccount here.
        "api_requests_per_s": api_server.total(
            "apiserver_flowcontrol_dispatched_requests_total", flow_schema="service-accounts"
        ),
        "prometheus_cores": cpu_seconds(sandbox.prometheus.process),
        "prometheus_queries_per_s": prometheus.total(
            "prometheus_http_requests_total", handler="/api/v1/query"
        ),
    }


async def _stalls(cluster: Cluster, trimtab: Trimtab) -> Figures:
    """Apart from the rest, since the probes cost CPU. Meanwhile each is scraped, and a node is bought."""
    async with trimtab.probed(*CONTROLLERS) as probes:
        for name in CONTROLLERS:
            await trimtab.page(name)
        await asyncio.sleep(HPA_PERIOD)
        reaction = await _seconds_to_buy(cluster, trimtab)
    return {f"{name}_stall_ms": found["stall_ms"] for name, found in probes.items()} | {"buy_s": reaction}


async def _seconds_to_buy(cluster: Cluster, trimtab: Trimtab) -> float:
    """For a pod that fits on no node."""
    admin, groups = cluster.sandbox.admin, cluster.sandbox.cloud.groups.values()
    await admin.apply(manifest("v1", "Pod", "default", "large", spec=pod_template("large", "7500m")["spec"]))
    verdict = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    await admin.patch("pods", "default", "large", {"status": {"conditions": [verdict]}}, "status")
    started = time.time()
    calls = await until(
        "a request for a node",
        lambda: [moment for group in groups for moment in group.grown_at],
        trimtab.services["nodes"].process,
    )
    if min(calls) < started - PERIOD:
        raise SystemExit("trimtab bought a node for a cluster with no pending pod")
    return float(min(calls) - started)


async def _faults(cluster: Cluster, trimtab: Trimtab) -> Figures:
    """A quick service counts only if it did its work."""
    pages = {name: await trimtab.page(name) for name in CONTROLLERS}
    values = tracking(pages["main"])
    # A pod that has just been replaced counts for less than it should, or twice.
    wrong = [w for w in cluster.workloads if abs(values.get(w.name, 0) / objects.mean_rate(w) - 1) > 0.25]
    return {
        "wrong_values": len(wrong),
        "missized_pods": cluster.missized,
        "failed_passes": sum(page.total("trimtab_reconcile_errors_total") for page in pages.values()),
    }
