"""The one query batcher: many callers, few queries, and answers no older than a stated age.

Callers whose queries come from one `WideQuery` form a family. When one of them finds no fresh answer, the
wide query is sent for it and for the others that are due to ask before the answer expires. Scalers ask on a
steady period, so that is easy to foresee, and Prometheus evaluates each series about as often as it would
have anyway.

A batch that fails or is slow is split, and split again, until the caller at fault has a query to itself.
"""

import asyncio
import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from trimtab_core.budget import Budget
from trimtab_core.clock import Clock
from trimtab_core.expiring import ExpiringCache
from trimtab_core.flights import SharedCalls
from trimtab_core.pacing import Pacer
from trimtab_core.prometheus.answers import Answer, History, Outcome, Rule, Sample
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.metrics import PrometheusMetrics
from trimtab_core.prometheus.timings import Sent, Timings
from trimtab_core.prometheus.widening import WideQuery

Wanted = tuple[tuple[str, ...], ...]
"""For each key of a wide query, its values in one narrow query. Only the last may have several."""

_DEMAND_SECONDS = 75.0  # so that a caller on a one-minute period is remembered
_MISSED_TURNS = 2.5  # a caller that is this late has probably gone, as when one of its pods is replaced
_IRREGULAR_SECONDS = 15.0  # once callers come unforeseen, everyone counts as due for this long
_MEMBERS_A_SURPRISE = 100  # in a large family, a few more queries cost less than asking for everyone
_QUEUE_SECONDS = 3.0
_SPLIT_SECONDS = 60.0
_SPLIT_WAYS = 4
_ALONE = 6  # splits, after which a batch of the largest size has about one caller left
_MAX_BATCH_VALUES = 4000
_MAX_MEMBERS = 20_000
_CAPACITY = 8192


@dataclass(slots=True, eq=False)
class _Batch:
    expires: float
    values: list[set[str]]
    is_open: bool = True
    """More callers may join until the query is sent."""
    landed: asyncio.Event = field(default_factory=asyncio.Event)
    results: "_Results | None" = None
    """None if the query failed, was partial or was given up, and again once it has expired."""
    task: asyncio.Task[None] | None = None
    is_slow: bool = False
    outage: Answer[Sample] | None = None
    """The failure, if the server fails at any query."""

    def add(self, wanted: Wanted) -> bool:
        if self.values[-1] and len(self.values[-1]) + len(wanted[-1]) > _MAX_BATCH_VALUES:
            return False
        for values, more in zip(self.values, wanted, strict=True):
            values.update(more)
        return True

    def release(self) -> None:
        self.results, self.values = None, []

    def covers(self, wanted: Wanted) -> bool:
        return all(map(set.issuperset, self.values, wanted))


@dataclass(slots=True)
class _Member:
    asked_at: float
    period: float = 0.0
    batch: _Batch | None = None
    next: _Batch | None = None
    """One that was sent for it before it asked."""


@dataclass(slots=True)
class _Family:
    members: dict[Wanted, _Member] = field(default_factory=dict)
    """In the order that they last asked, so that a batch with no room for all takes those that come next."""
    latest: _Batch | None = None
    swept_at: float = -math.inf
    irregular_until: float = -math.inf
    surprises: int = 0
    """Queries for members that came unforeseen, since `surprised_at`."""
    surprised_at: float = -math.inf


class _Split(NamedTuple):
    times: int
    least: int
    """What a quick answer takes it back to. Or else slowness at random would break every batch up."""


_WHOLE, _APART = _Split(0, 0), _Split(_ALONE, _ALONE)
_Caller = tuple[WideQuery, Wanted]
_Part = tuple[WideQuery, int, int]
"""A family: its query, how often it has been split, and which of the parts it is."""


class Batcher:
    def __init__(
        self,
        prometheus: PrometheusClient,
        clock: Clock,
        metrics: PrometheusMetrics,
        max_age_seconds: float,
        budget: Budget | None = None,
    ) -> None:
        """With a `max_age_seconds` of 0, only identical calls that are in flight together are shared."""
        self._prometheus = prometheus
        self._clock = clock
        self._metrics = metrics
        self._max_age = max_age_seconds
        self._budget = budget
        self._lead_seconds = max_age_seconds / 10
        self._families: ExpiringCache[_Part, _Family] = ExpiringCache(clock, capacity=_CAPACITY)
        self._splits: ExpiringCache[_Caller, _Split] = ExpiringCache(clock, capacity=_MAX_MEMBERS)
        self._timings = Timings(clock, _CAPACITY)
        self._pacer = Pacer(clock)
        self._canary: SharedCalls[None, Answer[Sample]] = SharedCalls()
        self._answers: ExpiringCache[str, Answer[Sample]] = ExpiringCache(clock, capacity=_CAPACITY)

    async def alone(self, query: str) -> Answer[Sample]:
        async def fetch() -> Answer[Sample]:
            await self._wait_turn()
            expires = self._clock.monotonic() + self._max_age
            answer = await self._prometheus.instant(query)
            return answer if answer.problem else replace(answer, expires=expires)

        self._metrics.alone.inc()
        (self._metrics.miss if self._answers.get(query) is None else self._metrics.hit).inc()
        return await self._answers.get_or_fetch(query, fetch, lambda a: a.expires - self._clock.monotonic())

    async def fresh(self, query: str) -> Answer[Sample]:
        await self._wait_turn()
        return await self._prometheus.instant(query)

    async def raw(self, range_selector: str) -> Answer[History]:
        await self._wait_turn()
        return await self._prometheus.raw(range_selector)

    async def rules(self) -> Answer[Rule]:
        await self._wait_turn()
        return await self._prometheus.rules()

    def age_of_answers(self, time: float) -> float:
        """The most that can have passed since what was asked for at this monotonic time was evaluated."""
        return self._clock.monotonic() - time + self._max_age

    def has_switched_since(self, time: float) -> bool:
        """Whether what was asked for since this monotonic time may have come from more than one server."""
        return self._prometheus.switched_at >= time - self._max_age

    async def _wait_turn(self) -> None:
        if self._budget:
            await self._budget.take()

    async def batched(
        self, wide: WideQuery | None, wanted: Wanted, narrow_query: Callable[[], str]
    ) -> Answer[Sample]:
        """The answer to `narrow_query()`, which `wide` stands for when given `wanted`."""
        if wide is None or not self._max_age:
            return await self.alone(narrow_query())
        # A workload's pods come and go, and it is still the same caller.
        caller = wide, (*wanted[:-1], wanted[-1][:1])
        splits, least = self._splits.get(caller) or _WHOLE
        if splits == _ALONE:
            return await self._apart(caller, narrow_query(), len(wanted[-1]))
        part = wide, splits, zlib.crc32(repr(caller[1]).encode()) % _SPLIT_WAYS**splits if splits else 0
        family = self._families.get(part) or _Family()
        batch = self._batch_for(part, family, wanted, self._clock.monotonic())
        if not (is_hit := batch.landed.is_set()):
            await batch.landed.wait()
        if batch.outage is not None:
            return batch.outage
        if batch.results is None or batch.is_slow or splits > least:
            family.members.pop(wanted, None)
            self._splits.put(caller, _next_split(batch, wanted, splits, least), _SPLIT_SECONDS)
        if batch.results is None:
            return await self.batched(wide, wanted, narrow_query)
        self._metrics.batched.inc()
        (self._metrics.hit if is_hit else self._metrics.miss).inc()
        samples = batch.results.pick(wanted)
        if not is_hit:
            await self._pacer.take_turn()  # thousands may have waited with it
        expires = batch.expires - self._lead_seconds
        return Answer(Outcome.VALUES if samples else Outcome.EMPTY, samples, expires=expires)

    async def _apart(self, caller: _Caller, query: str, size: int) -> Answer[Sample]:
        """For as long as its query fails or is slow."""
        if self._answers.get(query) is not None:  # which says nothing of its speed
            return await self.alone(query)
        answer = await self.alone(query)
        sent_at = answer.expires - self._max_age  # a wait for the budget is not its fault
        is_at_fault = answer.problem or self._timings.stands_out(
            Sent(caller[0], sent_at, size, is_split=True)
        )
        self._splits.put(caller, _APART, _SPLIT_SECONDS if is_at_fault else 0)
        return answer

    def _batch_for(self, part: _Part, family: _Family, wanted: Wanted, now: float) -> _Batch:
        is_known = wanted in family.members
        member = family.members.pop(wanted, None) or _Member(now)
        if len(family.members) < _MAX_MEMBERS:
            family.members[wanted] = member
        member.period, member.asked_at = now - member.asked_at, now

        if member.next and now < member.next.expires:
            if member.next.landed.is_set() or member.batch is None or now >= member.batch.expires:
                member.batch, member.next = member.next, None
        elif member.batch is None or now >= member.batch.expires:
            member.batch = self._join(part, family, wanted, now, is_known=is_known)
        elif now >= member.batch.expires - self._lead_seconds and member.period < self._max_age:
            # It asks so often that it would feel the gap, so fetch the next answer before this one runs out.
            member.next = self._join(part, family, wanted, now, is_known=False)
        assert member.batch is not None
        return member.batch

    def _join(self, part: _Part, family: _Family, wanted: Wanted, now: float, *, is_known: bool) -> _Batch:
        batch = family.latest
        if batch and now < batch.expires - self._lead_seconds:
            if batch.covers(wanted) or (batch.is_open and batch.add(wanted)):
                return batch
            if is_known and len(batch.values[-1]) < _MAX_BATCH_VALUES // 2:
                self._note_surprise(family, now)
        earlier = batch.task if batch and not batch.is_open and not batch.landed.is_set() else None
        batch = family.latest = _Batch(math.inf, [set(values) for values in wanted])
        batch.task = asyncio.create_task(self._send(part, family, batch, earlier))
        self._families.put(part, family, _DEMAND_SECONDS)
        return batch

    def _note_surprise(self, family: _Family, now: float) -> None:
        if now - family.surprised_at > self._max_age:
            family.surprises, family.surprised_at = 0, now
        family.surprises += 1
        family.swept_at = -math.inf
        if family.surprises * _MEMBERS_A_SURPRISE >= len(family.members):
            family.irregular_until = now + _IRREGULAR_SECONDS

    def _add_those_due(self, family: _Family, batch: _Batch, now: float) -> None:
        is_full, is_irregular = False, now < family.irregular_until
        for wanted, member in list(family.members.items()):
            newest, silence = member.next or member.batch, now - member.asked_at
            due = now + (self._max_age / 4 if is_irregular else max(0.0, member.period - silence))
            covered = newest is batch or (newest is not None and due < newest.expires - self._lead_seconds)
            has_rhythm = member.period and silence < _MISSED_TURNS * max(member.period, self._max_age)
            if silence > _DEMAND_SECONDS:
                del family.members[wanted]
            elif (has_rhythm or is_irregular) and not covered and due <= batch.expires + self._lead_seconds:
                member.next = batch if batch.add(wanted) else None
                is_full |= member.next is None
        family.swept_at = -math.inf if is_full else now

    async def _queue_behind(self, earlier: asyncio.Task[None]) -> None:
        """Callers gather meanwhile, so a slow server gets fewer and larger queries instead of more."""
        turn = asyncio.Event()
        earlier.add_done_callback(lambda _: turn.set())
        await self._clock.wait(turn, _QUEUE_SECONDS)

    async def _send(
        self, part: _Part, family: _Family, batch: _Batch, earlier: asyncio.Task[None] | None
    ) -> None:
        wide, splits, _ = part
        try:
            if earlier:
                await self._queue_behind(earlier)
            await self._wait_turn()
            now = self._clock.monotonic()
            batch.expires = now + self._max_age
            # A run of newcomers should not have every member looked at for each of them.
            if now - family.swept_at >= self._max_age / 2:
                self._add_those_due(family, batch, now)
            batch.is_open = False
            answering = self._prometheus.instant(wide.render([sorted(values) for values in batch.values]))
            sent = Sent(wide, now, max(1, len(batch.values[-1])), is_split=splits > 0)
            answer = await self._timings.unless_overdue(sent, answering)
            if answer is None:
                batch.is_slow = True
                return
            if answer.problem:
                batch.expires = -math.inf
                canary = await self._canary.call(None, lambda: self._prometheus.instant("1"))
                batch.outage = canary if canary.outcome is Outcome.FAILED else None
            else:
                batch.is_slow = self._timings.is_slow(sent)
                self._timings.note(sent)
                batch.results = _Results(wide, answer.items)
                # Callers that ask rarely still point at it, and must not keep its samples alive.
                self._clock.call_later(
                    max(0.0, batch.expires - self._clock.monotonic()) + self._lead_seconds, batch.release
                )
        finally:
            if batch.results is None:
                batch.expires = -math.inf
            batch.landed.set()


def _next_split(batch: _Batch, wanted: Wanted, splits: int, least: int) -> _Split:
    """The fault may lie with another caller's series, or with the batch's size."""
    if batch.results is None and list(map(set, wanted)) == batch.values:
        return _APART
    if batch.is_slow:
        return _Split(splits + 1, max(1, least))
    return _Split(splits + 1, splits + 1) if batch.results is None else _Split(least, least)


class _Results:
    """A wide answer, by the values of its keys. Most samples have no other label, and are kept as a bare
    number."""

    def __init__(self, wide: WideQuery, samples: Sequence[Sample]) -> None:
        self._wide = wide
        self._time = samples[0].time if samples else 0.0
        self._found: dict[tuple[str, ...], dict[str, float | list[Sample]]] = {}
        for sample in samples:
            labels = sample.labels or {}
            *fixed, last = values = [labels.get(key, "") for key in wide.keys]
            by_last = self._found.setdefault(tuple(fixed), {})
            if (
                last not in by_last
                and len(labels) == len(values)
                and all(values)
                and sample.time == self._time
            ):
                by_last[last] = sample.value
                continue
            for key in wide.hidden:
                labels.pop(key, None)
            earlier = by_last.get(last)
            by_last[last] = together = (
                earlier if isinstance(earlier, list) else self._expand(fixed, last, earlier)
            )
            together.append(sample)

    def pick(self, wanted: Wanted) -> list[Sample]:
        fixed = [values[0] for values in wanted[:-1]]
        by_last = self._found.get(tuple(fixed), {})
        samples: list[Sample] = []
        for last in wanted[-1]:
            samples += self._expand(fixed, last, by_last.get(last))
        return samples

    def _expand(self, fixed: list[str], last: str, found: float | list[Sample] | None) -> list[Sample]:
        if not isinstance(found, float):
            return found or []
        if len(self._wide.hidden) == len(self._wide.keys):
            return [Sample({}, found, self._time)]
        labels = dict(zip(self._wide.keys, (*fixed, last), strict=True))
        for key in self._wide.hidden:
            del labels[key]
        return [Sample(labels, found, self._time)]
