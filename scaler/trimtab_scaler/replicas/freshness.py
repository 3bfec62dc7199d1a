"""Whether the raw series behind a falling metric can be trusted.

When ingestion stops or a target goes down, a `rate()` sinks smoothly under fresh timestamps, and looks just
like falling load. Only the raw series, and their targets' `up`, tell the two apart.
"""

import statistics
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

Points = Sequence[tuple[float, float]]
Target = tuple[str, str]
"""`job` and `instance`."""

_LATE_INTERVALS = 2
_SLACK_SECONDS = 0.5


class Supplier(NamedTuple):
    """A target, and a pod that it has reported on within the last hour."""

    target: Target
    namespace: str
    pod: str
    age: float | None
    """Of its newest sample. None if it has no current series."""


class Scrapes(NamedTuple):
    points: Points
    """Recent samples of `up`."""
    age: float | None
    """Of the newest. None if the target has been removed."""


def judge(supplier: Supplier, scrapes: Scrapes | None, window_seconds: float) -> str:
    """What is wrong with a supplier, or nothing. The words hold no figures, so they are the same each
    pass."""
    if scrapes is None or scrapes.age is None:
        return ""  # service discovery has dropped it, as it does a deleted pod
    name, points = "/".join(supplier.target), scrapes.points
    if points and points[-1][1] == 0:
        return f"the target {name} is down"
    if len(points) < 2:
        return f"the target {name} has only just been scraped"
    allowed = _LATE_INTERVALS * statistics.median(b[0] - a[0] for a, b in pairwise(points)) + _SLACK_SECONDS
    if max(scrapes.age, supplier.age or 0) > allowed:
        return f"the series from {name} are older than two scrape intervals"
    since = points[-1][0] + scrapes.age - max(window_seconds, allowed)
    if any(b[0] > since and (a[1] == 0 or b[0] - a[0] > allowed) for a, b in pairwise(points)):
        return f"the target {name} has been back for less than one rate window"
    return ""


def without_deleted(
    suppliers: Sequence[Supplier], is_running: Mapping[tuple[str, str], bool]
) -> list[Supplier]:
    """Pod labels that name no pod of this cluster at all may be another cluster's, and excuse nothing."""
    if not any(is_running.values()):
        return list(suppliers)
    return [s for s in suppliers if not s.pod or is_running.get((s.namespace, s.pod), True)]
