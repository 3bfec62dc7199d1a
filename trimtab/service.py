"""Wiring: the chosen roles, on one Kubernetes client and one Prometheus client."""

import asyncio
import socket
import uuid
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass

import structlog
from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics
from yarl import URL

from trimtab.settings import Settings
from trimtab_adapter.role import AdapterOptions, AdapterRole
from trimtab_adapter.rules.builtin import cadvisor_rules
from trimtab_adapter.rules.catalog import Catalog
from trimtab_adapter.rules.rule import RuleSet
from trimtab_adapter.rules.series import SeriesListing
from trimtab_adapter.rules.values import RuleValues
from trimtab_core.clock import Clock
from trimtab_core.kube import client as kube_client
from trimtab_core.kube.credentials import Cluster
from trimtab_core.prometheus import client as prometheus_client
from trimtab_core.runtime import Election, Role, Runtime
from trimtab_core.serving import background, listen, probe_handler

log = structlog.get_logger()

_COMPLAINT_SECONDS = 10


@dataclass(frozen=True, slots=True)
class MetricsOptions:
    prometheus_url: URL
    rules: RuleSet


@dataclass(frozen=True, slots=True)
class ServiceOptions:
    roles: frozenset[str]
    settings: Settings
    cluster: Cluster
    metrics: MetricsOptions | None
    adapter: AdapterOptions
    probe_port: int
    period_seconds: float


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
        gating = [roles["adapter"]] if "adapter" in roles else list(roles.values())
        if options.probe_port:
            probes = probe_handler(
                registry, lambda: next(filter(None, (r.unready_reason() for r in gating)), None)
            )
            await stack.enter_async_context(listen(probes, options.adapter.bind_address, options.probe_port))
        log.info("started", roles=list(roles), api_server=options.cluster.server, identity=identity)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_complain_while_unready(roles, clock))
            for role in roles.values():
                tasks.create_task(role.run())


async def _build_roles(runtime: Runtime, options: ServiceOptions, stack: AsyncExitStack) -> dict[str, Role]:
    roles: dict[str, Role] = {}
    if options.metrics and options.roles & {"adapter", "replicas"}:
        catalog, values = await _start_rules(runtime, options.metrics, options.settings, stack)
        if "adapter" in options.roles:
            roles["adapter"] = AdapterRole(runtime, catalog, values, options.adapter)
        if "replicas" in options.roles:
            roles["replicas"] = _replicas_role(runtime, catalog, values, options)
    if "nodes" in options.roles:
        roles["nodes"] = await _nodes_role(runtime, options, stack)
    return roles


async def _start_rules(
    runtime: Runtime, metrics: MetricsOptions, settings: Settings, stack: AsyncExitStack
) -> tuple[Catalog, RuleValues]:
    limits = prometheus_client.Limits(settings.prometheus.timeout, settings.prometheus.concurrency)
    prometheus = await stack.enter_async_context(
        prometheus_client.connect(metrics.prometheus_url, limits, runtime.clock, runtime.registry)
    )
    listing = SeriesListing(
        prometheus,
        runtime.clock,
        interval_seconds=settings.rules.relist_interval,
        max_age_seconds=settings.rules.max_series_age,
    )
    catalog = Catalog(metrics.rules, listing, runtime.discovery, runtime.clock)
    await stack.enter_async_context(background(catalog.run()))
    return catalog, RuleValues(catalog, prometheus, runtime.discovery)


# The scaler is imported only where it is used, which keeps a lone adapter small.


def _replicas_role(runtime: Runtime, catalog: Catalog, values: RuleValues, options: ServiceOptions) -> Role:
    from trimtab.rule_reader import RuleReader
    from trimtab_scaler.replicas.role import ReplicaOptions, ReplicasRole
    from trimtab_scaler.replicas.rules import Defaults

    settings = options.settings.replicas
    defaults = Defaults(
        tolerance=settings.tolerance,
        scale_down_window_seconds=settings.scale_down_window,
        step_seconds=settings.step,
        cpu_initialization_seconds=settings.cpu_initialization_period,
        initial_readiness_delay_seconds=settings.initial_readiness_delay,
    )
    reader = RuleReader(
        catalog, values, runtime.discovery, cadvisor_rules(options.settings.rules.rate_window)
    )
    serves_apis = "adapter" in options.roles
    return ReplicasRole(
        runtime,
        reader,
        ReplicaOptions(options.period_seconds, settings.status_refresh, serves_apis, defaults),
    )


async def _nodes_role(runtime: Runtime, options: ServiceOptions, stack: AsyncExitStack) -> Role:
    from trimtab_scaler.nodes.role import NodesRole
    from trimtab_scaler.nodes.state import Timing
    from trimtab_scaler.providers.loading import load_provider

    settings = options.settings.nodes
    providers = {
        name: await stack.enter_async_context(load_provider(name)(provider_settings or {}))
        for name, provider_settings in settings.providers.items()
    }
    timing = Timing(settings.unneeded_time, settings.provision_time, settings.back_off)
    return NodesRole(runtime, providers, timing, options.period_seconds)


async def _complain_while_unready(roles: Mapping[str, Role], clock: Clock) -> None:
    while True:
        await clock.sleep(_COMPLAINT_SECONDS)
        for name, role in roles.items():
            if reason := role.unready_reason():
                log.warning("not ready", role=name, reason=reason)
