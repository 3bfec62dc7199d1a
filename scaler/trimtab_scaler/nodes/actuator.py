"""Carrying out one group's plan, whose status has been saved."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import structlog

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import WatchCache, list_objects
from trimtab_core.kube.client import KubeClient, KubeError, Request
from trimtab_core.kube.events import EventRecorder
from trimtab_core.kube.eviction import NotYet, Unevictable, evict
from trimtab_core.kube.objects import Metadata
from trimtab_core.kube.resources import NODES, PODS
from trimtab_core.kube.writer import Writer
from trimtab_core.mode import Mode
from trimtab_core.words import counted
from trimtab_scaler.nodes.closures import Closures
from trimtab_scaler.nodes.clouds import Clouds
from trimtab_scaler.nodes.markers import Mark, dooming, mark_of, marking, why_kept
from trimtab_scaler.nodes.metrics import NodeMetrics
from trimtab_scaler.nodes.objects import Node, PlacedPod
from trimtab_scaler.nodes.outcomes import launch_accepted, launch_refused, removal_failed
from trimtab_scaler.nodes.records import Record, Records
from trimtab_scaler.nodes.state import Evictions, GroupPlan, Policy
from trimtab_scaler.providers.protocol import CloudProvider, Instance, ProviderError, Refused
from trimtab_scaler.resources.node_group import KEPT, NODE_GROUPS, LaunchStatus

log = structlog.get_logger()

_LONGEST_SETTLING_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Actuator:
    kube: KubeClient
    writer: Writer
    events: EventRecorder
    clouds: Clouds
    records: Records
    nodes: WatchCache[Node]
    closures: Closures
    policy: Policy
    clock: Clock
    metrics: NodeMetrics

    async def carry_out(self, group: Record, plan: GroupPlan, helped: Sequence[Metadata]) -> None:
        """One step's failure holds up no other. The next pass plans it again."""
        steps: list[Callable[[], Awaitable[None]]] = []
        if launch := plan.launch:
            steps.append(lambda: self._grow(group, launch, plan.launch_reason, helped))
        steps += [partial(self._mark_for, group, node, mark) for node, mark in plan.marks]
        steps += [partial(self._evict, group, evictions) for evictions in plan.evictions]
        if plan.delete:
            steps.append(lambda: self._delete(group, plan.delete))
        if plan.discard:
            steps.append(lambda: self._discard(group, plan.discard))
        if plan.cancel:
            steps.append(
                lambda: self._ask(group, "cancel", lambda c: c.cancel(group.address.id, plan.cancel))
            )
        for step in steps:
            try:
                await step()
            except ProviderError as error:
                self._warn(group, "ProviderFailed", f"{error}. Trying again")
            except TrimtabError as error:
                if isinstance(error, NotYet) or (
                    isinstance(error, KubeError) and error.code not in (404, 409)
                ):
                    self._warn(group, "StepFailed", f"{error}. Trying again")
                else:
                    log.info("the plan is out of date", node_group=group.name, error=str(error))

    async def unmark(self, nodes: Sequence[Node]) -> None:
        """Lifts the taints of nodes that are in no group. One that fails holds up no other."""
        for node in nodes:
            try:
                await self._mark(node, None)
            except KubeError as error:
                if error.code not in (404, 409):
                    self.events.warning(NODES, node.metadata, "StepFailed", f"{error}. Trying again")
                if error.code == 0:  # each of the rest could take as long
                    raise

    async def _mark(self, node: Node, mark: Mark | None, mode: Mode = Mode.ACTIVE) -> None:
        # Undoing our own taint is right in any mode.
        await self._patch(node, marking(node, mark, self.clock.now()), mode if mark else Mode.ACTIVE)

    async def _patch(self, node: Node, patch: object, mode: Mode) -> None:
        reply = await self.writer.change(mode, Request("PATCH", NODES.path(name=node.name), patch))
        self.nodes.wrote(reply.decode(Node))

    async def _mark_for(self, group: Record, node: Node, mark: Mark | None) -> None:
        if mark:  # a slow launch may have come first, and the group have been released since
            self.records.require_unchanged(group)
        await self._mark(node, mark, group.spec.mode)

    async def _grow(
        self, group: Record, launch: LaunchStatus, reason: str, helped: Sequence[Metadata]
    ) -> None:
        def grow(cloud: CloudProvider) -> Awaitable[None]:
            return cloud.grow(
                group.address.id, from_size=launch.from_size, count=launch.count, token=launch.token
            )

        try:
            await self._ask(group, "grow", grow)
        except Refused as error:
            self._warn(group, "FailedToGrow", str(error))
            await self.records.amend(
                group, partial(launch_refused, str(error), self.policy, self.clock.now())
            )
            return
        self.metrics.count(group, "up")
        sizes = f"from {launch.from_size} to {launch.from_size + launch.count}"
        self.events.normal(NODE_GROUPS, group.stored.metadata, "Growing", f"Growing {sizes} {reason}")
        for pod in helped:
            self.events.normal(
                PODS, pod, "TriggeredScaleUp", f"the node group {group.name} is growing {sizes}"
            )
        await self.records.amend(group, partial(launch_accepted, launch.token))

    async def _evict(self, group: Record, evictions: Evictions) -> None:
        node = evictions.node
        if any(
            pod.metadata.uid not in evictions.known for pod in await self._pods_on(node) if pod.needs_its_node
        ):
            return
        try:
            for pod in (pod for pod in (*evictions.pods, *evictions.later) if not pod.follows_its_node):
                with suppress(NotYet):
                    await self._evict_pod(group, pod, dry_run=True)
            for pod in evictions.pods:
                self.records.require_unchanged(group)
                with suppress(*((NotYet, Unevictable) if pod.follows_its_node else ())):
                    if await self._evict_pod(group, pod):
                        self.events.normal(
                            PODS, pod.metadata, "Evicted", f"evicted to remove the node {node.name}"
                        )
        except Unevictable as error:
            await self._give_up(group, [node], str(error))

    async def _evict_pod(self, group: Record, pod: PlacedPod, *, dry_run: bool = False) -> bool:
        try:
            is_evicted = await evict(self.writer, group.spec.mode, pod.metadata, dry_run=dry_run)
        except NotYet:
            if not dry_run:
                self.metrics.count(group, "refused")
            raise
        except Unevictable:  # even in a dry run, since that ends the drain
            self.metrics.count(group, "failed")
            raise
        if is_evicted and not dry_run:
            self.metrics.count(group, "evicted")
        return is_evicted

    async def _delete(self, group: Record, planned: Sequence[Node]) -> None:
        doomed = [node for node in planned if await self._doom(group, node)]
        # Last, and all at once, so that a pod has the least time to slip in.
        residents = await asyncio.gather(*map(self._pods_on, doomed))
        now = self.clock.now()
        nodes = [
            node
            for node, pods in zip(doomed, residents, strict=True)
            if not any(pod.needs_its_node and not pod.is_overdue(now) for pod in pods)
        ]
        if not nodes:
            return
        try:
            machines = [node.spec.provider_id for node in nodes]
            await self._ask(group, "delete", lambda cloud: cloud.delete(group.address.id, machines))
        except Refused as error:
            await self._give_up(group, nodes, f"the provider refused to delete it: {error}")
        else:
            self.metrics.count(group, "down")

    async def _doom(self, group: Record, planned: Node) -> bool:
        """The watches may lag, and a deletion cannot be undone, so it asks the API server itself."""
        unsettled = self.policy.settle_seconds - self.closures.seconds(planned)
        if unsettled > _LONGEST_SETTLING_SECONDS:
            return False
        await self.clock.sleep(max(0, unsettled))
        node = await self.kube.get(NODES.path(name=planned.name), Node)
        is_same = (node.metadata.uid, node.machine) == (planned.metadata.uid, planned.machine)
        if not is_same or mark_of(node) != mark_of(planned) or why_kept(node):
            return False
        self.records.require_unchanged(group)
        await self._patch(node, dooming(node, self.clock.now()), group.spec.mode)
        return True

    async def _discard(self, group: Record, instances: Sequence[Instance]) -> None:
        # One of them may have joined at the last moment.
        joined = {node.machine for node in await list_objects(self.kube, NODES.path(), Node, {})}
        if machines := [instance.id for instance in instances if instance.id.lower() not in joined]:
            await self._ask(group, "discard", lambda cloud: cloud.delete(group.address.id, machines))
            message = f"Deleting {counted(len(machines), 'machine')} that never joined, such as {machines[0]}"
            self.events.normal(NODE_GROUPS, group.stored.metadata, "DiscardingMachines", message)

    async def _ask(
        self, group: Record, kind: str, action: Callable[[CloudProvider], Awaitable[None]]
    ) -> None:
        self.records.require_unchanged(group)
        await self.writer.call(group.spec.mode, lambda: self.clouds.change(group.address, kind, action))

    async def _give_up(self, group: Record, nodes: Sequence[Node], why: str) -> None:
        for node in nodes:
            self._warn(group, KEPT, f"Keeping {node.name}: {why}")
        until = self.clock.now() + self.policy.penalty_seconds
        await self.records.amend(group, partial(removal_failed, {node.name for node in nodes}, why, until))

    async def _pods_on(self, node: Node) -> list[PlacedPod]:
        return await list_objects(
            self.kube, PODS.path(), PlacedPod, {"fieldSelector": f"spec.nodeName={node.name}"}
        )

    def _warn(self, group: Record, reason: str, message: str) -> None:
        self.events.warning(NODE_GROUPS, group.stored.metadata, reason, message)
