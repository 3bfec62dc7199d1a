"""Putting outside text into PromQL so that it stays text."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

_PLAIN_LABEL = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
_PLAIN_METRIC = re.compile(r"[a-zA-Z_:][a-zA-Z0-9_:]*")
_REGEX_SYNTAX = re.compile(r"[\\.+*?()|\[\]{}^$]")


def quote(text: str) -> str:
    # Every escape that JSON writes means the same in a PromQL string.
    return json.dumps(text, ensure_ascii=False)


def any_of(values: Sequence[str]) -> str:
    """A regular expression that matches exactly these values."""
    plain = not _REGEX_SYNTAX.search("".join(values))
    return "|".join(values if plain else [_REGEX_SYNTAX.sub(r"\\\g<0>", value) for value in values])


def is_plain_metric_name(name: str) -> bool:
    return _PLAIN_METRIC.fullmatch(name) is not None


def label_name(name: str) -> str:
    """A name outside the classic alphabet is quoted, which Prometheus 3 reads and Prometheus 2 refuses."""
    return name if _PLAIN_LABEL.fullmatch(name) else quote(name)


@dataclass(frozen=True, slots=True)
class Matcher:
    label: str
    operator: str
    value: str

    def __str__(self) -> str:
        return f"{label_name(self.label)}{self.operator}{quote(self.value)}"
