"""The sandbox, the pods and their Services, started and stopped as one."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

import aiohttp

from soak.rig import chart
from soak.rig.audit import audit_policy
from soak.rig.balancer import balancing
from soak.rig.member import Member
from soak.rig.past import History, Past
from soak.rig.pod import Pod, Surroundings
from soak.rig.traffic import Traffic
from trimtab.sandbox.cluster import Sandbox, open_sandbox
from trimtab.sandbox.install import CUSTOM_AND_EXTERNAL, NAMESPACE, is_available, serving_certificate
from trimtab.sandbox.manifests import manifest
from trimtab.sandbox.waiting import until
from trimtab_core.kube.client import KubeError
from trimtab_core.tasks import background

_SCRAPE_TARGETS = 3
_OVERLAP_LEASES = 4
"""How long an old authority is trusted. That is longer than any fault keeps a member from the new one."""


class Rig:
    def __init__(self, around: Surroundings, lease_seconds: int) -> None:
        self.sandbox = around.sandbox
        self.session = around.session
        self.traffic = around.traffic
        self.members = around.members
        """Every process that has been started."""
        self.cloud_calls = around.cloud_calls
        self.audit_log = around.sandbox.control_plane.audit_log
        self.past = Past(around.sandbox)
        self.lease_seconds = lease_seconds
        self.pods = [
            Pod(f"{deployment.name}-{letter}", deployment, around)
            for deployment in chart.DEPLOYMENTS
            for letter in "abc"  # one more than the replicas, for a rollout's surge
        ]

    def pods_of(self, deployment: str) -> list[Pod]:
        return [pod for pod in self.pods if pod.deployment.name == deployment]

    def running(self) -> list[Member]:
        return [pod.member for pod in self.pods if pod.member]

    async def start(self) -> None:
        """Returns when all replicas are ready, each role has a leader, and the metrics APIs answer."""
        first = [pod for each in chart.DEPLOYMENTS for pod in self.pods_of(each.name)[: chart.REPLICAS]]
        for pod in first:
            pod.start()

        def is_up() -> bool:
            for member in self.members:
                member.process.require_running()
            leaders = sum(pod.is_leading for pod in first)
            return all(pod.is_serving for pod in first) and leaders == len(chart.DEPLOYMENTS)

        await until("the members", is_up, seconds=240)
        for api in CUSTOM_AND_EXTERNAL:
            await until(api, partial(is_available, self.sandbox, api))


@asynccontextmanager
async def open_rig(
    settings: Mapping[str, Any], lease_seconds: int, period: float, past: History
) -> AsyncIterator[Rig]:
    """No member runs until `start`."""
    async with AsyncExitStack() as stack:
        sandbox = await stack.enter_async_context(
            open_sandbox({}, audit_policy=audit_policy(), scrape_targets=_SCRAPE_TARGETS)
        )
        session = await stack.enter_async_context(_session(sandbox))
        rig = Rig(Surroundings(sandbox, session, Traffic(lease_seconds)), lease_seconds)
        await rig.past.write(past)
        await sandbox.admin.apply(manifest("v1", "Namespace", "", NAMESPACE))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*serving_certificate(sandbox, "links"))
        defaults = {
            "leaderElection": {"leaseDuration": f"{lease_seconds}s"},
            "serving": {"shutdownDelay": chart.SHUTDOWN_DELAY},
        }
        settings = chart.merged(defaults, settings)
        for deployment in chart.DEPLOYMENTS:
            pods = rig.pods_of(deployment.name)
            port = 0
            if deployment.service:
                port = await stack.enter_async_context(_service(sandbox, deployment.service, pods))
            for pod in pods:
                await stack.enter_async_context(pod.api.listening(tls))
                await stack.enter_async_context(pod.prometheus.listening())
                await stack.enter_async_context(pod.cloud.listening())
                own = chart.serving_settings(
                    deployment, port, pod.secure_port, _OVERLAP_LEASES * lease_seconds
                )
                await pod.install(chart.merged(own, settings), period)
        await stack.enter_async_context(background(*(pod.run() for pod in rig.pods)))
        yield rig


def _session(sandbox: Sandbox) -> aiohttp.ClientSession:
    trust = ssl.create_default_context(cafile=sandbox.control_plane.authority_file)
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=trust), timeout=aiohttp.ClientTimeout(total=None)
    )


@asynccontextmanager
async def _service(sandbox: Sandbox, name: str, pods: Sequence[Pod]) -> AsyncIterator[int]:
    def ready_ports() -> list[int]:
        return [pod.secure_port for pod in pods if pod.is_serving]

    async def publish_endpoints() -> None:
        """The aggregator checks an API again when its Service changes, as it would for real endpoints."""
        published: list[int] = []
        while True:
            await asyncio.sleep(0.25)
            if (ports := ready_ports()) != published:
                with suppress(KubeError):
                    patch = {"metadata": {"annotations": {"endpoints": str(ports)}}}
                    await sandbox.admin.patch("services", NAMESPACE, name, patch)
                    published = ports

    loopback = {"type": "ExternalName", "externalName": "localhost"}
    await sandbox.admin.apply(manifest("v1", "Service", NAMESPACE, name, spec=loopback))
    async with balancing(ready_ports) as port, background(publish_endpoints()):
        yield port
