"""Reading history beside the passes: in batches, spread over the refresh time, and the urgent first."""

import asyncio
import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trimtab_core.backoff import Backoff
from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.objects import Key
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.promql import Matcher
from trimtab_scaler.sizing.aiming import Reading
from trimtab_scaler.sizing.history import Outage, Subject, read_usage

_AT_ONCE = -math.inf
_BATCH = 50
"""Workloads in one read. An urgent one waits for no more than that."""
_SLOTS = 60
_RETRY = Backoff(5.0, 300.0)
_RETRY_IN_OUTAGE = Backoff(5.0, 5.0)
_RETRY_AFTER_LOSS = Backoff(5.0, 900.0)
_STEADY_RETRIES = 8


@dataclass(slots=True)
class _Entry:
    subject: Subject
    due: float
    failures: int = 0
    losses: int = 0
    reading: Reading | None = None


class Historian:
    def __init__(
        self,
        client: PrometheusClient,
        clock: Clock,
        refresh_seconds: float,
        on_read: Callable[[Key], None],
        matchers: Sequence[Matcher] = (),
    ) -> None:
        self._client = client
        self._clock = clock
        self._refresh_seconds = refresh_seconds
        self._on_read = on_read
        self._matchers = matchers
        self._entries: dict[Key, _Entry] = {}
        self._changed = asyncio.Event()
        self._epoch = clock.now() - clock.monotonic()

    def follow(self, key: Key, subject: Subject, *, is_known: bool, is_urgent: bool) -> None:
        """A workload whose sizes are known, as to a new leader, waits for its usual turn."""
        entry = self._entries.get(key)
        if entry is None:
            entry = self._entries[key] = _Entry(subject, self._next_turn(subject) if is_known else _AT_ONCE)
            self._changed.set()
        if is_urgent or entry.subject.containers != subject.containers:
            entry.due = _AT_ONCE
            self._changed.set()
        # A workload that has no pod for now, such as a CronJob, has still shown how it names them.
        entry.subject = subject._replace(present_pods=subject.present_pods or entry.subject.present_pods)

    def forget(self, key: Key) -> None:
        self._entries.pop(key, None)

    def reading(self, key: Key) -> Reading | None:
        """The last, until it is `used`."""
        entry = self._entries.get(key)
        return entry.reading if entry else None

    def used(self, key: Key, reading: Reading | None, *, has_lost_history: bool) -> None:
        """What follows from it is saved, so the samples need not be kept."""
        entry = self._entries.get(key)
        if entry is None or reading is None or entry.reading is not reading:
            return
        entry.reading = None
        entry.losses = entry.losses + 1 if has_lost_history else 0
        if has_lost_history:  # a sick Prometheus may answer with nothing, instead of failing
            delay = _RETRY_AFTER_LOSS.delay(max(1, entry.losses - _STEADY_RETRIES))
            entry.due = min(entry.due, self._clock.now() + delay)
            self._changed.set()

    async def run(self) -> None:
        try:
            while True:
                self._changed.clear()
                now = self._clock.now()
                self._follow_clock(now)
                due = sorted((e.due, key) for key, e in self._entries.items() if e.due <= now)
                if due:
                    await self._read({key: self._entries[key] for _, key in due[:_BATCH]}, now)
                    continue
                soonest = min(
                    (entry.due for entry in self._entries.values()), default=now + self._refresh_seconds
                )
                await self._clock.wait(self._changed, soonest - now)
        finally:
            self._entries.clear()

    def _follow_clock(self, now: float) -> None:
        """Turns go by the wall clock, which may be set back."""
        epoch = now - self._clock.monotonic()
        if (set_back := self._epoch - epoch) > 1:
            for entry in self._entries.values():
                entry.due -= set_back
        self._epoch = epoch

    async def _read(self, batch: dict[Key, _Entry], now: float) -> None:
        # Two Sizers may have equal subjects, so each is known by its identity.
        subjects = {key: entry.subject for key, entry in batch.items()}
        keys = {id(subject): key for key, subject in subjects.items()}
        for entry in batch.values():
            entry.due = self._next_turn(entry.subject)
        async for subject, reading in read_usage(
            self._client, subjects.values(), now, matchers=self._matchers
        ):
            key = keys[id(subject)]
            entry = batch[key]
            entry.reading = reading
            entry.failures = entry.failures + 1 if isinstance(reading, TrimtabError) else 0
            if entry.failures:
                retry = _RETRY_IN_OUTAGE if isinstance(reading, Outage) else _RETRY
                entry.due = min(entry.due, self._clock.now() + retry.delay(entry.failures))
            self._on_read(key)

    def _next_turn(self, subject: Subject) -> float:
        """A namespace's workloads share their turn, and so their queries. It is the same for every leader."""
        period, now = self._refresh_seconds, self._clock.now()
        phase = zlib.crc32(subject.namespace.encode()) % _SLOTS / _SLOTS * period
        return phase + (math.floor((now - phase) / period) + 1) * period
