"""Go templates between `<<` and `>>`."""

from collections.abc import Mapping
from typing import Any

import gotpl

_BUDGET = gotpl.ExecutionBudget(max_output_chars=4_000_000, max_iterations=10_000, max_template_depth=16)
_MAX_LENGTH = 65_536


class Values(dict[str, str]):
    """A Go map of strings: an absent key gives the empty string."""

    def __missing__(self, key: str) -> str:
        return ""

    def __contains__(self, key: object) -> bool:
        return True


class Template:
    def __init__(self, source: str) -> None:
        if len(source) > _MAX_LENGTH:
            raise ValueError(
                f"the template is over the limit of {_MAX_LENGTH:,} characters. Use a recording rule"
            )
        try:
            self._template = gotpl.Template(
                source, delimiters=("<<", ">>"), missing_key="error", budget=_BUDGET
            )
        except (gotpl.TemplateError, RecursionError) as error:
            raise ValueError(f"not a valid template: {error}. Write fields as <<.Series>>") from None

    def render(self, fields: Mapping[str, Any]) -> str:
        try:
            return self._template.render(fields)
        except gotpl.TemplateError as error:
            known = ", ".join(f"<<.{name}>>" for name in fields)
            raise ValueError(f"the template cannot be filled in: {error}. Its fields are {known}") from None
