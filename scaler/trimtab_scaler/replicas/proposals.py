"""From one metric's reading to the count that it asks for.

The arithmetic is the HPA's, in the same order, so that rounding agrees too. The one addition is `_toward`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from trimtab_core.errors import TrimtabError
from trimtab_core.quantities import MAX_MILLI, parse_milli
from trimtab_scaler.replicas.observation import Observation, Reading
from trimtab_scaler.replicas.pod_samples import SortedPods, pod_request, sort_pods
from trimtab_scaler.replicas.rules import Rules
from trimtab_scaler.resources.fields import MAX_INT32
from trimtab_scaler.resources.metrics import (
    ContainerResourceSource,
    ExternalSource,
    Metric,
    ObjectSource,
    PodsSource,
    ResourceSource,
)


@dataclass(frozen=True, slots=True)
class Measured:
    """A metric's present value, in whichever forms its target has. Amounts are in thousandths."""

    total: int | None = None
    average: int | None = None
    percent: int | None = None


@dataclass(frozen=True, slots=True)
class Proposal:
    """A floor for the count, a failure, or both when the data was partial."""

    metric: Metric
    replicas: int | None = None
    measured: Measured | None = None
    error: str = ""


@dataclass(frozen=True, slots=True)
class Situation:
    observation: Observation
    rules: Rules
    just_added: int
    """Replicas added too recently for the metrics to show them."""
    now: float

    def settled(self, pods: int) -> int:
        """How many of these pods a ratio above 1 may be multiplied by."""
        return min(pods, self.observation.replicas - self.just_added) if self.just_added else pods


def propose(metric: Metric, reading: Reading, situation: Situation) -> Proposal:
    if not reading.samples:
        return Proposal(metric, error=reading.problem or f"no data ({reading.origin})")
    source = metric.source
    try:
        if isinstance(source, ResourceSource | PodsSource):
            replicas, measured = _per_pod(source, reading, situation)
        else:
            replicas, measured = _whole_workload(source, reading, situation)
    except TrimtabError as error:
        return Proposal(metric, error=f"{error} ({reading.origin})")
    return Proposal(metric, max(0, min(replicas, MAX_INT32)), measured, reading.problem)


def is_per_replica(source: ObjectSource | ExternalSource) -> bool:
    """The HPA goes by the type for an Object metric, and by the field that is set for an External one."""
    if isinstance(source, ObjectSource):
        return source.target.type == "AverageValue"
    return source.target.average_value is not None


def _toward(ratio: float, count: float, situation: Situation) -> int:
    """A metric above its target never lowers the count, and one below it never raises the count."""
    current = situation.observation.replicas
    if situation.rules.in_band(ratio):
        return current
    return max(current, math.ceil(count)) if ratio > 1 else min(current, math.ceil(count))


def _whole_workload(
    source: ObjectSource | ExternalSource, reading: Reading, situation: Situation
) -> tuple[int, Measured]:
    observation = situation.observation
    total = min(sum(sample.milli for sample in reading.samples.values()), MAX_MILLI)
    if is_per_replica(source):
        target, running = float(parse_milli(source.target.average_value or 0)), observation.status_replicas
        if running == 0:  # there is no average to compare with the target
            return math.ceil(total / target), Measured(average=total)
        replicas = _toward(total / (target * running), total / target, situation)
        return replicas, Measured(average=math.ceil(total / running))

    ratio = float(total) / float(parse_milli(source.target.value or 0))
    if not observation.pods and not situation.rules.in_band(ratio):
        raise TrimtabError("the workload has no pods to multiply by")
    ready = sum(pod.is_ready for pod in observation.pods)
    count = ratio * (situation.settled(ready) if ratio > 1 else ready)
    return _toward(ratio, count, situation), Measured(total=total)


def _per_pod(
    source: ResourceSource | PodsSource, reading: Reading, situation: Situation
) -> tuple[int, Measured]:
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
        return replicas, Measured(average=_mean(pods.counted))

    container = source.container if isinstance(source, ContainerResourceSource) else None
    requests = {pod.metadata.name: pod_request(pod, resource, container) for pod in all_pods}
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
    return replicas, Measured(average=_mean(pods.counted), percent=percent(pods.counted))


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
