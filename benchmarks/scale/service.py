"""trimtab as the chart lays it out: one process for each of its three Deployments."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from benchmarks.fleet import RULE
from benchmarks.measuring import Page, family_cpu_seconds, read_page, watching_stalls
from benchmarks.scale.cluster import Cluster
from trimtab.roles import authority_rules, granting, webhook_rules
from trimtab.sandbox.install import NAMESPACE, Service, register_apis, start_service
from trimtab.sandbox.manifests import manifest
from trimtab.sandbox.waiting import until

PERIOD = 2
PASSES = "trimtab_reconcile_duration_seconds"
CONTROLLERS = {"main": "replicas", "nodes": "nodes", "sizing": "sizing"}
"""The loop of each Deployment."""
_WEBHOOK = "admission"
_UNLIMITED = 1000
_PROBE_GAP_SECONDS = 0.01


@dataclass(frozen=True)
class Trimtab:
    services: Mapping[str, Service]
    autoscalers: int
    start_seconds: Mapping[str, float]
    """Until every Autoscaler, node or Sizer had been dealt with."""
    start_cpu_seconds: Mapping[str, float]

    async def page(self, deployment: str) -> Page:
        return await read_page(self.services[deployment].probe_url)

    @asynccontextmanager
    async def timing_passes(self) -> AsyncIterator[dict[str, float]]:
        """On exit it holds the mean `period` from one pass of an Autoscaler to its next."""

        async def passes() -> float:
            return (await self.page("main")).total(f"{PASSES}_count", controller="replicas")

        timing: dict[str, float] = {}
        before, started = await passes(), time.monotonic()
        yield timing
        done = await passes() - before
        timing["period"] = self.autoscalers * (time.monotonic() - started) / done

    @asynccontextmanager
    async def probed(self, *deployments: str) -> AsyncIterator[dict[str, dict[str, float]]]:
        """Asks for readiness throughout, and on exit holds each one's longest stall and slowest answer."""
        async with AsyncExitStack() as stack:
            found = {}
            for name in deployments:
                service = self.services[name]
                probe = watching_stalls(service.process, f"{service.probe_url}/readyz", _PROBE_GAP_SECONDS)
                found[name] = await stack.enter_async_context(probe)
            yield found


@asynccontextmanager
async def serving(cluster: Cluster, *deployments: str, prometheus_url: str = "") -> AsyncIterator[Trimtab]:
    """They start one after another, so that each has the cores to itself."""
    starters = {"main": _start_main, "nodes": _start_nodes, "sizing": _start_sizing}
    flags = {"prometheus-url": prometheus_url or cluster.sandbox.prometheus.url}
    services, start_seconds, start_cpu_seconds = {}, {}, {}
    for name in deployments:
        started = time.monotonic()
        services[name] = await starters[name](cluster, flags)
        start_seconds[name] = time.monotonic() - started
        start_cpu_seconds[name] = family_cpu_seconds(services[name].process)
    yield Trimtab(services, len(cluster.workloads), start_seconds, start_cpu_seconds)
    for service in services.values():
        service.process.require_running()
        await service.process.stop()


def tracking(page: Page) -> dict[str, float]:
    """The value that each Autoscaler has read."""
    return {each.labels["autoscaler"]: each.value for each in page.samples("trimtab_autoscaler_source_value")}


async def _start_main(cluster: Cluster, flags: Mapping[str, object]) -> Service:
    sandbox = cluster.sandbox
    rules = sandbox.processes.directory / "rules.json"
    rules.write_text(json.dumps({"rules": [RULE]}))
    service = await start_service(sandbox, "main", ["adapter", "replicas"], {}, {"rules": rules, **flags})
    await service.wait_ready()
    await register_apis(sandbox, service.secure_port)
    await _shown(
        service, "a value for each Autoscaler", lambda page: len(tracking(page)), len(cluster.workloads)
    )
    return service


async def _start_nodes(cluster: Cluster, flags: Mapping[str, object]) -> Service:
    settings = {"nodes": {"providers": {"sandbox": {"url": cluster.sandbox.cloud_url}}}}
    service = await start_service(cluster.sandbox, "nodes", ["nodes"], settings, flags)
    await _shown(
        service,
        "every node",
        lambda page: page.total("trimtab_node_group_nodes", state="ready"),
        cluster.nodes,
    )
    return service


async def _start_sizing(cluster: Cluster, flags: Mapping[str, object]) -> Service:
    sandbox, port = cluster.sandbox, cluster.sandbox.processes.free_port()
    await sandbox.admin.apply(
        manifest("v1", "Namespace", "", NAMESPACE),
        manifest(
            "v1", "Service", NAMESPACE, _WEBHOOK, spec={"type": "ExternalName", "externalName": "localhost"}
        ),
        *granting(_WEBHOOK, webhook_rules(_WEBHOOK) + authority_rules(_WEBHOOK), NAMESPACE, "sizing"),
    )
    admission = dict.fromkeys(("service", "name", "authoritySecret"), _WEBHOOK)
    admission |= {"port": port, "listenPort": port}
    # With its budget, the time to start would be that of waiting for it.
    settings = {"admission": admission, "sizing": {"historyBudget": _UNLIMITED}}
    service = await start_service(sandbox, "sizing", ["sizing"], settings, flags)
    await _shown(
        service,
        "a size from each Sizer",
        lambda page: page.total("trimtab_sizer_condition", condition="Applying"),
        len(cluster.workloads),
    )
    await _shown(service, "the webhook", lambda page: page.total("trimtab_webhook_registered"), 1)
    return service


async def _shown(service: Service, what: str, count: Callable[[Page], float], wanted: int) -> None:
    async def is_whole() -> bool:
        await asyncio.sleep(max(0.4, wanted / 2000))  # a scrape is work for the service too
        return count(await read_page(service.probe_url)) >= wanted

    await until(what, is_whole, service.process, seconds=60 + wanted / 4)
