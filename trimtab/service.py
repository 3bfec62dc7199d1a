"""Wiring: the chosen roles, on one Kubernetes client and one Prometheus client."""

import asyncio
import gc
import socket
import uuid
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import structlog
from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics

from trimtab.settings import Settings
from trimtab_adapter.role import AdapterOptions, open_adapter
from trimtab_adapter.rules.builtin import builtin_rules
from trimtab_adapter.rules.catalog import Catalog
from trimtab_adapter.rules.loading import RulesFile
from trimtab_adapter.rules.series import SeriesListing
from trimtab_adapter.rules.values import RuleValues
from trimtab_core.clock import Clock
from trimtab_core.kube import client as kube_client
from trimtab_core.kube.cluster import Cluster
from trimtab_core.prometheus import client as prometheus_client
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.runtime import Election, Role, Runtime
from trimtab_core.serving import background, listen, probe_handler

log = structlog.get_logger()

_COMPLAINT_SECONDS = 10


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
        roles = await _build_roles(runtime, options, stack)
        # Readiness routes the metrics APIs' traffic, so another role's trouble must not withdraw them.
        serving = [roles[name] for name in ("registration", "adapter") if name in roles]
        gating = serving or list(roles.values())
        if options.probe_port:
            probes = probe_handler(
                lambda: next(filter(None, (r.unready_reason() for r in gating)), None),
                runtime.routes,
            )
            await stack.enter_async_context(listen(probes, options.adapter.bind_address, options.probe_port))
        log.info("started", roles=list(roles), api_server=options.cluster.server, identity=identity)
        gc.freeze()  # a full collection would otherwise walk every imported module, and stall requests
        gc.set_threshold(50_000)  # a burst of passes makes thousands of objects, and frees them itself
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_complain_while_unready(roles, clock))
            for role in roles.values():
                tasks.create_task(role.run())


async def _build_roles(runtime: Runtime, options: ServiceOptions, stack: AsyncExitStack) -> dict[str, Role]:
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
            roles |= await _adapter_roles(runtime, catalog, values, options, stack)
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
        roles |= sizing_roles(runtime, settings, prometheus, address, period_seconds=period)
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
