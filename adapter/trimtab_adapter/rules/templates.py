"""Go templates between `<<` and `>>`, with bounds on what filling one in may cost."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import gotpl
from gotpl.runtime.sync_vm import _builtin_functions  # not exported, and gotpl's version is pinned

from trimtab_core.errors import shorten

MAX_LENGTH = 65_536
MAX_OUTPUT = 4_000_000
MAX_WORK = 500_000
"""The template's length, times its calls of other templates, times the turns of its loops."""

_CALL = re.compile(r"<<-?\s*(?:template|block)\b")
_DIRECTIVE = re.compile(r"%[-+# .*\[\]0-9]*")
_PREAMBLE = re.compile(r'^(?:template: )?template:(\d+:\d+): (?:executing "template": )?')
_MAKING_TEXT = ("html", "js", "print", "printf", "println", "urlquery")


class Values(dict[str, str]):
    """A Go map of strings: an absent key gives the empty string."""

    def __missing__(self, key: str) -> str:
        return ""

    def __contains__(self, key: object) -> bool:
        return True


class Template:
    def __init__(self, source: str) -> None:
        one_turn = max(1, len(source)) * (1 + len(_CALL.findall(source)))
        if len(source) > MAX_LENGTH:
            raise ValueError(
                f"the template is over the limit of {MAX_LENGTH:,} characters. Use a recording rule"
            )
        if one_turn > MAX_WORK:
            raise ValueError("the template calls others too often for its length. Use a recording rule")
        self._made = 0
        used = [name for name in _MAKING_TEXT if name in source]
        try:
            self._template = gotpl.Template(
                source,
                delimiters=("<<", ">>"),
                missing_key="error",
                functions={name: self._metered(name) for name in used},
                budget=gotpl.ExecutionBudget(MAX_OUTPUT, MAX_WORK // one_turn, max_template_depth=2),
                sandbox=gotpl.SandboxPolicy(allow_functions=used),  # bars the methods of Python's strings
            )
        except (gotpl.TemplateError, RecursionError, ValueError) as error:
            raise ValueError(f"not a valid template: {_cause(error)}. Write fields as <<.Series>>") from None

    def render(self, fields: Mapping[str, Any]) -> str:
        self._made = 0
        try:
            return self._template.render(fields)
        except (gotpl.TemplateError, RecursionError, ValueError) as error:
            known = ", ".join(f"<<.{name}>>" for name in fields)
            raise ValueError(
                f"the template cannot be filled in: {_cause(error)}. Its fields are {known}"
            ) from None

    def _metered(self, name: str) -> Callable[..., object]:
        """gotpl counts only the text that is printed, and not what is built up in variables."""
        function = _builtin_functions("go")[name]

        def call(*arguments: object) -> object:
            if self._made + _most_text(name, arguments) > MAX_OUTPUT:
                raise ValueError(f"over the limit of {MAX_OUTPUT:,} characters")
            text = function(*arguments)
            self._made += len(str(text))
            return text

        return call


def _most_text(name: str, arguments: tuple[object, ...]) -> int:
    """What a call could give, to within the few times that escaping adds."""
    lengths = [len(argument if isinstance(argument, str) else str(argument)) for argument in arguments]
    if name != "printf" or not arguments:
        return sum(lengths)
    directives = _DIRECTIVE.findall(str(arguments[0]))
    widths = sum(int(digits[:12]) for each in directives for digits in re.findall("[1-9][0-9]*", each))
    given_width = max((abs(argument) for argument in arguments if isinstance(argument, int)), default=0)
    repeats = sum("[" in each for each in directives)
    return sum(lengths) + repeats * max(lengths) + widths + "".join(directives).count("*") * given_width


def _cause(error: Exception) -> str:
    return shorten(_PREAMBLE.sub(r"at \1: ", str(error)), 300)
