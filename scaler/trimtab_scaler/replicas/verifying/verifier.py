"""One reading's check: from its query to the raw series, and from those to a doubt or none."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.pods import Pod
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.prometheus.rewriting import RawSelector, raw_selectors, selectors_behind
from trimtab_scaler.replicas.observation import UNCHECKED, Evidence, Reading
from trimtab_scaler.replicas.startup import ready_since
from trimtab_scaler.replicas.verifying.freshness import (
    Scrapes,
    Supplier,
    Target,
    arrears,
    judge,
    without_deleted,
    without_replaced,
)
from trimtab_scaler.replicas.verifying.probes import Probes

_MAX_SELECTORS = 32
_MAX_UNHEARD = 500
_SUPPLIERS_A_TURN = 200

Acquaintances = dict[int, dict[Supplier, float]]
"""For each selector of a query, its suppliers at the last check, and when each last had a series. They
outlast what Prometheus recalls, or loses."""


class Case(NamedTuple):
    """What a check needs to know beside the reading."""

    read_at: float
    """On the monotonic clock."""
    acquaintances: Acquaintances
    """The check brings them up to date."""
    pods: Sequence[Pod] = ()
    """The workload's."""
    is_per_pod: bool = False


@dataclass(slots=True)
class _Verdict:
    faults: list[str] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    """Pods that are not at work yet, or no longer, with what is wrong with their series."""
    unseen: str = ""
    arrears_seconds: float = 0.0


class Verifier:
    def __init__(self, servers: Mapping[str | None, Batcher], pods: WatchCache[Pod], clock: Clock) -> None:
        self._probes = {name: Probes(server, clock) for name, server in servers.items()}
        self._pods = pods
        self._clock = clock

    async def verified(self, reading: Reading, case: Case) -> Reading:
        evidence = reading.evidence
        if evidence is None or not reading.samples or reading.problem:
            return reading
        check = _Check(self._probes[evidence.server], self._pods, self._clock, evidence, case)
        try:
            verdict = await check.run()
        except TrimtabError as error:
            return replace(reading, doubt=f"its raw series cannot be checked: {error} ({reading.origin})")

        reading = replace(reading, arrears_seconds=verdict.arrears_seconds)
        reading = _noted(reading, verdict.unseen and UNCHECKED + verdict.unseen)
        sound = {pod: sample for pod, sample in reading.samples.items() if pod not in verdict.missing}
        if verdict.faults or not sound:
            fault = min(verdict.faults or verdict.missing.values())
            return replace(reading, doubt=f"{fault} ({reading.origin})")
        if verdict.missing:  # for which the HPA has its rules
            note = f"some pods count as missing: {min(verdict.missing.values())}"
            return _noted(replace(reading, samples=sound), note)
        return reading


@dataclass(slots=True)
class _Check:
    """It asks one thing at a time, so that a query with many selectors takes no more than its share."""

    probes: Probes
    pods: WatchCache[Pod]
    clock: Clock
    evidence: Evidence
    case: Case
    verdict: _Verdict = field(default_factory=_Verdict)

    async def run(self) -> _Verdict:
        verdict, query = self.verdict, self.evidence.query()
        try:
            selectors = raw_selectors(query)
        except ValueError:
            selectors, verdict.unseen = [], "the query is not plain PromQL"
        is_silent = bool(verdict.unseen)
        for index, selector in enumerate(selectors):  # it grows
            behind = selectors_behind(selector, await self.probes.rules()) if selector.is_recorded else []
            new = [each for each in behind if each not in selectors]
            selectors += new[: max(0, _MAX_SELECTORS - len(selectors))]
            if selector.is_recorded and not behind:
                verdict.unseen = "it reads a rule that Prometheus does not list"
            is_silent |= not await self._examine(index, selector, is_traced=bool(behind))
        if is_silent and (reason := await self.probes.why_silent()):
            verdict.faults = [reason]  # it explains the rest
        if self.evidence.was_empty and not verdict.faults and await self.probes.has_series(query):
            verdict.faults.append("the query gave no series a moment ago, and does now")
        if self.probes.server.has_switched_since(self.case.read_at):
            verdict.faults.append("another Prometheus has taken over since it was read")
        return verdict

    async def _examine(self, index: int, selector: RawSelector, *, is_traced: bool) -> bool:
        """Whether the selector has any series at present."""
        verdict, known = self.verdict, self.case.acquaintances.get(index, {})
        recalled = await self.probes.suppliers(selector, self.evidence.pod_label)
        forgotten = known.keys() - set(map(_identity, recalled))
        suppliers = without_deleted([self._with_pod(each) for each in (*recalled, *forgotten)])
        scrapes: dict[Target, Scrapes] = {}
        if suppliers and not is_traced:
            scrapes = await self.probes.scrapes(suppliers, selector.window_seconds)
            verdict.faults += [
                f"the target {'/'.join(t)} is down" for t in await self.probes.never_up(scrapes)
            ]
        scraped, now = set(scrapes), self.clock.monotonic()
        for supplier in forgotten:
            scrapes.setdefault(supplier.target, Scrapes((), now - known[supplier], is_dropped=True))
        current = [supplier for supplier in suppliers if supplier.age is not None]
        if unscraped := [supplier for supplier in current if supplier.target not in scraped]:
            if not is_traced:
                verdict.unseen = verdict.unseen or "some of its series come from no scrape target"
            scrapes |= await self.probes.own_rhythm(selector, unscraped)

        to_know = {_identity(supplier): now for supplier in current if supplier.target in scraped}
        for number, supplier in enumerate(without_replaced(suppliers, scrapes), 1):
            if number % _SUPPLIERS_A_TURN == 0:
                await asyncio.sleep(0)
            if supplier.target in scrapes and self._is_at_fault(supplier, scrapes[supplier.target], selector):
                identity = _identity(supplier)
                if supplier.target in scraped or identity in known:
                    to_know.setdefault(identity, known.get(identity, now))
        self.case.acquaintances[index] = to_know
        if not self.case.is_per_pod:
            await self._miss_pods([s for s in suppliers if s.target in scraped], scrapes)
        return bool(current)

    def _is_at_fault(self, supplier: Supplier, scrapes: Scrapes, selector: RawSelector) -> bool:
        verdict, lag_seconds = self.verdict, self.probes.server.age_of_answers(self.case.read_at)
        fault = judge(supplier, scrapes, selector.window_seconds, lag_seconds)
        if fault is None:
            if selector.window_seconds:
                verdict.arrears_seconds = max(verdict.arrears_seconds, arrears(supplier, scrapes))
        elif self.case.is_per_pod and supplier.pod and (fault.is_start_up or supplier.ready_for == 0):
            verdict.missing[supplier.pod] = fault.text
        elif not fault.is_start_up:
            verdict.faults.append(fault.text)
        return fault is not None

    async def _miss_pods(self, suppliers: Sequence[Supplier], scrapes: Mapping[Target, Scrapes]) -> None:
        """A total over the workload's own pods is too low while one of them has never been scraped."""
        label, pods = self.evidence.pod_label, {pod.metadata.name: pod for pod in self.case.pods}
        namespace = self.case.pods[0].metadata.namespace if pods else ""
        own = [s for s in suppliers if s.namespace == namespace and s.pod in pods]
        if not own or self.verdict.faults:
            return
        absent = pods.keys() - {s.pod for s in own if s.age is not None}
        ready_for = {name: seconds for name in absent if (seconds := self._ready_for(pods[name]))}
        if not ready_for:
            return
        asked = [*sorted(ready_for, key=ready_for.__getitem__)[-_MAX_UNHEARD:], own[0].pod]
        heard = await self.probes.heard_of({s.target[0] for s in own}, namespace, label, asked)
        if not heard:  # not even of a supplier, so its series spell these labels another way
            return
        grace = max(scrapes[target].first_sight_seconds for target in {s.target for s in own})
        for name in ready_for.keys() & set(asked) - heard:
            if ready_for[name] > grace:
                self.verdict.faults.append(f"the pod {name} is ready, and Prometheus has nothing from it")
            else:
                self.verdict.arrears_seconds = max(self.verdict.arrears_seconds, ready_for[name])

    def _with_pod(self, supplier: Supplier) -> Supplier:
        return supplier._replace(ready_for=self._ready_for(self.pods.get(supplier.namespace, supplier.pod)))

    def _ready_for(self, pod: Pod | None) -> float | None:
        if pod is None or not pod.is_alive:
            return None
        return max(0.001, self.clock.now() - ready_since(pod)) if pod.is_ready else 0.0


def _identity(supplier: Supplier) -> Supplier:
    return supplier._replace(age=None, ready_for=None)


def _noted(reading: Reading, note: str) -> Reading:
    return replace(reading, note="; ".join(filter(None, (reading.note, note)))) if note else reading
