"""The whole sandbox, started and stopped as one."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from trimtab.sandbox.admin import Admin
from trimtab.sandbox.applications import Applications
from trimtab.sandbox.binaries import find_binaries
from trimtab.sandbox.cloud import Cloud
from trimtab.sandbox.control_plane import ControlPlane
from trimtab.sandbox.exporter import Exporter
from trimtab.sandbox.kubelet import Kubelet
from trimtab.sandbox.processes import LOOPBACK, ProcessGroup, process_group
from trimtab.sandbox.prometheus import PrometheusServer
from trimtab.sandbox.resizing import SimulatedPod
from trimtab.sandbox.waiting import until
from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache, by_label
from trimtab_core.kube.client import Request, connect
from trimtab_core.kube.kubeconfig import find_cluster
from trimtab_core.kube.resources import PODS
from trimtab_core.serving import listen
from trimtab_core.tasks import background
from trimtab_scaler.resources.crds import definitions


@dataclass(frozen=True, slots=True)
class Sandbox:
    binaries: Mapping[str, Path]
    processes: ProcessGroup
    control_plane: ControlPlane
    admin: Admin
    pods: WatchCache[SimulatedPod]
    kubelet: Kubelet
    applications: Applications
    exporter: Exporter
    prometheus: PrometheusServer
    cloud: Cloud
    cloud_url: str


@asynccontextmanager
async def open_sandbox(
    manager_flags: Mapping[str, str],
    scrape_interval: str = "1s",
    *,
    api_server_flags: Mapping[str, object] | None = None,
    audit_policy: Mapping[str, object] | None = None,
    crds: bool = True,
    scrape_targets: int = 1,
) -> AsyncIterator[Sandbox]:
    """A cluster with no nodes. `manager_flags` go to kube-controller-manager."""
    binaries, clock, exporter = await find_binaries(), Clock(), Exporter(scrape_targets)
    async with AsyncExitStack() as stack:
        processes = stack.enter_context(process_group())
        ports = [
            await stack.enter_async_context(listen(partial(exporter.handle, target=target), LOOPBACK, 0))
            for target in range(scrape_targets)
        ]
        prometheus = PrometheusServer(processes, binaries["prometheus"], ports, scrape_interval)
        control_plane = ControlPlane(processes, binaries)
        audit_flags = control_plane.audit_flags(audit_policy) if audit_policy else {}
        control_plane.start_api_server({**audit_flags, **(api_server_flags or {})})
        kube = await stack.enter_async_context(connect(find_cluster(control_plane.kubeconfig), clock))
        await until(
            "the API server", lambda: kube.send(Request("GET", "/readyz")), *control_plane.running.values()
        )

        admin = Admin(kube, clock)
        if crds:
            await admin.apply(*definitions())
        control_plane.start_controllers(manager_flags)
        pods = WatchCache(kube, PODS, SimulatedPod, clock=clock, index=by_label)
        applications = Applications(kube, pods, clock)
        exporter.collectors.append(applications.collect)
        kubelet = Kubelet(kube, pods, applications.startup_seconds, clock)
        cloud = Cloud(admin, kubelet, clock)
        cloud_port = await stack.enter_async_context(listen(cloud.handle, LOOPBACK, 0))
        await stack.enter_async_context(
            background(pods.run(), applications.services.run(), kubelet.run(), cloud.run())
        )

        await prometheus.wait_ready()
        await until(
            "the controller manager",
            lambda: admin.get("serviceaccounts", "default", "default"),
            *control_plane.running.values(),
        )
        cloud_url = f"http://{LOOPBACK}:{cloud_port}"
        yield Sandbox(
            binaries,
            processes,
            control_plane,
            admin,
            pods,
            kubelet,
            applications,
            exporter,
            prometheus,
            cloud,
            cloud_url,
        )
