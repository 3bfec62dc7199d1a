"""Room for a bounded amount of work, shared so that nobody can take it all.

A flow, such as the requests for one metric, may take a seat only while it holds fewer than are free. Alone it
gets half of them, a second greedy one a quarter, and so on, which leaves some for a flow that holds none.
Places in the queue are shared by the same rule. A freed seat goes to the waiting flow that holds the fewest.
"""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.pacing import Pacer

WAIT_SECONDS = 5.0


class Overloaded(TrimtabError):
    pass


class Seats:
    def __init__(self, clock: Clock, work: str, *, seats: int, places: int) -> None:
        self._clock = clock
        self._work = work
        self._free_seats, self._free_places = seats, places
        self._held: Counter[Hashable] = Counter()
        self._queues: dict[Hashable, deque[asyncio.Future[bool]]] = {}
        self._pacer = Pacer(clock)

    @asynccontextmanager
    async def seat(self, flow: Hashable) -> AsyncIterator[None]:
        """Raises Overloaded at once if the flow's share of the queue is full, or else after a wait."""
        if self._held[flow] < self._free_seats:
            self._take(flow)
        else:
            await self._queue(flow)
        try:
            await self._pacer.take_turn()  # or work that never waits would never fill the seats
            yield
        finally:
            self._release(flow)

    async def _queue(self, flow: Hashable) -> None:
        if len(self._queues.get(flow, ())) >= self._free_places:
            raise Overloaded(f"too many {self._work} are waiting. Try again later")
        seated: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._queues.setdefault(flow, deque()).append(seated)
        self._free_places -= 1
        timer = self._clock.call_later(WAIT_SECONDS, lambda: self._leave_queue(flow, seated, with_seat=False))
        try:
            if not await asyncio.shield(seated):
                raise Overloaded(f"too many {self._work}: no turn in {WAIT_SECONDS:g} s. Try again later")
        except asyncio.CancelledError:
            self._leave_queue(flow, seated, with_seat=False)
            if seated.result():
                self._release(flow)
            raise
        finally:
            timer.cancel()

    def _leave_queue(self, flow: Hashable, seated: asyncio.Future[bool], *, with_seat: bool) -> None:
        if seated.done():
            return
        queue = self._queues.pop(flow)
        queue.remove(seated)
        if queue:
            self._queues[flow] = queue  # now last among its equals
        self._free_places += 1
        seated.set_result(with_seat)

    def _take(self, flow: Hashable) -> None:
        self._held[flow] += 1
        self._free_seats -= 1

    def _release(self, flow: Hashable) -> None:
        self._held[flow] -= 1
        self._free_seats += 1
        if not self._held[flow]:
            del self._held[flow]
        while self._queues:
            neediest = min(self._queues, key=self._held.__getitem__)
            if self._held[neediest] >= self._free_seats:
                return
            self._take(neediest)
            self._leave_queue(neediest, self._queues[neediest][0], with_seat=True)
