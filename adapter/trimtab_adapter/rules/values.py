"""Metric values by rule. The APIs and the replica loop both read through here, so they see the same data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from trimtab_adapter.rules.catalog import Catalog, Source
from trimtab_adapter.rules.query import QueryError, QueryTemplate, Scope, one_of
from trimtab_adapter.rules.rule import Rule, UsageRule
from trimtab_core.errors import TrimtabError, shorten
from trimtab_core.kube.discovery import Discovery
from trimtab_core.kube.resources import NAMESPACES, PODS, Resource
from trimtab_core.prometheus.answers import Answer, Outcome, Sample
from trimtab_core.prometheus.batching import Batcher
from trimtab_core.prometheus.promql import Matcher, label_name
from trimtab_core.selectors import Requirement, Selector

T = TypeVar("T")

_CLUSTER_SCOPED = ("namespaces", "nodes", "persistentvolumes")


class UnfitRequest(QueryError):
    """The rule works, but not with these names or this selector."""


def is_namespaced(resource: Resource) -> bool:
    """As upstream, whatever discovery says: an HPA asks for every other kind within its own namespace."""
    return resource.qualified not in _CLUSTER_SCOPED


@dataclass(frozen=True, slots=True)
class Origin:
    """Where values came from, for messages."""

    rule: str
    template: QueryTemplate
    scope: Scope

    def for_names_like(self, pattern: str, *more: Requirement) -> "Origin":
        """With a regular expression in place of the objects' names, which are the last requirement."""
        *others, names = self.scope.requirements
        scope = replace(
            self.scope, requirements=(*others, *more), patterns=(Matcher(names.key, "=~", pattern),)
        )
        return replace(self, scope=scope)

    def __str__(self) -> str:
        # A workload's pod names would drown the query, and change the message with every new pod.
        brief = tuple(
            Requirement(r.key, r.operator, ("NAMES",))
            if r.key in self.scope.group_by and len(r.values) > 1
            else r
            for r in self.scope.requirements
        )
        query = self.template.render(replace(self.scope, requirements=brief))
        return f"{self.rule}, query: {shorten(' '.join(query.split()), 500)}"


@dataclass(frozen=True, slots=True)
class Found(Generic[T]):
    values: T
    """Only finite samples."""
    origin: Origin
    partial: str = ""
    """Why the values may be too few or too low. They may then raise a count, but never lower one."""
    not_finite: bool = False
    """Whether a sample was left out for being NaN or infinite."""
    expires: float = 0.0

    def complete(self) -> T:
        """For the metrics APIs, which cannot mark values as partial: an HPA would shrink on them."""
        if self.partial:
            raise TrimtabError(f"{self.partial} ({self.origin})")
        return self.values

    def why_empty(self) -> str:
        return f"the query gave {'NaN or an infinity' if self.not_finite else 'no data'} ({self.origin})"


class RuleValues:
    def __init__(self, catalog: Catalog, batcher: Batcher, discovery: Discovery) -> None:
        self._catalog = catalog
        self._batcher = batcher
        self._discovery = discovery

    async def objects(
        self, source: Source, resource: Resource, namespace: str, names: Sequence[str], selector: Selector
    ) -> Found[Mapping[str, Sample]]:
        """A sample for each named object that has one."""
        origin = self.objects_origin(source, resource, namespace, names, selector)
        (label,) = origin.scope.group_by
        answer = await self._ask(origin)
        by_name = {(sample.labels or {}).get(label): sample for sample in answer.items}
        if None in by_name and len(by_name) == 1:
            raise QueryError(f"the query drops the label {label}. Add `by (<<.GroupBy>>)` ({origin})")
        return _found(
            {name: by_name[name] for name in names if name in by_name and _is_finite(by_name[name])},
            origin,
            answer,
        )

    async def external(self, namespace: str, metric: str, selector: Selector) -> Found[Sequence[Sample]]:
        if not self._discovery.kinds.by_name(NAMESPACES.plural):  # as in a replica's first moments
            await self._discovery.refresh()
        origin = self.external_origin(await self._catalog.external(metric), namespace, selector)
        answer = await self._ask(origin)
        return _found(list(filter(_is_finite, answer.items)), origin, answer)

    async def usage(
        self, rule: UsageRule, resource: Resource, namespace: str, names: Sequence[str]
    ) -> Found[Mapping[str, Mapping[str, Sample]]]:
        """By pod and then container, or by node and then "". One with any sample that is not finite is left
        out."""
        origin = await self.usage_origin(rule, resource, namespace, names)
        label, of_pods = origin.scope.group_by[0], resource == PODS
        answer = await self._ask(origin)
        parts: dict[str, dict[str, Sample]] = {}
        for sample in answer.items if of_pods else reversed(answer.items):  # a node's first sample counts
            labels = sample.labels or {}
            part = labels.get(rule.container_label, "") if of_pods else ""
            parts.setdefault(labels.get(label, ""), {})[part] = sample
        whole = {
            name: parts[name]
            for name in names
            if name in parts and all(map(_is_finite, parts[name].values()))
        }
        return _found(whole, origin, answer)

    def objects_origin(
        self, source: Source, resource: Resource, namespace: str, names: Sequence[str], selector: Selector
    ) -> Origin:
        rule, present = source.rule, source.shape.labels
        label = self._label(rule, resource, present)
        requirements = (*selector.requirements, *self._within(rule, namespace, present), one_of(label, names))
        return Origin(rule.title, rule.query, Scope(source.shape.name, requirements, (label,)))

    def external_origin(self, source: Source, namespace: str, selector: Selector) -> Origin:
        rule = source.rule
        within = self._within(rule, namespace, source.shape.labels) if rule.namespaced else ()
        return Origin(rule.title, rule.query, Scope(source.shape.name, (*selector.requirements, *within)))

    async def usage_origin(
        self, rule: UsageRule, resource: Resource, namespace: str, names: Sequence[str]
    ) -> Origin:
        await self._discovery.find(lambda kinds: kinds.by_name(resource.plural))
        label, of_pods = self._label(rule, resource), resource == PODS
        group_by = (label, rule.container_label) if of_pods and rule.container_label else (label,)
        scope = Scope("", (*self._within(rule, namespace), one_of(label, names)), group_by)
        return Origin(rule.title, rule.container_query if of_pods else rule.node_query, scope)

    def _within(
        self, rule: Rule | UsageRule, namespace: str, present: frozenset[str] = frozenset()
    ) -> tuple[Requirement, ...]:
        return (one_of(self._label(rule, NAMESPACES, present), [namespace]),) if namespace else ()

    def _label(
        self, rule: Rule | UsageRule, resource: Resource, present: frozenset[str] = frozenset()
    ) -> str:
        label = rule.labels.label(resource, self._discovery.kinds, present)
        if label is None:
            raise QueryError(
                f"{rule.title} maps no label to {resource.qualified}. Add one under resources.overrides"
            )
        return label

    async def _ask(self, origin: Origin) -> Answer[Sample]:
        template, scope = origin.template, origin.scope
        try:
            answer = await self._batcher.batched(*template.batching(scope), lambda: template.render(scope))
        except QueryError as error:
            fault = UnfitRequest if _works_without_requirements(origin) else QueryError
            raise fault(f"{origin.rule}: {error}") from None
        if answer.outcome is Outcome.FAILED:
            quoted = [r.key for r in scope.requirements if label_name(r.key) != r.key]
            if quoted and "parse error" in answer.problem:
                raise UnfitRequest(f"the label {quoted[0]} needs Prometheus 3. {answer.problem} ({origin})")
            raise TrimtabError(f"{answer.problem} ({origin})")
        return answer


def _works_without_requirements(origin: Origin) -> bool:
    try:
        origin.template.render(replace(origin.scope, requirements=()))
    except QueryError:
        return False
    return True


def _is_finite(sample: Sample) -> bool:
    return math.isfinite(sample.value)


def _found(values: T, origin: Origin, answer: Answer[Sample]) -> Found[T]:
    return Found(values, origin, answer.problem, not all(map(_is_finite, answer.items)), answer.expires)
