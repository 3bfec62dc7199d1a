"""New minutes of demand from the readings that passes take anyway, so that they need no query."""

import math
from array import array
from collections.abc import Sequence, Set

from trimtab_core.kube.pods import Pod
from trimtab_scaler.forecast.advice import STEP_SECONDS
from trimtab_scaler.replicas.observation import Reading
from trimtab_scaler.replicas.startup import ready_since

_NEAR_SECONDS = 15
_KEPT = 30
_FIRST_SCRAPE_SECONDS = 60


class Minutes:
    """A reading stands for a whole minute if it is near it, and is what the history would say of it."""

    def __init__(self, *, is_per_pod: bool, window_seconds: float) -> None:
        self._is_per_pod = is_per_pod
        self._window_seconds = window_seconds
        self._nearest: dict[int, tuple[float, float]] = {}
        """How far off the reading was, and its total."""
        self._pods: Set[str] = frozenset()
        self._settled_at = 0.0

    def offer(self, reading: Reading, pods: Sequence[Pod], now: float) -> None:
        if self._is_per_pod and reading.samples:
            if not self._pods <= reading.samples.keys():
                # For one window, the history still counts the work of a pod that has gone.
                self._settled_at = now + self._window_seconds
            self._pods = reading.samples.keys()
        minute = round(now / STEP_SECONDS) * STEP_SECONDS
        distance = abs(now - minute)
        if distance > self._nearest.get(minute, (_NEAR_SECONDS,))[0]:
            return
        if reading.problem or reading.doubt or not reading.samples or self._lacks_a_pod(reading, pods, now):
            self._nearest[minute] = distance, math.nan
        elif reading.evidence and now >= self._settled_at:  # without, it came from another metrics server
            self._nearest[minute] = distance, reading.total / 1000
        if len(self._nearest) > _KEPT:
            del self._nearest[next(iter(self._nearest))]

    def first_unread(self, start: int, end: int) -> int | None:
        minutes = range(start, end + 1, STEP_SECONDS)
        return next((minute for minute in minutes if minute not in self._nearest), None)

    def take(self, start: int, end: int, history: "array[float]") -> "array[float]":
        """`history` ends at `end`, and covers every minute that was not read. A reading overrules it, since
        only a reading can have been doubted."""
        unfetched = (end - start) // STEP_SECONDS + 1 - len(history)
        demand = array("d", [math.nan]) * unfetched + history
        for minute in [minute for minute in self._nearest if minute <= end]:
            _, total = self._nearest.pop(minute)
            if minute >= start:
                demand[(minute - start) // STEP_SECONDS] = total
        return demand

    def _lacks_a_pod(self, reading: Reading, pods: Sequence[Pod], now: float) -> bool:
        """One that is too new for a sample is not in the history either."""
        if not self._is_per_pod:
            return False
        old = now - self._window_seconds - _FIRST_SCRAPE_SECONDS
        return any(
            pod.is_alive and pod.is_ready and ready_since(pod) < old
            for pod in pods
            if pod.metadata.name not in reading.samples
        )
