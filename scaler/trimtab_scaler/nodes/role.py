"""The nodes role: one pass over all groups each period, or as soon as a pod waits, while this process
leads."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import structlog

from trimtab_core.backoff import Backoff
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import first_fault
from trimtab_core.kube.objects import Metadata
from trimtab_core.kube.resources import PODS
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.runner import Runner
from trimtab_core.runtime import Leadership, Runtime
from trimtab_core.tasks import background
from trimtab_scaler.nodes.actuator import Actuator
from trimtab_scaler.nodes.closures import Closures
from trimtab_scaler.nodes.clouds import Clouds
from trimtab_scaler.nodes.cluster_autoscaler import ClusterAutoscaler
from trimtab_scaler.nodes.discovery import discover
from trimtab_scaler.nodes.metrics import FAMILIES, NodeMetrics
from trimtab_scaler.nodes.mirror import Mirror
from trimtab_scaler.nodes.objects import PlacedPod
from trimtab_scaler.nodes.observer import Observer
from trimtab_scaler.nodes.records import Record, Records
from trimtab_scaler.nodes.state import Group, GroupPlan, Plan, Policy
from trimtab_scaler.nodes.usage import MemoryUsage
from trimtab_scaler.providers.protocol import CloudProvider, Throttled
from trimtab_scaler.resources.node_group import KEPT, NODE_GROUPS
from trimtab_scaler.resources.stored import Stored, wishes_changed
from trimtab_scaler.resources.storing import unready_reason

log = structlog.get_logger()

_CLUSTER = "cluster"
# In periods. A burst of pods is bought for as one, since that packs better, but is not waited for long.
_LULL, _LONGEST_GATHERING = 0.2, 0.75
_DISCOVERY, _MEASUREMENT = 30, 30
_SLOWEST_SECONDS = 10
_DISCOVERY_RETRY_SECONDS = 5
_LONGEST_BACKLOG_SECONDS = 60
_REST = 4
"""With nothing to do, a pass is followed by a rest of this many times its length."""


@dataclass(frozen=True, slots=True)
class NodeOptions:
    policy: Policy
    period_seconds: float
    memory_query: str
    cluster_autoscaler_namespace: str


class NodesRole:
    def __init__(
        self,
        runtime: Runtime,
        leadership: Leadership,
        providers: Mapping[str, CloudProvider],
        prometheus: PrometheusClient | None,
        options: NodeOptions,
    ) -> None:
        kube, clock, period = runtime.kube, runtime.clock, options.period_seconds
        writer, events = leadership.writer, leadership.events
        self._clock, self._leadership, self._policy, self._period = clock, leadership, options.policy, period
        self._passes: Runner[str] = Runner(
            "nodes", self._pass, clock=clock, metrics=runtime.runner_metrics, backoff=Backoff(max_seconds=2)
        )
        self._discoveries: Runner[str] = Runner(
            "discovery", self._discover, clock=clock, metrics=runtime.runner_metrics
        )
        self._clouds = Clouds(providers, clock, self._wake)
        self._records = Records(kube, writer, clock)
        self._mirror = Mirror(kube, clock)
        self._usage = MemoryUsage(prometheus, options.memory_query, clock, _MEASUREMENT * period)
        rival = ClusterAutoscaler(kube, clock, options.cluster_autoscaler_namespace)
        self._observer = Observer(self._records, self._clouds, rival, events, clock, period)
        nodes, closures = self._mirror.nodes, Closures(clock)
        nodes.subscribe(closures.note)
        self._metrics = NodeMetrics(nodes, self._mirror.pods, clock)
        runtime.exposition.add(FAMILIES, self._metrics.series)
        self._actuator = Actuator(
            kube,
            writer,
            events,
            self._clouds,
            self._records,
            nodes,
            closures,
            options.policy,
            clock,
            self._metrics,
        )
        self._caches = [self._records.cache, *rival.caches]
        self._planned_at = clock.monotonic()
        self._acting: set[str] = set()
        self._turn = asyncio.Lock()
        self._tasks: asyncio.TaskGroup | None = None
        self._burst: tuple[float, float] | None = None
        """When the first and the last pod since the last pass became unschedulable."""
        self._mirror.pods.subscribe(self._pod_changed)
        self._records.cache.subscribe(self._group_changed)

    def unready_reason(self) -> str | None:
        return unready_reason(*self._caches, *self._mirror.served)

    async def run(self) -> None:
        async with background(*(cache.run() for cache in (*self._caches, *self._mirror.caches))):
            await asyncio.gather(self._mirror.wait_listed(), *(cache.wait_listed() for cache in self._caches))
            await self._leadership.run(self._lead)

    async def _lead(self) -> None:
        try:
            async with background(
                self._discoveries.run(self._clouds.providers), self._usage.run()
            ) as self._tasks:
                await self._passes.run([_CLUSTER])
        finally:
            self._tasks = None
            self._acting.clear()
            self._metrics.forget()
            self._clouds.keep_only(set())
            await self._mirror.stop()

    def _wake(self) -> None:
        self._passes.wake(_CLUSTER)

    def _pod_changed(self, old: PlacedPod | None, new: PlacedPod | None) -> None:
        if new and new.is_unschedulable and not (old and old.is_unschedulable):
            now = self._clock.monotonic()
            is_first, self._burst = self._burst is None, (self._burst[0] if self._burst else now, now)
            if is_first:
                self._wake()

    def _group_changed(self, old: Stored | None, new: Stored | None) -> None:
        if wishes_changed(old, new):
            self._wake()

    async def _discover(self, provider: str) -> float:
        try:
            await discover(provider, self._clouds, self._records.cache, self._leadership.writer)
        except TrimtabError as error:
            log.warning("cannot discover groups", provider=provider, error=str(error))
            return max(_DISCOVERY_RETRY_SECONDS, error.retry_after if isinstance(error, Throttled) else 0)
        return _DISCOVERY * self._period

    async def _pass(self, _key: str) -> float:
        started = self._clock.monotonic()
        if self._burst:
            first, last = self._burst
            wait = min(last + _LULL * self._period, first + _LONGEST_GATHERING * self._period) - started
            if wait > 0:
                return wait
            self._burst = None
        busy = set(self._acting)
        if started - self._planned_at > _LONGEST_BACKLOG_SECONDS and self._fault:
            await self._mirror.stop()  # or the changes that await the planner would pile up without end
        observed = await self._observer.observe()
        self._require_current()
        plan = await self._mirror.plan([group for _, group in observed], self._policy, self._usage.answer)
        self._require_current()  # a watch may have broken while the changes were sent
        self._planned_at = self._clock.monotonic()
        self._metrics.planned(observed, plan)
        if plan.wants_memory:
            self._usage.want()

        idle = [(record, group) for record, group in observed if record.name not in busy]
        await asyncio.gather(*(self._apply(record, group, plan, started) for record, group in idle))
        for pod, message in plan.unhelped:
            self._leadership.events.warning(PODS, pod, "NotTriggerScaleUp", message)
        await self._actuator.unmark(plan.unmark)
        is_quiet = not any(
            each.acts or each.status.removals or each.status.upcoming_nodes for each in plan.groups.values()
        )
        return max(
            self._period, min(_REST * (self._clock.monotonic() - started), _SLOWEST_SECONDS) * is_quiet
        )

    @property
    def _fault(self) -> str | None:
        return first_fault((*self._caches, *self._mirror.served))

    def _require_current(self) -> None:
        if self._fault:
            raise TrimtabError(self._fault)

    async def _apply(self, record: Record, group: Group, whole: Plan, started: float) -> None:
        async with self._turn:  # or every group's status would be compared in one turn of the loop
            await asyncio.sleep(0)
        plan = self._observer.permitted(record, whole.groups[record.name])
        if plan.calls_provider and not await self._observer.confirm(record, group, plan, started):
            return
        try:
            record = await self._records.save(record, plan.status, always=plan.acts)
        except TrimtabError as error:
            log.warning("cannot save the plan", node_group=record.name, error=str(error))
            return
        events = self._leadership.events
        for reason, message in plan.news:
            (events.warning if reason == KEPT else events.normal)(
                NODE_GROUPS, record.stored.metadata, reason, message
            )
        if plan.acts and self._tasks:
            helped = whole.helped.get(record.name, ())
            self._acting.add(record.name)
            self._tasks.create_task(self._act(record, plan, helped))

    async def _act(self, record: Record, plan: GroupPlan, helped: Sequence[Metadata]) -> None:
        """Beside the passes, so that a slow cloud holds up no other group."""
        try:
            await self._actuator.carry_out(record, plan, helped)
        except Exception:
            log.exception("cannot carry out the plan", node_group=record.name)
        finally:
            self._acting.discard(record.name)
        if plan.launch:  # if it was refused, the next group is tried at once
            self._wake()
