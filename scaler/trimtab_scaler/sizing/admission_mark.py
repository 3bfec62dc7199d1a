"""The annotations that say what admission changed in a pod."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from trimtab_core.quantities import SUFFIX_PATTERN

SIZED_BY = "trimtab.dev/sized-by"
"""The Sizer's name."""
SIZED = "trimtab.dev/sized"
"""The changes, such as `app requests.cpu 1 -> 250m, app requests.memory none -> 128Mi`."""

UNSET = "none"
_AMOUNT = rf"{UNSET}|[0-9]{{1,24}}{SUFFIX_PATTERN}"
_CHANGE = re.compile(
    r"(?P<container>\S+) (?P<side>requests|limits)\.(?P<resource>cpu|memory) "
    rf"(?P<before>{_AMOUNT}) -> (?P<after>{_AMOUNT})"
)


class Change(NamedTuple):
    container: str
    side: str
    resource: str
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.container} {self.side}.{self.resource} {self.before} -> {self.after}"


def mark(sizer: str, changes: Iterable[Change]) -> dict[str, str]:
    text = ", ".join(map(str, changes))
    return {SIZED_BY: sizer, SIZED: text} if text else {}


def read_mark(annotations: Mapping[str, str]) -> list[Change]:
    """Nothing, unless all of it can be read."""
    matches = [_CHANGE.fullmatch(text) for text in annotations.get(SIZED, "").split(", ")]
    return [Change(**match.groupdict()) for match in matches if match] if all(matches) else []
