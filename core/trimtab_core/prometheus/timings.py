"""How long each wide query takes, to tell one slow caller from a slow server."""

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
_OVERDUE_RATIO = 8  # a whole batch may take four times as long as one of its parts
_QUICKEST_SECONDS = 30.0  # after this long, any batch replaces the quickest
_KEPT_SECONDS = 105.0


class _Timing(NamedTuple):
    seconds: float
    sent_at: float
    matched_at: float
    """When a batch last landed that was not much slower."""


class Timings:
    def __init__(self, clock: Clock, capacity: int) -> None:
        self._clock = clock
        self._quickest: ExpiringCache[WideQuery, _Timing] = ExpiringCache(clock, capacity=capacity)

    def is_slow(self, wide: WideQuery, sent_at: float, *, is_split: bool) -> bool:
        """Nothing shows whether one caller is to blame until the first split has been tried."""
        if not is_split:
            return self._clock.monotonic() - sent_at > _SLOW_SECONDS
        return self.stands_out(wide, sent_at) and self._others_were_quick(wide, sent_at)

    def stands_out(self, wide: WideQuery, sent_at: float) -> bool:
        seconds, quickest = self._clock.monotonic() - sent_at, self._quickest.get(wide)
        return quickest is not None and seconds > max(_SLOW_SECONDS, _SLOW_RATIO * quickest.seconds)

    def _others_were_quick(self, wide: WideQuery, sent_at: float) -> bool:
        """Where all queries are slow, more of them would not help."""
        quickest = self._quickest.get(wide)
        return quickest is not None and quickest.matched_at > sent_at - _SLOW_SECONDS / 2

    def note(self, wide: WideQuery, sent_at: float) -> None:
        """The quickest stays until another replaces it, or those set apart would be let back meanwhile."""
        now, best = self._clock.monotonic(), self._quickest.get(wide)
        if best is None or now - sent_at <= best.seconds or sent_at - best.sent_at > _QUICKEST_SECONDS:
            self._quickest.put(wide, _Timing(now - sent_at, sent_at, now), _KEPT_SECONDS)
        elif not self.stands_out(wide, sent_at):
            self._quickest.put(wide, best._replace(matched_at=now), _KEPT_SECONDS)

    async def unless_overdue(self, wide: WideQuery, answering: Awaitable[T], *, is_split: bool) -> T | None:
        """Gives a batch up once it takes far longer than its kind, so that its callers need not wait for the
        timeout at every split."""
        sent_at, timers = self._clock.monotonic(), list[Timer]()
        try:
            async with asyncio.timeout(None) as patience:
                self._watch(partial(self._is_overdue, wide, sent_at, is_split=is_split), patience, timers)
                return await answering
        except TimeoutError:
            return None
        finally:
            while timers:
                timers.pop().cancel()

    def _watch(self, is_overdue: Callable[[], bool], patience: asyncio.Timeout, timers: list[Timer]) -> None:
        """A closure that called itself would be a cycle, and wait for the collector."""
        if is_overdue():
            patience.reschedule(0)
        else:
            timers[:] = [
                self._clock.call_later(_SLOW_SECONDS, partial(self._watch, is_overdue, patience, timers))
            ]

    def _is_overdue(self, wide: WideQuery, sent_at: float, *, is_split: bool) -> bool:
        quickest, waited = self._quickest.get(wide), self._clock.monotonic() - sent_at
        if quickest is None or waited < max(_SLOW_SECONDS / 2, _OVERDUE_RATIO * quickest.seconds):
            return False
        return not is_split or self._others_were_quick(wide, sent_at)
