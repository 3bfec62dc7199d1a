"""A simulated cloud, whose machines join the cluster after a delay.

Like a real one it lives outside trimtab, so it remembers its machines when trimtab is killed, and the nodes
role needs no right to create nodes.
"""

from dataclasses import dataclass, field

import msgspec
from aiohttp import web

from trimtab.providers import GroupState, Instance, InstanceState, NodeTemplate
from trimtab.sandbox.admin import Admin
from trimtab.sandbox.kubelet import Kubelet
from trimtab_core.clock import Clock

_ID_PREFIX = "sandbox://"


@dataclass(slots=True)
class Machine:
    name: str
    ordered_at: float
    state: InstanceState = InstanceState.STARTING


@dataclass(slots=True)
class MachineGroup:
    template: NodeTemplate
    boot_seconds: float = 2.0
    refusal: str = ""
    """While set, requests to grow are refused with it."""
    machines: list[Machine] = field(default_factory=list)
    bought: int = 0
    tokens: set[str] = field(default_factory=set)

    def state(self) -> GroupState:
        instances = [Instance(_ID_PREFIX + machine.name, machine.state) for machine in self.machines]
        return GroupState(
            sum(i.state is not InstanceState.DELETING for i in instances), instances, self.template
        )


class _Call(msgspec.Struct):
    group: str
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
        group = self.groups.get(call.group)
        if group is None:
            known = ", ".join(self.groups) or "none"
            return web.Response(status=404, text=f"the sandbox has no group {call.group!r}; it has: {known}")
        if request.path == "/grow" and call.token not in group.tokens:
            if group.refusal:
                return web.Response(status=409, text=group.refusal)
            group.tokens.add(call.token)
            for _ in range(call.count):
                group.bought += 1
                group.machines.append(Machine(f"{call.group}-{group.bought}", self._clock.monotonic()))
        elif request.path == "/delete":
            for machine in group.machines:
                if _ID_PREFIX + machine.name in call.instances:
                    machine.state = InstanceState.DELETING
        # Every machine has an instance from the moment it is ordered, so /cancel finds nothing to withdraw.
        return web.Response(body=msgspec.json.encode(group.state()))

    async def run(self) -> None:
        while True:
            for group in list(self.groups.values()):
                for machine in list(group.machines):
                    await self._advance(group, machine)
            await self._clock.sleep(0.1)

    async def _advance(self, group: MachineGroup, machine: Machine) -> None:
        booted = self._clock.monotonic() - machine.ordered_at >= group.boot_seconds
        if machine.state is InstanceState.STARTING and booted:
            machine.state = InstanceState.RUNNING
            template = group.template
            await self._kubelet.add_node(
                machine.name,
                template.allocatable,
                template.labels,
                template.taints,
                _ID_PREFIX + machine.name,
            )
        elif machine.state is InstanceState.DELETING:
            await self._admin.delete("nodes", "", machine.name)
            group.machines.remove(machine)
