"""From a measurement to the count that it asks for.

The arithmetic is the HPA's, in the same order, so that rounding agrees too. The one addition is `_toward`.
"""

import math
from collections.abc import Callable, Mapping

from trimtab_core.errors import TrimtabError
from trimtab_core.quantities import MAX_MILLI, parse_milli
from trimtab_scaler.replicas.observation import Reading
from trimtab_scaler.replicas.pod_samples import SortedPods, pod_request, sort_pods
from trimtab_scaler.replicas.proposal import Measured, Proposal, Situation
from trimtab_scaler.resources.fields import MAX_INT32
from trimtab_scaler.resources.metrics import (
    ContainerResourceSource,
    Metric,
    PodsSource,
    ResourceSource,
    TotalTarget,
)


def propose_measured(metric: Metric, reading: Reading, situation: Situation) -> Proposal:
    total_target = metric.total_target
    if total_target is None and situation.observation.replicas == 0:
        return Proposal(metric, reading, state="no pods")
    if not reading.samples:
        return Proposal(metric, reading, error=reading.problem or f"no data ({reading.origin})")
    try:
        if total_target:
            total = min(reading.total, MAX_MILLI)
            replicas, measured = _whole_workload(total, total_target, situation)
            is_active = total > total_target.activation
        else:
            replicas, measured = _per_pod(metric, reading, situation)
            # A pod always uses a little, so only one that is at its target is at work.
            is_active = measured.ratio >= 1 - situation.rules.down.tolerance
    except TrimtabError as error:
        return Proposal(metric, reading, error=f"{error} ({reading.origin})")
    replicas = max(0, min(replicas, MAX_INT32))
    return Proposal(
        metric, reading, replicas, measured, reading.problem or reading.doubt, is_active=is_active
    )


def _toward(ratio: float, count: float, situation: Situation) -> int:
    """A metric above its target never lowers the count, and one below it never raises the count."""
    current = situation.observation.replicas
    if situation.rules.in_band(ratio):
        return current
    return max(current, math.ceil(count)) if ratio > 1 else min(current, math.ceil(count))


def _whole_workload(total: int, goal: TotalTarget, situation: Situation) -> tuple[int, Measured]:
    observation, target = situation.observation, float(goal.milli)
    if goal.is_shared:
        running = observation.status_replicas
        if running == 0 or observation.replicas == 0:  # there is no average to compare with the target
            return math.ceil(total / target), Measured(average=total, ratio=total / target)
        ratio = total / (target * running)
        return _toward(ratio, total / target, situation), Measured(
            average=math.ceil(total / running), ratio=ratio
        )

    ratio = total / target
    if observation.replicas == 0:
        return math.ceil(ratio), Measured(total=total, ratio=ratio)
    if not observation.pods and not situation.rules.in_band(ratio):
        raise TrimtabError("the workload has no pods to multiply by")
    ready = sum(pod.is_ready for pod in observation.pods)
    count = ratio * (situation.settled(ready) if ratio > 1 else ready)
    return _toward(ratio, count, situation), Measured(total=total, ratio=ratio)


def _per_pod(metric: Metric, reading: Reading, situation: Situation) -> tuple[int, Measured]:
    source = metric.source
    assert isinstance(source, ResourceSource | PodsSource)
    resource = source.name if isinstance(source, ResourceSource) else ""
    all_pods = situation.observation.pods
    pods = sort_pods(
        all_pods,
        reading.samples,
        is_cpu=resource == "cpu",
        defaults=situation.rules.defaults,
        now=situation.now,
    )
    if not pods.counted:
        raise TrimtabError("no ready pod has a sample yet")

    if source.target.average_value is not None:
        target = parse_milli(source.target.average_value)
        replicas = _with_stand_ins(pods, lambda values: _mean(values) / target, lambda _: target, situation)
        mean = _mean(pods.counted)
        return replicas, Measured(average=mean, ratio=mean / target, pods=len(pods.counted))

    container = source.container if isinstance(source, ContainerResourceSource) else None
    reference = metric.reference_milli
    requests = {pod.metadata.name: reference or pod_request(pod, resource, container) for pod in all_pods}
    if not any(requests[name] for name in pods.counted):
        raise TrimtabError(f"the pods request no {resource}. Set a request, or use an AverageValue target")
    wanted = source.target.average_utilization or 0

    def percent(values: Mapping[str, int]) -> int:
        return 100 * sum(values.values()) // sum(requests[name] for name in values)

    replicas = _with_stand_ins(
        pods,
        lambda values: percent(values) / wanted,
        lambda name: requests[name] * max(100, wanted) // 100,
        situation,
    )
    used = percent(pods.counted)
    return replicas, Measured(
        average=_mean(pods.counted), percent=used, ratio=used / wanted, pods=len(pods.counted)
    )


def _mean(values: Mapping[str, int]) -> int:
    return sum(values.values()) // len(values)


def _with_stand_ins(
    pods: SortedPods,
    ratio_of: Callable[[Mapping[str, int]], float],
    busy_value: Callable[[str], int],
    situation: Situation,
) -> int:
    """Pods with no usable sample are assumed to be whatever argues against moving."""
    values = pods.counted
    first = ratio_of(values)
    if first > 1:
        values = values | dict.fromkeys(pods.missing + pods.unready, 0)
    elif first < 1:
        values = values | {name: busy_value(name) for name in pods.missing}
    ratio = ratio_of(values)
    if (first - 1) * (ratio - 1) < 0:
        return situation.observation.replicas
    count, settled = ratio * len(values), situation.settled(len(pods.counted))
    if first > 1 and settled < len(pods.counted):
        count = min(count, first * settled)
    return _toward(ratio, count, situation)
