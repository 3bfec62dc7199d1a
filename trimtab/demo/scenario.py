"""The demo's story. Each chapter ends when the cluster has really done its part, and fails if it does not."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path

from trimtab.demo.snapshot import NAMESPACE, POD_CPU, Snapshot, take_snapshot
from trimtab.demo.view import View
from trimtab.providers import NodeTemplate
from trimtab.sandbox.applications import PREFIX
from trimtab.sandbox.cloud import MachineGroup
from trimtab.sandbox.cluster import Sandbox, open_sandbox
from trimtab.sandbox.install import Service, register_apis, start_service
from trimtab.sandbox.manifests import application, knobs, pod_template, workload
from trimtab.sandbox.waiting import until
from trimtab_core.documents import load_documents
from trimtab_core.errors import TrimtabError

_CALM = {"web": 100, "checkout": 100}
_SURGE = {"web": 400, "checkout": 600}
_POD_CAPACITY = 100
_MIN_REPLICAS = 2
_CHAPTER_SECONDS = 240  # on a busy machine scrapes come late, and nothing shrinks on late data
_PROMISED = {"web": 1, "checkout": 2}
"""The ready pods that the budget and the surge keep through a drain."""


class Demo:
    def __init__(self, *, keep: bool) -> None:
        self._keep = keep
        self._view = View()
        self._services: list[Service] = []
        self.finished = False

    async def run(self) -> None:
        self._view.say("Starting etcd, the Kubernetes control plane, Prometheus and trimtab on loopback.")
        self._view.say("Those are real. The kubelet, the applications and the cloud are simulated.")
        async with open_sandbox({"horizontal-pod-autoscaler-sync-period": "2s"}) as sandbox:
            await self._set_up(sandbox)
            with self._view.running():
                await self._play(sandbox)
            self.finished = True
            if self._keep:
                self._view.say(_how_to_explore(sandbox))
                await asyncio.Future()

    async def _set_up(self, sandbox: Sandbox) -> None:
        sandbox.cloud.groups["general"] = MachineGroup(
            NodeTemplate({"cpu": "2", "memory": "8Gi"}), boot_seconds=0
        )
        settings = {
            "metrics": {"rateWindow": "6s", "cacheTtl": "1s"},
            "replicas": {"statusRefresh": "1s"},
            "nodes": {
                "providers": {"sandbox": {"url": sandbox.cloud_url}},
                "unneededTime": "8s",
                "drainPatience": 1,
            },
        }
        for name, roles in (("trimtab", ["adapter", "replicas"]), ("trimtab-nodes", ["nodes"])):
            self._services.append(await start_service(sandbox, name, roles, settings, {"period": "1s"}))
        for name, load in _CALM.items():
            await sandbox.admin.apply(
                application(NAMESPACE, name, {"load": load, "capacity": _POD_CAPACITY, "startup-seconds": 2}),
                workload(NAMESPACE, name, _MIN_REPLICAS, pod_template(name, cpu=POD_CPU)),
            )
        await self._services[0].wait_ready()
        await register_apis(sandbox, self._services[0].secure_port)
        await _apply(sandbox, "workloads.yaml")

        async def measured() -> bool:
            return _is_calm(await take_snapshot(sandbox))

        await until("the first metrics", measured, *(service.process for service in self._services))
        sandbox.cloud.groups["general"].boot_seconds = 6
        # With the first pods staying, the added nodes end up empty, and the one drain is the last chapter's.
        for pod in sandbox.pods.values():
            cost = {"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "1"}}}
            await sandbox.admin.patch("pods", NAMESPACE, pod.metadata.name, cost)

    async def _play(self, sandbox: Sandbox) -> None:
        await self._load(sandbox, "Calm", _CALM, _is_calm)
        await self._load(sandbox, "Surge", _SURGE, _has_absorbed_surge)
        await self._load(sandbox, "The load falls", _CALM, _is_calm)
        await self._consolidate(sandbox)

    async def _load(
        self, sandbox: Sandbox, title: str, loads: dict[str, int], is_over: Callable[[Snapshot], bool]
    ) -> None:
        self._view.chapter(
            f"{title}: " + ", ".join(f"{load} req/s on {name}" for name, load in loads.items())
        )
        for name, load in loads.items():
            await sandbox.admin.patch("services", NAMESPACE, name, knobs({"load": load}))
        await self._watch(sandbox, title, is_over)

    async def _consolidate(self, sandbox: Sandbox) -> None:
        self._view.chapter("A cheaper node is on offer: web has a disruption budget, and checkout may surge")
        fewest = dict.fromkeys(_PROMISED, _MIN_REPLICAS)

        def count_ready(*_change: object) -> None:  # on every change, since a snapshot could miss a dip
            for name in fewest:
                pods = sandbox.pods.lookup((NAMESPACE, "app", name))
                fewest[name] = min(fewest[name], sum(pod.is_alive and pod.is_ready for pod in pods))

        sandbox.pods.subscribe(count_ready)
        # Slow enough that the wait for the budget can be seen.
        await sandbox.admin.patch("services", NAMESPACE, "web", knobs({"startup-seconds": 5}))
        sandbox.cloud.groups["spot"] = MachineGroup(
            NodeTemplate({"cpu": "3", "memory": "8Gi"}), boot_seconds=3
        )
        await _apply(sandbox, "consolidation.yaml")
        await self._watch(
            sandbox, "A cheaper node", lambda now: _is_calm(now) and now.nodes[0].group == "spot"
        )
        lows = ", ".join(f"{name} {count} of {_MIN_REPLICAS}" for name, count in fewest.items())
        if any(fewest[name] < promised for name, promised in _PROMISED.items()):
            raise TrimtabError(f"the drain left too few pods ready: {lows}")
        self._view.chapter(f"Done. The fewest ready pods during the drain: {lows}")

    async def _watch(self, sandbox: Sandbox, title: str, is_over: Callable[[Snapshot], bool]) -> None:
        async def watch() -> bool:
            await asyncio.sleep(0.4)
            snapshot = await take_snapshot(sandbox)
            self._view.show(snapshot)
            return is_over(snapshot)

        processes = (service.process for service in self._services)
        await until(f"the end of the chapter {title!r}", watch, *processes, seconds=_CHAPTER_SECONDS)


async def _apply(sandbox: Sandbox, file_name: str) -> None:
    await sandbox.admin.apply(*(each.value for each in load_documents(Path(__file__).with_name(file_name))))


def _is_calm(snapshot: Snapshot) -> bool:
    return len(snapshot.nodes) == 1 and all(
        w.replicas == w.ready == _MIN_REPLICAS and w.readings and all(reading.value for reading in w.readings)
        for w in snapshot.workloads
    )


def _has_absorbed_surge(snapshot: Snapshot) -> bool:
    steady = any(
        r.wins and r.name == "qps" and r.proposal == w.replicas
        for w in snapshot.workloads
        for r in w.readings
    )
    return steady and all(
        w.replicas == w.ready and w.ready * _POD_CAPACITY > w.load for w in snapshot.workloads
    )


def _how_to_explore(sandbox: Sandbox) -> str:
    path = "" if shutil.which("kubectl") else f"export PATH={sandbox.binaries['kubectl'].parent}:$PATH\n"
    return f"""
The cluster stays up until you press Ctrl-C. In another terminal:

export KUBECONFIG={sandbox.control_plane.kubeconfig}
{path}kubectl get autoscalers,hpa,nodegroups
kubectl annotate --overwrite service checkout {PREFIX}load=900
kubectl describe autoscaler checkout

Prometheus is at {sandbox.prometheus.url}, and the logs are in {sandbox.processes.directory}."""
