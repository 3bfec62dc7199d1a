"""What runs in the soak's cluster, and how trimtab is set to look after it. Its times are seconds where
production's would be minutes, in about the same proportions."""

from collections.abc import Callable

from soak.record import RateLimit, Sized, Workload
from trimtab.providers import NodeTemplate
from trimtab.sandbox.admin import Manifest
from trimtab.sandbox.cloud import MachineGroup
from trimtab.sandbox.cluster import Sandbox
from trimtab.sandbox.manifests import application, manifest, pod_template, workload

NAMESPACE = "soak"
PERIOD_SECONDS = 1.0
RATE_WINDOW = "5s"
SETTINGS = {
    "metrics": {"rateWindow": RATE_WINDOW, "cacheTtl": "1s", "relistInterval": "10s"},
    "replicas": {"step": "5s", "cpuInitializationPeriod": "0s", "initialReadinessDelay": "0s"},
    "nodes": {
        "utilizationThreshold": 0.7,
        "unneededTime": "3s",
        "drainPatience": 1,
        "settleTime": "1s",
        "drainTime": "20s",
        "provisionTime": "30s",
        "backOff": "5s",
    },
    "sizing": {"refresh": "20s", "settleTime": "2s", "resizeTime": "20s", "historyBudget": 50},
}

_RATE_LAG_SECONDS = 8.0
"""The window, a scrape, a shared answer and a period."""
_GAUGE_LAG_SECONDS = 3.0
_UP, _DOWN = RateLimit(pods=3, seconds=10), RateLimit(pods=2, seconds=10)
WEB = Workload("web", 2, 7, 50, _RATE_LAG_SECONDS, _UP, _DOWN)
API = Workload("api", 2, 7, 50, _RATE_LAG_SECONDS)
"""A drain's surge may pass any rate limit, so this one, which surges, has none."""
FRONT = Workload("front", 2, 7, 50, _RATE_LAG_SECONDS, _UP)
FEED = Workload("feed", 2, 7, 50, _RATE_LAG_SECONDS, _UP, _DOWN)
WORKER = Workload("worker", 1, 7, 50, _GAUGE_LAG_SECONDS, _UP, _DOWN, is_on_every_target=True)
WORKLOADS = WEB, API, FRONT, FEED, WORKER
GAUGE, SHARDS = "jobs_waiting", 6
"""The worker's load, which several targets each export a part of."""

CACHE = Sized("cache", uses=200, most=500)
BUDGETS = {CACHE.name: 2, "ledger": 1}
"""Each has one more replica than its budget keeps."""
MAX_SIZES = {"general": 5, "spot": 2}
MIN_SIZES = {"general": 1}
CANARY = "canary"
"""The Autoscaler, the NodeGroup and the Sizer that the probes ask for a fresh decision."""
CHURN, CHURN_PODS = "churn", 10
FIXED_NODE = "fixed"
"""It is in no group, and holds the pods that are not there to be moved."""

_TRIMTAB = "trimtab.dev/v1alpha1"
_POD_CPU = "400m"
_PINNED = {"nodeName": FIXED_NODE}


def past() -> dict[str, Callable[[float], float]]:
    """The history that the Sizers need, in a pod of each workload that is gone."""
    series: dict[str, Callable[[float], float]] = {}
    for name in (CACHE.name, CANARY, CHURN):
        labels = f'{{namespace="{NAMESPACE}",pod="{name}-5d8f7c9b6d-x2x4z",container="app"}}'
        series[f"container_cpu_usage_seconds_total{labels}"] = lambda time: time * CACHE.uses / 1000
        series[f"container_memory_working_set_bytes{labels}"] = lambda _: 64 * 2**20
    return series


def add_groups(sandbox: Sandbox) -> None:
    machine = NodeTemplate({"cpu": "4", "memory": "16Gi"})
    for name in (*MAX_SIZES, CANARY):
        sandbox.cloud.groups[name] = MachineGroup(machine, boot_seconds=1)


async def set_up(sandbox: Sandbox) -> None:
    reserved = [{"key": "reserved", "effect": "NoSchedule"}]
    await sandbox.kubelet.add_node(FIXED_NODE, {"cpu": "100", "memory": "100Gi"}, taints=reserved)
    await sandbox.admin.apply(manifest("v1", "Namespace", "", NAMESPACE), *_applications(), *recreatable())
    await sandbox.admin.apply(*_instruments())


def recreatable() -> list[Manifest]:
    """What a fault may delete, and make again under the same name."""
    rate = f'sum(rate(http_requests_total{{namespace="{NAMESPACE}",service="{FEED.name}"}}[{RATE_WINDOW}]))'
    cpu = {"name": "cpu", "target": _average("500m")}  # a core serves 100 requests a second
    front = {"name": "http_requests_per_second", "selector": {"matchLabels": {"service": FRONT.name}}}
    return [
        _autoscaler(WEB, _per_pod(WEB.load_per_pod), window=6),
        _autoscaler(API, {"type": "Resource", "resource": cpu}, window=6, surgeOnDrain=True),
        _autoscaler(FRONT, _external(front, FRONT.load_per_pod), window=2),
        _autoscaler(FEED, _inline(rate, FEED.load_per_pod), window=2),
        _autoscaler(WORKER, _external({"name": GAUGE}, WORKER.load_per_pod), window=0),
        _deployment(FEED),
        cache_sizer(is_generous=False),
        _node_group("general", minSize=MIN_SIZES["general"], maxSize=MAX_SIZES["general"], pricePerHour=0.1),
        _node_group("spot", maxSize=MAX_SIZES["spot"], pricePerHour=0.05, capacityType="Spot"),
    ]


def cache_sizer(*, is_generous: bool) -> Manifest:
    """History moves too slowly to resize anything in an hour, so a floor comes and goes."""
    least = f"{CACHE.most}m" if is_generous else "10m"
    bounds = {"name": "*", "minAllowed": {"cpu": least}, "maxAllowed": {"cpu": f"{CACHE.most}m"}}
    return _sizer(CACHE.name, mode="InPlace", containers=[bounds])


def churn(generation: int) -> Manifest:
    """Each generation replaces every pod, and has a ReplicaSet and a label of its own."""
    template = pod_template(CHURN, "10m", **_PINNED)
    deployment = workload(NAMESPACE, CHURN, CHURN_PODS, template)
    template["metadata"] = {"labels": {"app": CHURN, "generation": str(generation)}}
    deployment["spec"] |= {"strategy": {"rollingUpdate": {"maxSurge": "100%"}}, "revisionHistoryLimit": 0}
    return deployment


def _applications() -> list[Manifest]:
    manifests = []
    for each in WORKLOADS:
        knobs = {"load": each.least * each.load_per_pod, "cores": 1}
        manifests += [application(NAMESPACE, each.name, knobs), _deployment(each)]
    for name, least in BUDGETS.items():
        knobs = {"load": (least + 1) * CACHE.uses / 10, "cores": 1, "startup-seconds": 2}
        budget = {"minAvailable": least, "selector": {"matchLabels": {"app": name}}}
        manifests += [
            application(NAMESPACE, name, knobs),
            workload(NAMESPACE, name, least + 1, pod_template(name, _POD_CPU)),
            manifest("policy/v1", "PodDisruptionBudget", NAMESPACE, name, spec=budget),
        ]
    return manifests


def _instruments() -> list[Manifest]:
    """The canaries, and churning pods that every role has reason to look at."""
    rate = f'sum(rate(http_requests_total{{namespace="{NAMESPACE}",service="{CANARY}"}}[{RATE_WINDOW}]))'
    return [
        application(NAMESPACE, CANARY, {"load": 20, "cores": 1}),
        workload(NAMESPACE, CANARY, 1, pod_template(CANARY, **_PINNED)),
        _autoscaler(Workload(CANARY, 1, 1, 50, 0), _inline(rate, 50), window=0),
        _sizer(CANARY),
        _node_group(CANARY, maxSize=0),
        application(NAMESPACE, CHURN, {"load": 100, "cores": 1}),
        churn(0),
        _autoscaler(Workload(CHURN, CHURN_PODS, CHURN_PODS, 50, 0), _per_pod(50), window=0),
        _sizer(CHURN, mode="Initial"),
    ]


def _deployment(scaled: Workload) -> Manifest:
    return workload(NAMESPACE, scaled.name, scaled.least, pod_template(scaled.name, _POD_CPU))


def _autoscaler(scaled: Workload, metric: Manifest, *, window: int, **more: object) -> Manifest:
    """A short scale-down window hides fewer faults. A per-pod rate needs one as long as its own, since it
    reads low for that long after a pod has gone."""

    def policies(limit: RateLimit | None) -> Manifest:
        pods, seconds = (limit.pods, limit.seconds) if limit else (100, 5)
        return {"policies": [{"type": "Pods", "value": pods, "periodSeconds": seconds}]}

    spec = {
        "scaleTargetRef": _reference(scaled.name),
        "minReplicas": scaled.least,
        "maxReplicas": scaled.most,
        "metrics": [metric],
        "behavior": {
            "scaleUp": policies(scaled.up),
            "scaleDown": policies(scaled.down) | {"stabilizationWindowSeconds": window},
        },
    }
    return manifest(_TRIMTAB, "Autoscaler", NAMESPACE, scaled.name, spec=spec | more)


def _sizer(name: str, **spec: object) -> Manifest:
    return manifest(_TRIMTAB, "Sizer", NAMESPACE, name, spec={"targetRef": _reference(name), **spec})


def _node_group(name: str, **spec: object) -> Manifest:
    return manifest(_TRIMTAB, "NodeGroup", "", name, spec={"provider": "sandbox", "mode": "Active", **spec})


def _reference(name: str) -> Manifest:
    return {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}


def _average(value: object) -> Manifest:
    return {"type": "AverageValue", "averageValue": str(value)}


def _per_pod(value: float) -> Manifest:
    metric = {"name": "http_requests_per_second"}
    return {"type": "Pods", "pods": {"metric": metric, "target": _average(value)}}


def _external(metric: Manifest, value: float) -> Manifest:
    return {"type": "External", "external": {"metric": metric, "target": _average(value)}}


def _inline(query: str, value: float) -> Manifest:
    return {"type": "Prometheus", "prometheus": {"query": query, "target": _average(value)}}
