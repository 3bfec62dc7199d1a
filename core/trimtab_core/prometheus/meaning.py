"""What sort of number a query gives, as far as its text can tell."""

import re

import promql_parser as ast

from trimtab_core.prometheus import syntax
from trimtab_core.prometheus.widening import matchers_of

_RATES = ("rate", "irate", "increase")
_ACCUMULATING = ("rate", "increase", "delta", "sum_over_time", "count_over_time")
_INVENTING = ("vector", "absent", "absent_over_time")
_COUNTING = ("count", "group", "count_values", "count_over_time", "changes", "histogram_count")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_UNSEEN_WINDOW_SECONDS = 300.0

_QUANTILE, _RATIO, _TIME = "a quantile", "a ratio", "a latency or an age"
_OPERATIONS = {
    **dict.fromkeys(("quantile", "quantile_over_time", "histogram_quantile"), _QUANTILE),
    **dict.fromkeys(("histogram_fraction", "histogram_avg"), _RATIO),
    **dict.fromkeys(("time", "timestamp"), _TIME),
}
_QUANTILE_WORD = re.compile(r"p(50|75|9\d+)|quantile\d*|percentile|median")
_RATIO_WORDS = {"ratio", "percent", "percentage", "fraction"}
_TIME_NAME = re.compile(r"latency|[_.](duration|age|delay|(milli|micro|nano)?seconds|ms)(:|$)")
_COUNTER_WORD = re.compile(r"total|count|bucket|i?rate(\d+[smh])?")


def why_no_amount(query: str) -> str:
    """What the query gives, such as "a quantile", if that is nothing that could be shared out. Else empty."""
    try:
        return _sort_of(syntax.parse(query), in_rate=False)
    except ValueError:  # such as MetricsQL
        bare = syntax.without_strings(query)
        return _QUANTILE if "quantile" in bare else _RATIO if re.search(r"/(?!\s*[\d.])", bare) else ""


def _sort_of(node: ast.Expr, *, in_rate: bool) -> str:
    if isinstance(node, ast.VectorSelector | ast.MatrixSelector):
        if any(m.label == "quantile" and m.value for m in matchers_of(node)):
            return _QUANTILE
        return _sort_of_name(_name(node), in_rate=in_rate)
    parts: list[ast.Expr] = []
    operation = ""
    if isinstance(node, ast.ParenExpr | ast.UnaryExpr | ast.SubqueryExpr):
        parts = [node.expr]
    elif isinstance(node, ast.Call):
        operation, parts = node.func.name, list(node.args)
    elif isinstance(node, ast.AggregateExpr):
        operation, parts = str(node.op), [node.expr]
        if operation == "avg" and syntax.grouping(node) == (True, []) and _calls(node.expr, _RATES):
            return "an average of rates"
    elif isinstance(node, ast.BinaryExpr):
        operator = str(node.op)
        if operator == "/" and not _is_constant(node.rhs):
            return _RATIO
        only_filters = operator in ("and", "unless", *_COMPARISONS) and not syntax.is_scalar(node.lhs)
        parts = [node.lhs] if only_filters else [node.lhs, node.rhs]
    if operation in _COUNTING:
        return ""
    sorts = (_sort_of(part, in_rate=in_rate or operation in _RATES) for part in parts)
    return _OPERATIONS.get(operation) or next(filter(None, sorts), "")


def _sort_of_name(name: str, *, in_rate: bool) -> str:
    """By Prometheus's naming conventions, since a gauge or a recording rule shows nothing else."""
    words = re.split(r"[_:.]", name.lower())
    if in_rate:
        return ""
    if any(map(_QUANTILE_WORD.fullmatch, words)):
        sort = _QUANTILE
    elif _RATIO_WORDS.intersection(words):
        sort = _RATIO
    elif "memory" in words and "bytes" in words:
        sort = "memory"
    elif _TIME_NAME.search(name.lower()) and not any(map(_COUNTER_WORD.fullmatch, words)):
        sort = _TIME
    else:
        return ""
    return f"{sort}, going by the name {name}"


def summed(query: str) -> str:
    """As one series, where the query can be parsed. Otherwise its series are left for the caller to add."""
    try:
        tree = syntax.parse(query)
    except ValueError:
        return query
    if syntax.is_scalar(tree) or (
        isinstance(tree, ast.AggregateExpr) and str(tree.op) == "sum" and syntax.grouping(tree) == (True, [])
    ):
        return query
    return f"sum({query}\n)" if "#" in query else f"sum({query})"  # a comment runs to the end of its line


def window_seconds(query: str) -> float:
    """How far back it adds up, and so for how long it reads low after a gap. What cannot be seen, as in a
    recording rule, is taken to be five minutes."""
    try:
        nodes = syntax.nodes(syntax.parse(query))
    except ValueError:
        return _UNSEEN_WINDOW_SECONDS
    windows = [
        argument.range.total_seconds()
        for node in nodes
        if isinstance(node, ast.Call) and node.func.name in _ACCUMULATING
        for argument in node.args
        if isinstance(argument, ast.MatrixSelector | ast.SubqueryExpr) and argument.range
    ]
    is_recorded = any(isinstance(node, ast.VectorSelector) and ":" in _name(node) for node in nodes)
    return max([*windows, _UNSEEN_WINDOW_SECONDS if is_recorded else 0.0])


def answers_without_data(query: str) -> bool:
    """As `... or vector(0)` does, even for a time when Prometheus was down."""
    try:
        return _calls(syntax.parse(query), _INVENTING)
    except ValueError:
        return re.search(r"\b(vector|absent|default)\b", syntax.without_strings(query)) is not None


def _calls(tree: ast.Expr, functions: tuple[str, ...]) -> bool:
    return any(isinstance(node, ast.Call) and node.func.name in functions for node in syntax.nodes(tree))


def _is_constant(tree: ast.Expr) -> bool:
    return not any(isinstance(node, ast.VectorSelector | ast.MatrixSelector) for node in syntax.nodes(tree))


def _name(node: ast.VectorSelector | ast.MatrixSelector) -> str:
    selector = node.vector_selector if isinstance(node, ast.MatrixSelector) else node
    named = (m.value for m in matchers_of(selector) if m.label == "__name__" and m.operator == "=")
    return selector.name or "".join(named)
