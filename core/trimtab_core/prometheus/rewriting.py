"""Whole queries that people wrote: confining them, batching them, and finding the raw series that they
read."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import promql_parser as ast

from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus import syntax
from trimtab_core.prometheus.batching import Wanted
from trimtab_core.prometheus.promql import Matcher
from trimtab_core.prometheus.widening import KEY_VALUE, WideQuery, matchers_of, rewrite, widen

_widen = lru_cache(maxsize=4096)(widen)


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
    nodes = _nodes(query)
    outer = max(
        (n.range.total_seconds() for n in nodes if isinstance(n, ast.SubqueryExpr) and n.range), default=0.0
    )
    windows: dict[tuple[str, bool], float] = {}
    for node in nodes:
        selector = node.vector_selector if isinstance(node, ast.MatrixSelector) else node
        if isinstance(selector, ast.VectorSelector) and not selector.offset and selector.at is None:
            matchers = matchers_of(selector)
            name = selector.name or "".join(
                m.value for m in matchers if m.label == "__name__" and m.operator == "="
            )
            key = f"{selector.name or ''}{{{','.join(map(str, matchers))}}}", ":" in name
            window = node.range.total_seconds() if isinstance(node, ast.MatrixSelector) else 0.0
            windows[key] = max(windows.get(key, 0.0), window + outer)
    return [RawSelector(text, window, recorded) for (text, recorded), window in windows.items()]


def _nodes(query: str) -> list[ast.Expr]:
    return syntax.nodes(syntax.parse(query))
