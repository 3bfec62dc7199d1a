"""Parsing PromQL within safe bounds, and simple questions about a parsed query."""

import re
import unicodedata
from functools import lru_cache

import promql_parser as ast

from trimtab_core.patterns import compile_pattern

MAX_LENGTH = 16_384
MAX_OPERATORS = 128
MAX_REGEX_SIZE = 100_000
"""In RE2's instructions, for all of a query's patterns together."""

# One that is left open runs to the end, or each quote within it would start another search.
_STRING = r'"(?:[^"\\]|\\.)*+"?|' r"""'(?:[^'\\]|\\.)*+'?|`[^`]*+`?"""
_COMMENT = r"#[^\r\n]*+"
_STRINGS = re.compile(f"{_STRING}|{_COMMENT}", re.DOTALL)
_PATTERNS = re.compile(rf"~(?:\s|{_COMMENT})*+({_STRING})?|{_STRING}|{_COMMENT}", re.DOTALL)
_MAY_EXPAND = re.compile(r"[{]|\\\w")
_HEX = "[0-9a-fA-F]"
_ESCAPE = re.compile(rf"(?s)\\(?:x({_HEX}{{2}})|(?:u|U0000)(?![dD][89a-fA-F])({_HEX}{{4}})|([0-7]{{3}})|(.))")
_UNICODE_CLASSES = {r"\w": r"\pL", r"\W": r"\pL", r"\d": r"\pN", r"\D": r"\pN"}
_OPERATORS = re.compile(r"[-+*/%^<>(\[]|[=!]=|\b(?:and|or|unless|atan2)\b", re.IGNORECASE)
_SECONDS = re.compile(
    r"(?i)(?:[\[:]|\boffset\b)[\s+-]*+(inf|nan|(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?)(?!\w)", re.A
)
_PASTED = re.compile("[\u00a0\u200b\u2013\u2014\u2018\u2019\u201c\u201d]")
"""What web pages and word processors put in place of spaces, dashes and quotes."""
SELECTING_AGGREGATES = ("topk", "bottomk", "limitk", "limit_ratio")
SET_OPERATORS = ("and", "or", "unless")


class TooComplex(ValueError):
    pass


def parse(query: str) -> ast.Expr:
    """Raises ValueError. The parser holds the GIL, is quadratic in operators, and compiles each regular
    expression, so all that is measured first."""
    if len(query) > MAX_LENGTH or len(_OPERATORS.findall(bare := without_strings(query))) > MAX_OPERATORS:
        raise TooComplex(f"over {MAX_LENGTH:,} characters or {MAX_OPERATORS} operators")
    if not all(float(seconds) < 2**63 for seconds in _SECONDS.findall(bare)):
        raise ValueError("duration out of range")  # the parser would panic, and print a backtrace
    size = 0
    for literal in filter(_MAY_EXPAND.search, _PATTERNS.findall(query)):
        if (size := size + _compiled_size(literal)) > MAX_REGEX_SIZE:
            raise TooComplex("its regular expressions expand too far. Write + for a large {n,m}")
    try:
        return ast.parse(query)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a Rust panic is no Exception
        raise ValueError(str(error)) from None


def why_invalid(query: str, error: ValueError) -> str:
    """For whoever wrote a query that `parse` refused."""
    if pasted := _PASTED.search(without_strings(query)):
        return f"not valid PromQL: it holds a {unicodedata.name(pasted[0]).lower()}. Retype that"
    return f"not valid PromQL: {error}. Try it in Prometheus; if it is MetricsQL, ignore this"


@lru_cache(maxsize=256)
def _compiled_size(literal: str) -> int:
    """As the parser would compile it, for which a class such as `\\w` spans all of Unicode."""
    pattern = literal[1:-1] if literal[0] == "`" else _ESCAPE.sub(_unescaped, literal[1:-1])
    compile_pattern(pattern)  # what RE2 refuses, so does Prometheus
    widened = re.sub(r"\\.", lambda escape: _UNICODE_CLASSES.get(escape[0], escape[0]), pattern)
    try:
        return int(compile_pattern(widened).programsize)
    except ValueError:
        return MAX_REGEX_SIZE + 1


def _unescaped(escape: re.Match[str]) -> str:
    byte, code_point, octal, other = escape.groups()
    if other:
        return other if other in "\\\"'" else escape[0]
    return chr(int(octal, 8) if octal else int(byte or code_point, 16))


def without_strings(query: str) -> str:
    """And without comments, in which a quote opens no string."""
    return _STRINGS.sub(" ", query)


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
