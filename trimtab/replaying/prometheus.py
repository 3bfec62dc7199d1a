"""An Autoscaler's demand from Prometheus's history, with no cluster."""

import math
from array import array
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from typing import NamedTuple

from prometheus_client import CollectorRegistry

from trimtab.replaying.kinds import BuiltInKinds
from trimtab.rule_reader import RuleReader
from trimtab.settings import Settings
from trimtab_adapter.rules.builtin import builtin_rules, cadvisor_rules
from trimtab_adapter.rules.catalog import Catalog
from trimtab_adapter.rules.rule import RuleSet
from trimtab_adapter.rules.series import SeriesListing
from trimtab_adapter.rules.values import RuleValues
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError, shorten
from trimtab_core.kube.pod_names import UnknownPods, pod_pattern
from trimtab_core.prometheus.access import parse_urls
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.prometheus.client import Endpoint, PrometheusClient, connect
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.prometheus.ranges import Grid, Progress, read_range
from trimtab_core.prometheus.scraping import LOOKBACK_SECONDS
from trimtab_core.selectors import Selector
from trimtab_scaler.forecast.history import Archive, read_demand
from trimtab_scaler.replicas.demand import Demand, NoRequest, demand_for
from trimtab_scaler.replicas.queries import Queries
from trimtab_scaler.replicas.reader import NoDemand, Workload
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.metrics import Metric, ObjectReference


class MetricHistory(NamedTuple):
    position: int
    """In the spec's `effective_metrics`."""
    name: str
    demand: Demand
    """It has the query, and the amount for one pod."""
    total: "array[float]"
    """At each time of the grid, and NaN in gaps."""


class LeftOut(NamedTuple):
    position: int
    name: str
    reason: str


class Histories(NamedTuple):
    grid: Grid
    metrics: list[MetricHistory]
    left_out: list[LeftOut]


async def read_histories(
    spec: AutoscalerSpec,
    namespace: str,
    endpoint: Endpoint,
    start: float,
    end: float,
    step: float = 60,
    *,
    rules: RuleSet | None = None,
    settings: Settings | None = None,
    request: float | None = None,
    progress: Progress | None = None,
) -> Histories:
    """Schedules need no history, and are in neither list. `request` is one pod's CPU request, in cores.

    Raises TrimtabError when a server fails: a replay without that metric would look cheaper than the truth.
    """
    settings, clock, own_metrics = settings or Settings(), Clock(), PrometheusMetrics(CollectorRegistry())
    measured = {n: metric for n, metric in enumerate(spec.effective_metrics) if not metric.schedule}
    found = Histories(Grid.within(start, end, step), [], [])
    async with AsyncExitStack() as stack:
        clients = {
            name: await stack.enter_async_context(connect(each, clock, own_metrics))
            for name, each in _endpoints(spec, endpoint, settings).items()
        }
        archives = {name: Archive(client) for name, client in clients.items()}
        batchers = {name: Batcher(client, clock, own_metrics, 0) for name, client in clients.items()}
        label = settings.replicas.namespace_label if settings.replicas.confine_queries else None
        queries, window = Queries(batchers, label, None), settings.metrics.rate_window
        kinds = BuiltInKinds(metric.object.described_object for metric in measured.values() if metric.object)
        age = clock.now() - start + LOOKBACK_SECONDS  # a series that has since gone counts too
        listing = SeriesListing(clients[None], clock, interval_seconds=math.inf, max_age_seconds=age)
        catalog = Catalog(rules or builtin_rules(window), listing, kinds, clock)
        reader = RuleReader(
            catalog, RuleValues(catalog, batchers[None], kinds), kinds, cadvisor_rules(window)
        )
        target, workload = spec.scale_target_ref, Workload(namespace, Selector(), ())

        async def demand_of(metric: Metric) -> Demand:
            try:
                return await demand_for(metric, target, workload, queries, reader, request=request)
            except NoRequest:
                recorded = await _recorded_request(clients[None], metric, target, namespace, start, end)
                return await demand_for(metric, target, workload, queries, reader, request=recorded)

        for done, (position, metric) in enumerate(measured.items()):
            report = _part_of(progress, done, len(measured))
            try:
                demand = await demand_of(metric)
                total = await read_demand(archives[demand.server], demand, start, end, step, progress=report)
                if all(map(math.isnan, total)):
                    query = shorten(" ".join(demand.query.split()), 500)
                    raise NoDemand(f"Prometheus has no data for it in that time (query: {query})")
                found.metrics.append(MetricHistory(position, metric.title, demand, total))
            except (NoDemand, UnknownPods) as error:
                found.left_out.append(LeftOut(position, metric.title, str(error)))
            except TrimtabError as error:
                raise TrimtabError(f"metric {metric.title}: {error}") from None
            report(1.0)
    return found


def _endpoints(spec: AutoscalerSpec, default: Endpoint, settings: Settings) -> Mapping[str | None, Endpoint]:
    """Only those in use, since the others' credentials may be in files that only the service has."""
    used = {metric.prometheus.server for metric in spec.effective_metrics if metric.prometheus}
    if unknown := sorted(name for name in used if name and name not in settings.servers):
        raise TrimtabError(f"no server is named {unknown[0]!r}. Pass --settings, with it under `servers`")
    named: dict[str | None, Endpoint] = {
        name: Endpoint(parse_urls(s.url), s) for name, s in settings.servers.items() if name in used
    }
    return {None: default, **named}


def _part_of(progress: Progress | None, done: int, parts: int) -> Callable[[float], None]:
    return lambda share: progress((done + share) / parts) if progress else None


async def _recorded_request(
    client: PrometheusClient,
    metric: Metric,
    target: ObjectReference,
    namespace: str,
    start: float,
    end: float,
) -> float:
    """The latest that kube-state-metrics saw, which may be days ago for a workload that sleeps."""
    matchers = [
        Matcher("namespace", "=", namespace),
        Matcher("pod", "=~", pod_pattern(target.kind, target.name)),
        Matcher("resource", "=", "cpu"),
    ]
    if metric.container_resource:
        matchers.append(Matcher("container", "=", metric.container_resource.container))
    selected = "{" + ",".join(map(str, matchers)) + "}"
    # Sidecars run beside the containers. The inner `max` is for several replicas of kube-state-metrics.
    requests = (
        f"kube_pod_container_resource_requests{selected}"
        f" or (kube_pod_init_container_resource_requests{selected}"
        ' and on (namespace, pod, container) kube_pod_init_container_info{restart_policy="Always"})'
    )
    query = f"max(sum by (pod) (max by (pod, container) ({requests})))"
    for since, step in (end - LOOKBACK_SECONDS, 15), (start, LOOKBACK_SECONDS):
        if series := (await read_range(client, query, since, end, step)).series:
            return series[0].values[series[0].present.rindex(1)]
    raise NoDemand(
        "a Utilization target needs the pods' CPU request, and Prometheus has no "
        f"kube_pod_container_resource_requests for them in the namespace {namespace}. If they run in "
        "another, give -n. Or pass the request, as in --request 500m"
    )
