"""What Prometheus said. No data is never the same as zero, so every answer carries its outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")
Labels = Mapping[str, str]


class Outcome(StrEnum):
    VALUES = "values"
    EMPTY = "empty"
    PARTIAL = "partial"
    """The server says that some data is missing. The items may be too few or too low."""
    FAILED = "failed"


class Sample(msgspec.Struct, frozen=True, gc=False):
    labels: dict[str, str] | None
    """None for a scalar."""
    value: float
    """May be NaN or infinite."""
    time: float


@dataclass(frozen=True, slots=True)
class History:
    labels: Labels
    points: Sequence[tuple[float, float]]
    """Time and value."""


class Rule(msgspec.Struct, frozen=True):
    """A recording or an alerting rule."""

    name: str
    query: str = ""
    labels: dict[str, str] | None = None
    duration: float = 0.0
    """How many seconds it takes to follow its series: its group's interval, and an alert's `for`."""


class Answer(msgspec.Struct, Generic[T], frozen=True):
    outcome: Outcome
    items: Sequence[T] = ()
    problem: str = ""
    """Why the answer is partial or failed."""
    expires: float = 0.0
    """Until when, on the monotonic clock, what is made from this answer may be reused."""
