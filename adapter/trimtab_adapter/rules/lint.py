"""Mistakes in rules that load. An error here breaks only its own rule; a warning may be what was meant."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import promql_parser as ast

from trimtab_adapter.rules.config import ResourceMapping, ResourceRulesConfig, RuleConfig
from trimtab_adapter.rules.naming import REFERENCE, group_index
from trimtab_adapter.rules.query import QueryError, QueryTemplate, Scope, one_of
from trimtab_adapter.rules.rule import Rule
from trimtab_core.documents import Document, Problem
from trimtab_core.patterns import compile_pattern
from trimtab_core.prometheus import syntax
from trimtab_core.prometheus.promql import label_name

_EXAMPLE = "sum(rate(<<.Series>>{<<.LabelMatchers>>}[2m])) by (<<.GroupBy>>)"
_ANY_OBJECT = "object"


def lint_rule(place: Document, config: RuleConfig, *, external: bool) -> Iterator[Problem]:
    yield from _lint_series_query(place.part("seriesQuery"), config.series_query)
    yield from _lint_name(place.part("name", "as"), config)
    mapping = config.resources
    yield from _lint_mapping(
        place.part("resources"),
        mapping,
        needs_namespace=not external or mapping.namespaced,
        external=external,
    )
    labels = () if external else _object_labels(mapping, config.metrics_query)
    yield from _lint_query(place.part("metricsQuery"), config.metrics_query, labels)


def lint_usage(place: Document, config: ResourceRulesConfig) -> Iterator[Problem]:
    for name, usage in (("cpu", config.cpu), ("memory", config.memory)):
        yield from _lint_mapping(
            place.part(name, "resources"), usage.resources, needs_namespace=True, external=False
        )
        if not usage.container_label:
            yield _warn(
                place.part(name), "containerLabel is missing, so containers cannot be told apart. Set it"
            )
        for key, query, resource in (
            ("containerQuery", usage.container_query, "pod"),
            ("nodeQuery", usage.node_query, "node"),
        ):
            if query or resource == "pod":
                yield from _lint_query(
                    place.part(name, key), query, _labels_for(usage.resources, resource) or [resource]
                )


def lint_clashes(rules: Sequence[tuple[Document, RuleConfig]], *, external: bool) -> Iterator[Problem]:
    by_name: dict[str, list[tuple[Document, RuleConfig]]] = {}
    for place, config in rules:
        by_name.setdefault(_known_name(config), []).append((place, config))
    for name, same in by_name.items():
        for (first, earlier), (second, later) in combinations(same[:20], 2):
            if name and (external or _overlap(earlier.resources, later.resources)):
                subject = "the same names as" if name.startswith("\0") else f"the name {name}, as does"
                message = (
                    f"gives {subject} {first.name()} on line {first.line()}, and hides it. "
                    "Rename one with name.as"
                )
                yield _warn(second, message)


def _warn(place: Document, message: str) -> Problem:
    return place.problem((), message, is_warning=True)


def _lint_series_query(place: Document, query: str) -> Iterator[Problem]:
    try:
        if not isinstance(syntax.parse(query), ast.VectorSelector):
            yield _warn(
                place, 'must be a plain selector, such as up{namespace!=""}. Move the rest to metricsQuery'
            )
    except syntax.TooComplex:
        pass
    except ValueError as error:
        yield _warn(place, syntax.why_invalid(query, error))


def _lint_name(place: Document, config: RuleConfig) -> Iterator[Problem]:
    pattern = compile_pattern(config.name.matches)
    for reference in REFERENCE.finditer(config.name.as_):
        group = reference[2] or reference[3]
        if group and group_index(pattern, group) is None:
            run_on = re.fullmatch(r"(\d+)(\D.*)", group)
            fix = f"Write ${{{run_on[1]}}}{run_on[2]}" if run_on else "Add the group to name.matches"
            yield _warn(place, f"{reference[0]} refers to a group named {group!r}, and so is empty. {fix}")


def _labels_for(mapping: ResourceMapping, singular: str) -> list[str]:
    return [
        label
        for label, named in mapping.overrides.items()
        if named.resource.lower() in (singular, f"{singular}s")
    ]


def _object_labels(mapping: ResourceMapping, query: str) -> list[str]:
    """The labels of which the query should keep at least one."""
    namespaces = _labels_for(mapping, "namespace")
    if mapping.template:
        return [_ANY_OBJECT, *(word for word in re.findall(r"\w+", query) if word != "le")]
    return [label for label in mapping.overrides if label not in namespaces] or namespaces


def _lint_mapping(
    place: Document, mapping: ResourceMapping, *, needs_namespace: bool, external: bool
) -> Iterator[Problem]:
    for label in mapping.overrides:
        if label_name(label) != label:
            yield _warn(
                place.part("overrides", label),
                "only Prometheus 3 allows such a label name. Check it for a typo",
            )
    only_nodes = (
        not external and mapping.overrides and len(_labels_for(mapping, "node")) == len(mapping.overrides)
    )
    if needs_namespace and not only_nodes and not mapping.template and not _labels_for(mapping, "namespace"):
        fix = "Add overrides: {namespace: {resource: namespace}}" + (
            ", or set namespaced: false" if external else ""
        )
        yield _warn(place, f"no label stands for the namespace, so every request in one fails. {fix}")


def _lint_query(place: Document, source: str, object_labels: Sequence[str]) -> Iterator[Problem]:
    if not source.strip():
        yield place.problem((), f"missing, so every request fails. Write one such as {_EXAMPLE}")
        return
    group_by = tuple(object_labels[:1])
    try:
        query = QueryTemplate(source).render(Scope("series", (one_of("namespace", ["default"]),), group_by))
    except QueryError as error:
        yield place.problem((), str(error))
        return
    if "LabelMatchers" not in source and "LabelValuesByName" not in source:
        yield _warn(
            place,
            "has no <<.LabelMatchers>>, so it ignores the request's namespace and selector. "
            "Put it in each selector, as in <<.Series>>{<<.LabelMatchers>>}",
        )
    try:
        tree = syntax.parse(query)
    except syntax.TooComplex:
        return
    except ValueError as error:
        yield _warn(place, syntax.why_invalid(query, error))
        return
    if object_labels and not any(syntax.may_keep(tree, label) for label in object_labels):
        yield _warn(
            place, "drops the label that ties a result to its object. Aggregate with by (<<.GroupBy>>)"
        )


def _known_name(config: RuleConfig) -> str:
    """The metric's name where it can be told without Prometheus, and otherwise all that it depends on."""
    if config.name.as_ and "$" not in config.name.as_:
        return config.name.as_
    series = re.match(r'\s*(?:([\w:]+)|\{.*__name__\s*=\s*"([^"]+)")', config.series_query)
    if series:
        return Rule.compile("", config).namer.rename(series[1] or series[2]) or ""
    return f"\0{config.series_query, config.series_filters, config.name}"


def _overlap(first: ResourceMapping, second: ResourceMapping) -> bool:
    if first.template or second.template:
        return True
    kinds = [
        {named.resource.lower().rstrip("s") for named in mapping.overrides.values()}
        for mapping in (first, second)
    ]
    return bool(kinds[0] & kinds[1] - {"namespace"}) or kinds[0] == kinds[1]
