"""What a container has used, and the size that follows. Amounts are thousandths, as everywhere."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

STEP_SECONDS = 300
HISTORY_SECONDS = 8 * 86_400
RECENT_SECONDS = 3600

Samples = NDArray[np.float32]
"""One for each step, oldest first and ending at the present. NaN is a gap."""


class Usage(NamedTuple):
    """Of one container of a workload, over all the pods that it has had."""

    cpu: Samples
    """In cores: the busiest pod's mean over the step."""
    memory: Samples
    """In bytes: the largest working set that any pod had in the step."""
    oom_killed_at: int = 0
    """The most memory that it was OOM-killed at, or 0."""

    @property
    def is_recent(self) -> bool:
        """History that has stopped still loses its oldest peaks, so a size made from it would fall."""
        steps = RECENT_SECONDS // STEP_SECONDS
        return any(np.isfinite(samples[-steps:]).any() for samples in (self.cpu, self.memory))


class Recommendation(NamedTuple):
    """None where there is not enough data."""

    cpu: int | None = None
    memory: int | None = None
    history_seconds: int = 0
    """Without the gaps."""
    oom_killed_at: int = 0
