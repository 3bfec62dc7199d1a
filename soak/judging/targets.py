"""The targets: how soon a new leader and normal service come, and whether memory is flat."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from soak.judging.serving import RECOVERY_SECONDS
from soak.record import Effect, Loss, Probe, Reading, Record

CRASH_SECONDS = 20.0
STOP_SECONDS = 2.0
GROWTH_MIB = 2.0
_START_UP_SECONDS = 10.0
"""How long after its own fault a standby may be unable to lead."""


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    limit: float
    unit: str
    readings: list[Reading]


def targets(record: Record, end: float) -> list[Target]:
    """`end` is when the observing stopped."""
    crashes = [loss for loss in record.losses if loss.is_crash]
    stops = [loss for loss in record.losses if not loss.is_crash]
    return [
        Target("new leader after a crash", CRASH_SECONDS, "s", list(failovers(record, crashes, end))),
        Target("new leader after a clean stop", STOP_SECONDS, "s", list(failovers(record, stops, end))),
        Target("normal service after a fault", RECOVERY_SECONDS, "s", list(recoveries(record, end))),
        Target("memory growth under pod churn", GROWTH_MIB, "MiB", list(growth(record))),
    ]


def failovers(record: Record, losses: Iterable[Loss], end: float) -> Iterator[Reading]:
    """From the signal to a successor's write of the Lease, where no other fault was in the way."""
    for loss in losses:
        if handover := _handover(record, loss):
            role, taken = handover[0], min(handover[1], end)
            peers = record.members_of(role)
            in_the_way = [
                fault
                for fault in record.faults_in(loss.time - _START_UP_SECONDS, taken)
                if fault.has(Effect.CUTS_OFF | Effect.ROLLS, *peers)
            ]
            if len(in_the_way) <= 1:  # one is the cause
                yield Reading(loss.time, role, taken - loss.time)


def _handover(record: Record, loss: Loss) -> tuple[str, float] | None:
    """If the member was leading: its role, and when another took the Lease."""
    own = [renewal for renewal in record.renewals if renewal.role in record.roles[loss.member]]
    last = next((renewal for renewal in reversed(own) if renewal.time <= loss.time), None)
    if not last or not last.holder or last.member != loss.member:
        return None
    successors = (r.time for r in own if r.time > loss.time and r.member != loss.member)
    return last.role, next(successors, math.inf)


def recoveries(record: Record, end: float) -> Iterator[Reading]:
    """From the start of each calm until a role's probes pass, and go on passing."""
    roles = sorted({probe.role for probe in record.probes})
    for start, stop in _calms(record, end):
        for role in roles:
            since = max([start, *_takeovers(record, role, start)])
            probes = [p for p in record.probes if p.role == role and since < p.answered < stop]
            if (back := _back_for_good(probes, since, stop)) < stop or stop - since > RECOVERY_SECONDS:
                yield Reading(since, role, back - since)


def _back_for_good(probes: Sequence[Probe], since: float, stop: float) -> float:
    """A silence longer than the target is as bad as a failure."""
    back, heard = stop, since
    for probe in probes:
        if probe.failure:
            back = stop
        elif back == stop or probe.answered - heard > RECOVERY_SECONDS:
            back = probe.answered
        heard = probe.answered
    return back if stop - heard <= RECOVERY_SECONDS else stop


def _takeovers(record: Record, role: str, calm: float) -> Iterator[float]:
    """A role whose leader was lost has the time that its own target allows to get another."""
    for loss in record.losses:
        is_recent = loss.is_crash and calm - CRASH_SECONDS <= loss.time <= calm
        if is_recent and (handover := _handover(record, loss)) and handover[0] == role:
            yield min(handover[1], calm + CRASH_SECONDS)


def _calms(record: Record, end: float) -> Iterator[tuple[float, float]]:
    """The stretches after a fault that have none, and are long enough to miss the target in."""
    ended = None
    for start, stop in [*sorted((fault.started, fault.ended) for fault in record.faults), (end, end)]:
        if ended is not None:
            # What follows a hiccup of the machine says nothing of trimtab.
            hiccups = (hiccup.started for hiccup in record.hiccups if hiccup.overlaps(ended, start))
            if (quiet_until := min(hiccups, default=start)) - ended > RECOVERY_SECONDS:
                yield ended, quiet_until
        ended = max(ended or stop, stop)


def growth(record: Record) -> Iterator[Reading]:
    """From the second quarter of the closing stretch to the last. The first is for warming up."""
    for member in record.roles:
        samples = [sample for sample in record.memory if sample.subject == member]
        if quarter := len(samples) // 4:
            early, late = samples[quarter : 2 * quarter], samples[-quarter:]
            grown = statistics.median(s.value for s in late) - statistics.median(s.value for s in early)
            yield Reading(samples[-1].time, member, grown)
