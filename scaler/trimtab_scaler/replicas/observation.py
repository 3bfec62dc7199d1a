"""What one pass knows about a workload."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from trimtab_core.kube.pods import Pod


class Sample(NamedTuple):
    milli: int
    time: float = 0.0
    window_seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class Reading:
    """One metric's samples: by pod name for a per-pod metric, and under any keys otherwise.

    A problem with no samples is a failure. With samples it means that they are partial: they may raise the
    count, but not lower it.
    """

    samples: Mapping[str, Sample] = field(default_factory=dict)
    problem: str = ""
    origin: object = ""
    """Prints as the query or the request that was made."""


@dataclass(frozen=True, slots=True)
class Observation:
    replicas: int
    """The scale's `spec.replicas`."""
    status_replicas: int
    pods: Sequence[Pod] = ()
    readings: Sequence[Reading] = ()
    """One for each metric, in order."""
    selector_problem: str = ""
    strangers: Sequence[str] = ()
    """Who else has pods that match the selector. Those pods are not in `pods`."""
