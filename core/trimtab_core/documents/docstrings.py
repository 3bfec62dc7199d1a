"""The docstrings under a class's fields, read from its source when a schema is wanted.

pydantic's `use_attribute_docstrings` reads them as each class is defined, which slows every start.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise


def field_docstrings(model: type) -> dict[str, str]:
    """By the field's name, with those that are inherited."""
    found: dict[str, str] = {}
    for ancestor in reversed(model.__mro__):
        if written := _classes(ancestor.__module__).get(ancestor.__name__):
            found |= _under_fields(written)
    return {name: text for name, text in found.items() if text}


@cache
def _classes(module: str) -> dict[str, ast.ClassDef]:
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except (KeyError, OSError, TypeError):  # it has no source
        return {}
    return {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}


def _under_fields(written: ast.ClassDef) -> dict[str, str]:
    found = {}
    for pair in pairwise([*written.body, None]):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
            case ast.AnnAssign(target=ast.Name(id=name)), _:
                found[name] = ""  # a field that is declared again does not keep its parent's
    return found
