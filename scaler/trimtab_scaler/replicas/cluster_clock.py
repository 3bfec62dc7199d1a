"""The API server's time, on which every leader agrees however its own wall clock is set or moved."""

from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime

from trimtab_core.clock import Clock, Timer
from trimtab_core.kube.client import KubeClient, KubeError, Request

_ASK = Request("GET", "/version", timeout_seconds=5)
_ASK_SECONDS = 10.38  # no whole number, so that each answer catches the server's second at another point
_RETRY_SECONDS = 1.0


class ClusterClock(Clock):
    """It runs with the monotonic clock, and is moved no further than a reply's `Date` header demands."""

    def __init__(self, kube: KubeClient, local: Clock) -> None:
        self._kube = kube
        self._local = local
        self._offset = local.now() - local.monotonic()

    def now(self) -> float:
        return self._local.monotonic() + self._offset

    def monotonic(self) -> float:
        return self._local.monotonic()

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Timer:
        return self._local.call_later(seconds, callback)

    async def run(self) -> None:
        while True:
            await self.sleep(_ASK_SECONDS)
            await self.set()

    async def set(self) -> None:
        """Waits until the API server answers."""
        while True:
            sent = self.monotonic()
            try:
                reply = await self._kube.send(_ASK)
            except KubeError as error:
                if error.code in (403, 404):  # a proxy that will never pass it on
                    return
                await self.sleep(_RETRY_SECONDS)
                continue
            with suppress(ValueError):
                second = parsedate_to_datetime(reply.headers.get("Date", "")).timestamp()
                self._offset = min(max(self._offset, second - self.monotonic()), second + 1 - sent)
            return
