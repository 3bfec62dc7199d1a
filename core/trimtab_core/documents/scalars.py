"""What a YAML scalar stands for. Dates, times and unknown tags stay text, as they do for Kubernetes."""

import re
from functools import lru_cache
from typing import Any

import yaml

_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
_MAX_NUMBER_LENGTH = 64
_EXPONENT = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]{1,2}")
"""A number to JSON and to Go, but not to PyYAML."""
_LOADER = yaml.SafeLoader("")


class _Spelt:
    """A number that is its own spelling where text is wanted, so that `version: 1.10` does not become 1.1."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class _SpeltInt(_Spelt, int):
    pass


class _SpeltFloat(_Spelt, float):
    pass


def scalar(event: yaml.ScalarEvent) -> Any:
    if len(event.value) > _MAX_NUMBER_LENGTH or (event.style and not event.tag):
        return event.value
    return _typed(event.value, event.tag)


@lru_cache(maxsize=1024)
def _typed(text: str, tag: str | None) -> Any:
    if tag is None and _EXPONENT.fullmatch(text):
        tag = "tag:yaml.org,2002:float"
    tag = tag or _LOADER.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if tag not in _TYPED_TAGS or ":" in text:  # PyYAML would read 1:30 as 90
        return text
    try:
        value = _LOADER.yaml_constructors[tag](_LOADER, yaml.ScalarNode(tag, text))
    except (ValueError, LookupError):
        return text
    if type(value) not in (int, float) or str(value) == text:
        return value
    spelt = _SpeltInt(value) if isinstance(value, int) else _SpeltFloat(value)
    spelt.spelling = text
    return spelt
