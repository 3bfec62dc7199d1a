"""Field types and cross-field rules. Each is stated once, and checked both here and by the API server."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, PlainValidator, WithJsonSchema, model_validator

from trimtab_core.documents import Model
from trimtab_core.documents.forms import form
from trimtab_core.quantities import MAX_LENGTH, SUFFIX_PATTERN, parse_quantity
from trimtab_core.selectors import KEY_PATTERN, VALUE_PATTERN, Operator, Requirement, Selector

GROUP = "trimtab.dev"
VERSION = "v1alpha1"
MAX_INT32 = 2**31 - 1
MAX_MESSAGE_LENGTH = 2048
_UNTYPED = "x-kubernetes-preserve-unknown-fields"


def _quantity(*, positive: bool, as_text: bool = False) -> tuple[PlainValidator, WithJsonSchema]:
    def check(value: Any) -> Any:
        number = parse_quantity(str(value))
        if as_text and not isinstance(value, str):
            raise ValueError(f"{value} has no unit. Write one such as Mi or Gi")
        if number < 0 or (positive and number == 0):
            raise ValueError("should be above 0" if positive else "should be 0 or more")
        return value

    digits = r"0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*" if positive else r"[0-9]+(\.[0-9]*)?|\.[0-9]+"
    text = {"pattern": rf"^\+?({digits}){SUFFIX_PATTERN}$", "maxLength": MAX_LENGTH}
    if as_text:
        return PlainValidator(check), WithJsonSchema({"type": "string", **text})
    # An HPA takes 0.05 as well as "50m". int-or-string would refuse it, so the field is left untyped, and
    # each keyword below constrains one JSON type: text, numbers, then the types that are never right.
    schema = {
        _UNTYPED: True,
        **text,
        "minimum": 0,
        **({"exclusiveMinimum": True} if positive else {}),
        "not": {"enum": [True, False, [], {}]},
        "maxItems": 0,
        "maxProperties": 0,
    }
    return PlainValidator(check), WithJsonSchema(schema)


Quantity = Annotated[str | int | float, *_quantity(positive=False)]
PositiveQuantity = Annotated[str | int | float, *_quantity(positive=True)]
Memory = Annotated[str, *_quantity(positive=True, as_text=True)]
"""Nobody writes bytes as a bare number on purpose, so this one has a type, and CEL can compare it."""
Count = Annotated[int, Field(ge=0, le=MAX_INT32)]
PositiveCount = Annotated[int, Field(ge=1, le=MAX_INT32)]
Name = Annotated[
    str,
    Field(min_length=1, max_length=253),
    *form(r"^[^/%]*[^/%.][^/%]*$", "a name", "Give the name alone, with no kind, namespace, / or %"),
]
"""Safe as one step of a URL's path."""
_AS_LABEL = "Use up to 63 letters, digits and any of -_., with a letter or digit at each end"
LabelKey = Annotated[
    str,
    Field(max_length=317),
    *form(f"^{KEY_PATTERN}$", "a label's key", f"{_AS_LABEL}, after any prefix such as example.com/"),
]
LabelValue = Annotated[str, Field(max_length=63), *form(f"^{VALUE_PATTERN}$", "a label's value", _AS_LABEL)]
Message = Annotated[str, Field(max_length=MAX_MESSAGE_LENGTH)]


def _add_rules(schema: dict[str, Any], model: type["Spec"]) -> None:
    """In CEL where it can be, for the clearer message. CEL cannot see a quantity, which has no type."""

    def add_cel(rule: str, message: str, field: str = "") -> None:
        where = {"fieldPath": f".{field}"} if field else {}
        schema.setdefault("x-kubernetes-validations", []).append({"rule": rule, "message": message, **where})

    has_quantities = _UNTYPED in str(schema["properties"])
    if model.exactly_one_of and has_quantities:
        schema["oneOf"] = [{"required": [name]} for name in model.exactly_one_of]
    elif model.exactly_one_of:
        present = ", ".join(f"has(self.{name})" for name in model.exactly_one_of)
        add_cel(f"[{present}].exists_one(p, p)", f"set exactly one of {', '.join(model.exactly_one_of)}")
    for rule, message in model.checks:
        add_cel(rule, message)
    if model.ordered:
        low, high = model.ordered
        add_cel(f"self.{low} <= self.{high}", f"must be at least {low}", high)
    for name, other in model.only_with.items():
        schema.setdefault("allOf", []).append(
            {"anyOf": [{"required": [other]}, {"not": {"required": [name]}}]}
        )
    for kind, name in model.needs.items():
        if has_quantities:
            other_kind = {"not": {"properties": {model.chosen_by: {"enum": [kind]}}}}
            schema.setdefault("allOf", []).append({"anyOf": [{"required": [name]}, other_kind]})
        else:
            rule = f"self.{model.chosen_by} != '{kind}' || has(self.{name})"
            add_cel(rule, f"required when {model.chosen_by} is {kind}", name)


class Spec(Model):
    model_config = ConfigDict(json_schema_extra=_add_rules)

    exactly_one_of: ClassVar[tuple[str, ...]] = ()
    ordered: ClassVar[tuple[str, str] | None] = None
    """Two fields, of which the first may not exceed the second."""
    chosen_by: ClassVar[str] = "type"
    needs: ClassVar[dict[str, str]] = {}
    """For each value of the `chosen_by` field, another field that must come with it."""
    only_with: ClassVar[dict[str, str]] = {}
    """Fields that mean nothing without another."""

    checks: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Any other rules, in CEL, with their messages. The model gives `require` its own verdict on each."""

    def require(self, *verdicts: bool) -> None:
        for holds, (_, message) in zip(verdicts, self.checks, strict=True):
            if not holds:
                raise ValueError(message)

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        values = {field.alias: getattr(self, name) for name, field in type(self).model_fields.items()}
        if self.exactly_one_of and sum(values[name] is not None for name in self.exactly_one_of) != 1:
            raise ValueError(f"set exactly one of {', '.join(self.exactly_one_of)}")
        if self.ordered and values[self.ordered[0]] > values[self.ordered[1]]:
            raise ValueError(f"{self.ordered[1]} must be at least {self.ordered[0]}")
        if (needed := self.needs.get(values.get(self.chosen_by, ""))) and values[needed] is None:
            raise ValueError(f"{self.chosen_by} {values[self.chosen_by]} needs `{needed}`")
        for name, other in self.only_with.items():
            if values[name] is not None and values[other] is None:
                raise ValueError(f"{name} goes only with {other}")
        return self


class Status(Model):
    """A newer release may have written fields that this one does not know."""

    model_config = ConfigDict(extra="ignore")


class Condition(Status):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, in a word."""
    message: Message = ""
    """Why, in a sentence."""
    observed_generation: int | None = None
    """The generation of the spec that this was made from."""
    last_transition_time: datetime
    """When `status` last changed."""


Conditions = Annotated[
    tuple[Condition, ...],
    Field(
        max_length=16,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    ),
]


class LabelExpression(Spec):
    chosen_by = "operator"
    needs = {"In": "values", "NotIn": "values"}

    key: LabelKey
    """The label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How it is compared."""
    values: tuple[LabelValue, ...] | None = Field(None, min_length=1, max_length=256)
    """For `In` and `NotIn`."""

    def requirement(self) -> Requirement:
        values = sorted(self.values or ()) if self.operator in self.needs else ()
        return Requirement(self.key, Operator(self.operator), tuple(values))


class LabelSelector(Spec):
    match_labels: dict[str, LabelValue] = Field({}, max_length=64)
    """Labels that must have exactly these values."""
    match_expressions: tuple[LabelExpression, ...] = Field((), max_length=64)
    """Further requirements, which must all hold."""

    def selector(self) -> Selector:
        exact = [Requirement(key, Operator.EQUALS, (value,)) for key, value in self.match_labels.items()]
        others = [expression.requirement() for expression in self.match_expressions]
        return Selector.of([*exact, *others])
