"""Proving that one wide query can stand for many narrow ones, and writing it.

Narrow queries differ only in the values of some *key* labels. The wide query selects all their series at
once, and carries every key through each aggregation and join, so that series with different keys never meet.
Its results for one key are then exactly the narrow query's, but for keys that the narrow query would have
dropped.

A *fixed* key has one value in each narrow query, so adding it to a `by` or an `on` changes no grouping there.
The *spread* key may have several, so the query must already keep them apart. Whatever is not known to be safe
is refused, and then each narrow query is sent as it is.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import promql_parser as ast

from trimtab_core.prometheus import syntax
from trimtab_core.prometheus.promql import Matcher, any_of, label_name, quote
from trimtab_core.times import format_duration

KEY_VALUE = "(the value of a key)"
"""Stands for a key's value in the query that is given to `widen`."""

_HOLE = "\0"
_PER_SERIES_FUNCTIONS = re.compile(
    r"i?rate|i?delta|increase|deriv|predict_linear|changes|resets|timestamp|abs|ceil|floor|round|exp|ln|log2"
    r"|log10|sqrt|sgn|clamp(_min|_max)?|histogram_(quantile|fraction|count|sum|avg|stddev|stdvar)"
    r"|(avg|min|max|sum|count|quantile|stddev|stdvar|last|present|mad)_over_time|label_(replace|join)"
)
# `topk` is not here: it breaks ties by an order that a wider selection may change.
_PER_GROUP_AGGREGATES = ("sum", "min", "max", "avg", "count", "group", "stddev", "stdvar", "quantile")
_UNUSUAL_STRING = re.compile(r'`|\\[^\\"]')
_OPERATORS = {"Equal": "=", "NotEqual": "!=", "Re": "=~", "NotRe": "!~"}


class WideQuery(NamedTuple):
    keys: tuple[str, ...]
    hidden: frozenset[str]
    """Keys that the wide query's results have and the narrow one's do not."""
    text: str

    def render(self, values: Sequence[Sequence[str]]) -> str:
        """For each key, every value that is wanted."""
        matchers = (
            Matcher(key, "=", wanted[0]) if len(wanted) == 1 else Matcher(key, "=~", any_of(wanted))
            for key, wanted in zip(self.keys, values, strict=True)
        )
        return self.text.replace(_HOLE, ",".join(map(str, matchers)))


def widen(query: str, fixed: Sequence[str], spread: str | None = None) -> WideQuery | None:
    """`query` has `KEY="KEY_VALUE"` for every key in each selector that depends on them."""
    keys = (*fixed, spread) if spread else tuple(fixed)
    if not keys or len(set(keys)) < len(keys) or {"le", "__name__"} & set(keys):
        return None
    try:
        tree = _parse_faithfully(query)
        wide = _Writer(keys, spread).write(tree)
    except ValueError:
        return None
    if wide.visible is None or KEY_VALUE in wide.text or isinstance(tree, ast.MatrixSelector):
        return None
    return WideQuery(keys, frozenset(keys) - wide.visible, wide.text)


def rewrite(query: str, edit: Callable[[list[Matcher]], list[Matcher]]) -> str:
    """The query with each selector's matchers edited. Raises ValueError if it cannot be written back
    exactly."""
    return _Writer((), None, edit).write(_parse_faithfully(query)).text


def matchers_of(node: ast.VectorSelector | ast.MatrixSelector) -> list[Matcher]:
    selector = node.vector_selector if isinstance(node, ast.MatrixSelector) else node
    return [
        Matcher(m.name, _OPERATORS[str(m.op).rpartition(".")[2]], m.value) for m in selector.matchers.matchers
    ]


def _parse_faithfully(query: str) -> ast.Expr:
    tree = syntax.parse(query)
    _require(not _UNUSUAL_STRING.search(query.replace("\\\\", "")))
    # With no keys the writer should change nothing, which checks it against the parser.
    _require(syntax.parse(_Writer((), None).write(tree).text).prettify() == tree.prettify())
    return tree


class _Unprovable(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class _Written:
    text: str
    visible: frozenset[str] | None = None
    """The keys that the narrow query's results have at this point. None if it does not depend on the keys."""


def _require(condition: object) -> None:
    if not condition:
        raise _Unprovable


def _label_list(labels: Iterable[str]) -> str:
    return f"({','.join(map(label_name, dict.fromkeys(labels)))})"


def _duration(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    return ("-" if seconds < 0 else "") + format_duration(abs(seconds))


def _offset(node: ast.VectorSelector | ast.SubqueryExpr) -> str:
    _require(node.at is None)
    return f" offset {_duration(node.offset)}" if node.offset else ""


class _Writer:
    def __init__(
        self, keys: Sequence[str], spread: str | None, edit: Callable[[list[Matcher]], list[Matcher]] = list
    ) -> None:
        self._edit = edit
        self._keys = tuple(keys)
        self._key_set = frozenset(keys)
        self._spread = spread

    def write(self, node: ast.Expr) -> _Written:
        if isinstance(node, ast.VectorSelector):
            written = self._selector(node, "")
        elif isinstance(node, ast.MatrixSelector):
            written = self._selector(node.vector_selector, f"[{_duration(node.range)}]")
        elif isinstance(node, ast.AggregateExpr):
            written = self._aggregate(node)
        elif isinstance(node, ast.BinaryExpr):
            written = self._binary(node)
        elif isinstance(node, ast.Call):
            written = self._call(node)
        else:
            written = self._simple(node)
        _require(written.visible is None or self._spread is None or self._spread in written.visible)
        return written

    def _simple(self, node: ast.Expr) -> _Written:
        if isinstance(node, ast.NumberLiteral):
            return _Written(
                repr(node.val) if math.isfinite(node.val) else str(node.val).replace("inf", "Inf")
            )
        if isinstance(node, ast.StringLiteral):
            return _Written(quote(node.val))
        if not isinstance(node, ast.ParenExpr | ast.UnaryExpr | ast.SubqueryExpr):
            raise _Unprovable
        inner = self.write(node.expr)
        if isinstance(node, ast.SubqueryExpr):
            step = _duration(node.step) if node.step else ""
            return _Written(
                f"{inner.text}[{_duration(node.range or timedelta())}:{step}]{_offset(node)}", inner.visible
            )
        return _Written(
            f"({inner.text})" if isinstance(node, ast.ParenExpr) else f"-{inner.text}", inner.visible
        )

    def _selector(self, node: ast.VectorSelector, window: str) -> _Written:
        _require(not node.matchers.or_matchers)
        matchers = self._edit(matchers_of(node))
        keyed = {Matcher(key, "=", KEY_VALUE) for key in self._keys}.intersection(matchers)
        _require(len(keyed) in (0, len(self._keys)))
        parts = [str(matcher) for matcher in matchers if matcher not in keyed] + ([_HOLE] if keyed else [])
        text = f"{node.name or ''}{{{','.join(parts)}}}{window}{_offset(node)}"
        return _Written(text, self._key_set if keyed else None)

    def _call(self, node: ast.Call) -> _Written:
        arguments = [self.write(argument) for argument in node.args]
        text = f"{node.func.name}({', '.join(argument.text for argument in arguments)})"
        keyed = [argument.visible for argument in arguments if argument.visible is not None]
        if not keyed:
            return _Written(text)
        _require(len(keyed) == 1 and _PER_SERIES_FUNCTIONS.fullmatch(node.func.name))
        if node.func.name.startswith("label_"):
            _require(all(isinstance(argument, ast.StringLiteral) for argument in node.args[1:]))
            written_to, *read = (argument.val for argument in node.args[1:])
            _require(written_to not in self._key_set and (self._key_set - keyed[0]).isdisjoint(read))
        return _Written(text, keyed[0])

    def _aggregate(self, node: ast.AggregateExpr) -> _Written:
        inner = self.write(node.expr)
        parameter = None if node.param is None else self.write(node.param)
        _require(parameter is None or parameter.visible is None)
        kept, labels = syntax.grouping(node)
        visible = inner.visible
        if visible is not None:
            _require(str(node.op) in _PER_GROUP_AGGREGATES)
            visible, labels = self._narrowed(visible, kept, labels), self._with_keys(kept, labels)
        clause = "" if kept and not labels else f" {'by' if kept else 'without'} {_label_list(labels)} "
        arguments = f"{parameter.text}, {inner.text}" if parameter else inner.text
        return _Written(f"{node.op}{clause}({arguments})", visible)

    def _binary(self, node: ast.BinaryExpr) -> _Written:
        left, right = self.write(node.lhs), self.write(node.rhs)
        on, labels = syntax.matching(node)
        modifier, many = node.modifier, syntax.many_side(node)
        copied = list(modifier.group_labels or ()) if modifier and many else []
        if left.visible is None and right.visible is None:
            visible = None
        elif syntax.is_scalar(node.lhs) or syntax.is_scalar(node.rhs):
            visible = right.visible if left.visible is None else left.visible
        else:
            _require(self._key_set.isdisjoint(copied))
            visible, labels = self._join(node, left.visible, right.visible)

        parts = [left.text, str(node.op), "bool" if modifier and modifier.return_bool else ""]
        if on or labels or many:
            parts.append(f"{'on' if on else 'ignoring'} {_label_list(labels)}")
        if many:
            parts.append(f"group_{many} {_label_list(copied)}")
        return _Written(" ".join(filter(None, (*parts, right.text))), visible)

    def _join(
        self, node: ast.BinaryExpr, left: frozenset[str] | None, right: frozenset[str] | None
    ) -> tuple[frozenset[str], list[str]]:
        """The visible keys of the result, and the labels for the wide query's `on` or `ignoring`."""
        operator, many = str(node.op), syntax.many_side(node)
        on, labels = syntax.matching(node)
        leading = right if many == "right" else left
        if leading is None:
            raise _Unprovable
        if left is None or right is None:
            # Each keyed series is looked up in a table that is the same for all, by the labels that it really
            # has.
            hidden = self._key_set - leading
            _require(many or operator in ("and", "unless"))
            _require(not self._narrowed(hidden, on, labels))
            return leading, labels

        matched = self._narrowed(left, on, labels)
        _require(matched == self._narrowed(right, on, labels))
        _require(self._spread is None or self._spread in matched)
        _require(operator != "or" or left == right)
        keeps_labels = many or operator in syntax.SET_OPERATORS
        return leading if keeps_labels else matched, self._with_keys(on, labels)

    @staticmethod
    def _narrowed(visible: frozenset[str], kept: bool, labels: list[str]) -> frozenset[str]:
        return visible.intersection(labels) if kept else visible.difference(labels)

    def _with_keys(self, kept: bool, labels: list[str]) -> list[str]:
        return [*labels, *self._keys] if kept else [label for label in labels if label not in self._key_set]
