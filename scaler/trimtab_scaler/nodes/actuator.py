"""Carrying out one group's plan."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from trimtab_core.clock import Clock
from trimtab_core.kube.cache import WatchCache, list_objects
from trimtab_core.kube.client import KubeClient, Request
from trimtab_core.kube.events import EventRecorder
from trimtab_core.kube.objects import Metadata
from trimtab_core.kube.resources import NODES, PODS
from trimtab_core.kube.writer import Writer
from trimtab_core.mode import Mode
from trimtab_scaler.nodes.census import backed_off
from trimtab_scaler.nodes.clouds import Address, Clouds
from trimtab_scaler.nodes.markers import REMOVAL_TAINT, unmarked_taints
from trimtab_scaler.nodes.objects import Node, PlacedPod, Taint
from trimtab_scaler.nodes.state import GroupMemory, GroupPlan, Launch, Timing
from trimtab_scaler.providers.protocol import CloudProvider, ProviderError, Refused
from trimtab_scaler.resources.node_group import NODE_GROUPS


@dataclass(frozen=True, slots=True)
class Subject:
    metadata: Metadata
    address: Address
    mode: Mode


@dataclass(frozen=True, slots=True)
class Actuator:
    kube: KubeClient
    writer: Writer
    events: EventRecorder
    clouds: Clouds
    nodes: WatchCache[Node]
    timing: Timing
    clock: Clock

    async def carry_out(self, group: Subject, plan: GroupPlan) -> GroupMemory:
        """The plan's memory must be saved already. Gives it back, with what came of the calls."""
        memory = plan.memory
        for node in plan.unmark:
            await self.unmark(node)
        for node in plan.mark:
            mark = Taint(REMOVAL_TAINT, "NoSchedule", str(int(self.clock.now())))
            await self._set_taints(group.mode, node, (*node.spec.taints, mark))
        try:
            if plan.launch:
                memory = await self._grow(group, plan.launch, plan.launch_reason, memory)
            if plan.discard:
                await self._change(group, lambda cloud: cloud.delete(group.address.id, plan.discard))
            if plan.cancel:
                await self._change(group, lambda cloud: cloud.cancel(group.address.id, plan.cancel))
            for node in plan.delete:
                memory = await self._delete(group, node, memory)
        except ProviderError as error:
            self.events.warning(NODE_GROUPS, group.metadata, "ProviderFailed", f"{error}. Trying again")
        return memory

    async def unmark(self, node: Node) -> None:
        # Undoing our own taint is right in any mode, and when the node's group is gone.
        await self._set_taints(Mode.ACTIVE, node, unmarked_taints(node))

    async def _grow(self, group: Subject, launch: Launch, reason: str, memory: GroupMemory) -> GroupMemory:
        try:
            await self._change(
                group,
                lambda cloud: cloud.grow(
                    group.address.id, from_size=launch.from_size, count=launch.count, token=launch.token
                ),
            )
        except Refused as error:
            self.events.warning(NODE_GROUPS, group.metadata, "FailedToGrow", str(error))
            return backed_off(replace(memory, launch=None), str(error), self.timing, self.clock.now())
        message = f"Growing from {launch.from_size} to {launch.from_size + launch.count} {reason}"
        self.events.normal(NODE_GROUPS, group.metadata, "Growing", message)
        return replace(memory, launch=replace(launch, accepted=True))

    async def _delete(self, group: Subject, node: Node, memory: GroupMemory) -> GroupMemory:
        # The watch may lag, and this cannot be undone, so ask the API server itself.
        pods = await list_objects(
            self.kube, PODS.path(), PlacedPod, {"fieldSelector": f"spec.nodeName={node.name}"}
        )
        if not any(pod.needs_its_node for pod in pods):
            try:
                await self._change(
                    group, lambda cloud: cloud.delete(group.address.id, [node.spec.provider_id])
                )
            except Refused as error:
                self.events.warning(
                    NODE_GROUPS, group.metadata, "FailedToRemoveNode", f"{node.name}: {error}"
                )
            else:
                self.events.normal(
                    NODE_GROUPS, group.metadata, "RemovingNode", f"Removing {node.name}, which stayed empty"
                )
                return memory
        # Its wait starts again, so the next pass lifts the taint.
        unneeded = {name: since for name, since in memory.unneeded_since.items() if name != node.name}
        return replace(memory, deleting=memory.deleting - {node.name}, unneeded_since=unneeded)

    async def _change(self, group: Subject, action: Callable[[CloudProvider], Awaitable[None]]) -> None:
        self.clouds.changed(group.address)
        await self.writer.call(group.mode, lambda: self.clouds.call(group.address, action))

    async def _set_taints(self, mode: Mode, node: Node, taints: tuple[Taint, ...]) -> None:
        # A merge patch replaces the whole list; the version keeps it from dropping another's new taint.
        patch = {"metadata": {"resourceVersion": node.metadata.resource_version}, "spec": {"taints": taints}}
        reply = await self.writer.change(mode, Request("PATCH", NODES.path(name=node.name), patch))
        self.nodes.wrote(reply.decode(Node))
