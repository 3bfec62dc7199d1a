"""How long a workload's pods take from their creation to being ready."""

import math
import statistics
from collections.abc import Iterable

from trimtab_core.kube.objects import Slim, find_condition
from trimtab_core.kube.pods import Pod, PodStatus

DEFAULT_SECONDS = 120
_RECENT_PODS = 20
_QUANTILE = 0.9
_STEP_SECONDS = 15
_WORTH_A_CHANGE = 0.25
# A pod keeps only the last change of its readiness. One that came this late was most likely not the first.
_LONGEST_SECONDS = 1800
_MOST_MEDIANS = 3
_NEW_NODE_SECONDS = 300


class _ContainerStatus(Slim, frozen=True):
    restart_count: int = 0


class _StatusWithRestarts(PodStatus, frozen=True):
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()


class PodWithRestarts(Pod, frozen=True):
    status: _StatusWithRestarts = _StatusWithRestarts()

    @property
    def has_restarted(self) -> bool:
        return any(
            container.restart_count
            for container in (*self.status.container_statuses, *self.status.init_container_statuses)
        )


class Startup:
    """One workload's estimate. It moves seldom, since each change has its learners choose again."""

    def __init__(self, remembered: float | None = None) -> None:
        self._estimate = remembered
        self._recent: dict[tuple[float, str], float] = {}
        """By creation time and UID. It outlasts the pods."""

    @property
    def seconds(self) -> float:
        return DEFAULT_SECONDS if self._estimate is None else self._estimate

    def see(self, pods: Iterable[PodWithRestarts]) -> None:
        for pod in pods:
            if (seconds := _time_to_ready(pod)) is not None:
                # The first sight stands, so that a later flap changes nothing.
                self._recent.setdefault((pod.metadata.created_at, pod.metadata.uid), seconds)
        if not self._recent:
            return
        self._recent = dict(sorted(self._recent.items())[-_RECENT_PODS:])
        measured = _high_quantile(sorted(self._recent.values()))
        if self._estimate is None or abs(measured - self._estimate) > max(
            _STEP_SECONDS, _WORTH_A_CHANGE * self._estimate
        ):
            self._estimate = max(1, math.ceil(measured / _STEP_SECONDS)) * _STEP_SECONDS


def ready_since(pod: Pod) -> float:
    ready = find_condition(pod.status.conditions, "Ready")
    return ready.last_transition_time.timestamp() if ready and ready.last_transition_time else 0.0


def _time_to_ready(pod: PodWithRestarts) -> float | None:
    ready = find_condition(pod.status.conditions, "Ready")
    if not (ready and ready.last_transition_time and pod.is_ready) or pod.has_restarted:
        return None
    seconds = max(0.0, ready.last_transition_time.timestamp() - pod.metadata.created_at)
    return seconds if seconds <= _LONGEST_SECONDS else None


def _high_quantile(ascending: list[float]) -> float:
    usual = statistics.median_low(ascending)
    credible = [each for each in ascending if each <= max(_MOST_MEDIANS * usual, usual + _NEW_NODE_SECONDS)]
    return credible[math.ceil(_QUANTILE * len(credible)) - 1]
