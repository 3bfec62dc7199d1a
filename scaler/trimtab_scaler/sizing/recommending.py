"""From what a container has used to what it should request. docs/sizing-method.md has the method."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab_scaler.resources.sizer import MIN_HISTORY_SECONDS
from trimtab_scaler.sizing.usage import HISTORY_SECONDS, STEP_SECONDS, Recommendation, Samples, Usage

MIN_MILLICORES = 10
MIN_MIB = 32

_MIB = 1000 * 2**20
_STEPS_AN_HOUR = 3600 // STEP_SECONDS
_CPU_SIZES = np.unique(np.ceil(MIN_MILLICORES * 1.02 ** np.arange(600)))
"""Millicores, 2% apart, up to 1,400 cores."""
_NEAR_MISS_SIZES = 2
"""Use within this many sizes of the request counts as half above it, which leaves steady use headroom."""
_SUSTAINED_STEPS = 3

_Floats = NDArray[np.float64]


class CpuSettings(NamedTuple):
    """Costs are in unused millicores, or in shares of the time above the request."""

    above_price: float = 95
    """What being always above the request costs, over the square root of the mean use in millicores."""
    lasting_above_price: float = 300
    """The same for a size that will not be revised."""
    short_price: float = 1
    """What a millicore costs that is used and not requested."""
    half_life_hours: float = 96
    recent_half_life_hours: float = 0.25
    recent_share: float = 0.2
    gain_to_rise: float = 0.4
    """What a larger size must save to be worth a resize, as a share of the time above the request."""
    gain_to_fall: float = 0.05


class MemorySettings(NamedTuple):
    headroom: float = 1.15
    """Over the recent peak."""
    least_headroom: float = 1.05
    """With less than this, the size rises."""
    recent_hours: int = 24
    old_peak_headroom: float = 1.01
    """Over the peak of all history."""
    fall_to: float = 0.96
    """The size falls once this share of it would do."""


class Settings(NamedTuple):
    cpu: CpuSettings = CpuSettings()
    memory: MemorySettings = MemorySettings()


DEFAULTS = Settings()


def recommend(
    usage: Usage,
    previous: Recommendation | None = None,
    settings: Settings = DEFAULTS,
    *,
    lasting: bool = False,
) -> Recommendation:
    """With `previous`, even an empty one, sizes are to be revised hourly, and each is kept until a change is
    worth a resize. Without one, or with `lasting`, they are made to last. Too little history makes no size
    and lowers none."""
    lasting = lasting or previous is None
    previous = previous or Recommendation()
    killed_at = max(usage.oom_killed_at, previous.oom_killed_at)
    millicores, millibytes = _known(usage.cpu).round(2), _known(usage.memory)
    return Recommendation(
        cpu=_cpu(millicores, previous.cpu, settings.cpu, lasting=lasting),
        memory=_memory(millibytes, previous.memory, killed_at, settings.memory, lasting=lasting),
        history_seconds=max(len(millicores), len(millibytes)) * STEP_SECONDS,
        oom_killed_at=killed_at,
    )


def _known(samples: Samples) -> _Floats:
    """In thousandths, with the gaps closed up: samples age only while the container is seen to run."""
    samples = samples[-HISTORY_SECONDS // STEP_SECONDS :]
    return samples[np.isfinite(samples) & (samples >= 0)].astype(np.float64) * 1000


def _is_enough(used: _Floats) -> bool:
    return len(used) * STEP_SECONDS >= MIN_HISTORY_SECONDS


def _cpu(used: _Floats, held: int | None, settings: CpuSettings, *, lasting: bool) -> int | None:
    if not len(used) or not (held or _is_enough(used)):
        return held
    ranks = _rank(used)
    weights = _weights(len(used), settings.half_life_hours)
    if not lasting:
        weights += settings.recent_share * (_weights(len(used), settings.recent_half_life_hours) - weights)
    shares = np.bincount(ranks, weights, len(_CPU_SIZES)).astype(np.float64)
    costs = _costs(
        shares, settings.lasting_above_price if lasting else settings.above_price, settings.short_price
    )
    sustained = int(ranks[-_SUSTAINED_STEPS:].min())
    best = sustained + int(costs[sustained:].argmin())
    size = int(_CPU_SIZES[best])
    if not held:
        return size
    if not _is_enough(used) and (size < held or len(used) < _SUSTAINED_STEPS):
        return held
    gain = np.interp(held, _CPU_SIZES, costs) - costs[best]
    worthwhile = gain > (settings.gain_to_rise if size > held else settings.gain_to_fall)
    return size if worthwhile or held < _CPU_SIZES[sustained] else held


def _rank(millicores: _Floats) -> NDArray[np.intp]:
    """Of the smallest size that holds each sample."""
    return _CPU_SIZES[:-1].searchsorted(millicores)


def _weights(count: int, half_life_hours: float) -> _Floats:
    halvings = np.arange(count - 1, -1, -1) / (half_life_hours * _STEPS_AN_HOUR)
    weights: _Floats = np.exp2(-halvings)
    return weights / float(weights.sum())


def _costs(shares: _Floats, above_price: float, short_price: float) -> _Floats:
    """Of each size, given the share of the time that use is at each, as a share of the time above."""
    covered, covered_use = shares.cumsum(), (shares * _CPU_SIZES).cumsum()
    mean = covered_use[-1]
    unused = _CPU_SIZES * covered - covered_use
    short = unused + mean - _CPU_SIZES
    well_covered = np.concatenate([np.zeros(_NEAR_MISS_SIZES), covered[:-_NEAR_MISS_SIZES]])
    well_covered[:_NEAR_MISS_SIZES] = covered[0]  # Use at the floor may be far below it.
    above = 1 - (covered + well_covered) / 2
    costs: _Floats = above + (unused + short_price * short) / (above_price * math.sqrt(mean))
    return costs


def _memory(
    used: _Floats, held: int | None, killed_at: int, settings: MemorySettings, *, lasting: bool
) -> int | None:
    if not (held or killed_at or _is_enough(used)):
        return None
    # A kill hides how much more was wanted, so the step past it is a long one.
    survivable = max(killed_at * 1.2, killed_at + 100 * _MIB) if killed_at else 0
    peak = used.max(initial=0)
    recent = peak if lasting else used[-settings.recent_hours * _STEPS_AN_HOUR :].max(initial=0)
    wanted = max(recent * settings.headroom, peak * settings.old_peak_headroom, survivable)
    size = max(MIN_MIB, math.ceil(wanted / _MIB)) * _MIB
    if not held or held < max(recent * settings.least_headroom, peak, survivable):
        return size
    return size if _is_enough(used) and size <= held * settings.fall_to else held
