"""A group of simulated machines, and the ways in which it can be made to fail."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from trimtab.providers import (
    CapacityType,
    GroupState,
    Instance,
    InstanceState,
    LaunchFailure,
    NodeTemplate,
    Refused,
)


@dataclass(slots=True)
class Machine:
    name: str
    ordered_at: float
    zone: str = ""
    state: InstanceState = InstanceState.STARTING
    error: str = ""
    joined: bool = False

    @property
    def id(self) -> str:
        return f"sandbox://{self.name}"


@dataclass(slots=True)
class MachineGroup:
    template: NodeTemplate
    boot_seconds: float = 2.0
    refusal: str = ""
    """While set, requests to grow are refused with it, and a reclaimed machine is not replaced."""
    discoverable: bool = False
    min_size: int | None = None
    max_size: int | None = None
    capacity_type: CapacityType | None = None
    upgrade: str = ""
    failure: str = ""
    """While set, launches are accepted and become failed instances with this error."""
    unfilled: str = ""
    """While set, the target rises and no instance appears. The group reports this as the reason."""
    joins: bool = True
    """While false, machines that boot make no Node."""

    machines: list[Machine] = field(default_factory=list)
    owed: int = 0
    """How many machines were asked for and have no instance."""
    bought: int = 0
    grown_at: list[float] = field(default_factory=list)
    """The Unix time of each request to grow, refused and repeated ones too."""
    ended: list[str] = field(default_factory=list)
    """The machines that were deleted on request. Reclaimed ones are not among them."""
    reclaimed: list[Machine] = field(default_factory=list)
    """Machines that have vanished, and whose Nodes are about to."""
    _tokens: set[str] = field(default_factory=set)
    _last_failure: LaunchFailure | None = None

    @property
    def target_size(self) -> int:
        return len(self._counted()) + self.owed

    def state(self) -> GroupState:
        return GroupState(
            self.target_size,
            [Instance(machine.id, machine.state, machine.error) for machine in self.machines],
            self.template,
            self.min_size,
            self.max_size,
            self.capacity_type,
            self._last_failure,
            self.upgrade,
        )

    def grow(self, count: int, token: str) -> None:
        self.grown_at.append(time.time())
        if token in self._tokens:
            return
        if self.refusal:
            raise Refused(self.refusal)
        if self.max_size is not None and self.target_size + count > self.max_size:
            raise Refused(f"the group may have at most {self.max_size} machines")
        self._tokens.add(token)
        self._order(count)

    def delete(self, instances: Iterable[str]) -> None:
        named = {instance.lower() for instance in instances}
        for machine in self._counted():
            if machine.id.lower() in named:
                machine.state = InstanceState.DELETING
                self.ended.append(machine.name)

    def cancel(self, count: int) -> None:
        self.owed -= min(count, self.owed)

    def reclaim(self, name: str) -> None:
        """Take a spot machine back. The target stays, so the cloud tries to replace it."""
        machine = {machine.name: machine for machine in self.machines}[name]
        self.machines.remove(machine)
        self.reclaimed.append(machine)
        if machine.state is not InstanceState.DELETING:
            self._order(1)

    def launch(self, prefix: str, now: float) -> None:
        """Give an instance to every machine that is owed, unless there is none to be had."""
        while self.owed and not (self.unfilled or self.refusal):
            self.owed -= 1
            self.bought += 1
            taken = Counter(machine.zone for machine in self._counted())
            zone = min(self.template.zones, key=lambda zone: taken[zone], default="")
            state = InstanceState.FAILED if self.failure else InstanceState.STARTING
            self.machines.append(Machine(f"{prefix}-{self.bought}", now, zone, state, self.failure))

    def _order(self, count: int) -> None:
        self.owed += count
        if reason := self.unfilled or self.refusal:
            self._last_failure = LaunchFailure(reason, time.time())

    def _counted(self) -> list[Machine]:
        return [machine for machine in self.machines if machine.state is not InstanceState.DELETING]
