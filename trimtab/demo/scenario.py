"""The demo's story. Each chapter ends when the cluster has really done its part, and fails if it does not."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path

from trimtab.demo.snapshot import NAMESPACE, Snapshot, take_snapshot
from trimtab.demo.view import View
from trimtab.providers import NodeTemplate
from trimtab.sandbox.applications import PREFIX
from trimtab.sandbox.cloud import MachineGroup
from trimtab.sandbox.cluster import Sandbox, open_sandbox
from trimtab.sandbox.install import Service, register_apis, start_service
from trimtab.sandbox.manifests import application, knobs, pod_template, workload
from trimtab.sandbox.waiting import until
from trimtab_core.documents import load_documents

_CALM = {"web": 100, "checkout": 100}
_SURGE = {"web": 400, "checkout": 600}
_POD_CAPACITY = 100
_MIN_REPLICAS = 2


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
            "nodes": {"providers": {"sandbox": {"url": sandbox.cloud_url}}, "unneededTime": "8s"},
        }
        for name, roles in (("trimtab", ["adapter", "replicas"]), ("trimtab-nodes", ["nodes"])):
            self._services.append(await start_service(sandbox, name, roles, settings, {"period": "1s"}))
        for name, load in _CALM.items():
            await sandbox.admin.apply(
                application(NAMESPACE, name, {"load": load, "capacity": _POD_CAPACITY, "startup-seconds": 2}),
                workload(NAMESPACE, name, _MIN_REPLICAS, pod_template(name, cpu="500m")),
            )
        await self._services[0].wait_ready()
        await register_apis(sandbox, self._services[0].secure_port)
        await sandbox.admin.apply(
            *(d.value for d in load_documents(Path(__file__).with_name("workloads.yaml")))
        )

        async def measured() -> bool:
            return _is_calm(await take_snapshot(sandbox))

        await until("the first metrics", measured, *(service.process for service in self._services))
        sandbox.cloud.groups["general"].boot_seconds = 6
        # Only empty nodes are removed, so have the first pods be the ones that stay.
        for pod in sandbox.pods.values():
            cost = {"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "1"}}}
            await sandbox.admin.patch("pods", NAMESPACE, pod.metadata.name, cost)

    async def _play(self, sandbox: Sandbox) -> None:
        await self._chapter(sandbox, "Calm", _CALM, _is_calm)
        await self._chapter(sandbox, "Surge", _SURGE, _has_absorbed_surge)
        await self._chapter(sandbox, "The load falls", _CALM, _is_calm)
        self._view.chapter("Done: the pods and nodes came, and have gone again")

    async def _chapter(
        self, sandbox: Sandbox, title: str, loads: dict[str, int], is_over: Callable[[Snapshot], bool]
    ) -> None:
        self._view.chapter(
            f"{title}: " + ", ".join(f"{load} req/s on {name}" for name, load in loads.items())
        )
        for name, load in loads.items():
            await sandbox.admin.patch("services", NAMESPACE, name, knobs({"load": load}))

        async def watch() -> bool:
            await asyncio.sleep(0.4)
            snapshot = await take_snapshot(sandbox)
            self._view.show(snapshot)
            return is_over(snapshot)

        await until(
            f"the end of the chapter {title!r}", watch, *(service.process for service in self._services)
        )


def _is_calm(snapshot: Snapshot) -> bool:
    return len(snapshot.pods_by_node) == 1 and all(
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
