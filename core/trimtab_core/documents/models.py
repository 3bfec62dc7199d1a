"""Checking a document against a model, and saying what is wrong in the writer's terms."""

import difflib
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, ErrorDetails

from trimtab_core.documents.docstrings import field_docstrings
from trimtab_core.documents.document import Document, DocumentError, FieldPath, Problem
from trimtab_core.times import parse_duration

M = TypeVar("M", bound=BaseModel)


IN_SECONDS = object()
"""A validation context for values that were read before, whose durations are numbers already."""


def _seconds(value: Any, info: ValidationInfo) -> Any:
    return value if info.context is IN_SECONDS else parse_duration(str(value).strip())


Duration = Annotated[float, BeforeValidator(_seconds)]
"""Written as `90s` or `1m30s`, held as seconds."""


class Model(BaseModel):
    """What people write: camelCase keys, none unknown. A key with no value counts as absent, as in Go."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for name, text in field_docstrings(cls).items():
            if (field := cls.model_fields.get(name)) and (key := field.alias or name) in properties:
                properties[key]["description"] = field.description or text
        return schema

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        known = {field.alias for field in cls.model_fields.values()}
        return {key: value for key, value in written.items() if value is not None or key not in known}


def validate(document: Document, model: type[M]) -> M:
    """Raises one DocumentError that lists every fault with its line."""
    try:
        return model.model_validate(document.value, by_alias=True, by_name=False)
    except ValidationError as error:
        faults = error.errors(include_url=False)
    raise DocumentError(document.problem(fault["loc"], _explain(fault, model)) for fault in faults)


def try_validate(document: Document, model: type[M], problems: list[Problem]) -> M | None:
    """For going on past a fault, to find the next."""
    try:
        return validate(document, model)
    except DocumentError as error:
        problems += error.problems
        return None


def _explain(fault: ErrorDetails, model: type[BaseModel]) -> str:
    # The offending value is left out: it may be a secret, and the line number leads to it.
    match fault["type"]:
        case "extra_forbidden":
            return _suggest(str(fault["loc"][-1]), _keys_at(model, fault["loc"][:-1]))
        case "missing":
            return "required, but missing. Add it"
        case "model_type" | "dict_type":
            return "expected keys and values here. Check the indentation"
        case "list_type" | "tuple_type":
            return "expected a list here. Start each entry with '- '"
        case "string_type":
            return "expected text here. Put the value in quotes"
    return fault["msg"].removeprefix("Value error, ").replace("Input should", "should")


def _suggest(key: str, known: list[str]) -> str:
    if "\u00a0" in key:
        return "this key holds a no-break space. Retype its indentation with plain spaces"
    by_lower_case = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(key[:100].lower(), by_lower_case, n=1):
        return f"unknown key. Did you mean {by_lower_case[close[0]]!r}?"
    return f"unknown key. Use one of: {', '.join(known)}"


def _keys_at(model: type[BaseModel], path: FieldPath) -> list[str]:
    root = model.model_json_schema()

    def resolve(schema: dict[str, Any]) -> dict[str, Any]:
        schema = schema.get("anyOf", [schema])[0] if "properties" not in schema else schema
        return root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    schema = resolve(root)
    for step in path:
        child = schema.get("properties", {}).get(step) or schema.get("items")
        schema = resolve(child or schema["additionalProperties"])
    return list(schema.get("properties", ()))
