"""Looking at a reading's raw series before the count is lowered on it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.expiring import ExpiringCache
from trimtab_core.kube.cache import WatchCache
from trimtab_core.kube.pods import Pod
from trimtab_core.prometheus.answers import Answer, Labels
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.prometheus.promql import Matcher, any_of, label_name
from trimtab_core.prometheus.rewriting import RawSelector, raw_selectors
from trimtab_core.times import format_duration
from trimtab_scaler.replicas.freshness import Scrapes, Supplier, Target, judge, without_deleted
from trimtab_scaler.replicas.observation import Evidence, Reading

T = TypeVar("T")

_SUPPLIER_MEMORY = "1h"
_HISTORY_SECONDS = 600  # two samples, at the longest interval that keeps a series current
_MAX_FAULTED = 4096
_RECHECK_SECONDS = 2.0
UNCHECKED = "staleness cannot be checked: "


@dataclass(slots=True)
class _Verdict:
    faults: dict[str, str] = field(default_factory=dict)
    """By the pod that is affected, or by "" for series that name none."""
    unseen: str = ""
    suspects: list[Supplier] = field(default_factory=list)
    is_ingestion_lost: bool = False


_Subject = tuple[RawSelector, str | None, str]
"""With its server and pod label."""


class Verifier:
    def __init__(self, servers: Mapping[str | None, Batcher], pods: WatchCache[Pod], clock: Clock) -> None:
        self._servers = servers
        self._pods = pods
        self._doubted: ExpiringCache[_Subject, _Verdict] = ExpiringCache(clock, capacity=_MAX_FAULTED)
        self._faulted: dict[_Subject, _Verdict] = {}

    async def verified(self, reading: Reading, *, per_pod: bool) -> Reading:
        evidence = reading.evidence
        if evidence is None or not reading.samples or reading.problem:
            return reading
        try:
            selectors = raw_selectors(evidence.query())
            verdicts = await asyncio.gather(*(self._check(selector, evidence) for selector in selectors))
        except ValueError:
            return _noted(reading, f"{UNCHECKED}the query is not plain PromQL")
        except TrimtabError as error:
            return replace(reading, doubt=f"its raw series cannot be checked: {error} ({reading.origin})")

        reading = _noted(reading, next((UNCHECKED + v.unseen for v in verdicts if v.unseen), ""))
        faults = {pod: fault for verdict in verdicts for pod, fault in verdict.faults.items()}
        if not faults:
            return reading
        # A pod whose own series are in doubt is a missing pod, for which the HPA has its rules.
        sound = {pod: sample for pod, sample in reading.samples.items() if pod not in faults}
        if per_pod and sound and "" not in faults:
            return _noted(
                replace(reading, samples=sound), f"some pods count as missing: {min(faults.values())}"
            )
        return replace(reading, doubt=f"{min(faults.values())} ({reading.origin})")

    async def _check(self, selector: RawSelector, evidence: Evidence) -> _Verdict:
        subject = selector, evidence.server, evidence.pod_label
        # Only a bad verdict is reused, since a good one lets the count fall.
        verdict = await self._doubted.get_or_fetch(
            subject,
            lambda: self._judge(selector, evidence, self._faulted.get(subject, _Verdict())),
            lambda verdict: _RECHECK_SECONDS if verdict.faults else 0,
        )
        self._faulted.pop(subject, None)
        if verdict.faults:
            self._faulted[subject] = verdict
            if len(self._faulted) > _MAX_FAULTED:
                del self._faulted[next(iter(self._faulted))]
        return verdict

    async def _judge(self, selector: RawSelector, evidence: Evidence, last: _Verdict) -> _Verdict:
        """`last` carries a fault on past the time for which Prometheus is asked to recall its series."""
        server = self._servers[evidence.server]
        suppliers = await self._suppliers(selector, server, evidence.pod_label, last.suspects)
        verdict = _Verdict(unseen="it reads a recording rule" if selector.is_recorded else "")
        scrapes = await _scrapes(server, suppliers, selector.window_seconds) if suppliers else {}
        unscraped = [s for s in suppliers if s.target not in scrapes and s.age is not None]
        if unscraped:
            verdict.unseen = verdict.unseen or "some of its series come from no scrape target"
            scrapes |= await _own_rhythm(server, selector, unscraped)
        for supplier in suppliers:
            if fault := judge(supplier, scrapes.get(supplier.target), selector.window_seconds):
                verdict.faults[supplier.pod] = fault
                verdict.suspects.append(supplier._replace(age=None))
        # After five minutes without samples even `up` has gone, and every target looks removed.
        lost = f"absent(up) and on () group(last_over_time(up[{_SUPPLIER_MEMORY}]))"
        if all(supplier.age is None for supplier in suppliers) and _whole(
            await server.fresh("absent(up)" if last.is_ingestion_lost else lost)
        ):
            verdict.faults[""] = "Prometheus has stopped scraping"
            verdict.is_ingestion_lost = True
        return verdict

    async def _suppliers(
        self, selector: RawSelector, server: Batcher, pod_label: str, suspects: Sequence[Supplier]
    ) -> list[Supplier]:
        by = f"by (job,instance,namespace,{label_name(pod_label)})"
        # `last_over_time` keeps the name, so that a selector of several names does not collide with itself.
        past = f"-group {by} (last_over_time({selector.text}[{_SUPPLIER_MEMORY}]))"
        samples = _whole(await server.fresh(f"abs(time() - max {by} (timestamp({selector.text}))) or {past}"))
        suppliers = [
            Supplier(
                _target(labels),
                labels.get("namespace", ""),
                labels.get(pod_label, ""),
                None if s.value < 0 else s.value,
            )
            for s in samples
            for labels in [s.labels or {}]
        ]
        recalled = {supplier._replace(age=None) for supplier in suppliers}
        suppliers += [suspect for suspect in suspects if suspect not in recalled]
        pods = {
            (s.namespace, s.pod): self._pods.get(s.namespace, s.pod)
            for s in suppliers
            if s.pod and s.namespace
        }
        return without_deleted(
            suppliers, {key: pod is not None and pod.is_alive for key, pod in pods.items()}
        )


def _noted(reading: Reading, note: str) -> Reading:
    return replace(reading, note="; ".join(filter(None, (reading.note, note)))) if note else reading


def _whole(answer: Answer[T]) -> Sequence[T]:
    if answer.problem:
        raise TrimtabError(answer.problem)
    return answer.items


def _target(labels: Labels) -> Target:
    return labels.get("job", ""), labels.get("instance", "")


def _span(window_seconds: float) -> str:
    return format_duration(min(window_seconds, 3600) + _HISTORY_SECONDS)


async def _scrapes(
    server: Batcher, suppliers: Sequence[Supplier], window_seconds: float
) -> dict[Target, Scrapes]:
    jobs, instances = (sorted(set(values)) for values in zip(*(s.target for s in suppliers), strict=True))
    up = f"up{{{Matcher('job', '=~', any_of(jobs))},{Matcher('instance', '=~', any_of(instances))}}}"
    histories, ages = await asyncio.gather(
        server.raw(f"{up}[{_span(window_seconds)}]"), server.fresh(f"time() - timestamp({up})")
    )
    age_of = {_target(sample.labels or {}): sample.value for sample in _whole(ages)}
    return {_target(h.labels): Scrapes(h.points, age_of.get(_target(h.labels))) for h in _whole(histories)}


async def _own_rhythm(
    server: Batcher, selector: RawSelector, suppliers: Sequence[Supplier]
) -> dict[Target, Scrapes]:
    """Series that were pushed or recorded have no `up`, but their own samples still show a gap."""
    histories = _whole(await server.raw(f"{selector.text}[{_span(selector.window_seconds)}]"))
    newest = {_target(h.labels): h.points for h in sorted(histories, key=lambda h: list(h.points[-1:]))}
    return {
        s.target: Scrapes([(time, 1) for time, _ in newest[s.target]], 0.0)
        for s in suppliers
        if len(newest.get(s.target, ())) > 1
    }
