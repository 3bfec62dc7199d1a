"""Which series a rule takes, and what it calls them. Patterns are RE2 and expansions Go's, as upstream."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import re2

from trimtab_core.patterns import compile_pattern

REFERENCE = re.compile(r"\$(?:(\$)|\{(\w+)\}|(\w+))")


class Namer:
    def __init__(self, matches: str, name: str, required: Sequence[str], excluded: Sequence[str]) -> None:
        self.pattern = compile_pattern(matches or ".*")
        self._required = [compile_pattern(pattern) for pattern in required]
        self._excluded = [compile_pattern(pattern) for pattern in excluded]
        self.size: int = sum(each.programsize for each in (self.pattern, *self._required, *self._excluded))
        """Of the compiled patterns, in RE2's instructions."""
        self._name = name or f"${self.pattern.groups}"
        self.rename = lru_cache(maxsize=16_384)(self._rename)
        shape = REFERENCE.sub(lambda reference: reference[1] or "\0", self._name)
        self._possible_names = compile_pattern("(?i)" + ".*".join(map(re2.escape, shape.split("\0"))))

    def _rename(self, series: str) -> str | None:
        """The metric's name, or None if the rule does not take the series."""
        match = self.pattern.search(series)
        if (
            match is None
            or not all(pattern.search(series) for pattern in self._required)
            or any(pattern.search(series) for pattern in self._excluded)
        ):
            return None

        def expand(reference: re.Match[str]) -> str:
            if reference[1]:
                return "$"
            index = group_index(self.pattern, reference[2] or reference[3])
            return "" if index is None else match.group(index) or ""

        return REFERENCE.sub(expand, self._name) or None

    def could_give(self, metric: str) -> bool:
        """False only if no series at all could be given this name."""
        return self._possible_names.fullmatch(metric) is not None


def group_index(pattern: Any, reference: str) -> int | None:
    """`$1_rate` refers to a group named `1_rate`, and a group that does not exist expands to nothing."""
    if re.fullmatch(r"0|[1-9][0-9]{0,7}", reference):
        return int(reference) if int(reference) <= pattern.groups else None
    index: int | None = pattern.groupindex.get(reference)
    return index
