"""Time as an argument, so that tests can move it."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol


class Timer(Protocol):
    def cancel(self) -> None: ...


_TOLERANCE_SECONDS = 1.0


class Clock:
    def __init__(self) -> None:
        self._epoch = self._wall_epoch()
        """The Unix time at which `monotonic` was 0."""
        self._is_confirmed = False

    def now(self) -> float:
        """Unix time, for what is stored or compared with other machines' timestamps. It does not follow a
        jump of this machine's clock, unless the cluster bears that out."""
        return self._epoch + self.monotonic()

    def compare(self, cluster_time: float, asked_at: float) -> None:
        """Takes the API server's time, in whole seconds, from the answer to a request sent at `asked_at`.

        The first sets this clock, so that all leaders agree. After that it takes both the server and this
        machine's clock to move it, since either alone may be the one that is wrong.
        """
        earliest = cluster_time - self.monotonic()
        latest = cluster_time + 1 - asked_at
        if latest - earliest > 1 + _TOLERANCE_SECONDS:  # so slow an answer would bear out a wrong clock too
            return
        for epoch in (self._epoch, self._wall_epoch()):
            if earliest - _TOLERANCE_SECONDS <= epoch <= latest + _TOLERANCE_SECONDS:
                self._epoch, self._is_confirmed = epoch, True
                return
        if not self._is_confirmed:
            self._epoch, self._is_confirmed = (earliest + latest) / 2, True

    @property
    def is_in_doubt(self) -> bool:
        """Whether `compare` could change anything."""
        return not self._is_confirmed or abs(self._wall_epoch() - self._epoch) > _TOLERANCE_SECONDS

    def _wall_epoch(self) -> float:
        return time.time() - self.monotonic()

    def monotonic(self) -> float:
        """Seconds that never jump, for deadlines."""
        return time.monotonic()

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Timer:
        return asyncio.get_running_loop().call_later(seconds, callback)

    async def sleep(self, seconds: float) -> None:
        await self.wait(asyncio.Event(), seconds)

    async def wait(self, event: asyncio.Event, seconds: float) -> None:
        """Until the event is set, which this does itself once the time is up."""
        timer = self.call_later(seconds, event.set)
        try:
            await event.wait()
        finally:
            timer.cancel()
