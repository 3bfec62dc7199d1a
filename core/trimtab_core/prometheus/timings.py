"""How long each wide query takes, to tell one slow caller from a slow server or a large batch."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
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
_KEPT_LANDINGS = 32


class Sent(NamedTuple):
    wide: WideQuery
    at: float
    size: int
    """How many values it asks for."""
    is_split: bool


class _Landing(NamedTuple):
    sent: Sent
    seconds: float


@dataclass(slots=True)
class _Record:
    best: _Landing
    """The recent batch that took the least time for each value."""
    latest: deque[_Landing] = field(default_factory=lambda: deque(maxlen=_KEPT_LANDINGS))


class Timings:
    def __init__(self, clock: Clock, capacity: int) -> None:
        self._clock = clock
        self._records: ExpiringCache[WideQuery, _Record] = ExpiringCache(clock, capacity=capacity)

    def is_slow(self, sent: Sent) -> bool:
        """Nothing shows whether one caller is to blame until the first split has been tried."""
        if not sent.is_split:
            return self._clock.monotonic() - sent.at > _SLOW_SECONDS
        return self.stands_out(sent) and self._others_were_quick(sent)

    def stands_out(self, sent: Sent, ratio: float = _SLOW_RATIO) -> bool:
        seconds, record = self._clock.monotonic() - sent.at, self._records.get(sent.wide)
        if record is None or seconds < _SLOW_SECONDS:
            return False
        return seconds > ratio * record.best.seconds * max(1, sent.size / record.best.sent.size)

    def note(self, sent: Sent) -> None:
        """The best stays until another replaces it, or those set apart would be let back meanwhile."""
        landing = _Landing(sent, self._clock.monotonic() - sent.at)
        record = self._records.get(sent.wide) or _Record(landing)
        best = record.best
        is_better = landing.seconds * best.sent.size <= best.seconds * sent.size
        if is_better or sent.at - best.sent.at > _BEST_SECONDS:
            record.best = landing
        record.latest.append(landing)
        self._records.put(sent.wide, record, _KEPT_SECONDS)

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
        """A quarter of those that landed meanwhile. On a busy server a few are quick by luck, and more
        queries would make it busier."""
        record, since = self._records.get(sent.wide), sent.at - _SLOW_SECONDS / 2
        landings = record.latest if record else ()
        seconds = sorted(each.seconds for each in landings if each.sent.at + each.seconds > since)
        elapsed = self._clock.monotonic() - sent.at
        return bool(seconds) and _SLOW_RATIO * seconds[len(seconds) // 4] < elapsed
