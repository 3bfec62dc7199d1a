"""A rate limit that makes callers wait their turn."""

from trimtab_core.clock import Clock


class Budget:
    def __init__(self, clock: Clock, per_second: float, *, burst_seconds: float = 1.0) -> None:
        self._clock = clock
        self._spacing = 1 / per_second
        self._burst_seconds = burst_seconds
        self._booked_until = float("-inf")

    def book(self) -> float:
        """Takes the next turn, and says when it is on the monotonic clock."""
        turn = max(self._booked_until, self._clock.monotonic() - self._burst_seconds)
        self._booked_until = turn + self._spacing
        return turn

    async def take(self) -> None:
        if (wait := self.book() - self._clock.monotonic()) > 0:
            await self._clock.sleep(wait)
