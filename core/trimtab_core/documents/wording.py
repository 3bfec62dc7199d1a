"""pydantic's faults, in the terms of whoever wrote the file."""

from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from trimtab_core.documents.document import FieldPath, path_name
from trimtab_core.documents.spelling import closest, slip_of
from trimtab_core.errors import shorten
from trimtab_core.words import counted

_WORDS = {
    "missing": "required, but missing. Add it",
    "list_type": "expected a list here. Start each entry with '- '",
    "tuple_type": "expected a list here. Start each entry with '- '",
    "string_type": "expected text here. Put the value in quotes",
    "string_unicode": "holds half of an escaped character. Write the character itself",
    "path_type": "expected a file's path here",
    "string_too_short": "is too short. Give it a value",
    # Our patterns each have a `form`, but those of another package's provider may not.
    "string_pattern_mismatch": "is not written in the form that this field takes. Look for stray characters",
    "greater_than": "should be above {gt:,.15g}, not {value}",
    "greater_than_equal": "should be {ge:,.15g} or more, not {value}",
    "less_than": "should be below {lt:,.15g}, not {value}",
    "less_than_equal": "should be {le:,.15g} or less, not {value}",
}


def explain(fault: ErrorDetails, model: type[BaseModel], prefix: FieldPath = ()) -> str:
    """`prefix` is the model's place in its file. A value is quoted only where a number, a name or a choice
    belongs, since free text may be a secret."""
    kind, value, context = fault["type"], fault["input"], fault.get("ctx", {})
    if kind in _WORDS:
        return _WORDS[kind].format(**context, value=shown(value))
    match kind:
        case "extra_forbidden":
            return _unknown_key(model, fault["loc"], prefix)
        case "model_type" | "dict_type":
            if value is None:
                return "is missing or empty. Write its keys, indented below it"
            found = ", not a list" if isinstance(value, list) else ""
            return f"expected keys and values here{found}. Check the indentation"
        case "literal_error" | "enum":
            meant = closest(str(value), context["expected"].split("'")[1::2])
            hint = f". Did you mean {meant!r}?" if meant else ""
            return f"should be {context['expected']}, not {shown(value)}{hint}"
        case "int_type" | "int_parsing" | "int_parsing_size" | "int_from_float":
            return f"should be a whole number, not {shown(value)}. Write digits, with no unit or separator"
        case "float_type" | "float_parsing" | "finite_number":
            return f"should be a number, not {shown(value)}. Write digits, with a point for decimals"
        case "bool_type" | "bool_parsing":
            return f"should be true or false, not {shown(value)}"
        case "string_too_long":
            return f"has {len(str(value)):,} characters, and the limit is {context['max_length']:,}"
        case "too_short":
            return f"needs at least {counted(context['min_length'], 'item')}, and has {len(value)}"
        case "too_long":
            return f"has {len(value):,} items, and the limit is {context['max_length']:,}"
    return fault["msg"].removeprefix("Value error, ").replace("Input should", "should")


def is_echo(fault: ErrorDetails) -> bool:
    """pydantic also calls a list too short when it has only dropped the items that have faults."""
    return fault["type"] == "too_short" and len(fault["input"]) >= fault["ctx"]["min_length"]


def shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "keys and values"
    if value is None or isinstance(value, bool):
        return "empty" if value is None else str(value).lower()
    return repr(shorten(value, 80)) if isinstance(value, str) else shorten(str(value), 80)


def _unknown_key(model: type[BaseModel], path: FieldPath, prefix: FieldPath) -> str:
    key, known = str(path[-1]), _keys_at(model, path[:-1])
    if "\u00a0" in key:
        return "this key holds a no-break space. Retype its indentation with plain spaces"
    if not slip_of(key, known) and len(homes := _homes(model, path)) == 1:
        home = path_name(prefix + homes[0])
        return f"unknown key here. It belongs {f'under {home}' if home else 'at the top'}"
    if meant := closest(key, known):
        return f"unknown key. Did you mean {meant!r}?"
    return f"unknown key. Use one of: {', '.join(known)}" if known else "unknown key. Remove it"


def _homes(model: type[BaseModel], path: FieldPath) -> list[FieldPath]:
    """Where a key would be right, of the places that wrong indentation could have moved it from."""
    parent = path[:-1]
    nearby = [(*parent, key) for key in _keys_at(model, parent)]
    if parent:
        nearby += [parent[:-1], *((*parent[:-1], key) for key in _keys_at(model, parent[:-1]))]
    return [place for place in nearby if path[-1] in _keys_at(model, place)]


@cache
def _schema(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema()


def _keys_at(model: type[BaseModel], path: FieldPath) -> list[str]:
    root = _schema(model)

    def resolve(schema: dict[str, Any]) -> dict[str, Any]:
        schema = schema.get("anyOf", [schema])[0] if "properties" not in schema else schema
        return root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    schema = resolve(root)
    for step in path:
        child = schema.get("properties", {}).get(step) or schema.get("items")
        child = child or schema.get("additionalProperties")
        schema = resolve(child if isinstance(child, dict) else {})
    return list(schema.get("properties", ()))
