"""What trimtab did in a run. One in which it did nothing would break no invariant, and prove nothing."""

from collections.abc import Callable

from soak.judging.changes import changes
from soak.record import Record, Write


def activity(record: Record, start: float, end: float) -> dict[str, int]:
    steps = [c.after - c.before for c in changes(record.counts) if start <= c.time <= end and c.member]

    def writes(wanted: Callable[[Write], bool]) -> int:
        return sum(w.took_effect and start <= w.time <= end and wanted(w) for w in record.writes)

    drainers = record.members_of("nodes")
    holders: dict[str, str] = {}
    failovers = 0
    for renewal in record.renewals:
        if renewal.holder:
            last, holders[renewal.role] = holders.get(renewal.role, renewal.holder), renewal.holder
            failovers += last != renewal.holder and start <= renewal.time <= end
    return {
        "scale-ups": sum(step > 0 for step in steps),
        "scale-downs": sum(step < 0 for step in steps),
        "launches": writes(lambda w: w.verb == "grow"),
        "drain evictions": writes(lambda w: w.resource == "pods/eviction" and w.member in drainers),
        "machines ended": sum(start <= ending.time <= end for ending in record.endings),
        "resizes": writes(lambda w: w.resource == "pods/resize"),
        "failovers": failovers,
        "metrics requests": sum(
            p.role == "adapter" and not p.failure and start <= p.asked <= end for p in record.probes
        ),
        "namespaces deleted": sum(start <= time <= end for time in record.deleted_namespaces),
    }
