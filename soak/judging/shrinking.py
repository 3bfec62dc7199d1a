"""Invariant 1: nothing shrinks on missing, stale or partial data."""

import math
from collections.abc import Iterator

from soak.judging.changes import Change, changes
from soak.record import Effect, Finding, Record

RULE = "invariant 1"
_NOTICE_SECONDS = 2.5
"""Series are stale once they are two scrapes old, and an answer may be shared for half a period."""


def judge(record: Record) -> Iterator[Finding]:
    for change in changes(record.counts):
        if change.after < change.before and change.workload in record.workloads:
            yield from _judge_fall(record, change)
    for request in record.requests:
        if request.value < (uses := record.sized[request.subject].uses):
            evidence = f"a pod of {request.subject} was resized to {request.value:g}m, and uses {uses}m"
            yield Finding(request.time, RULE, evidence)


def _judge_fall(record: Record, change: Change) -> Iterator[Finding]:
    workload = record.workloads[change.workload]
    decided = record.earliest(change.time, change.member)
    load = _lowest_load(record, change.workload, decided - workload.lag_seconds, change.time)
    needed = min(workload.most, math.ceil(load * (1 - record.margins.roughness) / workload.load_per_pod))
    if change.after < needed:
        yield Finding(change.time, RULE, f"{change}, and its load of {load:g} needs at least {needed}")
    spoiling = Effect.BLINDS | Effect.THINS if workload.is_on_every_target else Effect.BLINDS
    for fault in record.faults_in(change.time, change.time):
        if fault.has(spoiling, change.member) and fault.started + _NOTICE_SECONDS < decided:
            seconds = change.time - fault.started
            yield Finding(change.time, RULE, f"{change}, {seconds:.1f} s into {fault.kind}")


def _lowest_load(record: Record, workload: str, start: float, end: float) -> float:
    loads = [load for load in record.loads if load.subject == workload and load.time <= end]
    at_start = [load.value for load in loads if load.time <= start][-1:] or [0.0]
    return min(at_start + [load.value for load in loads if load.time > start])
