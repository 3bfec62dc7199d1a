"""The one way that a controller changes anything: only while leading, and never in Observe mode."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.client import KubeClient, Reply, Request
from trimtab_core.mode import Mode

T = TypeVar("T")


class NotLeading(TrimtabError):
    pass


class Observing(TrimtabError):
    pass


class Writer:
    def __init__(self, kube: KubeClient, is_leading: Callable[[], bool]) -> None:
        self._kube = kube
        self._is_leading = is_leading

    async def report(self, request: Request) -> Reply:
        """Status and events, which Observe mode writes too."""
        self.require_leadership()  # spares the queue and a connection
        return await self._kube.send(request, self.require_leadership)

    async def change(self, mode: Mode, request: Request) -> Reply:
        """A change to a workload or a node."""
        return await self.call(mode, lambda: self.report(request))

    async def call(self, mode: Mode, change: Callable[[], Awaitable[T]]) -> T:
        """A change made by other means, such as a cloud's API."""
        if mode is not Mode.ACTIVE:
            raise Observing("refused a write in Observe mode")
        self.require_leadership()
        return await change()

    def require_leadership(self) -> None:
        if not self._is_leading():
            raise NotLeading("refused a write: this process does not hold the Lease")
