"""Parsing PromQL within safe bounds, and simple questions about a parsed query."""

import re

import promql_parser as ast

MAX_LENGTH = 16_384
MAX_OPERATORS = 128

_STRINGS = re.compile(r'"(?:[^"\\]|\\.)*+"' r"|'(?:[^'\\]|\\.)*+'|`[^`]*+`", re.DOTALL)
_OPERATORS = re.compile(r"[-+*/%^<>(\[]|[=!]=|\b(?:and|or|unless|atan2)\b", re.IGNORECASE)
SELECTING_AGGREGATES = ("topk", "bottomk", "limitk", "limit_ratio")
SET_OPERATORS = ("and", "or", "unless")


class TooComplex(ValueError):
    pass


def parse(query: str) -> ast.Expr:
    """Raises ValueError. The parser is quadratic in operators and holds the GIL, so they are counted
    first."""
    if len(query) > MAX_LENGTH or len(_OPERATORS.findall(without_strings(query))) > MAX_OPERATORS:
        raise TooComplex(f"over {MAX_LENGTH:,} characters or {MAX_OPERATORS} operators")
    try:
        return ast.parse(query)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a Rust panic is no Exception
        raise ValueError(str(error)) from None


def without_strings(query: str) -> str:
    return _STRINGS.sub("", query)


def nodes(tree: ast.Expr) -> list[ast.Expr]:
    found: list[ast.Expr] = []
    ast.walk(tree, found.append)
    return found


def is_scalar(node: ast.Expr) -> bool:
    if isinstance(node, ast.ParenExpr | ast.UnaryExpr):
        return is_scalar(node.expr)
    if isinstance(node, ast.BinaryExpr):
        return is_scalar(node.lhs) and is_scalar(node.rhs)
    if isinstance(node, ast.Call):
        return bool(node.func.return_type == ast.ValueType.Scalar)
    return isinstance(node, ast.NumberLiteral)


def grouping(node: ast.AggregateExpr) -> tuple[bool, list[str]]:
    """Whether the labels are kept (`by`) or dropped (`without`), and the labels."""
    if node.modifier is None:
        return True, []
    return node.modifier.type == ast.AggModifierType.By, list(node.modifier.labels)


def matching(node: ast.BinaryExpr) -> tuple[bool, list[str]]:
    """Whether the labels are matched on (`on`) or not (`ignoring`), and the labels."""
    if node.modifier is None or node.modifier.matching is None:
        return False, []
    return node.modifier.matching.type == ast.LabelModifierType.Include, list(node.modifier.matching.labels)


def many_side(node: ast.BinaryExpr) -> str:
    """`left` or `right` for a `group_left` or a `group_right`, and otherwise empty."""
    card = node.modifier.card if node.modifier else None
    if card == ast.VectorMatchCardinality.ManyToOne:
        return "left"
    return "right" if card == ast.VectorMatchCardinality.OneToMany else ""


def may_keep(node: ast.Expr, label: str) -> bool:
    """False only if no result of the query can have the label."""
    if is_scalar(node):
        return False
    if isinstance(node, ast.ParenExpr | ast.UnaryExpr | ast.SubqueryExpr):
        return may_keep(node.expr, label)
    if isinstance(node, ast.AggregateExpr):
        kept, labels = grouping(node)
        return ((label in labels) == kept or str(node.op) in SELECTING_AGGREGATES) and may_keep(
            node.expr, label
        )
    if isinstance(node, ast.Call):
        return any(
            argument.val == label if isinstance(argument, ast.StringLiteral) else may_keep(argument, label)
            for argument in node.args
        )
    if isinstance(node, ast.BinaryExpr):
        on, labels = matching(node)
        unmatched = (label in labels) != on and not many_side(node) and str(node.op) not in SET_OPERATORS
        return not unmatched and (may_keep(node.lhs, label) or may_keep(node.rhs, label))
    return True
