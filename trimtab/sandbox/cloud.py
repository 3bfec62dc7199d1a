"""A simulated cloud, whose machines join the cluster after a delay.

Like a real one it lives outside trimtab, so it remembers its machines when trimtab is killed, and the nodes
role needs no right to create nodes.
"""

from contextlib import suppress

import msgspec
from aiohttp import web

from trimtab.providers import InstanceState, NodeTemplate, Refused
from trimtab.sandbox.admin import Admin, Manifest
from trimtab.sandbox.kubelet import Kubelet
from trimtab.sandbox.machines import Machine, MachineGroup
from trimtab_core.clock import Clock
from trimtab_core.kube.client import KubeError
from trimtab_core.kube.resources import PODS

__all__ = ["Cloud", "MachineGroup"]


class _Call(msgspec.Struct):
    group: str = ""
    count: int = 0
    token: str = ""
    instances: tuple[str, ...] = ()


class Cloud:
    def __init__(self, admin: Admin, kubelet: Kubelet, clock: Clock) -> None:
        self.groups: dict[str, MachineGroup] = {}
        self._admin = admin
        self._kubelet = kubelet
        self._clock = clock

    async def handle(self, request: web.BaseRequest) -> web.Response:
        call = msgspec.json.decode(await request.read(), type=_Call)
        if request.path == "/discover":
            return web.json_response([name for name, group in self.groups.items() if group.discoverable])
        group = self.groups.get(call.group)
        if group is None:
            known = ", ".join(self.groups) or "none"
            return web.Response(status=404, text=f"the sandbox has no group {call.group!r}; it has: {known}")
        match request.path:
            case "/grow":
                try:
                    group.grow(call.count, call.token)
                except Refused as refusal:
                    return web.Response(status=409, text=str(refusal))
                group.launch(call.group, self._clock.monotonic())
            case "/delete":
                group.delete(call.instances)
            case "/cancel":
                group.cancel(call.count)
        return web.Response(body=msgspec.json.encode(group.state()))

    async def run(self) -> None:
        while True:
            with suppress(KubeError):  # the API server is away, and the next step starts from the same state
                await self.step()
            await self._clock.sleep(0.1)

    async def step(self) -> None:
        for name, group in list(self.groups.items()):
            while group.reclaimed:
                await self._vanish(group.reclaimed[0])
                del group.reclaimed[0]
            group.launch(name, self._clock.monotonic())
            for machine in list(group.machines):
                await self._advance(group, machine)

    async def _advance(self, group: MachineGroup, machine: Machine) -> None:
        booted = self._clock.monotonic() - machine.ordered_at >= group.boot_seconds
        if machine.state is InstanceState.STARTING and booted:
            machine.state, machine.joined = InstanceState.RUNNING, group.joins
            if machine.joined:
                await self._register(group.template, machine)
        elif machine.state is InstanceState.DELETING:
            if machine.joined:
                await self._admin.delete("nodes", "", machine.name)
            group.machines = [other for other in group.machines if other is not machine]

    async def _register(self, template: NodeTemplate, machine: Machine) -> None:
        zone = {"topology.kubernetes.io/zone": machine.zone} if machine.zone else {}
        labels = {**template.labels, **zone}
        try:
            await self._kubelet.add_node(
                machine.name, template.allocatable, labels, template.taints, machine.id
            )
        except KubeError as error:
            # A 409 means that an earlier try landed, and its answer was lost.
            if error.code != 409 and machine.state is InstanceState.RUNNING:
                machine.state = InstanceState.STARTING  # so the next step tries again

    async def _vanish(self, machine: Machine) -> None:
        if not machine.joined:
            return
        await self._admin.delete("nodes", "", machine.name)
        # The controller manager would collect the node's pods too, but only after a minute.
        pods = await self._admin.kube.get(
            PODS.path(), Manifest, {"fieldSelector": f"spec.nodeName={machine.name}"}
        )
        for pod in pods["items"]:
            await self._admin.delete("pods", pod["metadata"]["namespace"], pod["metadata"]["name"])
