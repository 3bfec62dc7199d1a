"""What one pass knows about a workload. These are made for every pass, so they are structs, which are
cheap."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from trimtab_core.kube.pods import Pod
from trimtab_scaler.forecast.advice import Advice
from trimtab_scaler.resources.fields import MAX_INT32
from trimtab_scaler.resources.pause import Pause

UNCHECKED = "staleness cannot be checked: "
"""Begins a reading's note."""


class Sample(NamedTuple):
    milli: int
    time: float = 0.0
    window_seconds: float = 0.0


class Evidence(NamedTuple):
    """How to find the raw series behind a reading."""

    query: Callable[[], str]
    server: str | None = None
    pod_label: str = "pod"
    was_empty: bool = False
    """The reading is what no series at all is taken to mean."""


class Reading(msgspec.Struct, frozen=True):
    """One metric's samples: by pod name for a per-pod metric, and under any keys otherwise.

    A problem with no samples is a failure. With samples it means that they are partial: they may raise the
    count, but not lower it.
    """

    samples: Mapping[str, Sample] = {}
    problem: str = ""
    origin: object = ""
    """Prints as the query or the request that was made."""
    note: str = ""
    evidence: Evidence | None = None
    doubt: str = ""
    """Why the raw series behind the samples cannot be trusted. It forbids shrinking, as a problem does."""
    arrears_seconds: float = 0.0
    """For this long it may have been reading low, for a cause that is not yet known to be a fault."""

    @property
    def total(self) -> int:
        return sum([sample.milli for sample in self.samples.values()])

    @property
    def count(self) -> int | None:
        """The total as a number of replicas."""
        return min(self.total // 1000, MAX_INT32) if self.samples else None


def counted(count: int, origin: object, note: str = "") -> Reading:
    return Reading({"": Sample(count * 1000)}, "", origin, note)


class Surge(NamedTuple):
    """The floor that a drain asks for, or why none can be seen."""

    replicas: int = 0
    node: str = ""
    problem: str = ""


class Observation(msgspec.Struct, frozen=True):
    replicas: int
    """The scale's `spec.replicas`."""
    status_replicas: int
    pods: Sequence[Pod] = ()
    readings: Sequence[Reading] = ()
    """One for each metric, in order."""
    selector_problem: str = ""
    strangers: Sequence[str] = ()
    """Who else has pods that match the selector. Those pods are not in `pods`."""
    cap: Reading | None = None
    """From `maxReplicasFrom`."""
    pause: Pause | None = None
    in_charge: bool = True
    """False in Observe mode, or while another controller has the workload."""
    surge: Surge | None = None
    advice: Sequence[Advice | None] = ()
    """One for each metric, in order, or none at all."""
    advice_pending: bool = False
    """History is still loading, as after a restart."""
    expected: Sequence[tuple[float, int]] = ()
    """The times and counts that the last pass expected, even another leader's."""
    advice_problem: str = ""
    """Why advice cannot be had."""
    startup_seconds: float | None = None
    """The start-up time in the learners' goals, for status."""
