"""A rate limit that makes callers wait their turn."""

from trimtab_core.clock import Clock


class Budget:
    def __init__(self, clock: Clock, per_second: float, *, burst_seconds: float = 1.0) -> None:
        self._clock = clock
        self._spacing = 1 / per_second
        self._burst_seconds = burst_seconds
        self._booked_until = float("-inf")

    async def take(self) -> None:
        now = self._clock.monotonic()
        turn = max(self._booked_until, now - self._burst_seconds)
        self._booked_until = turn + self._spacing
        if turn > now:
            await self._clock.sleep(turn - now)
