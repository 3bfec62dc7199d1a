"""Which pods' samples count toward a per-pod metric, and what those pods asked for. All as in the HPA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trimtab_core.errors import TrimtabError
from trimtab_core.kube.objects import find_condition
from trimtab_core.kube.pods import Pod
from trimtab_core.quantities import stored_milli
from trimtab_scaler.replicas.observation import Sample
from trimtab_scaler.replicas.rules import Defaults


@dataclass(frozen=True, slots=True)
class SortedPods:
    counted: dict[str, int]
    unready: list[str]
    missing: list[str]


def sort_pods(
    pods: Sequence[Pod], samples: Mapping[str, Sample], *, is_cpu: bool, defaults: Defaults, now: float
) -> SortedPods:
    result = SortedPods({}, [], [])
    for pod in pods:
        name = pod.metadata.name
        if pod.metadata.deletion_timestamp is not None or pod.status.phase == "Failed":
            continue
        if pod.status.phase == "Pending":
            result.unready.append(name)
        elif name not in samples:
            result.missing.append(name)
        elif is_cpu and _is_starting(pod, samples[name], defaults, now):
            result.unready.append(name)
        else:
            result.counted[name] = samples[name].milli
    return result


def _is_starting(pod: Pod, sample: Sample, defaults: Defaults, now: float) -> bool:
    """Start-up burns CPU that says nothing about load."""
    ready = find_condition(pod.status.conditions, "Ready")
    if ready is None or pod.status.start_time is None:
        return True
    started = pod.status.start_time.timestamp()
    changed = ready.last_transition_time.timestamp() if ready.last_transition_time else 0.0
    if now < started + defaults.cpu_initialization_seconds:
        return ready.status == "False" or sample.time < changed + sample.window_seconds
    return ready.status == "False" and changed < started + defaults.initial_readiness_delay_seconds


def pod_request(pod: Pod, resource: str, container: str | None) -> int:
    """What utilisation is a percentage of. Unlike the scheduler's figure, it leaves out start-up."""
    if container is None and resource in pod.spec.resources.requests:
        return stored_milli(pod.spec.resources.requests[resource])
    containers = [c for c in pod.spec.running_containers if container in (None, c.name)]
    if not containers:
        raise TrimtabError(f"pod {pod.metadata.name} has no container named {container}")
    for each in containers:
        if resource not in each.resources.requests:
            raise TrimtabError(
                f"missing request for {resource} in container {each.name} of pod {pod.metadata.name}. "
                "Set one, or use an AverageValue target"
            )
    return sum(stored_milli(each.resources.requests[resource]) for each in containers)
