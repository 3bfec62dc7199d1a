"""Wiring: the chosen roles, on one Kubernetes client and one Prometheus client."""

import asyncio
import gc
import os
import socket
import uuid
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import structlog
from prometheus_client import CollectorRegistry, Counter, ProcessCollector, disable_created_metrics

from trimtab.http_port import HttpPort
from trimtab.settings import Settings
from trimtab_adapter.role import AdapterOptions, open_adapter
from trimtab_adapter.rules.builtin import builtin_rules
from trimtab_adapter.rules.catalog import Catalog
from trimtab_adapter.rules.loading import RulesFile
from trimtab_adapter.rules.series import SeriesListing
from trimtab_adapter.rules.values import RuleValues
from trimtab_core.clock import Clock
from trimtab_core.heap import keep_trimmed
from trimtab_core.kube import client as kube_client
from trimtab_core.kube.cluster import Cluster
from trimtab_core.prometheus import client as prometheus_client
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.runtime import Election, Role, Runtime
from trimtab_core.serving import Terms
from trimtab_core.tasks import background

log = structlog.get_logger()

_COMPLAINT_SECONDS = 10
_DELAY_IN_A_POD_SECONDS = 5.0
_DRAIN_SECONDS = 20.0


@dataclass(frozen=True, slots=True)
class MetricsOptions:
    prometheus: prometheus_client.Endpoint
    rules_file: RulesFile | None
    """Without one, the built-in rules apply."""


@dataclass(frozen=True, slots=True)
class ServiceOptions:
    roles: frozenset[str]
    settings: Settings
    cluster: Cluster
    metrics: MetricsOptions | None
    adapter: AdapterOptions
    probe_port: int = 0
    period_seconds: float = 2.0
    kubeconfig: Path | None = None
    """Where `cluster` came from, for a provider that talks to it too."""
    context: str | None = None


async def run_service(options: ServiceOptions) -> None:
    clock, registry = Clock(), CollectorRegistry()
    disable_created_metrics()  # type: ignore[no-untyped-call]
    ProcessCollector(registry=registry)
    settings = options.settings.leader_election
    identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
    election = Election(
        settings.namespace or options.cluster.namespace, identity, int(settings.lease_duration)
    )

    async with AsyncExitStack() as stack:
        stack.callback(log.info, "stopped")
        kube = await stack.enter_async_context(kube_client.connect(options.cluster, clock))
        runtime = Runtime(kube, clock, registry, election)
        terms_of = _terms(options.settings, registry)
        roles = await _build_roles(runtime, options, terms_of, stack)
        # Readiness routes the metrics APIs' traffic, so another role's trouble must not withdraw them.
        serving = [roles[name] for name in ("registration", "adapter") if name in roles]
        if options.probe_port:
            address = options.adapter.bind_address, options.probe_port
            roles["probes"] = HttpPort(
                runtime.routes, serving or list(roles.values()), address, terms_of("http")
            )
        log.info("started", roles=sorted(options.roles), api_server=options.cluster.server, identity=identity)
        gc.freeze()  # a full collection would otherwise walk every imported module, and stall requests
        gc.set_threshold(50_000)  # a burst of passes makes thousands of objects, and frees them itself
        # A signal cancels them all at once: the Leases are handed on while the ports linger.
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_complain_while_unready(roles, clock))
            tasks.create_task(keep_trimmed(clock))
            for role in roles.values():
                tasks.create_task(role.run())


def _terms(settings: Settings, registry: CollectorRegistry) -> Callable[[str], Terms]:
    """For a port, by its name."""
    refusals = Counter(
        "trimtab_http_refusals_total",
        "Connections and requests that a port's limits refused.",
        ["port", "reason"],
        registry=registry,
    )
    delay = settings.serving.shutdown_delay
    if delay is None:
        delay = _DELAY_IN_A_POD_SECONDS if "KUBERNETES_SERVICE_HOST" in os.environ else 0.0
    return lambda port: Terms(
        linger_seconds=delay,
        drain_seconds=_DRAIN_SECONDS,
        refused=lambda reason: refusals.labels(port, reason).inc(),
    )


async def _build_roles(
    runtime: Runtime, options: ServiceOptions, terms_of: Callable[[str], Terms], stack: AsyncExitStack
) -> dict[str, Role]:
    roles: dict[str, Role] = {}
    settings, period = options.settings, options.period_seconds
    prometheus = None
    if options.metrics:
        prometheus = await stack.enter_async_context(
            prometheus_client.connect(options.metrics.prometheus, runtime.clock, runtime.prometheus_metrics)
        )
    if options.metrics and prometheus and options.roles & {"adapter", "replicas"}:
        catalog = await _start_rules(runtime, prometheus, options.metrics.rules_file, settings, stack)
        if "adapter" in options.roles:
            batcher = Batcher(
                prometheus, runtime.clock, runtime.prometheus_metrics, settings.metrics.cache_ttl
            )
            values = RuleValues(catalog, batcher, runtime.discovery)
            # One metric may then fill half of the queries that Prometheus is sent at once.
            adapter = replace(options.adapter, terms=terms_of("apis"), seats=settings.prometheus.concurrency)
            roles |= await _adapter_roles(runtime, catalog, values, replace(options, adapter=adapter), stack)
        if "replicas" in options.roles:
            from trimtab.scaler_wiring import replicas_role

            roles["replicas"] = await replicas_role(
                runtime,
                catalog,
                prometheus,
                settings,
                stack,
                period_seconds=period,
                serves_apis="adapter" in roles,
            )
    if "nodes" in options.roles:
        from trimtab.scaler_wiring import nodes_role
        from trimtab_scaler.providers.protocol import Host

        host = Host(kubeconfig=options.kubeconfig, context=options.context)
        roles["nodes"] = await nodes_role(
            runtime, settings.nodes, prometheus, host, stack, period_seconds=period
        )
    if prometheus and "sizing" in options.roles:
        from trimtab.sizing_wiring import sizing_roles

        address = options.adapter.bind_address
        roles |= await sizing_roles(
            runtime, settings, prometheus, address, terms_of("admission"), stack, period_seconds=period
        )
    return roles


async def _adapter_roles(
    runtime: Runtime, catalog: Catalog, values: RuleValues, options: ServiceOptions, stack: AsyncExitStack
) -> dict[str, Role]:
    registration, tls = options.settings.registration, options.adapter.tls
    chosen = replace(options.adapter, tls=replace(tls, supplied=bool(registration.service)))
    adapter = await stack.enter_async_context(open_adapter(runtime, catalog, values, chosen))
    if not registration.service:
        return {"adapter": adapter}
    from trimtab.registration.wiring import registrar

    return {"adapter": adapter, "registration": registrar(runtime, registration, tls.files, adapter)}


async def _start_rules(
    runtime: Runtime,
    prometheus: prometheus_client.PrometheusClient,
    file: RulesFile | None,
    settings: Settings,
    stack: AsyncExitStack,
) -> Catalog:
    listing = SeriesListing(
        prometheus,
        runtime.clock,
        interval_seconds=settings.metrics.relist_interval,
        max_age_seconds=settings.metrics.max_series_age,
    )
    rules = file.rules if file else builtin_rules(settings.metrics.rate_window)
    catalog = Catalog(rules, listing, runtime.discovery, runtime.clock)
    following = [file.follow(runtime.reloader, catalog.replace_rules)] if file else []
    await stack.enter_async_context(background(catalog.run(), *following))
    return catalog


async def _complain_while_unready(roles: Mapping[str, Role], clock: Clock) -> None:
    while True:
        await clock.sleep(_COMPLAINT_SECONDS)
        for name, role in roles.items():
            if reason := role.unready_reason():
                log.warning("not ready", role=name, reason=reason)
