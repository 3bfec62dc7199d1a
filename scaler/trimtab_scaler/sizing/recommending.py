"""From what a container has used to what it should request. docs/sizing-method.md has the method."""

import math

import numpy as np

from trimtab_scaler.sizing.usage import STEP_SECONDS, Recommendation, Samples, Usage

MIN_HISTORY_SECONDS = 86_400
"""Less than a day's samples may have missed the daily peak."""

_MILLIBYTES_A_MIB = 1000 * 2**20


def recommend(usage: Usage, previous: Recommendation | None = None) -> Recommendation:
    """With `previous`, a size is kept until a change is worth a resize."""
    previous = previous or Recommendation()
    killed_at = max(usage.oom_killed_at, previous.oom_killed_at)
    cores, memory_bytes = _known(usage.cpu), _known(usage.memory)
    cpu, memory = previous.cpu, previous.memory
    if len(cores) * STEP_SECONDS >= MIN_HISTORY_SECONDS:
        cpu = _settled(cpu, max(10, math.ceil(float(np.quantile(cores, 0.95)) * 1100)))
    if len(memory_bytes) * STEP_SECONDS >= MIN_HISTORY_SECONDS:
        memory = _settled(memory, _whole_mib(max(32 * _MILLIBYTES_A_MIB, float(memory_bytes.max()) * 1150)))
    if killed_at:
        memory = max(memory or 0, _whole_mib(max(killed_at * 1.2, killed_at + 100 * _MILLIBYTES_A_MIB)))
    return Recommendation(cpu, memory, max(len(cores), len(memory_bytes)) * STEP_SECONDS, killed_at)


def _known(samples: Samples) -> Samples:
    return samples[np.isfinite(samples)]


def _settled(held: int | None, wanted: int) -> int:
    return held if held and 0.8 * held <= wanted <= 1.1 * held else wanted


def _whole_mib(millibytes: float) -> int:
    return math.ceil(millibytes / _MILLIBYTES_A_MIB) * _MILLIBYTES_A_MIB
