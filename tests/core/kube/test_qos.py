"""The classes are compared with a real API server's in tests/scaler/fitting."""

from itertools import pairwise

from tests.harness.fitting import MI, container, spec
from trimtab_core.kube.qos import eviction_rank


def test_the_order_of_eviction_under_memory_pressure():
    asks = container(memory="100Mi")
    first_to_last = {
        "not measured": (spec(asks, priority=9), None),
        "far above its request": (spec(asks), 900),
        "overhead alone is no request": (spec(container(), overhead={"memory": "100Mi"}), 50),
        "a little above": (spec(asks), 101),
        "far above, with priority": (spec(asks, priority=5), 900),
        "at its request": (spec(asks), 100),
        "within, with its overhead": (spec(asks, overhead={"memory": "100Mi"}), 150),
        "within the pod's own request": (spec(asks, resources={"requests": {"memory": "1Gi"}}), 500),
        "critical": (spec(container(), priority=2_000_000_000), 900),
    }
    ranks = {name: eviction_rank(pod, use and use * MI) for name, (pod, use) in first_to_last.items()}
    assert [(a, b) for a, b in pairwise(ranks) if ranks[a] >= ranks[b]] == []
