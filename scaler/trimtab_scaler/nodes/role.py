"""The nodes role: one pass over all groups each period, while this process leads."""

import asyncio
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import structlog

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.resources import DAEMON_SETS, NODES, PODS
from trimtab_core.runner import Runner
from trimtab_core.runtime import Leadership, Runtime
from trimtab_core.serving import background
from trimtab_scaler.nodes.actuator import Actuator, Subject
from trimtab_scaler.nodes.clouds import Address, Clouds
from trimtab_scaler.nodes.decide import READY, decide
from trimtab_scaler.nodes.objects import DaemonSet, Node, PlacedPod
from trimtab_scaler.nodes.state import Cluster, Group, GroupPlan, Plan, Timing
from trimtab_scaler.nodes.status import build_status, restore_memory
from trimtab_scaler.providers.protocol import CloudProvider
from trimtab_scaler.resources.conditions import Finding
from trimtab_scaler.resources.node_group import NODE_GROUPS, NodeGroupSpec, NodeGroupStatus
from trimtab_scaler.resources.stored import Stored, unready_reason, write_status

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Entry:
    stored: Stored
    spec: NodeGroupSpec

    @property
    def address(self) -> Address:
        return Address(self.spec.provider, self.spec.id or self.stored.metadata.name)


class NodesRole:
    def __init__(
        self, runtime: Runtime, providers: Mapping[str, CloudProvider], timing: Timing, period_seconds: float
    ) -> None:
        kube, clock = runtime.kube, runtime.clock
        self._clock = clock
        self._timing = timing
        self._period_seconds = period_seconds
        self._leadership = Leadership(runtime, "nodes")
        self._clouds = Clouds(providers, clock)
        self._groups = WatchCache(kube, NODE_GROUPS, Stored, clock=clock)
        self._nodes = WatchCache(kube, NODES, Node, clock=clock)
        self._pods = WatchCache(kube, PODS, PlacedPod, clock=clock)
        self._daemon_sets = WatchCache(kube, DAEMON_SETS, DaemonSet, clock=clock)
        self._caches: list[WatchCache[Any]] = [self._groups, self._nodes, self._pods, self._daemon_sets]
        writer, events = self._leadership.writer, self._leadership.events
        self._actuator = Actuator(kube, writer, events, self._clouds, self._nodes, timing, clock)
        self._runner: Runner[str] = Runner(
            "nodes", self._reconcile, clock=clock, metrics=runtime.runner_metrics
        )

    def unready_reason(self) -> str | None:
        return unready_reason(*self._caches)

    async def run(self) -> None:
        async with background(*(cache.run() for cache in self._caches)):
            await asyncio.gather(*(cache.wait_listed() for cache in self._caches))
            await self._leadership.run(lambda: self._runner.run(["cluster"]))

    async def _reconcile(self, _key: str) -> float:
        started = self._clock.monotonic()
        entries = await self._read_entries()
        plan = await self._plan(entries, None)
        if plan.unmark or any(group.acts or group.upcoming for group in plan.groups.values()):
            # Quiet passes spare the provider's rate limits, but nothing is done on an old listing.
            plan = await self._plan(entries, started)

        await asyncio.gather(*(self._apply(entry, plan.groups[name]) for name, entry in entries.items()))
        for node in plan.unmark:
            await self._actuator.unmark(node)
        for pod, reason in plan.unhelped:
            self._leadership.events.warning(PODS, pod.metadata, "NotTriggerScaleUp", reason)
        return self._period_seconds

    async def _read_entries(self) -> dict[str, _Entry]:
        """Oldest first."""
        entries = {}
        for stored in sorted(self._groups.values(), key=lambda stored: stored.metadata.seniority):
            try:
                entries[stored.metadata.name] = _Entry(stored, stored.read_spec(NodeGroupSpec))
            except TrimtabError as error:
                memory = restore_memory(stored.read_status(NodeGroupStatus))
                await self._save(
                    stored, GroupPlan(memory, [Finding(READY, False, "InvalidSpec", str(error))])
                )
        self._clouds.keep_only({entry.address for entry in entries.values()})
        return entries

    async def _plan(self, entries: Mapping[str, _Entry], fresh_since: float | None) -> Plan:
        owners = {entry.address: name for name, entry in reversed(list(entries.items()))}
        groups = await asyncio.gather(
            *(self._observe(entry, owners[entry.address], fresh_since) for entry in entries.values())
        )
        for cache in self._caches:
            cache.require_current()
        daemons = [daemon_set.spec.template.spec for daemon_set in self._daemon_sets.values()]
        cluster = Cluster(self._nodes.values(), self._pods.values(), daemons)
        return decide(groups, cluster, self._timing, self._clock.now(), uuid.uuid4().hex)

    async def _observe(self, entry: _Entry, owner: str, fresh_since: float | None) -> Group:
        name = entry.stored.metadata.name
        group = Group(name, entry.spec, restore_memory(entry.stored.read_status(NodeGroupStatus)), None)
        if owner != name:
            message = (
                f"standing back: the older NodeGroup {owner} names the same machines. Delete one of the two"
            )
            return replace(group, problem=Finding(READY, False, "ConflictingNodeGroup", message))
        description = await self._clouds.describe(entry.address, fresh_since)
        problem = Finding(READY, False, "ProviderFailed", description.error) if description.error else None
        return replace(group, cloud=description.state, problem=problem)

    async def _apply(self, entry: _Entry, plan: GroupPlan) -> None:
        try:
            # Saving fails if the NodeGroup has changed meanwhile, and then nothing is done.
            stored = await self._save(entry.stored, plan, always=plan.acts)
            if plan.acts:
                memory = await self._actuator.carry_out(
                    Subject(stored.metadata, entry.address, entry.spec.mode), plan
                )
                await self._save(stored, replace(plan, memory=memory))
        except TrimtabError as error:
            log.warning("pass failed", node_group=entry.stored.metadata.name, error=str(error))

    async def _save(self, stored: Stored, plan: GroupPlan, *, always: bool = False) -> Stored:
        previous = stored.read_status(NodeGroupStatus)
        status = build_status(previous, stored.metadata.generation, plan, self._clock.now())
        if status == previous and not always:
            return stored
        return await write_status(self._leadership.writer, self._groups, stored, status)
