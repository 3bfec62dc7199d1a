"""Proportional scaling as a process of its own, with cluster-proportional-autoscaler's health routes."""

from dataclasses import dataclass

import structlog
from aiohttp import web
from prometheus_client import CollectorRegistry

from trimtab_core.clock import Clock
from trimtab_core.kube.client import connect
from trimtab_core.kube.cluster import Cluster
from trimtab_core.runner import RunnerMetrics
from trimtab_core.serving import Handler, listen
from trimtab_scaler.proportional.poller import Poller, PollOptions

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class StandaloneOptions:
    polling: PollOptions
    cluster: Cluster
    host: str
    port: int


async def run_standalone(options: StandaloneOptions) -> None:
    clock, polling = Clock(), options.polling
    async with connect(options.cluster, clock) as kube:
        poller = Poller(kube, clock, RunnerMetrics(CollectorRegistry()), polling)
        async with listen(_health_handler(poller), options.host, options.port) as port:
            targets = list(map(str, polling.targets))
            log.info("started", namespace=polling.namespace, targets=targets, port=port)
            await poller.run()


def _health_handler(poller: Poller) -> Handler:
    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        match request.path:
            case "/last-poll" if poller.fault:
                return web.Response(text=f"the last poll failed: {poller.fault}", status=500)
            case "/healthz" | "/last-poll":
                return web.Response(text="ok")
        return web.Response(text="try /healthz or /last-poll", status=404)

    return handle
