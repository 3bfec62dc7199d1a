"""What some pods' containers hold in memory now."""

import math
from collections.abc import Sequence

import structlog

from trimtab_core.prometheus.client import PrometheusClient
from trimtab_core.prometheus.promql import Matcher, any_of

log = structlog.get_logger()

_PODS_A_QUERY = 50
_FRESH_SECONDS = 120
"""An older sample is no reading."""


async def read_memory_use(
    client: PrometheusClient,
    namespace: str,
    pods: Sequence[str],
    matchers: Sequence[Matcher],
    seconds: int = _FRESH_SECONDS,
) -> dict[str, dict[str, int]]:
    """Each one's peak in that time, by pod and container. A failed or partial answer gives none."""
    use: dict[str, dict[str, int]] = {}
    for start in range(0, len(pods), _PODS_A_QUERY):
        named = Matcher("pod", "=~", any_of(pods[start : start + _PODS_A_QUERY]))
        selector = ",".join(
            map(str, (Matcher("namespace", "=", namespace), named, Matcher("container", "!=", ""), *matchers))
        )
        peaks = f"max_over_time(container_memory_working_set_bytes{{{selector}}}[{seconds}s])"
        answer = await client.instant(f"max by (pod, container) ({peaks})")
        if answer.problem:
            log.warning("cannot measure pods' memory", namespace=namespace, error=answer.problem)
            break
        for sample in answer.items:
            if (labels := sample.labels) and 0 < sample.value < math.inf:
                held = use.setdefault(labels.get("pod", ""), {})
                held[labels.get("container", "")] = math.ceil(sample.value) * 1000
    return use
