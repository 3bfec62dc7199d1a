"""Models of the VerticalPodAutoscaler and of Robusta KRR, with their defaults, for one container."""

import math

import numpy as np

from benchmarks.sizing.traces import MIB, STEPS_A_DAY, STEPS_AN_HOUR, Array, Requests
from trimtab_scaler.sizing.usage import Usage

_BOUNDS_AND_TARGET = np.array([0.5, 0.9, 0.95])
_VPA_FLOORS = np.array([[25], [250 * MIB]])


class _Histogram:
    """Buckets that grow by 5%, and weights that halve in a day."""

    def __init__(self, first_bucket: float) -> None:
        self._edges = first_bucket * (1.05 ** np.arange(177) - 1) / 0.05
        self._weights = np.zeros(176)

    def add(self, value: float, step: int, weight: float = 1) -> None:
        bucket = min(int(self._edges.searchsorted(value, "right")), len(self._weights)) - 1
        self._weights[bucket] += weight * 2 ** (step / STEPS_A_DAY)

    def percentiles(self, shares: Array) -> Array:
        running = self._weights.cumsum()
        return self._edges[running.searchsorted(shares * running[-1]) + 1]


class VpaRecommender:
    def __init__(self) -> None:
        self._cpu, self._memory = _Histogram(10), _Histogram(1e7)
        self._samples = self._interval_end = 0
        self._peak = 0.0

    def observe(self, step: int, millicores: float, memory: float) -> None:
        self._samples += 1
        self._cpu.add(millicores, step)
        if step >= self._interval_end:
            self._interval_end, self._peak = step + STEPS_A_DAY, 0
        if memory > self._peak:
            if self._peak:
                self._memory.add(self._peak, self._interval_end, -1)
            self._memory.add(memory, self._interval_end)
            self._peak = memory

    def replace_pod(self) -> None:
        """Each instance of a container has intervals of its own."""
        self._interval_end = 0

    def estimate(self) -> Array:
        """Rows of millicores and bytes; columns of lower bound, target and upper bound."""
        days = self._samples / STEPS_A_DAY
        plain = np.array([each.percentiles(_BOUNDS_AND_TARGET) for each in (self._cpu, self._memory)])
        confidence = np.array([(1 + 0.001 / days) ** -2, 1, 1 + 1 / days])
        estimate: Array = np.maximum(np.floor(np.floor(np.floor(plain) * 1.15) * confidence), _VPA_FLOORS)
        return estimate


def vpa(usage: Usage, controlled: slice = slice(2)) -> Requests:
    """In the default mode, Recreate, with the updater looking after every sample. It acts on the
    `controlled` of CPU and memory."""
    recommender, requests = VpaRecommender(), np.full((len(usage.cpu), 2), np.nan)
    held, started = np.full(2, np.nan), 0
    for step, (cores, memory) in enumerate(zip(usage.cpu.tolist(), usage.memory.tolist(), strict=True)):
        requests[step] = held
        if math.isnan(cores):
            continue
        recommender.observe(step, round(cores * 1000), memory)
        estimate = recommender.estimate()
        if vpa_updates(held[controlled], estimate[controlled], (step - started) / STEPS_AN_HOUR):
            held, started = estimate[:, 1], step
            recommender.replace_pod()
    return Requests(requests[:, 0] / 1000, requests[:, 1])


def vpa_updates(held: Array, estimate: Array, age_hours: float) -> bool:
    lower, target, upper = estimate.T
    if not ((lower <= held) & (held <= upper)).all():
        return True
    return age_hours >= 12 and bool((abs(held - target) / held).sum() >= 0.1)


def krr(usage: Usage) -> Requests:
    """The `simple` strategy. KRR only reports, so its advice is taken once a day."""
    cpu, memory = np.full((2, len(usage.cpu)), np.nan)
    for step in range(STEPS_A_DAY, len(cpu), STEPS_A_DAY):
        past = slice(max(0, step - 14 * STEPS_A_DAY), step)
        millicores = np.nanquantile(np.rint(usage.cpu[past] * 1000), 0.95)
        cpu[step:] = max(10, math.ceil(millicores)) / 1000
        memory[step:] = max(100, math.ceil(np.nanmax(usage.memory[past]) * 1.15 / MIB)) * MIB
    return Requests(cpu, memory)
