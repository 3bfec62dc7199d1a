"""The one controller loop.

A reconciler gets a key, never an event, and works from current state. It returns how long to wait before
its next pass, or None when it needs none. A key never runs twice at once, and never waits for another key.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import Generic, TypeVar

import structlog
from prometheus_client import CollectorRegistry, Counter, Histogram

from trimtab_core.backoff import Backoff
from trimtab_core.clock import Clock, Timer
from trimtab_core.errors import TrimtabError
from trimtab_core.pacing import Pacer

K = TypeVar("K", bound=Hashable)
log = structlog.get_logger()

_BACKOFF = Backoff()
_INSTANTS_A_SECOND = 64


class RunnerMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.duration = Histogram(
            "trimtab_reconcile_duration_seconds", "Length of one pass.", ["controller"], registry=registry
        )
        self.errors = Counter(
            "trimtab_reconcile_errors_total", "Passes that failed.", ["controller"], registry=registry
        )


class Runner(Generic[K]):
    def __init__(
        self,
        name: str,
        reconcile: Callable[[K], Awaitable[float | None]],
        *,
        clock: Clock,
        metrics: RunnerMetrics,
        backoff: Backoff = _BACKOFF,
    ) -> None:
        self._name = name
        self._reconcile = reconcile
        self._clock = clock
        self._backoff = backoff
        self._pacer = Pacer(clock)
        self._duration = metrics.duration.labels(name)
        self._errors = metrics.errors.labels(name)
        self._tasks: asyncio.TaskGroup | None = None
        self._due: dict[K, float] = {}
        self._timers: dict[float, tuple[Timer, list[K]]] = {}
        self._running: set[K] = set()
        self._woken_while_running: set[K] = set()
        self._failures: dict[K, int] = {}

    async def run(self, keys: Iterable[K]) -> None:
        """Reconcile until cancelled, starting with `keys`. Passes under way are cancelled too."""
        try:
            async with asyncio.TaskGroup() as self._tasks:
                try:
                    for key in keys:
                        self.wake(key)
                    await asyncio.Future()
                finally:
                    self._tasks = None
        finally:
            for timer, _ in self._timers.values():
                timer.cancel()
            for state in (self._due, self._timers, self._running, self._woken_while_running, self._failures):
                state.clear()

    def wake(self, key: K) -> None:
        """Run the key now, or again as soon as its present pass ends. Does nothing outside `run`."""
        if self._tasks is None:
            return
        if key in self._running:
            self._woken_while_running.add(key)
            return
        self._due.pop(key, None)
        self._running.add(key)
        self._tasks.create_task(self._pass(key))

    async def _pass(self, key: K) -> None:
        await self._pacer.take_turn()
        started = self._clock.monotonic()
        try:
            delay = await self._reconcile(key)
            self._failures.pop(key, None)
        except Exception as error:
            self._errors.inc()
            failures = self._failures[key] = self._failures.get(key, 0) + 1
            delay = self._backoff.delay(failures)
            unexpected = not isinstance(error, TrimtabError)
            log.warning("pass failed", controller=self._name, key=key, error=str(error), exc_info=unexpected)
        ended = self._clock.monotonic()
        self._duration.observe(ended - started)
        self._running.discard(key)
        if key in self._woken_while_running:
            self._woken_while_running.discard(key)
            self.wake(key)
        elif delay is not None:
            self._schedule(key, delay, ended)

    def _schedule(self, key: K, delay: float, now: float) -> None:
        """Keys that fall due in the same instant share a timer."""
        due = self._due[key] = math.ceil((now + delay) * _INSTANTS_A_SECOND) / _INSTANTS_A_SECOND
        if due not in self._timers:
            self._timers[due] = self._clock.call_later(due - now, lambda: self._wake_those_due(due)), []
        self._timers[due][1].append(key)

    def _wake_those_due(self, due: float) -> None:
        for key in self._timers.pop(due)[1]:
            if self._due.get(key) == due:
                self.wake(key)
