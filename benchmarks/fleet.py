"""The benchmarks' cluster: workloads of ten pods in 30 namespaces, each pod with a request counter."""

import asyncio
import hashlib
import time
from dataclasses import dataclass

from trimtab.sandbox.cluster import Sandbox
from trimtab.sandbox.exporter import Series, series
from trimtab.sandbox.manifests import manifest, pod_template
from trimtab_core.kube.client import Request
from trimtab_core.kube.resources import PODS

NAMESPACES = 30
PODS_EACH = 10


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
    def rates(self) -> dict[str, int]:
        """Requests a second, by pod. The names are as long and as random as a Deployment's."""
        digest = hashlib.sha256(self.name.encode()).hexdigest()
        names = (f"{self.name}-{digest[:10]}-{digest[10 + 5 * n : 15 + 5 * n]}" for n in range(PODS_EACH))
        return {name: 10 + self.number % 50 + n for n, name in enumerate(names)}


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
            pod["metadata"]["labels"]["pod-template-hash"] = name.split("-")[2]
            await self._sandbox.admin.kube.send(
                Request("POST", PODS.path(workload.namespace), pod, timeout_seconds=120)
            )

    def _counters(self) -> dict[Series, float]:
        elapsed = time.time() - self._started
        return {key: round(rate * elapsed) for key, rate in self._rates.items()}
