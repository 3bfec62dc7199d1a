"""The replicas role: a pass for each Autoscaler, each period, while this process leads."""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from trimtab_core.budget import Budget
from trimtab_core.expiring import ExpiringCache
from trimtab_core.kube.cache import WatchCache, by_label, first_fault
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.lazy import LazyCaches
from trimtab_core.kube.objects import Key, MetadataOnly, key_of
from trimtab_core.kube.resources import HPAS, PODS
from trimtab_core.kube.scale import Scales
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.runner import Runner
from trimtab_core.runtime import Leadership, Runtime
from trimtab_core.serving.exposition import Series
from trimtab_core.tasks import background
from trimtab_scaler.alerts.inbox import AlertInbox
from trimtab_scaler.forecast.advisor import Advisor
from trimtab_scaler.forecast.dispatcher import Dispatcher
from trimtab_scaler.forecast.feed import Supplies
from trimtab_scaler.forecast.past import Past
from trimtab_scaler.replicas.cluster_size import ClusterSizes
from trimtab_scaler.replicas.demand import demand_for
from trimtab_scaler.replicas.drains import Drains
from trimtab_scaler.replicas.metrics import FAMILIES
from trimtab_scaler.replicas.observer import Observer
from trimtab_scaler.replicas.ownership import Ownership
from trimtab_scaler.replicas.queries import Queries
from trimtab_scaler.replicas.reader import MetricReader
from trimtab_scaler.replicas.rivals import Hpa, Rivals, by_target
from trimtab_scaler.replicas.routing import MetricRouter
from trimtab_scaler.replicas.rules import Defaults
from trimtab_scaler.replicas.startup import PodWithRestarts
from trimtab_scaler.replicas.tracker import Surroundings, Tracker
from trimtab_scaler.replicas.verifying.verifier import Verifier
from trimtab_scaler.resources.autoscaler import AUTOSCALERS, AutoscalerSpec
from trimtab_scaler.resources.stored import Stored, wishes_changed
from trimtab_scaler.resources.storing import unready_reason

_CONFLICT_RETRY_SECONDS = 0.1
_QUICK_RETRIES = 5
_SPARE_CHECKS_A_SECOND = 5
_MAX_BEQUESTS = 8192


@dataclass(frozen=True, slots=True)
class ReplicaOptions:
    period_seconds: float
    status_refresh_seconds: float
    status_budget: float
    """Writes a second, over all Autoscalers, that only refresh values."""
    history_budget: float
    """Range queries a second, to each server."""
    serves_apis: bool
    namespace_label: str | None
    defaults: Defaults = field(default_factory=Defaults)


@dataclass(frozen=True, slots=True)
class ReplicaSources:
    own_rules: MetricReader
    servers: Mapping[str | None, Batcher]
    """None is the default server."""
    clients: Mapping[str | None, PrometheusClient]
    """The same servers, for their history."""
    inbox: AlertInbox | None


class ReplicasRole:
    def __init__(self, runtime: Runtime, sources: ReplicaSources, options: ReplicaOptions) -> None:
        kube, clock, discovery = runtime.kube, runtime.clock, runtime.discovery
        self._period_seconds = options.period_seconds
        self._leadership = Leadership(runtime, "replicas")
        self._workloads = LazyCaches(kube, clock, MetadataOnly)
        self._autoscalers = WatchCache(kube, AUTOSCALERS, Stored, clock=clock, index=by_target)
        hpas = WatchCache(kube, HPAS, Hpa, clock=clock, index=by_target)
        pods: WatchCache[Any] = WatchCache(kube, PODS, PodWithRestarts, clock=clock, index=by_label)
        router = MetricRouter(kube, discovery, clock, sources.own_rules, serves_apis=options.serves_apis)
        self._caches: list[WatchCache[Any]] = [self._autoscalers, hpas, pods, router.api_services]
        self._clock = clock
        self._queries = Queries(
            sources.servers, options.namespace_label, sources.inbox.firing if sources.inbox else None
        )
        sizes, scaled_objects = ClusterSizes(kube, clock), LazyCaches(kube, clock, Hpa, by_target)
        self._runner: Runner[Key] = Runner(
            "replicas", self._reconcile, clock=clock, metrics=runtime.runner_metrics
        )
        drains = Drains(kube, clock, self._runner.wake)
        self._watches: list[LazyCaches[Any] | WatchCache[Any] | Drains] = [
            drains,
            self._workloads,
            scaled_objects,
            sizes.nodes,
            sizes.config_maps,
            *self._caches,
        ]
        self._watches += [sources.inbox.cache] if sources.inbox else []
        observer = Observer(pods, Ownership(discovery, self._workloads), router, self._queries, sizes)
        supplies = Supplies(
            find_demand=partial(demand_for, queries=self._queries, reader=router),
            pasts={
                name: Past(client, Budget(clock, options.history_budget, burst_seconds=0))
                for name, client in sources.clients.items()
            },
            dispatcher=Dispatcher(clock),
            defaults=options.defaults,
            clock=clock,
        )
        self._advisor = Advisor(supplies, observer.matching)
        self._surroundings = Surroundings(
            kube=kube,
            autoscalers=self._autoscalers,
            cache_fault=lambda: first_fault(self._caches),
            scales=Scales(kube.lane(), discovery, self._workloads),
            observer=observer,
            verifier=Verifier(sources.servers, pods, clock),
            spare_checks=Budget(clock, _SPARE_CHECKS_A_SECOND),
            advisor=self._advisor,
            rivals=Rivals(self._autoscalers, hpas, router.api_services, scaled_objects),
            drains=drains,
            writer=self._leadership.writer,
            events=self._leadership.events,
            clock=clock,
            defaults=options.defaults,
            bequests=ExpiringCache(clock, capacity=_MAX_BEQUESTS),
            status_refresh_seconds=lambda: max(
                options.status_refresh_seconds, len(self._trackers) / options.status_budget
            ),
        )
        self._trackers: dict[Key, Tracker] = {}
        self._autoscalers.subscribe(self._autoscaler_changed)
        runtime.exposition.add(FAMILIES, self._series)

    def unready_reason(self) -> str | None:
        return unready_reason(*self._caches)

    async def run(self) -> None:
        # A standby keeps its caches warm, and so takes over at once.
        async with background(*(watch.run() for watch in self._watches)):
            await asyncio.gather(*(cache.wait_listed() for cache in self._caches))
            await self._leadership.run(self._lead)

    async def _lead(self) -> None:
        try:
            async with self._advisor.running():
                await self._runner.run(map(key_of, self._autoscalers.values()))
        finally:
            self._trackers.clear()  # a successor will move on from here, so this memory would be stale

    def _autoscaler_changed(self, old: Stored | None, new: Stored | None) -> None:
        if wishes_changed(old, new) and (changed := new or old):
            self._runner.wake(key_of(changed))

    async def _reconcile(self, key: Key) -> float | None:
        stored = self._autoscalers.get(*key)
        if stored is None or stored.metadata.deletion_timestamp:
            self._drop(key)
            return None
        tracker = self._trackers.get(key)
        if tracker is None or not tracker.can_serve(stored):
            self._drop(key)
            tracker = self._trackers[key] = Tracker(stored, self._surroundings)
        try:
            await tracker.run_pass(stored)
        except KubeError as error:
            tracker.conflicts += 1
            if error.code != 409 or tracker.conflicts > _QUICK_RETRIES:
                raise
            return _CONFLICT_RETRY_SECONDS  # someone else wrote first, so decide again on what they wrote
        tracker.conflicts = 0
        if tracker.phase is None:
            tracker.phase = self._phase(key, tracker.spec)
        period = self._period_seconds
        wait = (tracker.phase - self._clock.monotonic()) % period
        return wait if wait > period / 10 else wait + period  # a timer can be early

    def _drop(self, key: Key) -> None:
        if tracker := self._trackers.pop(key, None):
            tracker.close()

    def _phase(self, key: Key, spec: AutoscalerSpec | None) -> float:
        """Autoscalers that can share a query tick together, and the rest are spread over the period."""
        inline = (
            next((metric.prometheus for metric in spec.metrics if metric.prometheus), None) if spec else None
        )
        company = (inline and self._queries.wide_query(inline, key[0])) or key[0]
        return hash(company) % 1000 / 1000 * self._period_seconds

    def _series(self) -> Iterator[Series]:
        for tracker in list(self._trackers.values()):
            yield from tracker.metrics.series(self._clock.monotonic())
