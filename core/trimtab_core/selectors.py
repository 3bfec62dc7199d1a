"""Kubernetes label selectors: parsing, matching and printing."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from trimtab_core.errors import TrimtabError, shorten

MAX_LENGTH = 16_384


class SelectorError(TrimtabError):
    pass


class Operator(StrEnum):
    EQUALS = "="
    NOT_EQUALS = "!="
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    DOES_NOT_EXIST = "DoesNotExist"
    GREATER = "Gt"
    LESS = "Lt"


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case Operator.EQUALS | Operator.IN:
                return value in self.values
            case Operator.NOT_EQUALS | Operator.NOT_IN:
                return value not in self.values
            case Operator.EXISTS:
                return value is not None
            case Operator.DOES_NOT_EXIST:
                return value is None
        if not (self.values and _is_integer(self.values[0]) and value and _is_integer(value)):
            return False
        difference = int(value) - int(self.values[0])
        return difference > 0 if self.operator is Operator.GREATER else difference < 0

    def __str__(self) -> str:
        return _SPELLINGS[self.operator].format(key=self.key, values=",".join(self.values))


def _is_integer(text: str) -> bool:
    """To Go. Python's `int` would also take 1_0, which is a valid label."""
    return re.fullmatch(r"[+-]?[0-9]{1,63}", text) is not None and -(2**63) <= int(text) < 2**63


_SPELLINGS = {
    Operator.EQUALS: "{key}={values}",
    Operator.NOT_EQUALS: "{key}!={values}",
    Operator.IN: "{key} in ({values})",
    Operator.NOT_IN: "{key} notin ({values})",
    Operator.EXISTS: "{key}",
    Operator.DOES_NOT_EXIST: "!{key}",
    Operator.GREATER: "{key}>{values}",
    Operator.LESS: "{key}<{values}",
}


@dataclass(frozen=True, slots=True)
class Selector:
    """All requirements must hold, so the empty selector matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, requirements: Iterable[Requirement]) -> "Selector":
        return cls(tuple(sorted(requirements, key=lambda requirement: requirement.key)))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __bool__(self) -> bool:
        return bool(self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
KEY_PATTERN = rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}"
VALUE_PATTERN = rf"(?:{_NAME})?"
_VALUE = re.compile(VALUE_PATTERN)
_REQUIREMENT = re.compile(
    rf"""\s*+(?:
        !\s*+(?P<absent>{KEY_PATTERN})
        | (?P<key>{KEY_PATTERN})(?:
            \s*+(?P<sign>==|=|!=|>|<)\s*+(?P<value>{VALUE_PATTERN})
            | \s++(?P<word>in|notin)\s*+\((?P<values>[^()]*+)\)
        )?
    )\s*+(?:,(?!\s*+\Z)|\Z)""",
    re.VERBOSE,
)
_OPERATORS = {
    "=": Operator.EQUALS,
    "==": Operator.EQUALS,
    "!=": Operator.NOT_EQUALS,
    ">": Operator.GREATER,
    "<": Operator.LESS,
    "in": Operator.IN,
    "notin": Operator.NOT_IN,
}


def parse_selector(text: str) -> Selector:
    """Read the form that `kubectl -l` takes, such as `app=web,tier in (a,b),!canary`."""
    if len(text) > MAX_LENGTH:
        raise SelectorError(f"the selector has {len(text)} characters; the limit is {MAX_LENGTH}")
    text = text.strip()
    requirements = []
    position = 0
    while position < len(text):
        match = _REQUIREMENT.match(text, position)
        requirement = _requirement(match) if match else None
        if match is None or requirement is None:
            raise SelectorError(
                f"cannot read the selector at {shorten(text[position:], 80)!r}. Write key=value, key!=value, "
                "key in (a,b), key notin (a,b), key or !key, with Kubernetes label names and values"
            )
        requirements.append(requirement)
        position = match.end()
    return Selector.of(requirements)


def _requirement(match: re.Match[str]) -> Requirement | None:
    if match["absent"]:
        return Requirement(match["absent"], Operator.DOES_NOT_EXIST)
    if match["word"]:
        values = sorted({value.strip() for value in match["values"].split(",")})
        valid = all(_VALUE.fullmatch(value) for value in values)
        return Requirement(match["key"], _OPERATORS[match["word"]], tuple(values)) if valid else None
    if match["sign"]:
        valid = match["sign"] not in ("<", ">") or _is_integer(match["value"])
        return Requirement(match["key"], _OPERATORS[match["sign"]], (match["value"],)) if valid else None
    return Requirement(match["key"], Operator.EXISTS)
