"""What the conformance suite needs in order to drive the cloud behind a provider."""

from collections.abc import Set
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Protocol

from trimtab_scaler.providers.protocol import CloudProvider, Host


class Fault(StrEnum):
    """Each lasts from `Rig.begin` to `Rig.end`, and may touch other groups than the one it is begun for."""

    STOCK_OUT = auto()
    """Launches fail for want of machines, in the way this cloud has: at once, or at the next `settle`."""
    QUOTA = auto()
    """The same, for want of quota."""
    UNFILLED = auto()
    """The rig raises the target by 2, and the cloud makes no instance for them while the fault lasts."""
    LATE_LAUNCH = auto()
    """Begun during UNFILLED. Just before the next write is applied, the unfilled machines start to run."""
    STALE_LISTING = auto()
    """Every read that may lag on this cloud answers as it would have when the fault began."""
    LOST_REPLY = auto()
    """The next write is applied, and then answered with a server error or a closed connection."""
    BROKEN_PAGE = auto()
    """The group's 5 machines are listed in several pages, and each page after the first fails."""
    THROTTLING = auto()
    """Every request is turned away as one too many."""
    OUTAGE = auto()
    """Every request gets a server error."""
    UPGRADE = auto()
    """The cloud is in the middle of replacing the group's machines, and has not yet added or ended any."""


@dataclass(frozen=True, slots=True)
class Truth:
    """A group as it really is, whatever the cloud's API says of it."""

    target_size: int
    running: Set[str]
    """The provider IDs of the machines that have started and have not been ended."""


class Rig(Protocol):
    """A cloud under the test's control. A new one, or one with no fault in force, is given to each test."""

    def connect(self, host: Host) -> AbstractAsyncContextManager[CloudProvider]:
        """The provider as a new process would have it, sharing no memory with earlier ones."""

    async def make_group(self, size: int, *, marked: bool = True) -> str:
        """Make a group of `size` running machines, free to have from 0 to 10 or more, and return its id.

        Only a marked group is one that `discover` should find.
        """

    async def settle(self) -> None:
        """Let the cloud finish what it was asked to do, as far as the faults in force allow.

        Like the real cloud, it launches machines for a group that is under its target, and ends machines of
        its own choosing in one that is over.
        """

    async def truth(self, group: str) -> Truth: ...

    async def begin(self, fault: Fault, group: str) -> None: ...

    async def end(self, fault: Fault, group: str) -> None: ...
