"""Checking a document against a model, and saying what is wrong in the writer's terms."""

from functools import cache
from typing import Annotated, Any, TypeVar, get_args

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
from pydantic_core import CoreSchema

from trimtab_core.documents.docstrings import field_docstrings
from trimtab_core.documents.document import Document, DocumentError, Problem
from trimtab_core.documents.spelling import slip_of
from trimtab_core.documents.wording import explain, is_echo, shown
from trimtab_core.times import parse_duration

M = TypeVar("M", bound=BaseModel)

_MAX_FAULTS = 100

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
    def _as_written(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        known = _takes_number(cls)
        for key, value in written.items():
            if type(value) is bool and known.get(key):  # pydantic would make `off` 0, and `yes` 1
                raise ValueError(f"{key} should be a number, and YAML reads its value as {shown(value)}")
        return {
            key: value
            for key, value in written.items()
            if (value is not None if key in known else not cls._passes_over(key, written))
        }

    @classmethod
    def _passes_over(cls, key: str, written: dict[str, Any]) -> bool:
        return False


class Excerpt(Model):
    """The fields that matter here, of something that has more. Only a slip for one of them is a fault."""

    @classmethod
    def _passes_over(cls, key: str, written: dict[str, Any]) -> bool:
        absent = (name for name in _takes_number(cls) if name not in written)
        return key not in cls.model_fields and slip_of(key, absent) is None


@cache
def _takes_number(model: type[Model]) -> dict[str, bool]:
    """For each of the model's keys."""
    return {field.alias or name: _is_numeric(field.annotation) for name, field in model.model_fields.items()}


def _is_numeric(annotation: Any) -> bool:
    return annotation in (int, float) or any(map(_is_numeric, get_args(annotation)[:1]))


def validate(document: Document, model: type[M]) -> M:
    """Raises one DocumentError that lists every fault with its line."""
    try:
        return model.model_validate(document.value, by_alias=True, by_name=False)
    except ValidationError as error:
        faults = [fault for fault in error.errors(include_url=False) if not is_echo(fault)]
    problems = [
        document.problem(
            tuple(step for step in fault["loc"] if step != "[key]"), explain(fault, model, document.prefix)
        )
        for fault in faults[:_MAX_FAULTS]
    ]
    if len(faults) > _MAX_FAULTS:
        problems.append(document.problem((), f"{len(faults) - _MAX_FAULTS:,} more faults are not shown"))
    raise DocumentError(problems)


def try_validate(document: Document, model: type[M], problems: list[Problem]) -> M | None:
    """For going on past a fault, to find the next."""
    try:
        return validate(document, model)
    except DocumentError as error:
        problems += error.problems
        return None
