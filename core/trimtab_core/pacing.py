"""Spreads a crowd of ready tasks over turns of the event loop, so that probes and requests get in between."""

import asyncio
from collections import deque

from trimtab_core.clock import Clock

_TURN_SECONDS = 0.02
_WOKEN_A_TURN = 64  # if all were woken to look each time, a crowd would cost its size squared


class Pacer:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._began: float | None = None
        self._is_ending = False
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def take_turn(self) -> None:
        """Returns at once, unless those before it have used this turn up."""
        while self._began is not None and self._clock.monotonic() - self._began > _TURN_SECONDS:
            self._waiting.append(woken := asyncio.get_running_loop().create_future())
            await woken
        if self._began is None:
            self._began = self._clock.monotonic()
            self._end_soon()

    def _end_soon(self) -> None:
        if not self._is_ending:
            self._is_ending = True
            asyncio.get_running_loop().call_soon(self._end_turn)

    def _end_turn(self) -> None:
        self._began, self._is_ending = None, False
        for _ in range(min(_WOKEN_A_TURN, len(self._waiting))):
            if not (woken := self._waiting.popleft()).cancelled():
                woken.set_result(None)
        if self._waiting:
            self._end_soon()
