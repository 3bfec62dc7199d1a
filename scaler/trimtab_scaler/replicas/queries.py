"""The queries that Autoscalers carry themselves: Prometheus metrics, `maxReplicasFrom` and alerts."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from trimtab_core.errors import TrimtabError, shorten
from trimtab_core.prometheus.answers import Answer, Outcome
from trimtab_core.prometheus.answers import Sample as RawSample
from trimtab_core.prometheus.batching import Batcher, Wanted
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.prometheus.rewriting import batching, confine
from trimtab_core.prometheus.widening import WideQuery
from trimtab_core.quantities import float_to_milli, parse_milli
from trimtab_scaler.replicas.observation import Evidence, Reading, Sample, counted
from trimtab_scaler.resources.sources import AlertSource, Query


class _Prepared(NamedTuple):
    wide: WideQuery | None
    wanted: Wanted
    evidence: Evidence
    if_empty: Evidence
    origin: str


class Queries:
    def __init__(
        self,
        servers: Mapping[str | None, Batcher],
        namespace_label: str | None,
        webhook_alerts: Callable[[Mapping[str, str]], int] | None,
    ) -> None:
        """With a `namespace_label`, every query is confined to its Autoscaler's namespace by that label."""
        self._servers = servers
        self._namespace_label = namespace_label
        self._webhook_alerts = webhook_alerts
        self._remembered = lru_cache(maxsize=16_384)(self._prepare)

    async def read(self, query: Query, namespace: str, when_empty: str | float | None = None) -> Reading:
        prepared, answer = await self._ask(query.query, query.server, namespace)
        origin, evidence = prepared.origin, prepared.evidence
        if answer.outcome is Outcome.EMPTY and when_empty is not None:
            samples, note = {"": Sample(parse_milli(when_empty))}, "no series, so whenEmpty applies"
            return Reading(samples, "", origin, note, prepared.if_empty)
        finite = [sample.value for sample in answer.items if math.isfinite(sample.value)]
        problem = answer.problem or (
            "the query gave NaN or an infinity" if len(finite) < len(answer.items) else ""
        )
        if not finite:
            return Reading(problem=f"{problem or 'the query gave no data'} ({origin})", origin=origin)
        note = f"the sum of {len(finite)} series" if len(finite) > 1 else ""
        total = sum(finite)
        return Reading(
            {"": Sample(float_to_milli(total) or int(total > 0))},  # one request an hour is not idleness
            problem and f"{problem} ({origin})",
            origin,
            note,
            evidence,
        )

    async def read_alert(self, alert: AlertSource, namespace: str) -> Reading:
        """How many matching alerts fire. Either way of hearing of one is enough."""
        labels = {**alert.match_labels, "alertname": alert.name}
        matchers = (
            Matcher(name, "=", value) for name, value in sorted({**labels, "alertstate": "firing"}.items())
        )
        prepared, answer = await self._ask(
            f"ALERTS{{{','.join(map(str, matchers))}}}", alert.server, namespace
        )
        firing, problem, note = len(answer.items), answer.problem, ""
        confined = {self._namespace_label: namespace} if self._namespace_label else {}
        if self._webhook_alerts and all(
            labels.get(label, value) == value for label, value in confined.items()
        ):
            try:
                delivered = self._webhook_alerts(labels | confined)
            except TrimtabError as error:
                delivered, problem = 0, problem or str(error)
            firing, note = firing + delivered, "delivered by the webhook" if delivered else ""
        if firing:
            return counted(firing, prepared.origin, note)
        problem = problem and f"{problem} ({prepared.origin})"
        return Reading({"": Sample(0)}, problem, prepared.origin, evidence=prepared.if_empty)

    def as_sent(self, query: Query, namespace: str) -> str:
        """Confined, if queries are. Raises TrimtabError for one that could not be sent."""
        return self._prepared(query.query, query.server, namespace).evidence.query()

    def wide_query(self, query: Query, namespace: str) -> WideQuery | None:
        try:
            return self._prepared(query.query, query.server, namespace).wide
        except TrimtabError:
            return None

    async def _ask(
        self, text: str, server: str | None, namespace: str
    ) -> tuple[_Prepared, Answer[RawSample]]:
        prepared = self._prepared(text, server, namespace)
        return prepared, await self._servers[server].batched(
            prepared.wide, prepared.wanted, prepared.evidence.query
        )

    def _prepared(self, text: str, server: str | None, namespace: str) -> _Prepared:
        return self._remembered(text, server, namespace if self._namespace_label else "")

    def _prepare(self, text: str, server: str | None, namespace: str) -> _Prepared:
        if server not in self._servers:
            known = ", ".join(sorted(filter(None, self._servers))) or "none"
            raise TrimtabError(
                f"no server is named {server!r}. Add it to `servers` in trimtab's settings, "
                f"which has: {known}"
            )
        query = confine(text, self._namespace_label, namespace) if self._namespace_label else text
        origin = (f"server {server}, " if server else "") + f"query: {shorten(' '.join(query.split()), 1000)}"
        evidence = Evidence(lambda: query, server)
        return _Prepared(*batching(query), evidence, evidence._replace(was_empty=True), origin)
