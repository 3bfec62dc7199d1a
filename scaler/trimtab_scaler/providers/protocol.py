"""What trimtab asks of a cloud.

There is no call that sets a group's size: a lowered number lets the cloud choose which machine ends.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

from trimtab_core.errors import TrimtabError


class ProviderError(TrimtabError):
    """The call failed, and may or may not have taken effect. It will be made again with the same arguments.

    The message reaches status and events, so it must hold no secret.
    """


class Refused(ProviderError):
    """The cloud said no, and nothing changed: a stock-out, a quota, a limit, a stale precondition."""


class InstanceState(StrEnum):
    STARTING = "Starting"
    RUNNING = "Running"
    DELETING = "Deleting"
    """No longer counted in the group's target size."""
    FAILED = "Failed"
    """It never started and never will. Still counted in the target size until it is deleted."""


@dataclass(frozen=True, slots=True)
class Instance:
    id: str
    """Exactly what its Node has as `spec.providerID`."""
    state: InstanceState
    error: str = ""


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    effect: str
    value: str = ""


@dataclass(frozen=True, slots=True)
class NodeTemplate:
    """What a new node of the group will be like."""

    allocatable: Mapping[str, str] = field(default_factory=dict)
    """Kubernetes quantities by resource name. `pods` defaults to 110."""
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: Sequence[Taint] = ()


@dataclass(frozen=True, slots=True)
class GroupState:
    target_size: int
    """How many machines were asked for. Some may have no instance yet."""
    instances: Sequence[Instance]
    template: NodeTemplate | None = None


class CloudProvider(Protocol):
    """Any call may be cancelled, or repeated by another process after a crash."""

    async def describe(self, group: str) -> GroupState:
        """The whole group, or an error. Never part of it: a missing machine would look like a free place."""

    async def grow(self, group: str, *, from_size: int, count: int, token: str) -> None:
        """Add `count` machines to a group whose target size was seen to be `from_size`.

        A repeat, which has the same `token`, adds nothing more. A cloud with no idempotency tokens can raise
        a freshly read target to `from_size + count`. The target is never lowered.
        """

    async def delete(self, group: str, instances: Sequence[str]) -> None:
        """End exactly these machines and lower the target with them. Skip those already going or gone."""

    async def cancel(self, group: str, count: int) -> None:
        """Withdraw up to `count` of the machines that were asked for and have no instance. End no machine."""


Connect = Callable[[Mapping[str, Any]], AbstractAsyncContextManager[CloudProvider]]
"""What an entry point in the group `trimtab.providers` names. It is given the provider's settings."""
