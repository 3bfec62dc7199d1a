"""What a replay found. Every output is made from this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Score:
    pod_hours: float
    unserved: float
    """Load above ready capacity, over all load."""
    changes_a_day: float


@dataclass(frozen=True, slots=True)
class Run:
    name: str
    replicas: NDArray[np.int32]
    """At each step: the pods that are paid for."""
    ready: NDArray[np.int32]
    score: Score
    notes: Sequence[str] = ()
    """Sentences: what was chosen, and what was left out."""


@dataclass(frozen=True, slots=True)
class PlainHpa:
    target: float
    """For one pod, in the load's unit."""
    window_seconds: int
    min_replicas: int
    score: Score


@dataclass(frozen=True, slots=True)
class Replay:
    source: str
    """The file or the query, and whether it is the generated sample."""
    metric: str
    start: float
    period_seconds: float
    startup_seconds: float
    load: NDArray[np.float64]
    """At each step, in the metric's unit. NaN is a gap."""
    capacity: float
    """What one ready pod serves, in that unit."""
    scored_from: int
    """The steps before this one are history."""
    objective: float
    """The unserved load at which the best plain HPA is sought."""
    runs: Sequence[Run]
    """Each manifest, and then the stock HPA."""
    frontier: Sequence[PlainHpa]
    """The plain-HPA settings that no others beat on both cost and unserved load, cheapest first."""
    suggested: PlainHpa | None
    """The cheapest of those that meets the objective."""
    notes: Sequence[str] = ()
    request: float | None = None
    """If the first manifest's target is a utilisation: the load of a pod at 100%."""
