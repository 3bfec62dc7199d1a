"""Whole queries that people wrote: confining them, batching them, and finding the raw series that they
read."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import promql_parser as ast

from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus import syntax
from trimtab_core.prometheus.answers import Rule
from trimtab_core.prometheus.batching import Wanted
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.prometheus.widening import KEY_VALUE, WideQuery, matchers_of, rewrite, widen

_widen = lru_cache(maxsize=4096)(widen)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_LONG_STRING = 256
_ALERTS = "ALERTS"


class RawSelector(NamedTuple):
    text: str
    window_seconds: float
    is_recorded: bool


def confine(query: str, label: str, value: str) -> str:
    """The query with one more matcher in every selector, so that it can read nothing else."""
    try:
        if any(isinstance(node, ast.Call) and node.func.name == "info" for node in _nodes(query)):
            raise ValueError("info() reads series that it does not name")
        return rewrite(query, lambda matchers: [*matchers, Matcher(label, "=", value)])
    except ValueError as error:
        cause = str(error) or "it uses @, a raw string or an unusual escape"
        raise TrimtabError(
            f"the query cannot be confined to its namespace: {cause}. Write plain PromQL"
        ) from None


def parse_matchers(text: str) -> list[Matcher]:
    """As between a selector's braces, which may be given too: `cluster="prod",region=~"eu-.*"`."""
    inner = text.strip().removeprefix("{").removesuffix("}")
    try:
        node = syntax.parse(f"up{{{inner}}}")
        if isinstance(node, ast.VectorSelector) and not node.matchers.or_matchers:
            return list(matchers_of(node))
    except ValueError:
        pass
    raise TrimtabError(f'{text!r} is not a list of label matchers. Write them as in cluster="prod"')


def batching(query: str) -> tuple[WideQuery | None, Wanted]:
    """Queries that differ only in the values of labels that all their selectors fix share one wide query."""
    try:
        selectors = [
            set(matchers_of(node))
            for node in _nodes(query)
            if isinstance(node, ast.VectorSelector | ast.MatrixSelector)
        ]
        shared = [m for m in set.intersection(*selectors or [set()]) if m.operator == "=" and m.value]
        uses = Counter(matcher.label for matcher in shared)
        keys = sorted(
            (m for m in shared if uses[m.label] == 1 and m.label not in ("__name__", "le")),
            key=lambda m: m.label,
        )
        shape = rewrite(
            query, lambda found: [Matcher(m.label, "=", KEY_VALUE) if m in keys else m for m in found]
        )
    except ValueError:
        return None, ()
    return _widen(shape, tuple(key.label for key in keys)), tuple((key.value,) for key in keys)


def raw_selectors(query: str) -> list[RawSelector]:
    """Those that read the present. Raises ValueError for a query that cannot be parsed."""
    short, strings = _abridged(query)
    return [each._replace(text=_restored(each.text, strings)) for each in _raw_selectors(short, ())]


def selectors_behind(selector: RawSelector, rules: Mapping[str, Sequence[Rule]]) -> list[RawSelector]:
    """What the rules that write a selector's series read, narrowed by its own matchers. A label that a rule
    makes up matches nothing there, so this may find too little, but not too much."""
    short, strings = _abridged(selector.text)
    node = syntax.parse(short)
    assert isinstance(node, ast.VectorSelector)
    matchers = matchers_of(node)
    fixed = {m.label: m.value for m in matchers if m.operator == "="}
    name = node.name or fixed.get("__name__", "")
    found = []
    for rule in rules.get(fixed.get("alertname", "") if name == _ALERTS else name, ()):
        own = rule.labels or {}
        if any(fixed.get(label, value) != value and "{{" not in value for label, value in own.items()):
            continue
        inherited = [m for m in matchers if m.label not in (*own, "__name__", "alertname", "alertstate")]
        with suppress(ValueError):
            found += [
                RawSelector(
                    _restored(text, strings), window + rule.duration + selector.window_seconds, recorded
                )
                for text, window, recorded in _raw_selectors(rule.query, inherited)
            ]
    return found


def _abridged(query: str) -> tuple[str, dict[str, str]]:
    """With stand-ins for its long strings. The names of a large workload's pods are more than is parsed."""
    strings: dict[str, str] = {}

    def stand_in(string: re.Match[str]) -> str:
        if len(string[0]) < _LONG_STRING:
            return string[0]
        return strings.setdefault(string[0], f'"trimtab_long_string_{len(strings)}"')

    return _STRING.sub(stand_in, query), strings


def _restored(text: str, strings: Mapping[str, str]) -> str:
    for string, stand_in in strings.items():
        text = text.replace(stand_in, string)
    return text


def _raw_selectors(query: str, more: Sequence[Matcher]) -> list[RawSelector]:
    nodes = _nodes(query)
    outer = max(
        (n.range.total_seconds() for n in nodes if isinstance(n, ast.SubqueryExpr) and n.range), default=0.0
    )
    windows: dict[tuple[str, bool], float] = {}
    for node in nodes:
        selector = node.vector_selector if isinstance(node, ast.MatrixSelector) else node
        if isinstance(selector, ast.VectorSelector) and not selector.offset and selector.at is None:
            matchers = [*matchers_of(selector), *more]
            name = selector.name or "".join(
                m.value for m in matchers if m.label == "__name__" and m.operator == "="
            )
            key = f"{selector.name or ''}{{{','.join(map(str, matchers))}}}", ":" in name or name == _ALERTS
            window = node.range.total_seconds() if isinstance(node, ast.MatrixSelector) else 0.0
            windows[key] = max(windows.get(key, 0.0), window + outer)
    return [RawSelector(text, window, recorded) for (text, recorded), window in windows.items()]


def _nodes(query: str) -> list[ast.Expr]:
    return syntax.nodes(syntax.parse(query))
