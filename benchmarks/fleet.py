"""The benchmarks' cluster: workloads of ten pods in 30 namespaces, each pod with a request counter."""

import asyncio
import random
import time
from dataclasses import dataclass
from functools import cached_property

from trimtab.sandbox.cluster import Sandbox
from trimtab.sandbox.exporter import Series, series
from trimtab.sandbox.manifests import manifest, pod_template
from trimtab_core.kube.client import Request
from trimtab_core.kube.resources import PODS

NAMESPACES = 30
PODS_EACH = 10
API_VERSION = "custom.metrics.k8s.io/v1beta2"
RULE = {
    "seriesQuery": 'http_requests_total{namespace!="",pod!=""}',
    "resources": {"overrides": {"namespace": {"resource": "namespace"}, "pod": {"resource": "pod"}}},
    "name": {"matches": "^(.*)_total$", "as": "${1}_per_second"},
    "metricsQuery": "sum(rate(<<.Series>>{<<.LabelMatchers>>}[1m])) by (<<.GroupBy>>)",
}


@dataclass(frozen=True)
class Workload:
    number: int

    @property
    def namespace(self) -> str:
        return f"team-{self.number % NAMESPACES}"

    @property
    def name(self) -> str:
        return f"service-{self.number}"

    @property
    def metric_path(self) -> str:
        """What an HPA asks for."""
        route = f"namespaces/{self.namespace}/pods/%2A/http_requests_per_second"
        return f"/apis/{API_VERSION}/{route}?labelSelector=app%3D{self.name}"

    @cached_property
    def revision(self) -> str:
        return "".join(random.Random(self.name).choices("456789bcdf", k=10))

    def pod_name(self, serial: int) -> str:
        """As long and as random as a Deployment's."""
        suffix = random.Random(f"{self.name}/{serial}").choices("bcdfghjklmnpqrstvwxz2456789", k=5)
        return f"{self.name}-{self.revision}-{''.join(suffix)}"

    def rate(self, serial: int) -> int:
        """A pod's requests a second. Each takes over from the one `PODS_EACH` before it."""
        return 10 + self.number % 50 + serial % PODS_EACH

    @property
    def rates(self) -> dict[str, int]:
        """Of the first pods, by name."""
        return {self.pod_name(serial): self.rate(serial) for serial in range(PODS_EACH)}


class Fleet:
    def __init__(self, sandbox: Sandbox) -> None:
        self.workloads: list[Workload] = []
        self._sandbox = sandbox
        self._started = time.time()
        self._rates: dict[Series, int] = {}
        sandbox.exporter.collectors.append(self._counters)

    async def grow_to(self, count: int) -> None:
        new = [Workload(number) for number in range(len(self.workloads), count)]
        self.workloads += new
        for workload in new:
            for pod, rate in workload.rates.items():
                labels = {"namespace": workload.namespace, "pod": pod, "service": workload.name}
                self._rates[series("http_requests_total", labels)] = rate
        await self._sandbox.admin.apply(
            *(manifest("v1", "Namespace", "", n) for n in {w.namespace for w in new})
        )
        await asyncio.gather(*map(self._create_pods, new))

    async def _create_pods(self, workload: Workload) -> None:
        for name in workload.rates:
            pod = pod_template(workload.name, schedulerName="none")
            pod["metadata"]["name"] = name
            pod["metadata"]["labels"]["pod-template-hash"] = workload.revision
            await self._sandbox.admin.kube.send(
                Request("POST", PODS.path(workload.namespace), pod, timeout_seconds=120)
            )

    def _counters(self) -> dict[Series, float]:
        elapsed = time.time() - self._started
        return {key: round(rate * elapsed) for key, rate in self._rates.items()}
