"""Invariant 2: counts stay within their bounds and rate limits, whoever leads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from soak.judging.changes import Change, changes
from soak.record import Finding, Record

RULE = "invariant 2"


def judge(record: Record) -> Iterator[Finding]:
    earlier: dict[str, list[Change]] = defaultdict(list)
    for change in changes(record.counts):
        if workload := record.workloads.get(change.workload):
            if not workload.least <= change.after <= workload.most:
                yield Finding(change.time, RULE, f"{change}, outside {workload.least} to {workload.most}")
            yield from _judge_rate(record, change, earlier[change.uid])
            earlier[change.uid].append(change)
    for size in record.group_sizes:
        if size.value > (most := record.max_sizes[size.subject]):
            evidence = f"the group {size.subject} has {size.value:g} machines, and its maxSize is {most}"
            yield Finding(size.time, RULE, evidence)
    for request in record.requests:
        if request.value > (most := record.sized[request.subject].most):
            evidence = f"a pod of {request.subject} was resized to {request.value:g}m, past {most}m"
            yield Finding(request.time, RULE, evidence)


def _step(change: Change) -> int:
    """Restoring trimtab's own last count is no step."""
    if change.after > change.before:
        return max(0, change.after - max(change.before, change.own))
    return change.after - change.before


def _judge_rate(record: Record, change: Change, earlier: Sequence[Change]) -> Iterator[Finding]:
    """As for an HPA, a limit is on the net change since its period began."""
    workload, step = record.workloads[change.workload], _step(change)
    limit = workload.up if step > 0 else workload.down
    if not step or not limit:
        return
    # A new Autoscaler has no past to be held to.
    births = (b.time for b in record.births if b.subject == change.workload)
    born = max((time for time in births if time <= change.time + record.slack), default=0.0)
    opened = change.time - limit.seconds
    could_open = record.earliest(change.time, change.member) - limit.seconds
    candidates = [other for other in earlier if other.time > could_open]
    certain = [o for o in candidates if o.time > born and record.earliest(o.time, o.member) > opened]
    # It is not known just when each was decided, so each possible start of the period is tried.
    starts = range(len(candidates) - len(certain) + 1)
    nets = [step + sum(map(_step, candidates[start:])) for start in starts]
    moved = min(net if step > 0 else -net for net in nets)
    if moved > limit.pods:
        others = "".join(f"; {change.time - other.time:.1f} s earlier, {other}" for other in certain)
        evidence = f"{change}: {moved} pods, past its limit of {limit.pods} in {limit.seconds} s{others}"
        yield Finding(change.time, RULE, evidence)
