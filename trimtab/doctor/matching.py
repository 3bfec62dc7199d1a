"""PromQL's selectors, applied to series that are already at hand."""

from collections.abc import Sequence

import promql_parser as ast

from trimtab_adapter.rules.rule import Rule
from trimtab_core.patterns import compile_pattern
from trimtab_core.prometheus import syntax
from trimtab_core.prometheus.answers import Labels
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.prometheus.widening import matchers_of

NAME = "__name__"


def read_selector(text: str) -> list[Matcher] | None:
    """With the name as a matcher too. None if the text is not a selector."""
    try:
        node = syntax.parse(text)
    except ValueError:
        return None
    if not isinstance(node, ast.VectorSelector):
        return None
    return [*([Matcher(NAME, "=", node.name)] if node.name else []), *matchers_of(node)]


def exact_name(matchers: Sequence[Matcher]) -> str:
    return next((m.value for m in matchers if m.label == NAME and m.operator == "="), "")


def matching(matcher: Matcher, series: Sequence[Labels]) -> list[Labels]:
    values = {labels.get(matcher.label, "") for labels in series}
    if "~" in matcher.operator:
        try:
            pattern = compile_pattern(matcher.value)
        except ValueError:
            return list(series)  # Prometheus will say what is wrong with it
        hits = {value for value in values if pattern.fullmatch(value)}
    else:
        hits = values & {matcher.value}
    wanted = not matcher.operator.startswith("!")
    return [labels for labels in series if (labels.get(matcher.label, "") in hits) == wanted]


def first_miss(
    matchers: Sequence[Matcher], series: Sequence[Labels]
) -> tuple[Matcher, Sequence[Labels]] | None:
    """The matcher that leaves no series, and the series that had come so far."""
    for matcher in matchers:
        if not (left := matching(matcher, series)):
            return matcher, series
        series = left
    return None


def names_given(rule: Rule, names: Sequence[str]) -> dict[str, str]:
    """The metrics that the rule makes of these series names, whatever their labels, each with its series."""
    series: Sequence[Labels] = [{NAME: name} for name in sorted(names)]
    for matcher in read_selector(rule.series_query) or ():
        if matcher.label == NAME:
            series = matching(matcher, series)
    return {metric: each[NAME] for each in series if (metric := rule.namer.rename(each[NAME]))}
