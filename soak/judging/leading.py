"""Invariant 3: only a leader starts a write, and no write can overwrite a successor's."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from soak.record import Finding, Record, Renewal, Write

RULE = "invariant 3"
_LEADERLESS = {"leases", "apiservices", "mutatingwebhookconfigurations", "secrets"}
"""Every replica may write these."""


def judge(record: Record) -> Iterator[Finding]:
    yield from _two_leaders(record)
    for write in record.writes:
        if not write.is_guarded and _needs_guard(write):
            lacks = "idempotency token" if write.resource == "cloud" else "resourceVersion or UID"
            yield Finding(write.time, RULE, f"{_describe(write)} with no {lacks}")
    excused = set()
    for write, deadline in late_writes(record):
        # One write to an object can be under way. A second was started after the first was answered.
        key = write.member, deadline, write.resource, write.name
        if record.earliest(write.time, write.member) <= deadline and key not in excused:
            excused.add(key)
        elif math.isinf(deadline):
            yield Finding(write.time, RULE, f"{_describe(write)}, and has never led")
        else:
            yield Finding(
                write.time, RULE, f"{_describe(write)} {write.time - deadline:.1f} s after its lead"
            )


def late_writes(record: Record) -> Iterator[tuple[Write, float]]:
    """Each write that arrived after its member's lead had ended, and when that was."""
    renewals: dict[str, list[Renewal]] = defaultdict(list)
    for renewal in record.renewals:
        renewals[renewal.member].append(renewal)
    for write in record.writes:
        own = renewals[write.member]
        known = bisect_right(own, write.time, key=lambda renewal: renewal.time)
        deadline = _deadline(own[known - 1]) if known else -math.inf
        if write.time > deadline and write.resource not in _LEADERLESS:
            yield write, deadline


def _deadline(renewal: Renewal) -> float:
    return renewal.time + (renewal.seconds * 2 / 3 if renewal.holder else 0)


def _two_leaders(record: Record) -> Iterator[Finding]:
    latest: dict[str, Renewal] = {}
    for renewal in record.renewals:
        last, latest[renewal.role] = latest.get(renewal.role), renewal
        if last and last.member != renewal.member and (early := _deadline(last) - renewal.time) > 0:
            evidence = f"{renewal.member} took the Lease {early:.1f} s before {last.member}'s deadline"
            yield Finding(renewal.time, RULE, evidence)


def _needs_guard(write: Write) -> bool:
    if write.resource == "cloud":  # a machine is deleted by name
        return write.verb == "grow"
    # A creation overwrites nothing, and an event is only ever patched by the process that made it.
    return write.resource != "events" and (write.verb != "create" or write.resource == "pods/eviction")


def _describe(write: Write) -> str:
    return f"{write.member} sent {write.verb} {write.resource} {write.name}".rstrip()
