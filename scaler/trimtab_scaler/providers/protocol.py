"""What trimtab asks of a cloud.

There is no call that sets a group's size: a lowered number lets the cloud choose which machine ends.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

from trimtab_core.errors import TrimtabError


class ProviderError(TrimtabError):
    """The call failed, and may or may not have taken effect. It is made again while it is still wanted.

    The message reaches status and events, so it must hold no secret.
    """


class Throttled(ProviderError):
    """The cloud asks for fewer calls. That call is not made again for the group for `retry_after`
    seconds, or 15 minutes if that is less."""

    def __init__(self, message: str, retry_after: float = 10.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Refused(ProviderError):
    """The cloud said no for good: a stock-out, a quota, a limit, an upgrade.

    The launch or the node's removal is given up. Any other call is made again, up to a minute apart.

    From `delete`, it promises that the machines are not ending. From `grow`, some of the machines may have
    been added, and `describe` shows those.
    """


class InstanceState(StrEnum):
    STARTING = "Starting"
    RUNNING = "Running"
    """Also for a machine that has run and is now stopped, broken or being repaired."""
    DELETING = "Deleting"
    """No longer counted in the group's target size."""
    FAILED = "Failed"
    """It never started and never will. Still counted in the target size until it is deleted."""


class CapacityType(StrEnum):
    ON_DEMAND = "OnDemand"
    SPOT = "Spot"


@dataclass(frozen=True, slots=True)
class Instance:
    id: str
    """What its Node has as `spec.providerID`. Letter case is ignored, here and in `delete`."""
    state: InstanceState
    error: str = ""
    """Why it failed, or why the cloud cannot bring it back, as after a spot reclaim. It is then not waited
    for."""
    outdated: bool = False
    """It was made from an earlier template, so it says nothing of what a new node is like."""


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    effect: str
    value: str = ""


@dataclass(frozen=True, slots=True)
class NodeTemplate:
    """What a new node of the group will be like. With mixed machine types, the least that any gives."""

    allocatable: Mapping[str, str] = field(default_factory=dict)
    """Kubernetes quantities by resource name, after the kubelet's reservations. `pods` defaults to 110."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Only those that every new node will have."""
    taints: Sequence[Taint] = ()
    zones: Sequence[str] = ()
    """For a group that spans several. One with a single zone gives it as a label."""
    revision: str = ""
    """Changes whenever new machines may differ from earlier ones. What was learnt from those is forgotten."""


@dataclass(frozen=True, slots=True)
class LaunchFailure:
    message: str
    time: float
    """Unix seconds."""


@dataclass(frozen=True, slots=True)
class GroupState:
    target_size: int
    """How many machines were asked for. Some may have no instance yet."""
    instances: Sequence[Instance]
    template: NodeTemplate | None = None
    min_size: int | None = None
    """The bounds that the cloud holds for the group, if it has any."""
    max_size: int | None = None
    capacity_type: CapacityType | None = None
    failure: LaunchFailure | None = None
    """The latest launch that failed after `grow` returned, and left no `FAILED` instance to show for it."""
    upgrade: str = ""
    """While the cloud is replacing the group's machines, what it is doing. Meanwhile no machine is deleted,
    and nothing is cancelled."""
    removal_hazard: str = ""
    """Says why removing one machine could make the cloud end another, and how to stop that. No node is
    removed."""
    rival: str = ""
    """Says which of the cloud's own mechanisms sizes the group too. trimtab then only observes it."""
    options: Mapping[str, str] = field(default_factory=dict)
    """Cluster Autoscaler's `autoscaling-options`, by lower-case name, such as `scaledownunneededtime`."""


class CloudProvider(Protocol):
    """Any call may be cancelled, as it is after 20 seconds, or repeated by another process after a crash."""

    async def discover(self) -> Sequence[str]:
        """The groups that are marked for autoscaling. Each ends in its own name, after a `/` if it has
        one."""

    async def describe(self, group: str) -> GroupState:
        """The whole group, or an error. Never part of it: a missing machine would look like a free place."""

    async def grow(self, group: str, *, from_size: int, count: int, token: str) -> None:
        """Add `count` machines to a group whose target size was seen to be `from_size`.

        A repeat, which has the same `token` (a UUID), adds nothing more. A cloud with no idempotency tokens
        can read the target afresh and raise it to `min(target, from_size) + count`. It is never lowered.
        """

    async def delete(self, group: str, instances: Sequence[str]) -> None:
        """End exactly these machines and lower the target with them. Skip those already going or gone."""

    async def cancel(self, group: str, count: int) -> None:
        """Withdraw up to `count` of the machines that were asked for and have no instance. End no machine."""


@dataclass(frozen=True, slots=True)
class Host:
    """What trimtab gives a provider beside its settings."""

    before_write: Callable[[], None] = lambda: None
    """Call it just before each request that changes anything is sent, after signing in and connecting, and on
    each retry. It raises once this process no longer leads."""
    kubeconfig: Path | None = None
    """As given to `trimtab serve`. None means $KUBECONFIG, ~/.kube/config, then the pod's account."""
    context: str | None = None


Connect = Callable[[Mapping[str, Any], Host], AbstractAsyncContextManager[CloudProvider]]
"""What an entry point in the group `trimtab.providers` names. It is given the provider's settings."""
