"""Whether the raw series behind a falling metric can be trusted.

When ingestion stops or a target is lost, a `rate()` sinks smoothly under fresh timestamps, and looks just
like falling load. Only the raw series, and their targets' `up`, tell the two apart.
"""

import statistics
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

Points = Sequence[tuple[float, float]]
Target = tuple[str, str]
"""`job` and `instance`."""

RECALL_SECONDS = 3600
"""How far back Prometheus is asked for series that have ended."""
LEAST_SCRAPES = 3
"""With fewer, a gap cannot be told from the interval."""

_LATE_INTERVALS = 2
_SLACK_SECONDS = 0.5
_EXTRAPOLATED_INTERVALS = 1.1  # past this, rate() counts the rest of its window as no increase
_DISCOVERY_SECONDS = 5
_OVERLAP_SECONDS = 300


class Supplier(NamedTuple):
    """A target, and a pod that it has reported on."""

    target: Target
    namespace: str
    pod: str
    age: float | None
    """Of its newest sample. None if it has no current series."""
    ready_for: float | None = None
    """0 if the pod is not ready, and None if it is no living pod of this cluster."""
    is_of_node: bool = False


@dataclass(frozen=True)
class Scrapes:
    points: Points
    """Recent samples of `up`."""
    age: float
    """Of the newest."""
    is_dropped: bool = False
    """By service discovery."""

    @cached_property
    def interval(self) -> float:
        """The usual one, unless it has just been shortened."""
        steps = [b[0] - a[0] for a, b in pairwise(self.points)] or [0.0]
        return min(statistics.median_low(steps), statistics.median_low(steps[-3:]))

    @property
    def patience(self) -> float:
        return _LATE_INTERVALS * self.interval + _SLACK_SECONDS

    @property
    def first_sight_seconds(self) -> float:
        """How long a pod can be ready before it is scraped."""
        return self.patience + _DISCOVERY_SECONDS

    def ago(self, time: float) -> float:
        return self.points[-1][0] - time + self.age


class Fault(NamedTuple):
    text: str
    """It holds no figures, so that it is the same each pass."""
    is_start_up: bool = False
    """The samples that are lacking are from before the pod had any work."""


def judge(supplier: Supplier, scrapes: Scrapes, window_seconds: float, lag_seconds: float) -> Fault | None:
    """`lag_seconds` is how much older the reading is than `scrapes`."""
    name, points = "/".join(supplier.target), scrapes.points
    if scrapes.is_dropped:
        is_lost = _is_lost(supplier, scrapes.age)
        return Fault(f"the target {name} has gone from service discovery") if is_lost else None
    if points and points[-1][1] == 0:
        return Fault(f"the target {name} is down")

    def since(seconds: float, text: str) -> Fault:
        is_new = supplier.ready_for is not None and supplier.ready_for < seconds + scrapes.first_sight_seconds
        return Fault(f"the target {name} {text}", is_new)

    known_for = scrapes.ago(points[0][0]) if points else 0.0
    if len(points) < LEAST_SCRAPES:
        return since(known_for, "has only just been scraped")
    patience = scrapes.patience
    if max(scrapes.age, supplier.age or 0) > patience:
        return Fault(f"the series from {name} are older than two scrape intervals")
    for after, before in pairwise(reversed(points)):
        if (back_for := scrapes.ago(after[0])) >= max(window_seconds, patience) + lag_seconds:
            return None
        if before[1] == 0 or after[0] - before[0] > patience:
            fault = since(back_for, "has been back for less than one rate window")
            return fault._replace(is_start_up=fault.is_start_up and not _was_up(points, before[0]))
    if known_for + scrapes.interval < min(window_seconds, RECALL_SECONDS) + lag_seconds:
        return since(known_for, "has been scraped for less than one rate window")
    return None


def _was_up(points: Points, until: float) -> bool:
    return any(value for time, value in points if time <= until)


def _is_lost(supplier: Supplier, gone_for: float) -> bool:
    """Pods and nodes take their targets with them. Of any other, nothing says that it was meant to go."""
    if supplier.pod:
        return (supplier.ready_for or 0) > gone_for
    return not supplier.is_of_node and gone_for < RECALL_SECONDS


def arrears(supplier: Supplier, scrapes: Scrapes) -> float:
    """For how long a rate may have been sinking, on a scrape that is late but not yet a fault."""
    age = supplier.age or 0
    return age if not scrapes.is_dropped and age > _EXTRAPOLATED_INTERVALS * scrapes.interval else 0.0


def without_deleted(suppliers: Sequence[Supplier]) -> list[Supplier]:
    """Pod labels that name no pod of this cluster at all may be another cluster's, and excuse nothing."""
    if all(supplier.ready_for is None for supplier in suppliers):
        return list(suppliers)
    return [s for s in suppliers if not (s.pod and s.namespace) or s.ready_for is not None]


def without_replaced(suppliers: Sequence[Supplier], scrapes: Mapping[Target, Scrapes]) -> list[Supplier]:
    """A dropped target is no loss if another now reports on its pod, or has taken its place in the job."""
    dropped = {target for target, each in scrapes.items() if each.is_dropped}
    reported = {
        (s.namespace, s.pod) for s in suppliers if s.pod and s.age is not None and s.target not in dropped
    }
    replaced = _replaced(
        {s.target: scrapes[s.target] for s in suppliers if not s.pod and s.target in scrapes}
    )
    return [
        s
        for s in suppliers
        if s.target not in dropped
        or not ((s.namespace, s.pod) in reported if s.pod else s.target in replaced)
    ]


def _replaced(scrapes: Mapping[Target, Scrapes]) -> set[Target]:
    """Each newcomer stands for one that went at about the time when it came, or earlier."""
    seen = {target: each for target, each in scrapes.items() if each.points}
    arrivals: dict[str, list[float]] = defaultdict(list)
    for (job, _), each in seen.items():
        insort(arrivals[job], each.points[0][0])
    replaced = set()
    for ended, target in sorted((e.points[-1][0], target) for target, e in seen.items() if e.is_dropped):
        after = max(ended - _OVERLAP_SECONDS, seen[target].points[0][0] + seen[target].first_sight_seconds)
        of_its_job = arrivals[target[0]]
        if (heir := bisect_right(of_its_job, after)) < len(of_its_job):
            del of_its_job[heir]
            replaced.add(target)
    return replaced
