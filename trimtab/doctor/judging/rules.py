"""The links from a rule to its query's result, and the rule that would mend them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import re2

from trimtab.doctor.facts import Ask, Installation, Program, Trace
from trimtab.doctor.judging.checks import Check, Link, broken, some
from trimtab.doctor.judging.queries import fault_of, label_names, mismatch, nearest, no_series
from trimtab.doctor.judging.serving import SECTIONS
from trimtab.doctor.matching import NAME, first_miss, read_selector
from trimtab.yaml_text import yaml_text
from trimtab_core.kube.metrics_apis import RESOURCE
from trimtab_core.kube.resources import NAMESPACES
from trimtab_core.prometheus.answers import Labels
from trimtab_core.prometheus.promql import Matcher, is_plain_metric_name


def fault_in(trace: Trace, ask: Ask, installation: Installation) -> Check | None:
    if ask.group == RESOURCE and not trace.title:
        fix = "Add resourceRules, or let metrics-server hold the API"
        return broken(Link.RULE, f"there are no resourceRules in {installation.rules_place}", fix)
    if trace.problem:
        return broken(Link.RULE, f"{trace.title}: {trace.problem}".removeprefix(": "), "Correct the rule")
    if installation.program is Program.PROMETHEUS_ADAPTER and not ask.resource and _has_capitals(ask):
        return broken(
            Link.RULE,
            f"the HPA asks for {ask.metric.lower()}, in lower case, and prometheus-adapter matches exactly",
            "Give the metric a lower-case name, with the rule's name.as",
        )
    if not trace.is_offered:
        return _not_offered(trace, ask, installation)
    if trace.run is None:
        unmapped = ask.resource.qualified if ask.resource and not trace.object_label else "namespaces"
        fault = broken(
            Link.LABELS, f"{trace.title} maps no label to {unmapped}", "Add one to resources.overrides"
        )
        return _mended(fault, trace, ask, installation)
    if found := fault_of(trace.run):
        found = replace(found, detail=f"{found.detail} ({trace.title})")
        return _mended(found, trace, ask, installation) if _blames_mapping(trace, found) else found
    return _unattributed(trace, ask)


def _has_capitals(ask: Ask) -> bool:
    return ask.metric != ask.metric.lower()


def _blames_mapping(trace: Trace, fault: Check) -> bool:
    if fault.link is not Link.LABELS or trace.run is None:
        return False
    miss = next(filter(None, (first_miss(s.matchers, s.series) for s in trace.run.selected)), None)
    return miss is not None and miss[0].label in (trace.object_label, trace.namespace_label)


def _unattributed(trace: Trace, ask: Ask) -> Check | None:
    """The query gives values, but perhaps for no object that was asked about."""
    if ask.resource is None or trace.run is None:
        return None
    owners = {(sample.labels or {}).get(trace.object_label) for sample in trace.run.answer.items}
    if not owners.isdisjoint(ask.names):
        return None
    if owners == {None}:
        detail, fix = f"drops the label {trace.object_label}", "End its aggregation with: by (<<.GroupBy>>)"
    else:
        detail, fix = (
            f"gives values only for {some(filter(None, owners))}",
            "Select with {<<.LabelMatchers>>}",
        )
    return broken(Link.QUERY, f"the query of {trace.title} {detail}", fix, trace.run.query)


def _not_offered(trace: Trace, ask: Ask, installation: Installation) -> Check:
    section, name = SECTIONS[ask.group], trace.series_name
    if trace.rule and not trace.series:
        return no_series(name, trace.names, trace.rule.series_query)
    if trace.rule:
        query = trace.rule.series_query
        if miss := first_miss(read_selector(query) or (), trace.series):
            fault = mismatch(name, *miss, query)
            fault = replace(fault, detail=f"the seriesQuery of {trace.title} misses it: {fault.detail}")
        else:
            kind = ask.resource.qualified if ask.resource else "the metric"
            labels = some(label_names(trace.series), 20)
            detail = f"{trace.title} maps no label of {name} to {kind}. Its labels are {labels}"
            fault = broken(
                Link.LABELS, detail, f"Add a label for {kind} in Prometheus's relabel_configs", query
            )
        return _mended(fault, trace, ask, installation)
    alias = min((metric for metric, series in trace.offered.items() if series == name), default="")
    if alias and name == ask.metric:
        detail = f"the {section} offer the series {name} as {alias}"
        return broken(Link.RULE, detail, f"Ask for {alias}", name)
    if trace.series:
        detail = f"no entry under {section} gives {ask.metric}, though Prometheus has {name}"
        fix = f"It has no label that names {some(ask.names, 2)}. Add one in Prometheus's relabel_configs"
        return _mended(broken(Link.RULE, detail, fix, name), trace, ask, installation)
    if close := nearest(ask.metric, trace.offered):
        detail = f"no entry under {section} gives {ask.metric}"
        return broken(Link.RULE, detail, f"The nearest metric is {close}. Ask for that")
    fault = no_series(ask.metric, trace.names, "")
    return replace(fault, detail=f"{fault.detail}, and no entry under {section} makes it of another")


def _mended(fault: Check, trace: Trace, ask: Ask, installation: Installation) -> Check:
    """With a rule to paste, if the series has labels to build one on."""
    if not trace.series or (rule := rule_for(trace, ask)) is None:
        return fault
    section = SECTIONS[ask.group]
    if installation.rules_place:
        fix = f"Add this at the end of {section} in {installation.rules_place}"
    else:
        fix = "Give trimtab this with --rules, and any others that you need: it replaces the built-in rules"
    if installation.program is Program.PROMETHEUS_ADAPTER:
        fix += ", and restart prometheus-adapter"
    return replace(fault, fix=f"{fix}:", paste=yaml_text({section: [rule]}))


def _holding(values: Sequence[str], series: Sequence[Labels], hint: str, taken: str = "") -> str:
    labels = {label for each in series for label, value in each.items() if value in values} - {NAME, taken}
    return min(labels, key=lambda label: (hint not in label, len(label), label), default="")


def rule_for(trace: Trace, ask: Ask) -> dict[str, Any] | None:
    """One that maps the labels which really hold the namespace and the objects' names."""
    name = trace.series_name
    namespace = _holding([ask.namespace], trace.series, "namespace")
    overrides = {namespace: {"resource": "namespace"}} if namespace else {}
    if ask.resource and ask.resource != NAMESPACES:
        within = [labels for labels in trace.series if labels.get(namespace) == ask.namespace]
        if not (label := _holding(ask.names, within, ask.resource.singular, namespace)):
            return None
        group = {"group": ask.resource.group} if ask.resource.group else {}
        overrides[label] = {**group, "resource": ask.resource.singular}
    if not overrides and ask.resource:
        return None
    matchers = [Matcher(label, "!=", "") for label in overrides]
    prefix = name if is_plain_metric_name(name) else ""
    selector = ",".join(map(str, matchers if prefix else [Matcher(NAME, "=", name), *matchers]))
    return {
        "seriesQuery": f"{prefix}{{{selector}}}" if selector else name,
        "resources": {"overrides": overrides} if overrides else {"namespaced": False},
        "name": {"matches": f"^{re2.escape(name)}$", "as": ask.metric.replace("$", "$$")},
        "metricsQuery": trace.rule.query.source if trace.rule else _query_for(name, ask),
    }


def _query_for(series: str, ask: Ask) -> str:
    selected, kept = "<<.Series>>{<<.LabelMatchers>>}", ["<<.GroupBy>>"] if ask.resource else []
    percentile = re.search(r"_p(\d\d)$", ask.metric) if series.endswith("_bucket") else None
    if percentile:
        rates = f"sum(rate({selected}[2m])) by ({','.join(['le', *kept])})"
        return f"histogram_quantile(0.{percentile[1]}, {rates})"
    is_counter = series != ask.metric or series.endswith("_total")
    total = f"sum(rate({selected}[2m]))" if is_counter else f"sum({selected})"
    return f"{total} by ({kept[0]})" if kept else total
