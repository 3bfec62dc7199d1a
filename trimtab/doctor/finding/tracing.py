"""Following a metric through the rules to Prometheus, and looking into a query that gives nothing."""

import re
from contextlib import suppress
from dataclasses import replace

from trimtab.doctor.facts import Absent, Ask, Installation, Program, Run, Selected, Trace, Unknown
from trimtab.doctor.finding.lookups import Lookups, Results, once
from trimtab.doctor.finding.routes import Routes
from trimtab.doctor.matching import NAME, exact_name, first_miss, names_given, read_selector
from trimtab_adapter.rules.builtin import cadvisor_rules
from trimtab_adapter.rules.catalog import Catalog, MetricNotFound, Source
from trimtab_adapter.rules.query import QueryError, QueryTemplate, Scope, one_of
from trimtab_adapter.rules.rule import Rule, RuleSet, UsageRule
from trimtab_adapter.rules.series import SeriesListing
from trimtab_core.errors import TrimtabError
from trimtab_core.kube.metrics_apis import RESOURCE
from trimtab_core.kube.resources import NAMESPACES, PODS, Resource
from trimtab_core.prometheus.answers import Answer, Labels, Outcome, Sample, T
from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.prometheus.rewriting import RawSelector, confine, raw_selectors

_MAX_SELECTORS = 8
_REFUSED = re.compile(r"Prometheus answered (400|422)|Prometheus's answer cannot be used")
_SUFFIX = re.compile(r"_(per_second|rate|qps|rps|p\d+)$")


class _NoAnswer(Exception):
    """Our own call failed, which says nothing of the adapter's."""


def _usable(answer: Answer[T]) -> Answer[T]:
    if answer.outcome is Outcome.FAILED and not _REFUSED.match(answer.problem):
        raise _NoAnswer(answer.problem)
    return answer


def likely_series(metric: str) -> list[str]:
    """What Prometheus's naming conventions suggest is behind a metric's name."""
    stem = _SUFFIX.sub("", metric)
    if re.search(r"_p\d\d$", metric):
        return [metric, f"{stem}_bucket"]
    return [metric, f"{stem}_total", f"{stem}_count", stem]


class Tracer:
    """For one installation and one of its Prometheus servers."""

    def __init__(self, lookups: Lookups, installation: Installation, client: PrometheusClient) -> None:
        self._lookups = lookups
        self._installation = installation
        self._client = client
        max_age = installation.max_age_seconds
        self._since = lookups.clock.now() - max_age
        self._listing = SeriesListing(
            client, lookups.clock, interval_seconds=max_age, max_age_seconds=max_age
        )
        self.results: Results = {}

    async def run(self, query: str) -> Run:
        answer = await self._instant(query)
        if answer.outcome is Outcome.FAILED or answer.items:
            return Run(query, answer)
        return await self._looked_into(Run(query, answer))

    async def _looked_into(self, run: Run) -> Run:
        selectors = []
        with suppress(ValueError):  # MetricsQL, or too large to parse
            selectors = raw_selectors(run.query)[:_MAX_SELECTORS]
        selected = [found for selector in selectors if (found := await self._selected(selector))]
        return replace(run, names=await self._names(), selected=selected)

    async def _selected(self, selector: RawSelector) -> Selected | None:
        matchers = read_selector(selector.text) or []
        if not (name := exact_name(matchers)):
            return None
        series, window, samples = await self._series(name), selector.window_seconds, None
        if series and not first_miss(matchers, series):
            each = f"count_over_time({selector.text}[{round(window * 1000)}ms])" if window else selector.text
            answer = await self._instant(f"{'max' if window else 'count'}({each})")
            samples = None if answer.problem else int(sum(sample.value for sample in answer.items))
        return Selected(selector.text, name, matchers, series, window, samples)

    async def usage(self, rule: UsageRule, ask: Ask) -> Trace:
        kinds = self._lookups.discovery.kinds
        pod, namespace = (rule.labels.label(resource, kinds) or "" for resource in (PODS, NAMESPACES))
        trace = Trace(rule.title, is_offered=True, object_label=pod, namespace_label=namespace)
        group_by = tuple(filter(None, (pod, rule.container_label)))
        return await self._queried(trace, rule.container_query, ask, group_by, within=True)

    async def metric(self, rules: RuleSet, ask: Ask) -> Trace:
        section = rules.custom if ask.resource else rules.external
        if self._installation.program is Program.PROMETHEUS_ADAPTER:
            # There, one that fails spoils the listing of all.
            for rule in section:
                if problem := await self._series_query_problem(rule.series_query):
                    return Trace(rule.title, problem=problem)
        source = await self._source(rules, ask.resource, ask.metric)
        if source is None:
            return await self._missing(section, ask.metric)
        if isinstance(source, str):
            return Trace(problem=source)
        rule, (name, present), kinds = source.rule, source.shape, self._lookups.discovery.kinds
        label = ask.resource and rule.labels.label(ask.resource, kinds, present)
        trace = Trace(
            rule.title,
            rule,
            name,
            is_offered=True,
            object_label=label or "",
            namespace_label=rule.labels.label(NAMESPACES, kinds, present) or "",
        )
        within = ask.resource != NAMESPACES if ask.resource else rule.namespaced
        trace = await self._queried(trace, rule.query, ask, (label,) if label else (), within=within)
        has_data = trace.run and trace.run.answer.items and not trace.run.selected
        return trace if has_data else replace(trace, series=await self._series(name))

    async def _queried(
        self, trace: Trace, template: QueryTemplate, ask: Ask, group_by: tuple[str, ...], *, within: bool
    ) -> Trace:
        if (within and not trace.namespace_label) or (ask.resource and not trace.object_label):
            return trace
        requirements = (
            *ask.series.requirements,
            *([one_of(trace.namespace_label, [ask.namespace])] if within else []),
            *([one_of(trace.object_label, ask.names)] if ask.resource else []),
        )
        try:
            query = template.render(Scope(trace.series_name, requirements, group_by))
        except QueryError as error:
            return replace(trace, problem=str(error))
        return replace(trace, run=await self.run(query))

    async def _missing(self, section: tuple[Rule, ...], metric: str) -> Trace:
        names, offered = await self._names(), dict[str, str]()
        trace = Trace(series_name=next((name for name in likely_series(metric) if name in names), ""))
        for rule in section:
            given = await self._names_given(rule)
            offered |= given
            written = exact_name(read_selector(rule.series_query) or ())
            if metric in given:
                trace = Trace(rule.title, rule, given[metric])
            elif written and not trace.rule and rule.namer.rename(written) == metric:
                trace = Trace(rule.title, rule, written)
        series = await self._series(trace.series_name) if trace.series_name else ()
        return replace(trace, series=series, offered=offered, names=names)

    @once
    async def _names_given(self, rule: Rule) -> dict[str, str]:
        return names_given(rule, await self._names())

    @once
    async def _source(self, rules: RuleSet, resource: Resource | None, metric: str) -> Source | str | None:
        """A text is Prometheus's refusal of a seriesQuery."""
        catalog = Catalog(rules, self._listing, self._lookups.discovery, self._lookups.clock)
        try:
            return await (catalog.custom(resource, metric) if resource else catalog.external(metric))
        except MetricNotFound:
            return None
        except TrimtabError as error:
            if _REFUSED.search(str(error)):
                return str(error)
            raise _NoAnswer(str(error)) from None

    @once
    async def _series_query_problem(self, series_query: str) -> str:
        tomorrow = self._lookups.clock.now() + 86400  # it is parsed, and matches nothing
        answer = _usable(await self._client.series(series_query, tomorrow, len))
        if answer.outcome is not Outcome.FAILED:
            return ""
        return f"its seriesQuery fails, so prometheus-adapter lists no rule's metrics. {answer.problem}"

    @once
    async def _instant(self, query: str) -> Answer[Sample]:
        return _usable(await self._client.instant(query))

    @once
    async def _names(self) -> list[str]:
        return _whole(await self._client.metric_names(self._since))

    @once
    async def _series(self, name: str) -> list[Labels]:
        selector = f"{{{Matcher(NAME, '=', name)}}}"
        found = await self._client.series(selector, self._since, lambda labels: tuple(labels.items()))
        return [dict(pairs) for pairs in _whole(found)]


def _whole(answer: Answer[T]) -> list[T]:
    """Nothing may be called absent on the strength of a partial listing."""
    if answer.problem:
        raise _NoAnswer(answer.problem)
    return list(answer.items)


class Tracers:
    def __init__(self, lookups: Lookups, routes: Routes) -> None:
        self._lookups = lookups
        self._routes = routes
        self.results: Results = {}

    async def trace(self, installation: Installation, ask: Ask, *, served: bool) -> Trace | Absent | Unknown:
        """`served`: by the metrics APIs, as opposed to read by trimtab for itself."""
        rules = installation.rules
        if not isinstance(rules, RuleSet):
            return rules
        usage = rules.usage or (None if served else cadvisor_rules(installation.rate_window_seconds))
        if ask.group == RESOURCE and usage is None:
            return Trace()
        tracer = await self._tracer(installation, None)
        if not isinstance(tracer, Tracer):
            return tracer
        try:
            if ask.group != RESOURCE or usage is None:
                return await tracer.metric(rules, ask)
            wanted, other = (usage.cpu, usage.memory) if ask.metric == "cpu" else (usage.memory, usage.cpu)
            trace = await tracer.usage(wanted, ask)
            if served and _has_data(trace):  # a pod is served only if it has both
                second = await tracer.usage(other, ask)
                return trace if _has_data(second) else second
            return trace
        except _NoAnswer as error:
            return Unknown(str(error), "Try again, or pass another --prometheus-url")

    async def run(
        self, installation: Installation, query: str, server: str | None, namespace: str
    ) -> Run | Absent | Unknown:
        tracer = await self._tracer(installation, server)
        if not isinstance(tracer, Tracer):
            return tracer
        try:
            if label := installation.confining_label:
                query = confine(query, label, namespace)
            return await tracer.run(query)
        except TrimtabError as error:
            return Run(query, Answer(Outcome.FAILED, problem=str(error)))
        except _NoAnswer as error:
            return Unknown(str(error), "Try again, or pass another --prometheus-url")

    @once
    async def _tracer(self, installation: Installation, server: str | None) -> Tracer | Absent | Unknown:
        address = installation.servers.get(server)
        if address is None and not installation.knows_settings:
            return Unknown(f"the server {server} is in settings that cannot be read", "Pass --settings")
        if address is None:
            known = ", ".join(sorted(filter(None, installation.servers))) or "none"
            return Absent(
                f"no server is named {server}",
                f"Add it to `servers` in trimtab's settings, which has: {known}",
            )
        client = address if isinstance(address, Unknown) else await self._routes.client(address)
        return Tracer(self._lookups, installation, client) if isinstance(client, PrometheusClient) else client


def _has_data(trace: Trace) -> bool:
    return bool(trace.run and trace.run.answer.items)
