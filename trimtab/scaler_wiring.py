"""Building the scaler's roles from the settings. It is imported only for them, which keeps a lone adapter
small."""

from contextlib import AsyncExitStack
from dataclasses import replace

from trimtab.rule_reader import RuleReader
from trimtab.settings import NodeSettings, Settings
from trimtab_adapter.rules.builtin import cadvisor_rules
from trimtab_adapter.rules.catalog import Catalog
from trimtab_adapter.rules.values import RuleValues
from trimtab_core.budget import Budget
from trimtab_core.prometheus.access import parse_urls
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.prometheus.client import Endpoint, PrometheusClient, connect
from trimtab_core.runtime import Leadership, Runtime
from trimtab_scaler.alerts.inbox import AlertInbox
from trimtab_scaler.nodes.role import NodeOptions, NodesRole
from trimtab_scaler.nodes.state import Policy
from trimtab_scaler.nodes.usage import MEMORY_QUERY
from trimtab_scaler.providers.loading import load_provider
from trimtab_scaler.providers.protocol import Host
from trimtab_scaler.replicas.role import ReplicaOptions, ReplicaSources, ReplicasRole
from trimtab_scaler.replicas.rules import Defaults


async def replicas_role(
    runtime: Runtime,
    catalog: Catalog,
    prometheus: PrometheusClient,
    settings: Settings,
    stack: AsyncExitStack,
    *,
    period_seconds: float,
    serves_apis: bool,
) -> ReplicasRole:
    clock, chosen = runtime.clock, settings.replicas
    clients: dict[str | None, PrometheusClient] = {None: prometheus}
    for name, server in settings.servers.items():
        endpoint = Endpoint(parse_urls(server.url), server)
        clients[name] = await stack.enter_async_context(connect(endpoint, clock, runtime.prometheus_metrics))
    # No pass is given the data that the one before it had.
    max_age = min(settings.metrics.cache_ttl, period_seconds / 2)
    servers = {
        name: Batcher(client, clock, runtime.prometheus_metrics, max_age, Budget(clock, chosen.query_budget))
        for name, client in clients.items()
    }

    values = RuleValues(catalog, servers[None], runtime.discovery)
    reader = RuleReader(catalog, values, runtime.discovery, cadvisor_rules(settings.metrics.rate_window))
    inbox = None
    if token_file := settings.alerts.webhook_token_file:
        namespace, expiry = runtime.election.namespace, settings.alerts.expiry
        inbox = AlertInbox(
            runtime.kube, clock, namespace=namespace, token_file=token_file, expiry_seconds=expiry
        )
        runtime.routes["/alerts"] = inbox.handle
    defaults = Defaults(
        tolerance=chosen.tolerance,
        scale_down_window_seconds=chosen.scale_down_window,
        step_seconds=chosen.step,
        cpu_initialization_seconds=chosen.cpu_initialization_period,
        initial_readiness_delay_seconds=chosen.initial_readiness_delay,
        settle_seconds=chosen.settle_time,
    )
    options = ReplicaOptions(
        period_seconds,
        chosen.status_refresh,
        chosen.status_budget,
        chosen.history_budget,
        serves_apis,
        chosen.namespace_label if chosen.confine_queries else None,
        defaults,
    )
    return ReplicasRole(runtime, ReplicaSources(reader, servers, clients, inbox), options)


async def nodes_role(
    runtime: Runtime,
    settings: NodeSettings,
    prometheus: PrometheusClient | None,
    host: Host,
    stack: AsyncExitStack,
    *,
    period_seconds: float,
) -> NodesRole:
    leadership = Leadership(runtime, "nodes")
    host = replace(host, before_write=leadership.writer.require_leadership)
    providers = {
        name: await stack.enter_async_context(load_provider(name)(provider_settings or {}, host))
        for name, provider_settings in settings.providers.items()
    }
    policy = Policy(
        unneeded_seconds=settings.unneeded_time,
        unready_seconds=settings.unready_time,
        provision_seconds=settings.provision_time,
        back_off_seconds=settings.back_off,
        drain_seconds=settings.drain_time,
        settle_seconds=settings.settle_time,
        utilization_threshold=settings.utilization_threshold,
        drain_patience=settings.drain_patience,
        max_removals=settings.max_removals,
        max_drains=settings.max_drains,
        expendable_priority=settings.expendable_priority,
        little_memory=settings.little_memory,
        limits=settings.limits,
    )
    query = settings.memory_query or MEMORY_QUERY
    options = NodeOptions(policy, period_seconds, query, settings.cluster_autoscaler_namespace)
    return NodesRole(runtime, leadership, providers, prometheus, options)
