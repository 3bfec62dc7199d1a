"""A rule's query for one request. Nothing that a caller sends can become PromQL syntax."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from trimtab_adapter.rules.templates import Template, Values
from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.batching import Wanted
from trimtab_core.prometheus.promql import Matcher, any_of, is_plain_metric_name, label_name, quote
from trimtab_core.prometheus.widening import KEY_VALUE, WideQuery, widen
from trimtab_core.selectors import Operator, Requirement

_OPERATORS = {
    Operator.EQUALS: "=",
    Operator.NOT_EQUALS: "!=",
    Operator.IN: "=~",
    Operator.NOT_IN: "!~",
    Operator.EXISTS: "!=",
    Operator.DOES_NOT_EXIST: "=",
}
_INERT = re.compile(r"[\w.:@-]*", re.ASCII)
_PLAIN_ACTION = re.compile(r"<<-?\s*\.(Series|LabelMatchers|GroupBy)\s*-?>>")
_SERIES_MARK = "trimtab_series_name_"
_MARKED_SERIES = re.compile(rf'"{_SERIES_MARK}(\w*)"|{_SERIES_MARK}(\w*)(\s*\{{)?')


class QueryError(TrimtabError):
    """The request cannot be put to this rule."""


@dataclass(frozen=True, slots=True)
class Scope:
    """What a request asks of a rule: the series, conditions on its labels, and the labels to keep."""

    series: str = ""
    requirements: tuple[Requirement, ...] = ()
    group_by: tuple[str, ...] = ()
    patterns: tuple[Matcher, ...] = ()
    """Regular expressions of our own making, never a caller's, for objects that may be gone."""


def one_of(label: str, values: Sequence[str]) -> Requirement:
    return Requirement(label, Operator.EQUALS if len(values) == 1 else Operator.IN, tuple(values))


def to_matcher(requirement: Requirement) -> Matcher:
    operator = _OPERATORS.get(requirement.operator)
    if operator is None:
        raise QueryError(f"PromQL cannot compare labels as numbers ({requirement}). Use = or in")
    values = requirement.values
    return Matcher(requirement.key, operator, any_of(values) if "~" in operator else "".join(values))


class QueryTemplate:
    def __init__(self, source: str) -> None:
        self.source = source
        self._template = Template(source)
        self._takes_bare_values = "LabelValuesByName" in source
        # Any other action could make the query's shape depend on the values.
        self._is_plain = "<<" not in _PLAIN_ACTION.sub("", source)
        self._widened = lru_cache(maxsize=1024)(self._widen)

    def batching(self, scope: Scope) -> tuple[WideQuery | None, Wanted]:
        """The wide query that can stand for this one, if any, and the values that pick this one out of it."""
        if not self._is_plain or scope.patterns:
            return None, ()
        # The objects' names, or else the namespace, come last.
        *others, last = scope.requirements or (None,)
        spread = last if last and scope.group_by[:1] == (last.key,) else None
        candidates = others if spread else scope.requirements
        keys = [r for r in candidates if r and r.operator is Operator.EQUALS and r.values != ("",)]
        keys = list(
            {
                requirement.key: requirement
                for requirement in keys
                if not spread or requirement.key != spread.key
            }.values()
        )
        literal = tuple([r for r in candidates if r and r not in keys])
        wide = self._widened(
            scope.series, literal, tuple([r.key for r in keys]), spread and spread.key, scope.group_by
        )
        return wide, tuple([r.values for r in (*keys, spread) if r])

    def _widen(
        self,
        series: str,
        literal: tuple[Requirement, ...],
        fixed: tuple[str, ...],
        spread: str | None,
        group_by: tuple[str, ...],
    ) -> WideQuery | None:
        keyed = [one_of(key, [KEY_VALUE]) for key in (*fixed, spread) if key]
        return widen(self.render(Scope(series, (*literal, *keyed), group_by)), fixed, spread)

    def render(self, scope: Scope) -> str:
        plain = not scope.series or is_plain_metric_name(scope.series)
        group_by = [label_name(label) for label in scope.group_by]
        fields = {
            "Series": scope.series if plain else _SERIES_MARK,
            "LabelMatchers": ",".join(map(str, (*map(to_matcher, scope.requirements), *scope.patterns))),
            "LabelValuesByName": self._bare_values(scope) if self._takes_bare_values else Values(),
            "GroupBy": ",".join(group_by),
            "GroupBySlice": group_by,
        }
        try:
            query = self._template.render(fields)
        except ValueError as error:
            raise QueryError(str(error)) from None
        if not query.strip():
            raise QueryError("the rule has no query for this. Write one")
        return query if plain else _with_quoted_name(query, scope.series)

    @staticmethod
    def _bare_values(scope: Scope) -> Values:
        # The template may put these in a string, a regular expression or neither, so no escaping is right.
        for requirement in scope.requirements:
            if not all(map(_INERT.fullmatch, requirement.values)):
                raise QueryError(f"the value of {requirement.key} is not safe for .LabelValuesByName")
        # A later requirement wins, and the namespace comes after the caller's selector.
        values = {requirement.key: "|".join(requirement.values) for requirement in scope.requirements}
        return Values(values | {pattern.label: pattern.value for pattern in scope.patterns})


def _with_quoted_name(query: str, series: str) -> str:
    """A UTF-8 name such as `http.requests` is only valid inside a selector's braces."""

    def replace(match: re.Match[str]) -> str:
        if match[1] is not None:
            return quote(series + match[1])
        return "{__name__=" + quote(series + match[2]) + ("," if match[3] else "}")

    return _MARKED_SERIES.sub(replace, query)
