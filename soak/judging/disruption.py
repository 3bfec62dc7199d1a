"""Invariant 4: no budget is broken, no busy machine ends, and nothing is left behind."""

import math
from collections import defaultdict
from collections.abc import Iterator

from soak.record import Finding, Record, Tenancy

RULE = "invariant 4"


def judge(record: Record) -> Iterator[Finding]:
    yield from _budgets(record)
    yield from _busy_machines(record)
    for write in record.writes:
        if write.resource == "pods" and write.verb.startswith("delete"):
            yield Finding(write.time, RULE, f"{write.member} deleted the pod {write.name}, past any budget")
    yield from record.leftovers


def _budgets(record: Record) -> Iterator[Finding]:
    """Only workloads of a fixed size have budgets, so a fall in their ready pods is a disruption."""
    last: dict[str, float] = {}
    for ready in record.ready:
        before, last[ready.subject] = last.get(ready.subject, 0), ready.value
        if ready.value < min(before, least := record.budgets[ready.subject]):
            evidence = f"{ready.subject} fell to {ready.value:g} ready pods, and its budget keeps {least}"
            yield Finding(ready.time, RULE, evidence)


def _busy_machines(record: Record) -> Iterator[Finding]:
    tenancies: dict[str, list[Tenancy]] = defaultdict(list)
    for tenancy in record.tenancies:
        tenancies[tenancy.node].append(tenancy)
    for ending in record.endings:
        # The watch may bring a pod's end late. One that really was there outlives its machine by far.
        busy = [
            tenancy.pod
            for tenancy in tenancies[ending.machine]
            if tenancy.started <= ending.time + record.slack
            and (math.isinf(tenancy.ended) or record.earliest(tenancy.ended) > ending.time)
        ]
        if busy:
            evidence = f"{ending.member} ended the machine {ending.machine}, which ran {', '.join(busy)}"
            yield Finding(ending.time, RULE, evidence)
