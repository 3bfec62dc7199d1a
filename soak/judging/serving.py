"""Invariant 5: the metrics APIs answer through a rolling restart, and block no namespace's deletion."""

from collections.abc import Iterator
from itertools import combinations

from soak.record import Blockage, Effect, Fault, Finding, Record

RULE = "invariant 5"
RECOVERY_SECONDS = 10.0
BLOCKED_SECONDS = 20.0
"""The namespace controller is prompted every 5 seconds, and waits 5 more before it tries."""


def judge(record: Record) -> Iterator[Finding]:
    for probe in record.probes:
        if probe.role == "adapter" and probe.failure and not probe.is_dataless:
            faults = list(record.faults_in(probe.asked - RECOVERY_SECONDS, probe.answered))
            is_rolling = any(f.effect & Effect.ROLLS and f.ended + record.slack > probe.asked for f in faults)
            if is_rolling and not any(_can_fail_requests(record, fault) for fault in faults):
                yield Finding(probe.asked, RULE, f"a request failed in a rolling restart: {probe.failure}")
    for blockage in record.blockages:
        if (seconds := _longest_without_excuse(record, blockage)) > BLOCKED_SECONDS:
            evidence = f"{blockage.namespace} was not deleted for {seconds:.0f} s: {blockage.message}"
            yield Finding(blockage.started, RULE, evidence)


def _can_fail_requests(record: Record, fault: Fault) -> bool:
    return not fault.effect & Effect.ROLLS and fault.touches(*record.members_of("adapter"))


def _longest_without_excuse(record: Record, blockage: Blockage) -> float:
    """The excuse is that both adapters were cut off at once, or that the API server did not look."""
    adapters = record.members_of("adapter")
    faults = record.faults_in(blockage.started - RECOVERY_SECONDS, blockage.ended)
    outages = [fault for fault in faults if fault.has(Effect.CUTS_OFF | Effect.ROLLS, *adapters)]
    of_both = [(f, f) for f in outages if f.effect & Effect.CUTS_OFF and len(f.members) != 1]
    of_each = [(a, b) for a, b in combinations(outages, 2) if a.members != b.members]
    lapses = [(f, f) for f in record.lapses if f.started <= blockage.ended]
    excuses = sorted(
        (max(a.started, b.started), min(a.ended, b.ended) + RECOVERY_SECONDS)
        for a, b in of_both + of_each + lapses
    )
    longest, since = 0.0, blockage.started
    for start, end in excuses:
        if start <= end:
            longest, since = max(longest, start - since), max(since, end)
    return max(longest, blockage.ended - since)
