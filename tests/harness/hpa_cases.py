"""Seeded cases for comparing an Autoscaler with the stock HPA, and a metrics server that plays them.

A workload is a custom resource with no controller, and its pods are written by hand, so nothing moves but
the count. Each request for a metric gets the next value of a script. Both scalers therefore see the same
inputs pass by pass, however their timing differs.
"""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from aiohttp import web

from tests.harness.specs import external_metric, object_metric, pods_metric, policy, resource_metric
from trimtab_core.times import format_time

API_VERSIONS = ("metrics.k8s.io/v1beta1", "custom.metrics.k8s.io/v1beta2", "external.metrics.k8s.io/v1beta1")


@dataclass(frozen=True)
class PodCase:
    load: float | None
    """A multiple of each per-pod target. None is no sample."""
    phase: str = "Running"
    ready: bool = True
    age: int = 3600
    ready_for: int = 3000
    owned: bool = True


@dataclass(frozen=True)
class Case:
    current: int
    metrics: list
    pods: list = field(default_factory=list)
    totals: dict = field(default_factory=dict)
    """For each Object or External metric, its value on each pass. None is a failure."""
    running: int | None = None
    fields: dict = field(default_factory=dict)
    passes: int = 1


ODD_PODS = [
    {"load": None},
    {"load": None, "phase": "Pending", "ready": False},
    {"age": 30, "ready_for": 20},
    {"ready": False, "ready_for": 3590},
    {"ready": False, "ready_for": 5},
]


def _policies(random):
    return [
        policy(*random.choice([("Pods", random.randint(1, 6)), ("Percent", random.randint(5, 95))]), 1800)
        for _ in range(random.randint(1, 2))
    ]


def _direction(random):
    return {
        "policies": _policies(random),
        "selectPolicy": random.choice(["Max", "Max", "Min", "Min", "Disabled"]),
        "stabilizationWindowSeconds": random.choice([0, 0, 0, 0, 3600]),
    }


def single_pass_case(random):
    """Any mix of metric types. There are as many live pods as replicas, so no departure applies."""
    current, level = random.randint(2, 7), random.choice([0.2, 0.5, 0.85, 0.95, 1.08, 1.2, 1.7, 3])
    odd_share = random.choice([0, 0.4])
    pods = [
        PodCase(
            **{
                "load": level * random.uniform(0.8, 1.2),
                **(random.choice(ODD_PODS) if random.random() < odd_share else {}),
            }
        )
        for _ in range(current)
    ] + [PodCase(9, phase="Failed")] * random.randint(0, 1)
    choices = [
        resource_metric(percent=50),
        resource_metric("memory", average="64Mi"),
        resource_metric(container="app", percent=50),
        pods_metric("qps", "100"),
        object_metric("shared", average="100"),
        external_metric("queue", average="100"),
    ]
    if not odd_share:
        choices += [object_metric("latency", value="100"), external_metric("age", value="100")]
    metrics = random.sample(choices, random.randint(1, 3))
    totals = {
        name: [None if random.random() < 0.15 else 100 * scale * level * random.uniform(0.8, 1.2)]
        for name, scale in (("shared", current), ("queue", current), ("latency", 1), ("age", 1))
    }
    fields = {"minReplicas": random.choice([1, 1, 1, 3]), "maxReplicas": random.choice([6, 12, 40, 40])}
    fields |= random.choice(
        [{}, {"behavior": {}}, {"behavior": {"scaleUp": _direction(random), "scaleDown": _direction(random)}}]
    )
    return Case(current, metrics, pods, totals, fields=fields)


def history_case(random):
    """Several passes, so that windows and rate limits depend on what came before."""
    script = [None if random.random() < 0.1 else random.uniform(0, 4000) for _ in range(6)]
    behavior = {"scaleUp": _direction(random), "scaleDown": _direction(random)}
    fields = {"minReplicas": 2, "maxReplicas": 35, "behavior": behavior}
    return Case(
        random.randint(2, 35),
        [external_metric("queue", average="100")],
        [],
        {"queue": script},
        0,
        fields,
        len(script),
    )


class ScriptedMetrics:
    """Another vendor's adapter. Each workload has a namespace of its own."""

    def __init__(self):
        self.cases = {}
        self._requests = defaultdict(Counter)

    def is_played_out(self, namespace):
        return max(self._requests[namespace].values(), default=0) > self.cases[namespace].passes

    async def handle(self, request):
        steps = request.path.strip("/").split("/")
        api_version = "/".join(steps[1:3])
        if len(steps) == 3 and api_version in API_VERSIONS:
            return web.json_response(
                {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": []}
            )
        case = self.cases.get(steps[4]) if len(steps) > 5 else None
        if case is None:
            return web.Response(status=404)

        requests, route = self._requests[steps[4]], steps[-1]
        # All Resource metrics share one route, so it is asked that many times a pass.
        per_pass = sum(m["type"].endswith("Resource") for m in case.metrics) if route == "pods" else 1
        number = int(requests[route] + 1e-6)
        requests[route] += 1 / per_pass
        items = _items(case, route, number) if number < case.passes else None
        if items is None:
            return web.Response(status=500, text="no value")
        kind = {
            "metrics": "PodMetricsList",
            "custom": "MetricValueList",
            "external": "ExternalMetricValueList",
        }[steps[1].split(".")[0]]
        return web.json_response({"kind": kind, "apiVersion": api_version, "metadata": {}, "items": items})


def _items(case, metric, number):
    stamp = {"timestamp": format_time(time.time())}
    loads = {f"pod-{n}": pod.load for n, pod in enumerate(case.pods) if pod.load is not None}
    if metric == "pods":
        return [
            {"metadata": {"name": name}, "window": "10m0s", "containers": _containers(load), **stamp}
            for name, load in loads.items()
        ]
    if metric == "qps":
        return [
            {"describedObject": {"name": name}, "value": f"{round(load * 100_000)}m", **stamp}
            for name, load in loads.items()
        ]
    total = case.totals[metric][number]
    return (
        None
        if total is None
        else [{"describedObject": {"name": "web"}, "value": f"{round(total * 1000)}m", **stamp}]
    )


def _containers(load):
    return [
        {"name": name, "usage": {"cpu": f"{round(load * cpu * 1e6)}n", "memory": str(round(load * 2**25))}}
        for name, cpu in (("app", 55), ("proxy", 20))
    ]


def pod_manifest(namespace, number, pod, owner_uid):
    def container(name, cpu):
        return {"name": name, "image": "none", "resources": {"requests": {"cpu": cpu}}}

    owner = {
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "name": "web",
        "uid": owner_uid,
        "controller": True,
    }
    metadata = {
        "namespace": namespace,
        "name": f"pod-{number}",
        "labels": {"app": "web"},
        "ownerReferences": [owner] * pod.owned,
    }
    spec = {
        "schedulerName": "none",
        "containers": [container("app", "100m")],
        "initContainers": [container("proxy", "50m") | {"restartPolicy": "Always"}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def pod_status(pod):
    now = time.time()
    ready = {
        "type": "Ready",
        "status": str(pod.ready),
        "lastTransitionTime": format_time(now - pod.ready_for),
    }
    return {"status": {"phase": pod.phase, "startTime": format_time(now - pod.age), "conditions": [ready]}}
