"""What one pod really serves. It is the workload's, so one figure holds for every manifest."""

from collections.abc import Sequence

from trimtab.replaying.options import Options
from trimtab.replaying.subjects import Subject, is_cpu
from trimtab_scaler.replay.figures import number
from trimtab_scaler.replay.restating import STOCK_UTILIZATION, has_capacity_target


def capacity_of(subjects: Sequence[Subject], options: Options) -> tuple[float, list[str]]:
    """In the first one's unit, from whichever knows best, with a note of what was assumed."""
    if options.capacity:
        return options.capacity, []
    first = subjects[0]
    alike = [each for each in subjects if is_cpu(each.metric) == is_cpu(first.metric)]
    if stated := next((each for each in alike if has_capacity_target(each.metric)), None):
        return stated.per_pod, []
    if request := next(filter(None, (each.request for each in alike)), None):
        return request, [
            "A pod is taken to serve up to its CPU request. If it can use more, give --capacity."
        ]
    capacity = first.per_pod / STOCK_UTILIZATION
    return capacity, [
        f"A pod is assumed to serve {number(capacity)}, so that {first.name}'s target is "
        f"{STOCK_UTILIZATION:.0%} of it. Unserved load depends on this: give --capacity."
    ]
