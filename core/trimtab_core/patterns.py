"""Users' regular expressions: Go's syntax, matched in linear time."""

import re
from typing import Any

import re2

from trimtab_core.errors import shorten

MAX_LENGTH = 16_384

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 2 * 1024 * 1024


def compile_pattern(pattern: str) -> Any:
    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"the regular expression is over the limit of {MAX_LENGTH:,} characters. Split it")
    if r"\C" in re.findall(r"(?s)\\Q.*?(?:\\E|\Z)|\\.", pattern):  # RE2 would match half a character
        raise ValueError(r"not a valid regular expression: Go has no \C. Write . for any character")
    try:
        return re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
    if cause.startswith("pattern too large"):
        raise ValueError("the regular expression expands too far. Write + for a large {n,m}")
    raise ValueError(f"not a valid regular expression: {shorten(cause, 200)}. Use Go's (RE2) syntax")
