"""How a simulated application responds to load. A queueing model, kept just realistic enough to scale on."""

import math
from dataclasses import dataclass

LATENCY_BUCKETS = (0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0, 2.5, math.inf)
_SERVICE_SECONDS = 0.02
_MAX_UTILISATION = 0.9
_PATIENCE_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Moment:
    per_pod_load: float
    queue_depth: float
    mean_latency_seconds: float


def advance(load: float, capacity_per_pod: float, pods: int, queue_depth: float, seconds: float) -> Moment:
    """What is not served queues until clients give up. Latency climbs with load, then with the queue."""
    capacity = capacity_per_pod * pods
    queue_depth = min(max(0.0, queue_depth + (load - capacity) * seconds), load * _PATIENCE_SECONDS)
    if not capacity or not load:
        return Moment(0.0, queue_depth, _SERVICE_SECONDS)
    busy = _SERVICE_SECONDS / (1 - min(load / capacity, _MAX_UTILISATION))
    return Moment(load / pods, queue_depth, busy + 0.1 * queue_depth / capacity)


def share_within(bound_seconds: float, mean_seconds: float) -> float:
    """Latencies are exponentially distributed."""
    return 1 - math.exp(-bound_seconds / mean_seconds)
