"""How long each wide query takes, to tell one slow caller from a slow server or a large batch."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple, TypeVar

from trimtab_core.clock import Clock, Timer
from trimtab_core.expiring import ExpiringCache
from trimtab_core.prometheus.widening import WideQuery

T = TypeVar("T")

_SLOW_SECONDS = 1.0
_SLOW_RATIO = 4
_OVERDUE_RATIO = 8
_BEST_SECONDS = 30.0  # after this long, any batch replaces the best
_KEPT_SECONDS = 105.0


class Sent(NamedTuple):
    wide: WideQuery
    at: float
    size: int
    """How many values it asks for."""
    is_split: bool


class _Best(NamedTuple):
    """The recent batch that took the least time for each value."""

    sent: Sent
    seconds: float
    matched_at: float
    """When a batch last landed that did not stand out."""


class Timings:
    def __init__(self, clock: Clock, capacity: int) -> None:
        self._clock = clock
        self._best: ExpiringCache[WideQuery, _Best] = ExpiringCache(clock, capacity=capacity)

    def is_slow(self, sent: Sent) -> bool:
        """Nothing shows whether one caller is to blame until the first split has been tried."""
        if not sent.is_split:
            return self._clock.monotonic() - sent.at > _SLOW_SECONDS
        return self.stands_out(sent) and self._others_were_quick(sent)

    def stands_out(self, sent: Sent, ratio: float = _SLOW_RATIO) -> bool:
        seconds, best = self._clock.monotonic() - sent.at, self._best.get(sent.wide)
        if best is None or seconds < _SLOW_SECONDS:
            return False
        return seconds > ratio * best.seconds * max(1, sent.size / best.sent.size)

    def note(self, sent: Sent) -> None:
        """The best stays until another replaces it, or those set apart would be let back meanwhile."""
        now, best = self._clock.monotonic(), self._best.get(sent.wide)
        seconds = now - sent.at
        is_better = best is None or seconds * best.sent.size <= best.seconds * sent.size
        if best is None or is_better or sent.at - best.sent.at > _BEST_SECONDS:
            self._best.put(sent.wide, _Best(sent, seconds, now), _KEPT_SECONDS)
        elif not self.stands_out(sent):
            self._best.put(sent.wide, best._replace(matched_at=now), _KEPT_SECONDS)

    async def unless_overdue(self, sent: Sent, answering: Awaitable[T]) -> T | None:
        """Gives a batch up once it takes far longer than its kind, so that its callers need not wait for the
        timeout at every split."""
        timers: list[Timer] = []
        try:
            async with asyncio.timeout(None) as patience:
                self._watch(sent, partial(patience.reschedule, 0), timers)
                return await answering
        except TimeoutError:
            return None
        finally:
            while timers:
                timers.pop().cancel()

    def _watch(self, sent: Sent, give_up: Callable[[], None], timers: list[Timer]) -> None:
        """A closure that called itself would be a cycle, and wait for the collector."""
        if self.stands_out(sent, _OVERDUE_RATIO) and (not sent.is_split or self._others_were_quick(sent)):
            give_up()
        else:
            again = partial(self._watch, sent, give_up, timers)
            timers[:] = [self._clock.call_later(1.05 * _SLOW_SECONDS, again)]

    def _others_were_quick(self, sent: Sent) -> bool:
        """Where all queries are slow, more of them would not help."""
        best = self._best.get(sent.wide)
        return best is not None and best.matched_at > sent.at - _SLOW_SECONDS / 2
