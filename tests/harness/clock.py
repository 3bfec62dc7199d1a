import asyncio
from dataclasses import dataclass

from trimtab_core.clock import Clock


@dataclass
class _Timer:
    due: float
    callback: object
    cancelled: bool = False

    def cancel(self):
        self.cancelled = True


class ManualClock(Clock):
    """Stands still until a test moves it."""

    def __init__(self):
        self.time = 1_800_000_000.0
        self._timers = []
        super().__init__()

    def now(self):
        return self.time

    def monotonic(self):
        return self.time

    def call_later(self, seconds, callback):
        self._timers.append(_Timer(self.time + seconds, callback))
        return self._timers[-1]

    async def advance(self, seconds):
        end = self.time + seconds
        await _settle()
        while due := [timer for timer in self._timers if timer.due <= end]:
            timer = min(due, key=lambda timer: timer.due)
            self._timers.remove(timer)
            self.time = max(self.time, timer.due)
            if not timer.cancelled:
                timer.callback()
            await _settle()
        self.time = end


async def _settle():
    for _ in range(10):
        await asyncio.sleep(0)
