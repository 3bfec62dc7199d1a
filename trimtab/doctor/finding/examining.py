"""Gathering the facts on one HPA or Autoscaler. A metric that answers needs no tracing."""

import asyncio
from dataclasses import dataclass, replace

from trimtab.doctor.facts import (
    HPA,
    Absent,
    Account,
    Api,
    Ask,
    Case,
    Installation,
    MetricFacts,
    Program,
    Reply,
    Review,
    Right,
    Target,
    Unknown,
)
from trimtab.doctor.finding.apis import Apis, right_to_read
from trimtab.doctor.finding.lookups import REVIEWS, Lookups
from trimtab.doctor.finding.reported import reported
from trimtab.doctor.finding.tracing import Tracers
from trimtab.doctor.finding.workloads import Workloads, scaler_of
from trimtab_core.documents import Document, DocumentError, validate
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.metrics_apis import CUSTOM, EXTERNAL, RESOURCE
from trimtab_core.kube.resources import PODS, segment
from trimtab_core.selectors import Selector
from trimtab_scaler.replicas.reader import described
from trimtab_scaler.resources.autoscaler import AutoscalerSpec
from trimtab_scaler.resources.metrics import (
    ExternalSource,
    HpaSource,
    Metric,
    ObjectSource,
    PodsSource,
)
from trimtab_scaler.resources.sources import Query
from trimtab_scaler.resources.stored import Stored

HPA_CONTROLLER = Account("kube-system", "horizontal-pod-autoscaler")
_DELEGATE = Right("create", REVIEWS.group, REVIEWS.plural)
_READ_AUTHORITIES = Right(
    "get", "", "configmaps", namespace="kube-system", name="extension-apiserver-authentication"
)
_WITHOUT_RULES = (Program.KEDA, Program.METRICS_SERVER)


@dataclass(frozen=True, slots=True)
class Examiner:
    lookups: Lookups
    workloads: Workloads
    apis: Apis
    tracers: Tracers
    is_sparing: bool
    """prometheus-adapter lists pods for each wildcard, five times a second, and the HPAs wait meanwhile."""

    async def examine(self, kind: str, stored: Stored) -> Case:
        target = await self.workloads.target(stored)
        conditions = stored.status.get("conditions", ()) if kind == HPA else ()
        failing = (c for c in conditions if c["type"] != "ScalingLimited" and c["status"] == "False")
        case = Case(
            scaler_of(kind, stored),
            target,
            min_replicas=stored.spec.get("minReplicas", 1),
            complaint=next((c.get("message", "") for c in failing), ""),
        )
        if isinstance(target, Absent):
            return case
        metrics = await (self._of_hpa if kind == HPA else self._of_autoscaler)(stored, target)
        rivals = await self.workloads.rivals(kind, stored, target) if isinstance(target, Target) else [target]
        return replace(case, metrics=metrics, rivals=rivals)

    async def _of_hpa(self, stored: Stored, target: Target | Unknown) -> list[MetricFacts]:
        async def examine(written: object) -> MetricFacts:
            try:
                metric = validate(Document("the metric", written), Metric)
            except DocumentError as error:
                return MetricFacts("metric", Unknown(f"trimtab cannot read {error}"))
            facts = await self._asking(metric, stored.metadata.namespace, target)
            if not isinstance(facts.ask, Ask):
                return facts
            return await self._through_api(facts, facts.ask, HPA_CONTROLLER)

        return await asyncio.gather(*map(examine, stored.spec.get("metrics", ())))

    async def _of_autoscaler(self, stored: Stored, target: Target | Unknown) -> list[MetricFacts]:
        try:
            spec = stored.read_spec(AutoscalerSpec)
        except DocumentError as error:
            return [MetricFacts("spec", None, Absent(str(error), "Correct the Autoscaler"))]
        trimtab, namespace = await self.apis.trimtab(), stored.metadata.namespace

        async def inline(facts: MetricFacts, query: Query) -> MetricFacts:
            return replace(facts, run=await self.tracers.run(trimtab, query.query, query.server, namespace))

        async def examine(index: int, metric: Metric) -> MetricFacts:
            facts = await self._asking(metric, namespace, target)
            facts = replace(facts, installation=trimtab, report=await reported(self.lookups, stored, index))
            if metric.prometheus:
                return await inline(facts, metric.prometheus)
            if not isinstance(facts.ask, Ask):
                return facts
            if await self._reads_through_api(trimtab, facts.ask.group):
                return await self._through_api(facts, facts.ask, trimtab.account)
            if isinstance(facts.report, Reply) and not facts.report.failure:
                return facts
            return replace(facts, trace=await self.tracers.trace(trimtab, facts.ask, served=False))

        metrics = await asyncio.gather(*(examine(*each) for each in enumerate(spec.effective_metrics)))
        if spec.max_replicas_from:
            report = await reported(self.lookups, stored, None)
            metrics.append(
                await inline(MetricFacts("maxReplicasFrom", None, report=report), spec.max_replicas_from)
            )
        return metrics

    async def _reads_through_api(self, trimtab: Installation, group: str) -> bool:
        """As the replica loop chooses: its own rules serve for an API that it holds, or that nobody does."""
        api = await self.apis.api(group)
        if isinstance(api, Unknown):
            return True
        return bool(api.version) and not (api.program is Program.TRIMTAB and "adapter" in trimtab.roles)

    async def _asking(self, metric: Metric, namespace: str, target: Target | Unknown) -> MetricFacts:
        if not isinstance(source := metric.source, HpaSource):
            return MetricFacts(metric.title, metric)
        try:
            return MetricFacts(metric.title, metric, await self._ask(source, namespace, target))
        except TrimtabError as error:
            what, _, remedy = str(error).partition(". ")
            return MetricFacts(metric.title, metric, Absent(what, remedy or "Correct the metric"))

    async def _ask(self, source: HpaSource, namespace: str, target: Target | Unknown) -> Ask | Unknown | None:
        if isinstance(source, ExternalSource | ObjectSource | PodsSource):
            name, series = source.metric.name, source.metric.series_selector()
            segment(name)
        else:
            name, series = source.name, Selector()
        if isinstance(source, ExternalSource):
            return Ask(EXTERNAL, name, namespace, series=series)
        if isinstance(source, ObjectSource):
            resource, _, subject = await described(source.described_object, namespace, self.lookups.discovery)
            segment(subject)
            return Ask(CUSTOM, name, namespace, resource, (subject,), series)
        if isinstance(target, Unknown):
            return target
        if isinstance(target.pods, Unknown):
            return target.pods
        if not (names := tuple(sorted(p.metadata.name for p in target.pods if p.status.phase == "Running"))):
            return None
        group = CUSTOM if isinstance(source, PodsSource) else RESOURCE
        return Ask(
            group, name, namespace, PODS, names, series, target.selector, getattr(source, "container", "")
        )

    async def _through_api(self, facts: MetricFacts, ask: Ask, reader: Account | Unknown) -> MetricFacts:
        api = await self.apis.api(ask.group)
        if isinstance(api, Unknown) or api.holder is None:
            return replace(facts, api=api)
        holder = api.holder
        facts = replace(facts, api=api, installation=holder, reviews=await self._reviews(ask, reader, holder))
        if api.unavailable or api.failure:
            return facts
        reply = await self._read(api, ask)
        facts = replace(facts, reply=reply)
        is_sure = isinstance(reply, Reply) and not reply.failure
        if isinstance(reply, Reply) and reply.is_zero and holder.program is Program.PROMETHEUS_ADAPTER:
            is_sure = False  # it serves NaN as 0
        has_no_rules = holder.program in _WITHOUT_RULES or (
            holder.program is Program.OTHER and holder.pod and isinstance(holder.rules, Unknown)
        )
        if is_sure or has_no_rules:
            return facts
        return replace(facts, trace=await self.tracers.trace(holder, ask, served=True))

    async def _read(self, api: Api, ask: Ask) -> Reply | Unknown:
        if self.is_sparing and api.program is Program.PROMETHEUS_ADAPTER and ask.group == CUSTOM and ask.pods:
            one = await self.apis.read(api, replace(ask, names=ask.names[:1], pods=None))
            if isinstance(one, Reply) and not one.failure:
                return replace(one, value=f"{one.value} for the one pod asked")
        return await self.apis.read(api, ask)

    async def _reviews(
        self, ask: Ask, reader: Account | Unknown, holder: Installation
    ) -> list[Review | Unknown]:
        needed = [(reader, right_to_read(ask)), (holder.account, _DELEGATE)]
        if holder.reads_authorities:
            needed.append((holder.account, _READ_AUTHORITIES))
        if ask.pods is not None:
            needed.append((holder.account, Right("list", "", "pods", namespace=ask.namespace)))
        return [await self.lookups.review(account, right) for account, right in needed]
