"""What one Prometheus is asked about its raw series, its targets and itself."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from trimtab_core.clock import Clock
from trimtab_core.errors import TrimtabError
from trimtab_core.expiring import ExpiringCache
from trimtab_core.flights import SharedCalls
from trimtab_core.prometheus.answers import Answer, Labels, Rule, Sample
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.prometheus.promql import Matcher, any_of, label_name
from trimtab_core.prometheus.rewriting import RawSelector
from trimtab_core.prometheus.scraping import LOOKBACK_SECONDS
from trimtab_core.times import format_duration
from trimtab_scaler.replicas.verifying.freshness import (
    LEAST_SCRAPES,
    RECALL_SECONDS,
    Scrapes,
    Supplier,
    Target,
)

T = TypeVar("T")
Rules = Mapping[str, Sequence[Rule]]

_RECALL = format_duration(RECALL_SECONDS)
_HISTORY_SECONDS = LEAST_SCRAPES * LOOKBACK_SECONDS  # at the longest interval that keeps a series current
_RULES_SECONDS = 60
_RULES_RETRY_SECONDS = 5
_SUPPLIER_LABELS = "job,instance,node,namespace,kubernetes_namespace,kubernetes_pod_name"
_WITNESS = "trimtab_witness"


class Probes:
    """Each raises TrimtabError for an answer that is not whole."""

    def __init__(self, server: Batcher, clock: Clock) -> None:
        self.server = server
        self._clock = clock
        self._rules: Rules = {}
        self._fresh_rules: ExpiringCache[None, bool] = ExpiringCache(clock, capacity=1)
        self._scraping: SharedCalls[None, str] = SharedCalls()
        self._has_scraped = False
        self._silent_since: float | None = None

    async def rules(self) -> Rules:
        """By name, as last seen. Not every server lists them."""

        async def fetch() -> bool:
            answer, by_name = await self.server.rules(), defaultdict(list)
            for rule in answer.items:
                by_name[rule.name].append(rule)
            self._rules = dict(by_name) or self._rules
            return bool(by_name)

        await self._fresh_rules.get_or_fetch(
            None, fetch, lambda is_listed: _RULES_SECONDS if is_listed else _RULES_RETRY_SECONDS
        )
        return self._rules

    async def suppliers(self, selector: RawSelector, pod_label: str) -> list[Supplier]:
        by = f"by ({_SUPPLIER_LABELS},{label_name(pod_label)})"
        # `last_over_time` keeps the name, so that a selector of several names does not collide with itself.
        past = f"-group {by} (last_over_time({selector.text}[{_RECALL}]))"
        samples, _ = await self._instant(f"abs(time() - max {by} (timestamp({selector.text}))) or {past}")
        return [
            Supplier(
                _target(labels),
                labels.get("namespace") or labels.get("kubernetes_namespace", ""),
                labels.get(pod_label) or labels.get("kubernetes_pod_name", ""),
                None if sample.value < 0 else sample.value,
                is_of_node="node" in labels,
            )
            for sample in samples
            for labels in [sample.labels or {}]
        ]

    async def scrapes(self, suppliers: Sequence[Supplier], window_seconds: float) -> dict[Target, Scrapes]:
        jobs, instances = zip(*(supplier.target for supplier in suppliers), strict=True)
        up = f"up{{{_one_of('job', jobs)},{_one_of('instance', instances)}}}"
        samples, now = await self._instant(f"time() - timestamp({up})")
        ages = {_target(sample.labels or {}): sample.value for sample in samples}
        self._has_scraped |= bool(ages)
        # Only further back can a target that has gone be told from series that never had one.
        is_any_gone = any(
            s.target not in ages and (s.ready_for or not s.pod) for s in suppliers if all(s.target)
        )
        span = _span(RECALL_SECONDS if is_any_gone else window_seconds)
        histories = sorted(_whole(await self.server.raw(f"{up}[{span}]")), key=lambda h: list(h.points[-1:]))
        return {target: Scrapes((), age) for target, age in ages.items()} | {
            target: Scrapes(h.points, max(0.0, now - h.points[-1][0]), is_dropped=target not in ages)
            for h in histories
            for target in [_target(h.labels)]
            if h.points
        }

    async def own_rhythm(self, selector: RawSelector, suppliers: Sequence[Supplier]) -> dict[Target, Scrapes]:
        """Series that were pushed or recorded have no `up`, but their own samples still show a gap."""
        histories = _whole(await self.server.raw(f"{selector.text}[{_span(selector.window_seconds)}]"))
        if not histories:
            raise TrimtabError("Prometheus has no samples of series that it has just listed")
        newest = {_target(h.labels): h.points for h in sorted(histories, key=lambda h: list(h.points[-1:]))}
        return {
            target: Scrapes([(time, 1) for time, _ in newest[target]], 0.0)
            for target in {supplier.target for supplier in suppliers}
            if len(newest.get(target, ())) >= LEAST_SCRAPES
        }

    async def never_up(self, scrapes: Mapping[Target, Scrapes]) -> list[Target]:
        """Targets that have been down ever since their job's history began, if that was a short while ago.
        Prometheus may have lost its data, and with it all trace of what they supplied."""
        begun = (each.ago(each.points[0][0]) + each.patience for each in scrapes.values() if each.points)
        if max(begun, default=math.inf) >= _HISTORY_SECONDS:
            return []
        up, span = f"up{{{_one_of('job', (job for job, _ in scrapes))}}}", _span(0)
        samples, _ = await self._instant(
            f"(max_over_time({up}[{span}]) == 0 and {up}) unless on (job) {up} offset {span}"
        )
        return [_target(sample.labels or {}) for sample in samples]

    async def heard_of(
        self, jobs: Collection[str], namespace: str, label: str, pods: Collection[str]
    ) -> set[str]:
        """Those of the pods on which these jobs report anything at all."""
        theirs = f"{_one_of('job', jobs)},{_one_of(label, pods)},{_one_of('namespace', [namespace])}"
        by = f"group by ({label_name(label)})"
        samples, _ = await self._instant(
            f'{by} ({{{theirs},__name__!~"up|scrape_.+"}}) or {by} (up{{{theirs}}} == 1)'
        )
        return {(sample.labels or {}).get(label, "") for sample in samples}

    async def has_series(self, query: str) -> bool:
        return bool(_whole(await self.server.fresh(query)))

    async def why_silent(self) -> str:
        """Why there would be no series, whatever the load. Empty if Prometheus is at work."""
        return await self._scraping.call(None, self._why_silent)

    async def _why_silent(self) -> str:
        span = _span(0)
        samples, _ = await self._instant(f"2 * (group(up) and group(up offset {span})) or group(up)")
        if samples:
            self._has_scraped = True
            enough = f"max(count_over_time(up[{span}])) >= {LEAST_SCRAPES}"
            is_settled = samples[0].value == 2 or (await self._instant(enough))[0]
            return "" if is_settled else "Prometheus has only just begun scraping"
        # After five minutes without samples even `up` has gone, and every target looks removed.
        if self._has_scraped or (await self._instant(f"group(last_over_time(up[{_RECALL}]))"))[0]:
            self._has_scraped = True
            return "Prometheus has stopped scraping"
        # A store that is only pushed to never has an `up`.
        now = self._clock.monotonic()
        self._silent_since = now if self._silent_since is None else self._silent_since
        return "Prometheus has not begun scraping" if now - self._silent_since < LOOKBACK_SECONDS else ""

    async def _instant(self, query: str) -> tuple[list[Sample], float]:
        """With the server's time, which is asked for so that an empty answer cannot pass for all well."""
        witness = f'label_replace(vector(time()), "{_WITNESS}", "1", "", "")'
        samples = _whole(await self.server.fresh(f"({query}) or {witness}"))
        time = next((sample.value for sample in samples if _WITNESS in (sample.labels or {})), None)
        if time is None:
            raise TrimtabError("Prometheus gives empty answers")
        return [sample for sample in samples if _WITNESS not in (sample.labels or {})], time


def _whole(answer: Answer[T]) -> Sequence[T]:
    if answer.problem:
        raise TrimtabError(answer.problem)
    return answer.items


def _target(labels: Labels) -> Target:
    return labels.get("job", ""), labels.get("instance", "")


def _one_of(label: str, values: Iterable[str]) -> Matcher:
    return Matcher(label, "=~", any_of(sorted(set(values))))


def _span(window_seconds: float) -> str:
    return format_duration(math.ceil(min(window_seconds, RECALL_SECONDS)) + _HISTORY_SECONDS)
