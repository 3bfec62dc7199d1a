"""Sizes for a Guaranteed pod, whose requests are its limits too.

Above a request, a container borrows what is idle. At a limit it is throttled or killed, and its use no longer
shows its need. So these go by the peak of all history, and rise before it reaches them.
"""

import math

import numpy as np

from trimtab_scaler.sizing.recommending import MemorySettings, Settings, recommend
from trimtab_scaler.sizing.usage import HISTORY_SECONDS, STEP_SECONDS, Recommendation, Usage

_CPU_HEADROOM = 1.5
"""A sample is a mean over 5 minutes, and a limit is enforced every 100 ms."""
_LEAST_CPU_HEADROOM = 1.25
"""With less than this, the size rises."""
_SPARE_MILLICORES = 100
"""For an idle container's probes and start."""
_CPU_FALLS_TO = 0.8
_SETTINGS = Settings(
    memory=MemorySettings(
        headroom=1.3, least_headroom=1.15, recent_hours=HISTORY_SECONDS // 3600, fall_to=0.85
    )
)


def recommend_limits(usage: Usage, previous: Recommendation | None = None) -> Recommendation:
    """As `recommend`. A `previous` must have come from here."""
    sizes = recommend(usage, previous, _SETTINGS)
    if sizes.cpu is None:
        return sizes
    samples = usage.cpu[-HISTORY_SECONDS // STEP_SECONDS :]
    peak = round(float(samples[np.isfinite(samples)].max(initial=0)) * 1000)
    size = max(math.ceil(peak * _CPU_HEADROOM), peak + _SPARE_MILLICORES)
    held = previous.cpu if previous else None
    if not held or held < peak * _LEAST_CPU_HEADROOM:
        return sizes._replace(cpu=size)
    may_fall = size <= held * _CPU_FALLS_TO and recommend(usage).cpu is not None
    return sizes._replace(cpu=size if may_fall else held)
